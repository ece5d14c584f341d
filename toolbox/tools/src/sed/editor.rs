//! Runs a sed script over its input.

use std::collections::{HashMap, VecDeque};

use program::output::{self, Output};
use program::pattern::{Groups, Pattern};
use program::{Input, Kind, Options, die, errno, files, input, process, reason, text, warn};

use super::script::{Action, Address, Command, Piece, Regex, Substitution};

const LIST_WIDTH: u64 = 70;

#[derive(Clone, Copy, PartialEq)]
enum Range {
    Waiting,
    /// Entered at this line.
    Open(u64),
    Closed,
}

/// How a run of the script ended.
enum End {
    Print,
    Delete,
    /// `D`, which starts again without reading.
    Restart,
    Quit(i32),
}

pub struct Editor<'a> {
    commands: &'a [Command],
    options: &'a Options,
    is_quiet: bool,
    is_separate: bool,
    end: u8,
    waiting_files: VecDeque<&'a str>,
    name: &'a str,
    input: Option<Input>,
    /// The temporary file that will replace the one being edited in place.
    rewriting: Option<String>,
    line: u64,
    space: Vec<u8>,
    hold: Vec<u8>,
    spare: Vec<u8>,
    groups: Groups,
    /// Whether the input line had a newline, and whether the output still lacks one.
    had_end: bool,
    owes_end: bool,
    ranges: Vec<Range>,
    appended: Vec<u8>,
    has_appended: bool,
    has_replaced: bool,
    last_pattern: Option<&'a Pattern>,
    written_files: HashMap<&'a str, Output>,
    read_files: HashMap<&'a str, Option<Input>>,
    status: i32,
}

impl<'a> Editor<'a> {
    pub fn new(commands: &'a [Command], options: &'a Options, is_quiet: bool) -> Self {
        let mut written_files = HashMap::new();
        for command in commands {
            if let Action::File(b'w' | b'W', name)
            | Action::Substitute(Substitution { file: Some(name), .. }) = &command.action
            {
                written_files.entry(name.as_str()).or_insert_with(|| {
                    Output::create(name, false)
                        .unwrap_or_else(|error| die!("couldn't open file {name}: {}", reason(error)))
                });
            }
        }
        Self {
            commands,
            options,
            is_quiet,
            is_separate: options.has("s i"),
            end: options.line_end(),
            waiting_files: options.operands_or("-").into(),
            name: "-",
            input: None,
            rewriting: None,
            line: 0,
            space: Vec::new(),
            hold: Vec::new(),
            spare: Vec::new(),
            groups: Vec::new(),
            had_end: true,
            owes_end: false,
            ranges: Vec::new(),
            appended: Vec::new(),
            has_appended: false,
            has_replaced: false,
            last_pattern: None,
            written_files,
            read_files: HashMap::new(),
            status: 0,
        }
    }

    pub fn run(mut self) -> i32 {
        let mut restarts = false;
        while restarts || self.read_line(false) {
            let end = self.execute();
            restarts = matches!(end, End::Restart);
            match end {
                End::Print => self.print_automatically(),
                End::Delete | End::Restart => {}
                End::Quit(status) => {
                    self.status = if status == 0 { self.status } else { status };
                    self.input.iter_mut().for_each(Input::give_back);
                    break;
                }
            }
            self.flush_appended();
        }
        self.finish_rewriting();
        self.written_files.into_values().for_each(Output::close);
        self.status
    }

    fn finish_rewriting(&mut self) {
        let Some(temporary) = self.rewriting.take() else { return };
        output::redirect(Output::new(1)).close();
        self.owes_end = false;
        let followed = self
            .options
            .has("follow-symlinks")
            .then(|| files::resolve(self.name, files::Existing::All, true).ok());
        let path = followed.flatten().unwrap_or_else(|| self.name.to_owned());
        let backup = match self.options.value("i").unwrap_or_default() {
            "" => Ok(()),
            suffix if suffix.contains('*') => files::rename(&path, &suffix.replace('*', &path)),
            suffix => files::rename(&path, &format!("{path}{suffix}")),
        };
        if let Err(error) = backup.and_then(|()| files::rename(&temporary, &path)) {
            die!("cannot rename {path}: {}", reason(error));
        }
    }

    fn start_rewriting(&mut self) {
        let Some(status) = files::stat(self.name, true).ok().filter(|status| status.kind == Kind::File)
        else {
            die!("couldn't edit {}: not a regular file", self.name)
        };
        let temporary = files::join(files::parent(self.name), &format!("sed{:06}", status.inode % 1_000_000));
        let created = Output::create(&temporary, false)
            .and_then(|file| files::set_mode(&temporary, status.mode).map(|()| file));
        output::redirect(
            created
                .unwrap_or_else(|error| die!("couldn't open temporary file {temporary}: {}", reason(error))),
        )
        .flush();
        self.rewriting = Some(temporary);
    }

    /// Opens files until one has a line left.
    fn find_input(&mut self) -> Option<&mut Input> {
        while self.input.as_mut().is_none_or(Input::is_at_end) {
            self.finish_rewriting();
            self.name = self.waiting_files.pop_front()?;
            let opened = Input::open(self.name);
            match opened {
                Ok(_) | Err(errno::EISDIR) if self.options.has("i") => self.start_rewriting(),
                Ok(_) => {}
                Err(error @ errno::EISDIR) => die!("read error on {}: {}", self.name, reason(error)),
                Err(error) => {
                    warn!("can't read {}: {}", self.name, reason(error));
                    self.status = 2;
                }
            }
            self.input = opened.ok();
            if self.is_separate || self.line == 0 {
                let starts_open = |command: &Command| matches!(command.from, Some(Address::Line(0)));
                self.ranges = self
                    .commands
                    .iter()
                    .map(|command| if starts_open(command) { Range::Open(0) } else { Range::Waiting })
                    .collect();
                self.line = 0;
                self.hold.clear();
            }
        }
        self.input.as_mut()
    }

    fn is_last_line(&mut self) -> bool {
        if self.is_separate {
            self.input.as_mut().is_none_or(Input::is_at_end)
        } else {
            self.find_input().is_none()
        }
    }

    fn read_line(&mut self, appends: bool) -> bool {
        self.flush_appended();
        self.find_input();
        let Some(line) = self.input.as_mut().and_then(|input| input.line(self.end)) else { return false };
        if appends {
            self.space.push(self.end);
        } else {
            self.space.clear();
        }
        self.space.extend_from_slice(text::chomp(line, self.end));
        (self.had_end, self.line, self.has_replaced) = (line.ends_with(&[self.end]), self.line + 1, false);
        true
    }

    fn settle_end(&mut self) {
        if std::mem::take(&mut self.owes_end) {
            output::bytes(&[self.end]);
        }
    }

    fn print(&mut self, bytes: &[u8]) {
        self.settle_end();
        output::bytes(bytes);
    }

    fn print_space(&mut self) {
        self.settle_end();
        if self.had_end {
            output::line(&self.space, self.end)
        } else {
            output::bytes(&self.space)
        }
        self.owes_end = !self.had_end;
    }

    fn print_automatically(&mut self) {
        if !self.is_quiet {
            self.print_space();
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        self.has_appended = true;
        self.appended.extend(bytes);
    }

    fn flush_appended(&mut self) {
        if std::mem::take(&mut self.has_appended) {
            let appended = std::mem::take(&mut self.appended);
            self.print(&appended);
        }
    }

    fn write_file(&mut self, name: &str, length: usize) {
        if name == "/dev/stdout" && self.rewriting.is_none() {
            self.settle_end();
            output::line(&self.space[..length], self.end);
        } else if let Some(file) = self.written_files.get_mut(name) {
            file.bytes(&self.space[..length]);
            file.bytes(&[self.end][..usize::from(self.had_end)]);
        }
    }

    fn pattern(&mut self, regex: &'a Regex) -> &'a Pattern {
        self.last_pattern = regex.as_deref().or(self.last_pattern);
        self.last_pattern.unwrap_or_else(|| {
            warn!("-e expression #1, char 0: no previous regular expression");
            program::exit(1)
        })
    }

    /// Whether the line is at `address`, for a range that was entered at the line `entered`.
    fn is_at(&mut self, address: &'a Address, entered: u64) -> bool {
        match *address {
            Address::Line(line) => self.line == line,
            Address::Last => self.is_last_line(),
            Address::Matching(ref regex) => self.pattern(regex).is_match(&self.space),
            Address::Every(first, step) => self.line >= first && (self.line - first).is_multiple_of(step),
            Address::Following(count) => self.line >= entered + count,
            Address::UpToMultiple(multiple) => multiple == 0 || self.line.is_multiple_of(multiple),
        }
    }

    fn is_addressed(&mut self, index: usize) -> bool {
        let command = &self.commands[index];
        let Some(from) = &command.from else { return true };
        let Some(to) = &command.to else { return self.is_at(from, 0) };
        let (entered, is_new) = match (self.ranges[index], from) {
            (Range::Open(entered), _) => (entered, false),
            (Range::Waiting, Address::Line(first)) if self.line >= *first => (self.line, true),
            (_, Address::Line(_)) => return false,
            _ if self.is_at(from, 0) => (self.line, true),
            _ => return false,
        };
        let (ends, is_inside) = match *to {
            Address::Line(last) => {
                let is_first = is_new && !matches!(*from, Address::Line(first) if first < self.line);
                (self.line >= last, self.line <= last || is_first)
            }
            Address::Matching(_) if is_new => (false, true),
            _ => (self.is_at(to, entered), true),
        };
        self.ranges[index] = if ends { Range::Closed } else { Range::Open(entered) };
        is_inside
    }

    fn execute(&mut self) -> End {
        let mut next = 0;
        while let Some(command) = self.commands.get(next) {
            let index = next;
            next += 1;
            if self.is_addressed(index) == command.negated {
                if let Action::Block(after) = command.action {
                    next = after;
                }
                continue;
            }
            match &command.action {
                Action::Block(_) => {}
                Action::Substitute(substitution) => self.substitute(substitution),
                Action::Plain(letter) => {
                    if let Some(end) = self.plain(*letter) {
                        return end;
                    }
                }
                Action::Branch(letter, target) => {
                    if *letter == b'b' || std::mem::take(&mut self.has_replaced) == (*letter == b't') {
                        next = *target;
                    }
                }
                Action::Text(b'a', text) => self.append(text),
                Action::Text(b'i', text) => self.print(text),
                Action::Text(_, text) => {
                    if !matches!(self.ranges[index], Range::Open(_)) {
                        self.print(text);
                    }
                    return End::Delete;
                }
                Action::File(b'r', name) => self.append(&input::read(name).unwrap_or_default()),
                Action::File(b'R', name) => {
                    let file = self.read_files.entry(name).or_insert_with(|| Input::open(name).ok());
                    if let Some(line) = file.as_mut().and_then(|file| file.line(self.end)).map(Vec::from) {
                        self.append(&line);
                    }
                }
                Action::File(b'w', name) => self.write_file(name, self.space.len()),
                Action::File(_, name) => self.write_file(name, self.first_end().unwrap_or(self.space.len())),
                Action::Counted(b'l', width) => self.list(*width),
                Action::Counted(letter, status) => {
                    if *letter == b'q' {
                        self.print_automatically();
                        self.flush_appended();
                    }
                    return End::Quit(status.unwrap_or(0) as i32);
                }
                Action::Execute(line) if line.is_empty() => self.execute_space(),
                Action::Execute(line) => self.print(&output_of(line)),
                Action::Transliterate(pairs) => self.transliterate(pairs),
            }
        }
        End::Print
    }

    fn first_end(&self) -> Option<usize> {
        memchr::memchr(self.end, &self.space)
    }

    fn plain(&mut self, letter: u8) -> Option<End> {
        match letter {
            b'=' => self.print(format!("{}\n", self.line).as_bytes()),
            b'F' => self.print(&text::to_bytes(&format!("{}\n", self.name))),
            b'd' => return Some(End::Delete),
            b'D' => {
                let Some(at) = self.first_end() else { return Some(End::Delete) };
                self.space.drain(..=at);
                return Some(End::Restart);
            }
            b'g' => self.space.clone_from(&self.hold),
            b'h' => self.hold.clone_from(&self.space),
            b'G' => self.space.extend([self.end].iter().chain(&self.hold)),
            b'H' => self.hold.extend([self.end].iter().chain(&self.space)),
            b'x' => std::mem::swap(&mut self.space, &mut self.hold),
            b'z' => self.space.clear(),
            b'n' | b'N' if self.is_last_line() => return Some(End::Print),
            b'n' => {
                self.print_automatically();
                self.read_line(false);
            }
            b'N' => _ = self.read_line(true),
            _ => match self.first_end().filter(|_| letter == b'P') {
                Some(at) => {
                    self.settle_end();
                    output::bytes(&self.space[..=at]);
                }
                None => self.print_space(),
            },
        }
        None
    }

    fn list(&mut self, width: Option<u64>) {
        let width = width.or_else(|| self.options.value("l")?.parse().ok()).unwrap_or(LIST_WIDTH) as usize;
        let (mut listing, mut column) = (String::new(), 0);
        for &byte in &self.space {
            let shown = match (byte, text::escape_letter(byte)) {
                (b'\\', _) => r"\\".to_owned(),
                (b' '..=b'~', _) => char::from(byte).to_string(),
                (_, Some(letter)) => format!("\\{letter}"),
                (_, None) => format!("\\{byte:03o}"),
            };
            if width > 0 && column + shown.len() >= width {
                listing.push_str("\\\n");
                column = 0;
            }
            column += shown.len();
            listing.push_str(&shown);
        }
        self.print((listing + "$\n").as_bytes());
    }

    fn transliterate(&mut self, pairs: &[(Vec<u8>, Vec<u8>)]) {
        self.spare.clear();
        let mut rest = &self.space[..];
        while let Some(character) = rest.split_off(..text::character_length(rest)) {
            let pair = pairs.iter().find(|pair| pair.0[0] == character[0] && pair.0 == character);
            pair.map_or(character, |pair| &pair.1).iter().for_each(|&byte| self.spare.push(byte));
        }
        std::mem::swap(&mut self.space, &mut self.spare);
    }

    fn execute_space(&mut self) {
        self.space = text::chomp(&output_of(&self.space), b'\n').to_vec();
    }

    fn substitute(&mut self, substitution: &'a Substitution) {
        let search = self.pattern(&substitution.regex).search(&self.space);
        let needs_groups = substitution.replacement.iter().any(|piece| matches!(piece, Piece::Group(1..)));
        let (mut from, mut copied, mut count, mut last_end) = (0, 0, 0, None);
        self.spare.clear();
        while let Some(found) =
            if needs_groups { search.find_groups(from, &mut self.groups) } else { search.find(from) }
        {
            from = found.end
                + if found.is_empty() { text::character_length(&self.space[found.end..]) } else { 0 };
            if found.is_empty() && last_end == Some(found.end) {
                continue;
            }
            (count, last_end) = (count + 1, Some(found.end));
            if count < substitution.occurrence {
                continue;
            }
            self.spare.extend_from_slice(&self.space[copied..found.start]);
            copied = found.end;
            let group = |group: usize| {
                let span =
                    if group == 0 { Some(found.clone()) } else { self.groups.get(group).cloned().flatten() };
                span.map_or(&[][..], |span| &self.space[span])
            };
            expand(&substitution.replacement, group, &mut self.spare);
            if !substitution.global {
                break;
            }
        }
        if count < substitution.occurrence {
            return;
        }
        self.spare.extend_from_slice(&self.space[copied..]);
        std::mem::swap(&mut self.space, &mut self.spare);
        self.has_replaced = true;
        if substitution.executes {
            self.execute_space();
        }
        if substitution.prints {
            self.print_space();
        }
        if let Some(name) = &substitution.file {
            self.write_file(name, self.space.len());
        }
    }
}

fn expand<'a>(pieces: &'a [Piece], group: impl Fn(usize) -> &'a [u8], target: &mut Vec<u8>) {
    let (mut lasting, mut once) = (b'E', None);
    for piece in pieces {
        let bytes = match piece {
            Piece::Text(text) => text,
            Piece::Group(number) => group(*number),
            Piece::Case(case) => {
                if case.is_ascii_lowercase() {
                    once = Some(case.to_ascii_uppercase())
                } else {
                    lasting = *case
                }
                continue;
            }
        };
        if lasting == b'E' && once.is_none() {
            target.extend_from_slice(bytes);
            continue;
        }
        let mut recase = |character: char| {
            let (mut upper, mut lower) = (character.to_uppercase(), character.to_lowercase());
            match once.take().unwrap_or(lasting) {
                _ if !character.is_ascii() && !text::is_utf8_locale() => character,
                b'U' if upper.len() == 1 => upper.next().unwrap_or(character),
                b'L' => lower.next().unwrap_or(character),
                _ => character,
            }
        };
        target.extend(
            text::to_bytes(&text::from_bytes(bytes).chars().map(&mut recase).collect::<String>()).iter(),
        );
    }
}

fn output_of(line: &[u8]) -> Vec<u8> {
    let (pid, fd) =
        process::spawn_piped(process::shell(line), 1).unwrap_or_else(|_| die!("error in subprocess"));
    let bytes = Input::new(fd).into_bytes();
    process::wait(pid);
    bytes
}
