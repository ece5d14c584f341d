//! `[[ ]]`, and the tests that it shares with `test`.

use system::Kind;

use crate::state::{Flow, Opt, Shell, Stop, split_reference};
use crate::syntax::{Condition, Word};
use crate::text::join;

impl Shell {
    pub(super) fn run_condition(&mut self, condition: &Condition) -> Flow {
        match condition {
            Condition::Not(inner) => Ok((self.run_condition(inner)? == 0).into()),
            Condition::Group(inner) => self.run_condition(inner),
            Condition::And(left, right) => match self.run_condition(left)? {
                0 => self.run_condition(right),
                status => Ok(status),
            },
            Condition::Or(left, right) => match self.run_condition(left)? {
                0 => Ok(0),
                _ => self.run_condition(right),
            },
            Condition::Unary(letter, word) => {
                let text =
                    if *letter == b'v' { self.expand_arithmetic(word)? } else { self.expand_text(word)? };
                self.trace(|| join!("[[ -", [*letter], " ", shown(&text), " ]]"));
                Ok((!self.unary_test(*letter, &text)?).into())
            }
            Condition::Binary(left, operator, right) => self.run_comparison(left, operator, right),
        }
    }

    fn run_comparison(&mut self, left: &Word, operator: &[u8], right: &Word) -> Flow {
        let numeric = matches!(operator, b"-eq" | b"-ne" | b"-lt" | b"-le" | b"-gt" | b"-ge");
        let left = if numeric { self.expand_arithmetic(left)? } else { self.expand_text(left)? };
        let right = match operator {
            b"=~" => self.expand_regex(right)?,
            b"=" | b"==" | b"!=" => self.expand_pattern(right)?,
            _ if numeric => self.expand_arithmetic(right)?,
            _ => self.expand_text(right)?,
        };
        self.trace(|| join!("[[ ", shown(&left), " ", operator, " ", shown(&right), " ]]"));
        let holds = match operator {
            b"=~" => return Ok(self.match_regex(&left, right)),
            b"=" | b"==" | b"!=" => self.pattern(&right, true).matches(&left) != (operator == b"!="),
            _ => {
                let evaluate = |shell: &mut Shell, text: &[u8]| shell.arithmetic_command(text, "[[: ");
                self.binary_test(&left, operator, &right, evaluate)?
            }
        };
        Ok((!holds).into())
    }

    /// `to_integer` reads the operands of `-eq` and its kin. If it gives none, the test fails.
    pub fn binary_test(
        &mut self,
        left: &[u8],
        operator: &[u8],
        right: &[u8],
        to_integer: impl Fn(&mut Shell, &[u8]) -> Result<Option<i64>, Stop>,
    ) -> Result<bool, Stop> {
        let modified = |path| self.stat(path, true).ok().map(|status| status.modified_ns);
        let inode = |path| self.stat(path, true).ok().map(|status| status.inode);
        Ok(match operator {
            b"=" | b"==" => left == right,
            b"!=" => left != right,
            b"<" => left < right,
            b">" => left > right,
            b"-nt" => modified(left) > modified(right),
            b"-ot" => modified(left) < modified(right),
            b"-ef" => inode(left).is_some() && inode(left) == inode(right),
            _ => {
                let Some(left) = to_integer(self, left)? else { return Ok(false) };
                let Some(right) = to_integer(self, right)? else { return Ok(false) };
                match operator {
                    b"-eq" => left == right,
                    b"-ne" => left != right,
                    b"-lt" => left < right,
                    b"-le" => left <= right,
                    b"-gt" => left > right,
                    _ => left >= right,
                }
            }
        })
    }

    pub fn unary_test(&mut self, letter: u8, text: &[u8]) -> Result<bool, Stop> {
        Ok(match letter {
            b'n' => !text.is_empty(),
            b'z' => text.is_empty(),
            b'o' => Opt::named(text, false).is_some_and(|option| self.options.has(option)),
            b'R' => str::from_utf8(text)
                .ok()
                .and_then(|name| self.stored(name))
                .is_some_and(|found| found.reference),
            b'v' => match (split_reference(text), crate::text::integer(text)) {
                (Some((name, Some(b"@" | b"*"))), _) => {
                    self.variable(name).is_some_and(|found| found.value.count() > 0)
                }
                (_, Some(position)) => (0..=self.positional.len() as i64).contains(&position),
                _ => self.named_target(text)?.is_some_and(|target| self.get(&target).is_some()),
            },
            b'N' => return Err(Stop::Exit(self.gap("test -N"))),
            // No descriptor is a terminal, and there are no block devices or sockets.
            b't' | b'b' | b'S' => false,
            _ => self.stat(text, !matches!(letter, b'h' | b'L')).is_ok_and(|status| match letter {
                b'f' => status.kind == Kind::File,
                b'd' => status.kind == Kind::Directory,
                b'h' | b'L' => status.kind == Kind::Link,
                b'p' => status.kind == Kind::Pipe,
                b'c' => status.kind == Kind::Device,
                b's' => status.size > 0,
                b'r' => status.mode & 0o400 != 0,
                b'w' => status.mode & 0o200 != 0,
                b'x' => status.mode & 0o100 != 0,
                b'u' => status.mode & 0o4000 != 0,
                b'g' => status.mode & 0o2000 != 0,
                b'k' => status.mode & 0o1000 != 0,
                _ => true,
            }),
        })
    }
}

fn shown(text: &[u8]) -> &[u8] {
    if text.is_empty() { b"''" } else { text }
}
