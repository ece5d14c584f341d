//! `echo` and `printf`.

use super::float::Decimal;
use crate::run::Process;
use crate::state::{Flow, Opt, Shell, Stop};
use crate::text::{self, Bytes, Escapes, first_char, join, number, split_once, unescape, unescape_one};

pub fn echo(shell: &mut Shell, mut arguments: &[Bytes]) -> Flow {
    let (mut newline, mut escapes) = (true, shell.dash || shell.options.has(Opt::XPG_ECHO));
    while let Some([b'-', letters @ ..]) = arguments.first().map(Vec::as_slice) {
        let known = if shell.dash {
            newline && letters == b"n"
        } else {
            letters.iter().all(|byte| b"neE".contains(byte))
        };
        if !known || letters.is_empty() {
            break;
        }
        newline &= !letters.contains(&b'n');
        escapes = letters.iter().rfind(|&&letter| letter != b'n').map_or(escapes, |&letter| letter == b'e');
        arguments = &arguments[1..];
    }
    let mut out = arguments.join(&b' ');
    if escapes {
        let style = if shell.dash { Escapes::DashEcho } else { Escapes::Echo };
        newline &= unescape(&std::mem::take(&mut out), style, &mut out);
    }
    out.extend(newline.then_some(b'\n'));
    shell.print(out)
}

pub fn printf(shell: &mut Shell, arguments: &[Bytes]) -> Flow {
    let known = if shell.dash { "" } else { "v:" };
    let as_written = shell.as_program && arguments.first().is_some_and(|first| first != b"--");
    let (variable, operands) = match as_written {
        true => (None, arguments),
        false => shell.flags(arguments, known).map(|(flags, operands)| (flags.value(b'v'), operands))?,
    };
    let Some((format, arguments)) = operands.split_first() else { return Err(shell.usage()) };
    let mut printer = Printer { shell, arguments, out: Vec::new(), status: 0, direct: variable.is_none() };
    loop {
        let left = printer.arguments.len();
        if !printer.run_format(format)? || printer.arguments.is_empty() || printer.arguments.len() == left {
            break;
        }
    }
    let Printer { mut out, status, .. } = printer;
    match variable {
        Some(name) => {
            out.truncate(out.iter().position(|&byte| byte == 0).unwrap_or(out.len()));
            shell.assign_reference(name, out).map(|()| status)
        }
        None => shell.print(out).map(|_| status),
    }
}

/// What stands between `%` and the conversion letter.
#[derive(Default)]
struct Spec {
    flags: Bytes,
    width: usize,
    precision: Option<usize>,
}

impl Spec {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match () {
            () if negative => "-",
            () if self.has(b'+') => "+",
            () if self.has(b' ') => " ",
            () => "",
        }
    }
}

struct Printer<'a> {
    shell: &'a mut Shell,
    arguments: &'a [Bytes],
    out: Bytes,
    status: u8,
    /// The output goes to standard output, not to a variable.
    direct: bool,
}

impl<'a> Printer<'a> {
    fn argument(&mut self) -> &'a [u8] {
        self.arguments.split_off_first().map(Vec::as_slice).unwrap_or_default()
    }

    fn fail(&mut self, message: Bytes) {
        // bash writes whole lines as it goes, so they come before the error.
        if self.direct && !self.shell.dash {
            let lines = self.out.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
            let _ = self.shell.print(self.out.drain(..lines));
        }
        self.shell.complain(message);
        self.status = 1;
    }

    /// One pass over the format. Gives false if nothing more is to be printed.
    fn run_format(&mut self, mut format: &[u8]) -> Result<bool, Stop> {
        while let Some(&byte) = format.split_off_first() {
            match byte {
                b'\\' => {
                    let style = if self.shell.dash { Escapes::DashFormat } else { Escapes::Format };
                    format = &format[unescape_one(format, style, &mut self.out).unwrap_or(0)..];
                }
                b'%' if format.starts_with(b"%") => self.out.extend(format.split_off_first()),
                b'%' if !self.directive(&mut format)? => return Ok(false),
                b'%' => {}
                _ => self.out.push(byte),
            }
        }
        Ok(true)
    }

    fn count(&mut self, format: &mut &[u8]) -> i64 {
        if let Some(rest) = format.strip_prefix(b"*") {
            *format = rest;
            return self.integer() as i64;
        }
        text::integer(take_while(format, b"0123456789")).unwrap_or(0)
    }

    fn directive(&mut self, format: &mut &[u8]) -> Result<bool, Stop> {
        let start = *format;
        let mut spec = Spec { flags: take_while(format, b"-+ #0'").to_vec(), ..Spec::default() };
        let width = self.count(format);
        spec.flags.extend((width < 0).then_some(b'-'));
        spec.width = width.unsigned_abs() as usize;
        if !take_while(format, b".").is_empty() {
            spec.precision = usize::try_from(self.count(format)).ok();
        }
        take_while(format, b"hjlLtz");
        let (dash, conversion) = (self.shell.dash, format.split_off_first().copied());
        let mut more = true;
        let mut text = match conversion {
            Some(b's') => self.argument().to_vec(),
            Some(b'c') => vec![self.argument().first().copied().unwrap_or(0)],
            Some(b'q' | b'Q') if !dash => text::backslash_quoted(self.argument()),
            Some(b'b') => {
                let mut text = Vec::new();
                more = unescape(
                    self.argument(),
                    if dash { Escapes::DashEcho } else { Escapes::Argument },
                    &mut text,
                );
                text
            }
            Some(b'(') if !dash && let Some((layout, [b'T', rest @ ..])) = split_once(format, b')') => {
                *format = rest;
                self.date(layout)?
            }
            Some(letter @ (b'd' | b'i' | b'u' | b'o' | b'x' | b'X')) => {
                self.write_integer(&spec, letter);
                return Ok(true);
            }
            Some(letter @ (b'f' | b'F' | b'e' | b'E' | b'g' | b'G')) => {
                self.write_float(&spec, letter);
                return Ok(true);
            }
            Some(letter @ (b'a' | b'A' | b'n')) => {
                return Err(Stop::Failed(self.shell.gap(join!("printf %", [letter]))));
            }
            _ => {
                let written = &start[..start.len() - format.len()];
                self.fail(match conversion {
                    None if dash => join!("missing format character"),
                    Some(_) if dash => join!("%", written, ": invalid directive"),
                    None => join!("`%", written, "': missing format character"),
                    Some(letter) => join!("`", [letter], "': invalid format character"),
                });
                self.status += u8::from(dash);
                return Ok(false);
            }
        };
        text.truncate(spec.precision.unwrap_or(usize::MAX));
        self.pad(&spec, "", &text, false);
        Ok(more)
    }

    fn pad(&mut self, spec: &Spec, prefix: &str, text: &[u8], zeros: bool) {
        let fill = |byte| vec![byte; spec.width.saturating_sub(prefix.len() + text.len())];
        self.out.extend(match () {
            () if spec.has(b'-') => join!(prefix, text, fill(b' ')),
            () if zeros && spec.has(b'0') => join!(prefix, fill(b'0'), text),
            () => join!(fill(b' '), prefix, text),
        });
    }

    /// `%(layout)T`, which is left to the `date` program.
    fn date(&mut self, layout: &[u8]) -> Result<Bytes, Stop> {
        let seconds = if self.arguments.is_empty() { -1 } else { self.integer() };
        let moment = if matches!(seconds, -2 | -1) { join!("now") } else { join!("@", number(seconds)) };
        let layout = if layout.is_empty() { b"%X" } else { layout };
        let command = [join!("date"), join!("-d"), moment, join!("+", layout)];
        self.shell.capture(|shell| shell.start_program(&command).map(Process::wait))
    }

    /// The next argument as whether it is negative and what `read` makes of the rest.
    fn numeric<T>(&mut self, read: impl Fn(&[u8]) -> (T, usize)) -> (bool, T) {
        let argument = self.argument();
        if let [b'\'' | b'"', rest @ ..] = argument {
            let code = if rest.is_empty() { 0 } else { first_char(rest, self.shell.utf8()).0 };
            return (
                false,
                read(&number(if char::from_u32(code).is_some() { code } else { rest[0].into() })).0,
            );
        }
        let signed = argument.trim_ascii_start();
        let digits = &signed[usize::from(matches!(signed, [b'+' | b'-', ..]))..];
        let (value, used) = read(digits);
        if !argument.is_empty() && (used == 0 || used < digits.len()) {
            let shown = if self.shell.as_program { join!("‘", argument, "’") } else { argument.to_vec() };
            self.fail(join!(
                shown,
                match argument {
                    _ if self.shell.as_program && used == 0 => ": expected a numeric value",
                    _ if self.shell.dash && used == 0 => ": expected numeric value",
                    _ if self.shell.dash => ": not completely converted",
                    [b'0', b'0'..=b'9', ..] => ": invalid octal number",
                    [b'0', b'x', ..] => ": invalid hex number",
                    _ => ": invalid number",
                }
            ));
        }
        (signed.starts_with(b"-") && used > 0, value)
    }

    fn integer(&mut self) -> i128 {
        let (negative, magnitude) = self.numeric(read_unsigned);
        if negative { -i128::from(magnitude) } else { magnitude.into() }
    }

    fn write_integer(&mut self, spec: &Spec, conversion: u8) {
        let written = self.arguments.first();
        let value = self.integer();
        let clamped = value.clamp(i64::MIN.into(), i64::MAX.into());
        let marked = |mark| if spec.has(b'#') && value != 0 { mark } else { "" };
        let (prefix, digits) = match conversion {
            b'u' => ("", (value as u64).to_string()),
            b'o' => (marked("0"), format!("{:o}", value as u64)),
            b'x' => (marked("0x"), format!("{:x}", value as u64)),
            b'X' => (marked("0X"), format!("{:X}", value as u64)),
            _ => {
                if let Some(written) = written.filter(|_| clamped != value) {
                    self.shell.complain(join!("warning: ", written, ": Numerical result out of range"));
                }
                (spec.sign(value < 0), clamped.unsigned_abs().to_string())
            }
        };
        let digits = if value == 0 && spec.precision == Some(0) { "" } else { &digits };
        let zeros = "0".repeat(spec.precision.unwrap_or(0).saturating_sub(digits.len()));
        self.pad(spec, prefix, &join!(zeros, digits), spec.precision.is_none());
    }

    fn write_float(&mut self, spec: &Spec, conversion: u8) {
        let (negative, value) = self.numeric(|text| match &text.to_ascii_lowercase()[..] {
            b"inf" | b"infinity" => (Err("inf"), text.len()),
            b"nan" => (Err("nan"), text.len()),
            [b'0', b'x', ..] => {
                let (value, used) = read_unsigned(text);
                (Ok(Decimal::read(&number(value)).0), used)
            }
            _ => {
                let (value, used) = Decimal::read(text);
                (if value.is_infinite() { Err("inf") } else { Ok(value) }, used)
            }
        });
        let (bits, finite) = (if self.shell.dash { 53 } else { 64 }, value.is_ok());
        let precision = spec.precision.map_or(6, |precision| precision.min(1 << 24) as i32);
        let mut text = value.map_or_else(String::from, |value| {
            value.format(bits, conversion.to_ascii_lowercase(), precision, spec.has(b'#'))
        });
        if conversion.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        self.pad(spec, spec.sign(negative), text.as_bytes(), finite);
    }
}

fn take_while<'a>(text: &mut &'a [u8], allowed: &[u8]) -> &'a [u8] {
    text.split_off(..text.iter().take_while(|byte| allowed.contains(byte)).count()).unwrap_or_default()
}

/// As C's `strtoumax` reads it, with the number of bytes used.
fn read_unsigned(text: &[u8]) -> (u64, usize) {
    let (radix, start) = match text {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (16, 2),
        [b'0', ..] => (8, 1),
        _ => (10, 0),
    };
    let digits = text[start..].iter().map_while(|&byte| char::from(byte).to_digit(radix));
    digits.fold((0_u64, start), |(value, used), digit| {
        (value.saturating_mul(radix.into()).saturating_add(digit.into()), used + 1)
    })
}
