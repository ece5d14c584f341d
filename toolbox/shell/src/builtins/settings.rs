//! `set`, `shopt`, `shift`, `getopts` and `umask`.

use std::rc::Rc;

use super::declare::function_source;
use super::for_each;
use crate::state::{Flow, Opt, Shell, Stop, Value};
use crate::text::{Bytes, integer, join, number, quoted_if_needed, single_quoted};

/// The options of `set -o` that dash has too.
const DASH_OPTIONS: &[&str] = &[
    "allexport",
    "emacs",
    "errexit",
    "ignoreeof",
    "monitor",
    "noclobber",
    "noexec",
    "noglob",
    "nolog",
    "notify",
    "nounset",
    "privileged",
    "verbose",
    "vi",
    "xtrace",
];

impl Shell {
    fn has_option(&self, option: &Opt) -> bool {
        !self.dash || DASH_OPTIONS.contains(&option.name())
    }

    fn set_option(&mut self, option: Opt, on: bool) -> Result<(), Stop> {
        if !option.can_be(on) {
            return Err(Stop::Failed(self.gap(join!("the option ", option.name()))));
        }
        self.options.set(option, on);
        Ok(())
    }

    pub fn set_lettered_option(&mut self, letter: u8, on: bool) -> Result<(), Stop> {
        let option = Opt::lettered(letter).filter(|option| self.has_option(option));
        self.set_option(option.ok_or_else(|| self.invalid_option(letter))?, on)
    }

    pub fn set_named_option(&mut self, name: &[u8], shopt: bool, on: bool) -> Result<(), Stop> {
        self.set_option(self.named_option(name, shopt)?, on)
    }

    fn named_option(&self, name: &[u8], shopt: bool) -> Result<Opt, Stop> {
        Opt::named(name, shopt).filter(|option| self.has_option(option)).ok_or_else(|| match () {
            () if self.dash => self.misused(join!("Illegal option -o ", name)),
            () if shopt => self.complain(join!(name, ": invalid shell option name")),
            () => self.misused(join!(name, ": invalid option name")),
        })
    }

    /// The option's state, as a row of a table or as the command that would restore it.
    fn option_line(&self, option: Opt, shopt: bool, as_command: bool) -> Bytes {
        let (name, on) = (option.name(), self.options.has(option));
        match (as_command, shopt) {
            (false, _) => format!("{name:15}\t{}", if on { "on" } else { "off" }),
            (true, true) => format!("shopt -{} {name}", if on { 's' } else { 'u' }),
            (true, false) => format!("set {}o {name}", if on { '-' } else { '+' }),
        }
        .into_bytes()
    }
}

pub fn list_everything(shell: &Shell) -> Flow {
    let variables = shell.visible_variables().into_iter().filter_map(|(name, variable)| {
        let value = match &variable.value {
            Value::Unset => return None,
            Value::Scalar(text) if shell.dash => single_quoted(text),
            Value::Scalar(text) if text.is_empty() => Vec::new(),
            Value::Scalar(text) if text.iter().any(u8::is_ascii_control) => crate::text::printable(text),
            Value::Scalar(text) => quoted_if_needed(text),
            array => array.source(),
        };
        Some(join!(*name, "=", value))
    });
    let functions =
        shell.functions.keys().filter(|_| !shell.dash).filter_map(|name| function_source(shell, name));
    shell.print_lines(variables.chain(functions))
}

pub fn set(shell: &mut Shell, mut arguments: &[Bytes]) -> Flow {
    if arguments.is_empty() {
        return list_everything(shell);
    }
    let mut replaces = false;
    while let Some([sign @ (b'-' | b'+'), letters @ ..]) = arguments.first().map(Vec::as_slice) {
        arguments = &arguments[1..];
        if matches!(letters, b"" | b"-") {
            replaces = letters == b"-";
            break;
        }
        for &letter in letters {
            if letter != b'o' {
                shell.set_lettered_option(letter, *sign == b'-')?;
            } else if let Some(name) = arguments.split_off_first() {
                shell.set_named_option(name, false, *sign == b'-')?;
            } else {
                let options = Opt::all(false).filter(|option| shell.has_option(option));
                shell.print_lines(options.map(|option| shell.option_line(option, false, *sign == b'+')))?;
            }
        }
    }
    if replaces || !arguments.is_empty() {
        shell.positional = Rc::new(arguments.iter().cloned().collect());
    }
    Ok(0)
}

pub fn shopt(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "opqsu")?;
    let own = !flags.has(b'o');
    let requested_state = (flags.has(b's') || flags.has(b'u')).then_some(flags.has(b's'));
    if operands.is_empty() {
        let listed =
            Opt::all(own).filter(|&option| requested_state.is_none_or(|on| shell.options.has(option) == on));
        return shell.print_lines(listed.map(|option| shell.option_line(option, own, flags.has(b'p'))));
    }
    for_each(shell, operands, |shell, name| {
        let option = shell.named_option(name, own)?;
        match requested_state {
            Some(on) => return shell.set_option(option, on).map(|()| 0),
            None if flags.has(b'q') => 0,
            None => shell.print_lines([shell.option_line(option, own, flags.has(b'p'))])?,
        };
        Ok((!shell.options.has(option)).into())
    })
}

pub fn shift(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let count = arguments.first().map_or(Ok(1), |text| shell.numeric(text))?;
    match usize::try_from(count) {
        Ok(count) if count <= shell.positional.len() => {
            drop(Rc::make_mut(&mut shell.positional).drain(..count))
        }
        _ if shell.dash => return Err(shell.complain("can't shift that many")),
        _ if count < 0 => return Err(shell.complain(format!("{count}: shift count out of range"))),
        _ => return Ok(1),
    }
    Ok(0)
}

pub fn getopts(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let [known, name, given @ ..] = arguments else { return Err(shell.usage()) };
    let positional = shell.positional.clone();
    let word_at = |at: usize| if given.is_empty() { positional.get(at) } else { given.get(at) };
    let mut at = shell.setting("OPTIND").and_then(integer).map_or(0, |index| index.max(1) as usize - 1);
    let mut offset = shell.option_offset.max(1);
    let word = word_at(at).filter(|word| word.starts_with(b"-") && offset < word.len());
    let (letter, value, status) = match word {
        Some(word) if word != b"--" => {
            let letter = word[offset];
            let letter_index = known.iter().position(|&byte| byte == letter && byte != b':');
            let takes_value =
                letter_index.is_some_and(|letter_index| known.get(letter_index + 1) == Some(&b':'));
            let rest = &word[offset + 1..];
            (at, offset) = if rest.is_empty() || takes_value { (at + 1, 0) } else { (at, offset + 1) };
            let value = match rest {
                _ if !takes_value => None,
                [] => word_at(at).inspect(|_| at += 1).cloned(),
                _ => Some(rest.to_vec()),
            };
            if letter_index.is_some() && takes_value == value.is_some() {
                (letter, value, 0)
            } else if known.starts_with(b":") {
                (if takes_value { b':' } else { b'?' }, Some(vec![letter]), 0)
            } else {
                report_bad_option(shell, letter, takes_value);
                (b'?', None, 0)
            }
        }
        _ => {
            (at, offset) = (at + usize::from(word.is_some()), 0);
            (b'?', None, 1)
        }
    };
    shell.store("OPTIND", number(at + 1));
    shell.option_offset = offset;
    match value {
        Some(value) => shell.store("OPTARG", value),
        None => shell.remove_variable("OPTARG"),
    }
    shell.assign_reference(name, vec![letter]).map(|()| status)
}

fn report_bad_option(shell: &Shell, letter: u8, lacks_value: bool) {
    shell.write_error(&match (shell.dash, lacks_value) {
        _ if shell.setting("OPTERR") == Some(b"0") => return,
        (false, true) => join!(shell.name, ": option requires an argument -- ", [letter], "\n"),
        (false, false) => join!(shell.name, ": illegal option -- ", [letter], "\n"),
        (true, true) => join!("No arg for -", [letter], " option\n"),
        (true, false) => join!("Illegal option -", [letter], "\n"),
    });
}

const CLASSES: [(u8, u32); 4] = [(b'u', 0o700), (b'g', 0o070), (b'o', 0o007), (b'a', 0o777)];
const RIGHTS: [(u8, u32); 3] = [(b'r', 0o444), (b'w', 0o222), (b'x', 0o111)];

/// The permissions that `u=rwx,go-w` leaves of `allowed`.
fn apply_symbolic(text: &[u8], allowed: u32) -> Option<u32> {
    let bits = |letters: &[u8], table: &[(u8, u32)]| {
        letters
            .iter()
            .try_fold(0, |bits, letter| Some(bits | table.iter().find(|entry| entry.0 == *letter)?.1))
    };
    text.split(|&byte| byte == b',').try_fold(allowed, |allowed, clause| {
        let at = clause.iter().position(|byte| b"+-=".contains(byte))?;
        let who = if at == 0 { 0o777 } else { bits(&clause[..at], &CLASSES)? };
        let rights = bits(&clause[at + 1..], &RIGHTS)? & who;
        Some(match clause[at] {
            b'+' => allowed | rights,
            b'-' => allowed & !rights,
            _ => allowed & !who | rights,
        })
    })
}

pub fn umask(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let (flags, operands) = shell.flags(arguments, "pS")?;
    if let Some(text) = operands.first() {
        let octal = str::from_utf8(text).ok().and_then(|text| u32::from_str_radix(text, 8).ok());
        let mask = octal.or_else(|| apply_symbolic(text, !shell.umask).map(|allowed| !allowed));
        shell.umask = mask.ok_or_else(|| shell.complain(join!(text, ": octal number out of range")))? & 0o777;
        system::umask(Some(shell.umask));
    }
    let class = |&(letter, bits): &(u8, u32)| {
        let rights = RIGHTS.iter().filter(|right| right.1 & bits & !shell.umask != 0);
        join!([letter], "=", rights.map(|right| right.0).collect::<Bytes>())
    };
    match operands {
        _ if flags.has(b'S') => {
            shell.print_lines([CLASSES[..3].iter().map(class).collect::<Vec<_>>().join(&b',')])
        }
        [] => shell.print(format!("{}{:04o}\n", if flags.has(b'p') { "umask " } else { "" }, shell.umask)),
        _ => Ok(0),
    }
}
