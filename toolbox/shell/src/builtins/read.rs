//! `read` and `mapfile`.

use std::time::{Duration, Instant};

use system::{Errno, errno};

use super::Flags;
use crate::expand::{is_separator, is_space};
use crate::files::File;
use crate::state::{Flow, Item, Key, Shell, Stop, Target};
use crate::text::{Bytes, as_name, first_char, integer, join};

/// 128 plus SIGALRM.
const TIMED_OUT: u8 = 142;

impl Shell {
    /// Assigns to a name or `name[subscript]` that a builtin was given.
    pub(super) fn assign_reference(&mut self, reference: &[u8], text: Bytes) -> Result<(), Stop> {
        let target = self.named_target(reference)?.ok_or_else(|| self.invalid_name(reference))?;
        self.assign(target, text, false)
            .map_err(|stop| if stop == Stop::Abort { Stop::Failed(1) } else { stop })
    }

    fn count_option(&self, flags: &Flags, letter: u8, problem: &str) -> Result<Option<usize>, Stop> {
        let count = |text| integer(text).and_then(|count| usize::try_from(count).ok());
        flags
            .value(letter)
            .map(|text| count(text).ok_or_else(|| self.complain(join!(text, ": ", problem))))
            .transpose()
    }

    fn input(&self, flags: &Flags) -> Result<File, Stop> {
        let fd = self.count_option(flags, b'u', "invalid file descriptor specification")?.unwrap_or(0);
        let invalid = |error| self.complain(format!("{fd}: invalid file descriptor: {}", errno::text(error)));
        self.files.get(fd as system::Fd).cloned().map_err(invalid)
    }
}

fn delimiter(flags: &Flags) -> u8 {
    flags.value(b'd').map_or(b'\n', |text| text.first().copied().unwrap_or(0))
}

/// A line as `read` took it in.
#[derive(Default)]
struct Line {
    text: Bytes,
    /// Where a backslash protected a byte from splitting, in ascending order.
    escaped: Vec<usize>,
}

struct Reader {
    file: File,
    delimiter: Option<u8>,
    raw: bool,
    /// In characters.
    most: Option<usize>,
    deadline: Option<Instant>,
    utf8: bool,
}

impl Reader {
    fn is_ready(&self) -> bool {
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now()).as_millis() as u64;
        self.deadline.is_none_or(|deadline| system::poll(&[(self.file.0, false)], Some(left(deadline)))[0])
    }

    /// Gives the status of `read`.
    fn fill(&self, line: &mut Line) -> Result<u8, Errno> {
        let (mut escaping, mut count, mut unfinished) = (false, 0, 0);
        while self.most != Some(count) {
            if !self.is_ready() {
                return Ok(TIMED_OUT);
            }
            let chunk =
                system::read(self.file.0, if self.most.is_some() { 1 } else { 1 << 16 }, self.delimiter)?;
            if chunk.is_empty() {
                return Ok(1);
            }
            for byte in chunk {
                match byte {
                    // bash takes the byte after a broken UTF-8 sequence as text, even a line end. So Latin-1
                    // lines run together, as they will on the user's machine.
                    _ if unfinished > 0 && byte != 0 => {
                        line.text.push(byte);
                        unfinished = if byte.leading_ones() == 1 { unfinished - 1 } else { 0 };
                        count += usize::from(unfinished == 0);
                    }
                    b'\n' if escaping => escaping = false,
                    _ if !escaping && Some(byte) == self.delimiter => return Ok(0),
                    b'\\' if !escaping && !self.raw => escaping = true,
                    0 => {}
                    _ => {
                        line.escaped.extend(std::mem::take(&mut escaping).then_some(line.text.len()));
                        line.text.push(byte);
                        unfinished = if self.utf8 && (0xc2..0xfe).contains(&byte) {
                            byte.leading_ones() - 1
                        } else {
                            0
                        };
                        count += usize::from(unfinished == 0);
                    }
                }
            }
        }
        Ok(0)
    }
}

/// Takes fields off the front of a line.
struct Splitter<'a> {
    line: &'a Line,
    separators: &'a [u8],
    at: usize,
}

impl Splitter<'_> {
    fn separator_at(&self, at: usize) -> Option<&[u8]> {
        let rest = self.line.text.get(at..).filter(|rest| !rest.is_empty())?;
        let letter = &rest[..first_char(rest, !self.separators.is_ascii()).1];
        (is_separator(letter, self.separators) && self.line.escaped.binary_search(&at).is_err())
            .then_some(letter)
    }

    fn skip_space(&mut self) {
        while self.separator_at(self.at).is_some_and(is_space) {
            self.at += 1;
        }
    }

    fn is_done(&self) -> bool {
        self.at == self.line.text.len()
    }

    fn field(&mut self) -> Bytes {
        let start = self.at;
        while !self.is_done() && self.separator_at(self.at).is_none() {
            self.at += first_char(&self.line.text[self.at..], !self.separators.is_ascii()).1;
        }
        let field = self.line.text[start..self.at].to_vec();
        self.skip_space();
        self.at += self.separator_at(self.at).map_or(0, <[u8]>::len);
        self.skip_space();
        field
    }

    /// For the last variable: all that is left, less the separator of a lone field.
    fn remainder(&mut self) -> Bytes {
        let (start, mut end) = (self.at, self.line.text.len());
        let field = self.field();
        if self.is_done() {
            return field;
        }
        while self.separator_at(end - 1).is_some_and(is_space) {
            end -= 1;
        }
        self.line.text[start..end].to_vec()
    }
}

pub fn read(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, names) = shell.flags(arguments, if shell.dash { "p:r" } else { "a:d:ei:n:N:p:rst:u:" })?;
    if names.is_empty() && shell.dash {
        return Err(shell.complain("arg count"));
    }
    let exactly = shell.count_option(&flags, b'N', "invalid number")?;
    let timeout = flags.value(b't').map(|text| {
        let seconds =
            str::from_utf8(text).ok().and_then(|text| Duration::try_from_secs_f64(text.parse().ok()?).ok());
        seconds.ok_or_else(|| shell.complain(join!(text, ": invalid timeout specification")))
    });
    let timeout = timeout.transpose()?;
    let most = exactly.or(shell.count_option(&flags, b'n', "invalid number")?);
    let reader = Reader {
        file: shell.input(&flags)?,
        delimiter: exactly.is_none().then(|| delimiter(&flags)),
        raw: flags.has(b'r'),
        most,
        deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        utf8: shell.utf8(),
    };
    if timeout == Some(Duration::ZERO) {
        return Ok((!reader.is_ready()).into());
    }
    let mut line = Line::default();
    let status = reader
        .fill(&mut line)
        .map_err(|error| shell.complain(join!("read error: 0: ", errno::text(error))))?;
    let separators = if exactly.is_some() { Vec::new() } else { shell.separators().to_vec() };
    let mut splitter = Splitter { line: &line, separators: &separators, at: 0 };
    splitter.skip_space();
    if let Some(name) = flags.value(b'a') {
        let name = as_name(name).ok_or_else(|| shell.invalid_name(name))?;
        let fields = std::iter::from_fn(|| (!splitter.is_done()).then(|| splitter.field()));
        shell.assign_array(
            name,
            fields.map(|value| Item { key: None, append: false, value }).collect(),
            false,
        )?;
    } else if let Some((last, others)) = names.split_last() {
        others.iter().try_for_each(|name| shell.assign_reference(name, splitter.field()))?;
        shell.assign_reference(last, splitter.remainder())?;
    } else {
        shell.assign_named("REPLY", line.text)?;
    }
    Ok(status)
}

pub fn mapfile(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "d:n:O:s:tu:C:c:")?;
    if flags.has(b'C') {
        return Ok(shell.gap("mapfile -C"));
    }
    let name = operands
        .first()
        .map_or(Ok("MAPFILE"), |name| as_name(name).ok_or_else(|| shell.invalid_name(name)))?;
    let name = &*shell.resolve(name)?.name;
    if shell.stored(name).is_some_and(|variable| variable.value.is_associative()) {
        return Err(shell.complain(join!(name, ": not an indexed array")));
    }
    let skip = shell.count_option(&flags, b's', "invalid line count")?.unwrap_or(0);
    let most = shell.count_option(&flags, b'n', "invalid line count")?.filter(|&most| most > 0);
    let origin = shell.count_option(&flags, b'O', "invalid array origin")?;
    let (file, delimiter) = (shell.input(&flags)?, delimiter(&flags));
    shell.assign_array(name, Vec::new(), origin.is_some())?;
    let lines =
        std::iter::from_fn(|| file.read_through(Some(delimiter)).ok().filter(|line| !line.is_empty()));
    for (index, mut line) in
        (origin.unwrap_or(0) as i64..).zip(lines.skip(skip).take(most.unwrap_or(usize::MAX)))
    {
        line.pop_if(|last| *last == delimiter && flags.has(b't'));
        line.truncate(line.iter().position(|&byte| byte == 0).unwrap_or(line.len()));
        shell.assign(Target { name: name.into(), key: Some(Key::Index(index)) }, line, false)?;
    }
    Ok(0)
}
