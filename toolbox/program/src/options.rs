//! Command lines, read as GNU's `getopt_long` reads them.
//!
//! A program lists every option of the real one, as in `"n|lines= q|quiet|silent color? ! follow"`:
//! names joined by `|`, then `=` for a required value or `?` for an optional one. An option is asked
//! for by its first name. Those after `!` are ones that we lack, and using one is a gap. Any other
//! option is the caller's mistake. A leading `+` stops reading at the first operand.

use crate::{exit, gap, outln, quote, report, usage};

pub struct Options {
    /// In the order given. An option without a value has an empty one.
    pub given: Vec<(&'static str, String)>,
    pub operands: Vec<String>,
}

#[derive(Clone, Copy)]
struct Known {
    names: &'static str,
    needs_value: bool,
    allows_value: bool,
    supported: bool,
}

impl Known {
    fn names(self) -> impl Iterator<Item = &'static str> {
        self.names.split('|')
    }
}

fn known(table: &'static str) -> impl Iterator<Item = Known> {
    let (ours, lacking) = table.split_once('!').unwrap_or((table, ""));
    let read = |part: &'static str, supported| {
        part.split_ascii_whitespace().map(move |entry| Known {
            names: entry.trim_end_matches(['=', '?']),
            needs_value: entry.ends_with('='),
            allows_value: entry.ends_with(['=', '?']),
            supported,
        })
    };
    read(ours, true).chain(read(lacking, false)).chain(read("version", true)).chain(read("help", false))
}

impl Options {
    pub fn parse(arguments: &[String], table: &'static str) -> Self {
        Self::try_parse(arguments, table).unwrap_or_else(|message| usage!("{message}"))
    }

    pub fn try_parse(arguments: &[String], table: &'static str) -> Result<Self, String> {
        let mut options = Self { given: Vec::new(), operands: Vec::new() };
        let mut rest = arguments.iter();
        while let Some(argument) = rest.next() {
            if argument == "--" {
                break;
            } else if let Some(long) = argument.strip_prefix("--") {
                options.read_long(long, &mut rest, table)?;
            } else if argument.len() > 1 && argument.starts_with('-') {
                options.read_short(&argument[1..], &mut rest, table)?;
            } else {
                options.operands.push(argument.clone());
                if table.starts_with('+') {
                    break;
                }
            }
        }
        options.operands.extend(rest.cloned());
        Ok(options)
    }

    fn read_long(&mut self, long: &str, rest: &mut Rest, table: &'static str) -> Result<(), String> {
        let (prefix, value) = long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
        let completes = |name: &&str| name.len() > 1 && name.starts_with(prefix);
        let mut candidates: Vec<_> =
            known(table).filter_map(|option| Some((option.names().find(completes)?, option))).collect();
        if candidates.iter().any(|(name, _)| *name == prefix) {
            candidates.retain(|(name, _)| *name == prefix);
            candidates.truncate(1);
        }
        let (name, option) = match candidates[..] {
            [] => return Err(format!("unrecognized option '--{long}'")),
            [only] => only,
            _ => {
                let names: String = candidates.iter().map(|(name, _)| format!(" '--{name}'")).collect();
                return Err(format!("option '--{long}' is ambiguous; possibilities:{names}"));
            }
        };
        let value = match value {
            Some(_) if !option.allows_value => {
                return Err(format!("option '--{name}' doesn't allow an argument"));
            }
            Some(value) => value,
            None if option.needs_value => {
                rest.next().ok_or(format!("option '--{name}' requires an argument"))?
            }
            None => "",
        };
        if name == "version" {
            print_version();
        }
        self.add(option, &format!("--{name}"), value);
        Ok(())
    }

    fn read_short(&mut self, letters: &str, rest: &mut Rest, table: &'static str) -> Result<(), String> {
        for (at, letter) in letters.char_indices() {
            let (name, attached) = letters[at..].split_at(letter.len_utf8());
            let option = known(table).find(|option| option.names().any(|known| known == name));
            let option = option.ok_or_else(|| format!("invalid option -- '{letter}'"))?;
            let value = match attached {
                "" if option.needs_value => {
                    rest.next().ok_or(format!("option requires an argument -- '{letter}'"))?
                }
                _ if option.allows_value => attached,
                _ => "",
            };
            self.add(option, &format!("-{letter}"), value);
            if option.allows_value {
                break;
            }
        }
        Ok(())
    }

    fn add(&mut self, option: Known, spelling: &str, value: &str) {
        if !option.supported {
            gap(&format!("the option {spelling}"));
        }
        self.given.push((option.names().next().unwrap_or_default(), value.to_owned()));
    }

    /// Whether any of `names`, which are separated by spaces, was given.
    pub fn has(&self, names: &str) -> bool {
        self.last_of(names).is_some()
    }

    /// Which of `names`, which are separated by spaces, was given last.
    pub fn last_of(&self, names: &str) -> Option<&'static str> {
        self.given.iter().rev().map(|given| given.0).find(|given| names.split(' ').any(|name| name == *given))
    }

    /// The last value given to any of `names`.
    pub fn value(&self, names: &str) -> Option<&str> {
        self.values(self.last_of(names)?).last()
    }

    pub fn values(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.given.iter().filter(move |given| given.0 == name).map(|given| given.1.as_str())
    }

    /// The operands, or `default` if there are none.
    pub fn operands_or<'a>(&'a self, default: &'a str) -> Vec<&'a str> {
        if self.operands.is_empty() {
            vec![default]
        } else {
            self.operands.iter().map(String::as_str).collect()
        }
    }

    /// The operands, after checking that there are between `least` and `most`.
    pub fn expect_operands(&self, least: usize, most: usize) -> &[String] {
        match &self.operands[..] {
            [] if least > 0 => usage!("missing operand"),
            all @ [.., last] if all.len() < least => usage!("missing operand after {}", quote(last)),
            all if all.len() > most => usage!("extra operand {}", quote(&all[most])),
            all => all,
        }
    }

    /// What ends a line: NUL with `-z`, else a newline.
    pub fn line_end(&self) -> u8 {
        if self.has("z") { 0 } else { b'\n' }
    }
}

type Rest<'a> = std::slice::Iter<'a, String>;

/// Prints the first line of the real program's answer, which is what scripts look at.
pub fn print_version() -> ! {
    let name = report::name();
    match name {
        "grep" => outln!("grep (GNU grep) 3.8"),
        "sed" => outln!("sed (GNU sed) 4.9"),
        "find" | "xargs" => outln!("{name} (GNU findutils) 4.9.0"),
        "diff" | "cmp" => outln!("{name} (GNU diffutils) 3.8"),
        "patch" => outln!("GNU patch 2.7.6"),
        "tar" => outln!("tar (GNU tar) 1.34"),
        "gzip" => outln!("gzip 1.12"),
        "jq" => outln!("jq-1.6"),
        "column" | "rev" | "hexdump" => outln!("{name} from util-linux 2.38.1"),
        "bc" | "file" | "iconv" | "hostname" | "which" | "xxd" => gap("the option --version"),
        _ => outln!("{name} (GNU coreutils) 9.1"),
    }
    exit(0)
}
