//! Rewrites POSIX regular expressions in the syntax of the `regex` crates.

use super::{Flags, Syntax};
use crate::{gap, text};

#[derive(Default)]
pub struct Translation {
    pub source: String,
    /// The text that the pattern stands for, if it has no operator.
    pub literal: Option<String>,
    pub group_count: usize,
    pub has_alternatives: bool,
    /// Whether it needs more than finite automata.
    pub backtracks: bool,
}

type Outcome<T = ()> = Result<T, &'static str>;

const UNMATCHED_BRACKET: &str = "Unmatched [, [^, [:, [., or [=";

struct Translator<'a> {
    rest: &'a str,
    flags: Flags,
    unicode: bool,
    result: Translation,
    /// Where the last thing that can be repeated starts in the result.
    atom: Option<usize>,
    repeated: bool,
    open_groups: Vec<usize>,
    /// Groups of the earlier patterns, by which back-references are shifted.
    earlier_groups: usize,
}

pub fn translate(sources: &[String], flags: Flags, unicode: bool) -> Outcome<Translation> {
    let is_plain = sources.len() == 1 && !(flags.ignore_case || flags.whole_word || flags.whole_line);
    let result = Translation { literal: is_plain.then(String::new), ..Translation::default() };
    let mut translator = Translator {
        rest: "",
        flags,
        unicode,
        result,
        atom: None,
        repeated: false,
        open_groups: vec![],
        earlier_groups: 0,
    };
    for (index, source) in sources.iter().enumerate() {
        if index > 0 {
            translator.alternative();
        }
        translator.earlier_groups = translator.result.group_count;
        translator.read(source)?;
    }
    let mut result = translator.result;
    result.source = match &result.source {
        _ if sources.is_empty() => r"[a&&b]".into(),
        source if flags.whole_line => format!("^(?:{source})$"),
        source if flags.whole_word && result.backtracks => format!(r"(?<!\w)(?:{source})(?!\w)"),
        source if flags.whole_word => format!(r"\b{{start-half}}(?:{source})\b{{end-half}}"),
        source => source.clone(),
    };
    Ok(result)
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn read(&mut self, source: &'a str) -> Outcome {
        self.rest = source;
        let syntax = self.flags.syntax;
        // The operators that are written bare. The others of `()|{+?` take a backslash.
        let bare = match syntax {
            Syntax::Basic => "",
            Syntax::Emacs => "+?",
            Syntax::Awk => "()|+?",
            _ => "()|{+?",
        };
        while let Some(next) = self.next() {
            match next {
                _ if syntax == Syntax::Fixed => self.literal(next),
                _ if syntax == Syntax::Perl => self.perl(next),
                '\\' if syntax == Syntax::Awk => {
                    let escaped = self.awk_escape();
                    self.literal(escaped);
                }
                '\\' => match self.next().ok_or("Trailing backslash")? {
                    '{' if syntax == Syntax::Emacs => self.literal('{'),
                    escaped if "()|{+?".contains(escaped) && !bare.contains(escaped) => {
                        self.operator(escaped)?
                    }
                    escaped => self.escape(escaped)?,
                },
                _ if bare.contains(next) || "*.[^$".contains(next) => self.operator(next)?,
                _ => self.literal(next),
            }
        }
        match syntax {
            _ if self.open_groups.is_empty() => Ok(()),
            Syntax::Awk => Err("missing ')'"),
            _ => Err(r"Unmatched ( or \("),
        }
    }

    /// Perl's syntax is that of `fancy_regex`, but for a few escapes.
    fn perl(&mut self, next: char) {
        self.result.backtracks = true;
        self.result.literal = None;
        let rewritten = match (next, (next == '\\').then(|| self.next()).flatten()) {
            (_, Some('Q')) => {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                self.rest = rest;
                quoted.chars().map(|character| self.spell(character)).collect()
            }
            (_, Some('h')) => r"[ \t]".into(),
            (_, Some('d')) => "[0-9]".into(),
            (_, Some('w')) => "[0-9A-Za-z_]".into(),
            (_, Some(escaped)) if escaped.is_ascii_alphanumeric() => format!("\\{escaped}"),
            (_, Some(escaped)) => self.spell(escaped),
            _ if next.is_ascii() => next.to_string(),
            _ => self.spell(next),
        };
        self.result.source.push_str(&rewritten);
    }

    fn awk_escape(&mut self) -> char {
        let hexadecimal = || {
            let digits = self.rest.strip_prefix('x')?.as_bytes();
            text::leading_digits(digits, 16, 2).map(|(byte, length)| (byte, length + 1))
        };
        let Some((byte, length)) = text::c_escape(self.rest.as_bytes()).or_else(hexadecimal) else {
            return self.next().unwrap_or('\\');
        };
        self.rest = &self.rest[length..];
        if byte.is_ascii() { byte.into() } else { text::stand_in(byte) }
    }

    fn spell(&self, character: char) -> String {
        match text::raw_byte(character) {
            Some(byte) if self.unicode => format!(r"(?-u:\x{byte:02X})"),
            Some(byte) => format!(r"\x{byte:02X}"),
            None if character.is_ascii() && !character.is_ascii_alphanumeric() => {
                format!(r"\x{:02X}", character as u8)
            }
            None => character.to_string(),
        }
    }

    fn literal(&mut self, character: char) {
        let literal = self.result.literal.take();
        self.atom(&self.spell(character));
        self.result.literal = literal.map(|literal| literal + character.encode_utf8(&mut [0; 4]));
    }

    fn atom(&mut self, source: &str) {
        let start = self.result.source.len();
        self.marker(source);
        self.atom = Some(start);
    }

    /// Adds something that cannot be repeated.
    fn marker(&mut self, source: &str) {
        (self.atom, self.repeated, self.result.literal) = (None, false, None);
        self.result.source.push_str(source);
    }

    fn class(&mut self, class: &str) {
        if self.flags.within_lines { self.atom(&format!(r"[{class}&&[^\n]]")) } else { self.atom(class) }
    }

    fn alternative(&mut self) {
        self.result.has_alternatives = true;
        self.marker("|");
    }

    fn escape(&mut self, escaped: char) -> Outcome {
        match escaped {
            'w' | 'W' | 's' | 'S' => self.class(&format!("\\{escaped}")),
            'b' | 'B' | '<' | '>' => self.marker(&format!("\\{escaped}")),
            '`' => self.marker(if self.flags.within_lines { "^" } else { r"\A" }),
            '\'' => self.marker(if self.flags.within_lines { "$" } else { r"\z" }),
            '1'..='9' => {
                let group = self.earlier_groups + (escaped as usize - '0' as usize);
                if group > self.result.group_count {
                    return Err("Invalid back reference");
                }
                self.result.backtracks = true;
                self.atom(&format!(r"(?:\{group})"));
            }
            _ => self.literal(escaped),
        }
        Ok(())
    }

    fn operator(&mut self, operator: char) -> Outcome {
        let is_basic = matches!(self.flags.syntax, Syntax::Basic | Syntax::Emacs);
        let ends_branch =
            self.rest.is_empty() || self.rest.starts_with(r"\)") || self.rest.starts_with(r"\|");
        let starts_branch = self.result.source.is_empty() || self.result.source.ends_with(['(', '|']);
        let lacks_operand = match operator {
            '|' => starts_branch || self.rest.is_empty(),
            ')' => self.result.source.ends_with('|'),
            _ => false,
        };
        match operator {
            _ if lacks_operand && self.flags.syntax == Syntax::Awk => return Err("missing operand"),
            '.' => self.atom("."),
            '[' => self.bracket()?,
            '^' if !is_basic || starts_branch => self.marker("^"),
            '$' if !is_basic || ends_branch => self.marker("$"),
            '|' => self.alternative(),
            '(' => {
                self.open_groups.push(self.result.source.len());
                self.result.group_count += 1;
                self.marker("(");
            }
            ')' => match self.open_groups.pop() {
                Some(start) => {
                    self.marker(")");
                    self.atom = Some(start);
                }
                None if is_basic || self.flags.strict => return Err(r"Unmatched ) or \)"),
                None => self.literal(')'),
            },
            '*' | '+' | '?' | '{' if self.atom.is_none() => match self.flags.syntax {
                Syntax::Awk if self.result.source.ends_with(['^', '$']) => {}
                Syntax::Awk => return Err("missing operand"),
                _ if self.flags.strict && (!is_basic || operator == '{') => {
                    return Err("Invalid preceding regular expression");
                }
                _ if is_basic || operator == '{' => self.literal(operator),
                _ => crate::warn!("warning: {operator} at start of expression"),
            },
            '*' | '+' | '?' => self.repeat(&operator.to_string()),
            '{' => self.interval(is_basic)?,
            _ => self.literal(operator),
        }
        Ok(())
    }

    fn repeat(&mut self, operator: &str) {
        // `a+?` is an optional `a+` here, and would be a lazy one there.
        if let (true, Some(start)) = (self.repeated, self.atom) {
            self.result.source.insert_str(start, "(?:");
            self.result.source.push(')');
        }
        self.result.source.push_str(operator);
        (self.repeated, self.result.literal) = (true, None);
    }

    fn interval(&mut self, is_basic: bool) -> Outcome {
        const BAD_CONTENT: &str = r"Invalid content of \{\}";
        let bounds = |body: &str| -> Option<(u32, Option<u32>)> {
            let (least, most) = body.split_once(',').unwrap_or((body, body));
            let least = if least.is_empty() && !body.is_empty() { 0 } else { least.parse().ok()? };
            Some((least, if most.is_empty() { None } else { Some(most.parse().ok()?) }))
        };
        let parts = self.rest.split_once(if is_basic { r"\}" } else { "}" });
        match parts.map(|(body, rest)| (bounds(body), rest)) {
            Some((Some((least, Some(most))), _)) if least > most => return Err(BAD_CONTENT),
            Some((Some((least, most)), _)) if most.unwrap_or(least) > 32767 => {
                return Err("Regular expression too big");
            }
            Some((Some((least, most)), rest)) => {
                self.rest = rest;
                self.repeat(&format!(
                    "{{{least},{}}}",
                    most.map(|most| most.to_string()).unwrap_or_default()
                ));
            }
            _ if !is_basic && !self.flags.strict => self.literal('{'),
            Some(_) => return Err(BAD_CONTENT),
            None => return Err(r"Unmatched \{"),
        }
        Ok(())
    }

    fn bracket(&mut self) -> Outcome {
        let is_awk = self.flags.syntax == Syntax::Awk;
        let mut class = String::from(if self.take("^") { "[^" } else { "[" });
        let body = self.rest;
        if body.is_empty() && !is_awk {
            return Err("Invalid regular expression");
        }
        while self.rest.len() == body.len() || !self.take("]") {
            if self.take("[:") {
                let (name, rest) = self.rest.split_once(":]").ok_or(UNMATCHED_BRACKET)?;
                self.rest = rest;
                class.push_str(&self.named_class(name)?);
                continue;
            }
            let low = self.bracket_member()?;
            class.push_str(&self.spell(low));
            if !self.rest.starts_with("-]") && self.take("-") {
                let high = self.bracket_member()?;
                if high >= low {
                    class.push_str(&format!("-{}", self.spell(high)));
                } else if !is_awk {
                    return Err("Invalid range end");
                }
                if self.unicode && !high.is_ascii() {
                    return Err("Invalid collation character");
                }
            }
        }
        let written = &body[..body.len() - self.rest.len()];
        if !is_awk && written.len() > 3 && written.starts_with(':') && written.ends_with(":]") {
            return Err("character class syntax is [[:space:]], not [:space:]");
        } else if class.contains("(?-u") {
            gap("a bracket expression that holds bytes that are not UTF-8");
        }
        self.class(&(class + "]"));
        Ok(())
    }

    fn bracket_member(&mut self) -> Outcome<char> {
        let is_awk = self.flags.syntax == Syntax::Awk;
        for (open, close) in [("[.", ".]"), ("[=", "=]")] {
            if !is_awk && self.take(open) {
                let (name, rest) = self.rest.split_once(close).ok_or(UNMATCHED_BRACKET)?;
                self.rest = rest;
                return name.parse().map_err(|_| "Invalid collation character");
            }
        }
        match self.next() {
            Some('\\') if is_awk => Ok(self.awk_escape()),
            Some(member) => Ok(member),
            None if is_awk => Err("bad class -- [], [^] or ["),
            None => Err(UNMATCHED_BRACKET),
        }
    }

    fn named_class(&self, name: &str) -> Outcome<String> {
        text::in_class(name, 0).ok_or("Invalid character class name")?;
        let unicode = match name {
            _ if !self.unicode => "",
            "alpha" => r"\p{Alphabetic}",
            "alnum" => r"\p{Alphabetic}\p{Nd}",
            "upper" => r"\p{Uppercase}",
            "lower" => r"\p{Lowercase}",
            "space" => r"[\s--[\x{85}\x{A0}\x{2007}\x{202F}]]",
            "punct" => r"[\p{P}\p{S}\p{No}\p{Cf}\x{A0}]",
            "print" => r"\P{Cc}",
            "graph" => r"[^\p{Cc}\s]\x{A0}",
            "cntrl" => r"\p{Cc}",
            _ => "",
        };
        Ok(format!("[:{name}:]{unicode}"))
    }
}
