//! Scans bash text for its quoting and for the boundaries of its top-level statements.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quoting {
    None,
    Single,
    Double,
    /// The body of the here-document with this index.
    Document(usize),
    Comment,
}

pub struct HereDocument {
    /// The delimiter after `<<`, with its quotes.
    pub delimiter: Range<usize>,
    pub word: String,
    pub body: Range<usize>,
}

impl HereDocument {
    /// Returns true if the shell expands nothing in the body.
    pub fn is_literal(&self) -> bool {
        self.delimiter.len() > self.word.len()
    }
}

#[derive(PartialEq)]
enum Frame {
    DoubleQuote,
    Backtick,
    Parenthesis,
    /// A compound command, such as `for … done`.
    Block,
}

pub struct ShellSyntax<'a> {
    text: &'a str,
    /// The quoting of each byte.
    pub quoting: Vec<Quoting>,
    pub documents: Vec<HereDocument>,
    /// The top-level `;`, `&&`, `||` and line breaks. Empty if the text is unbalanced.
    operators: Vec<Range<usize>>,
}

impl<'a> ShellSyntax<'a> {
    pub fn scan(text: &'a str) -> Self {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let document = r#"<<-? *(?<delimiter>['"\\]?(?<word>[A-Za-z_][A-Za-z0-9_]*)['"]?)"#;
            let word = r#"[^ \t\n;&|()<>'"`\\]+"#;
            Regex::new(&format!(r"(?s)\A(?:\\.|'[^']*'|<<<|{document}|&&|\|\||{word}|.)")).unwrap()
        });
        let quoting = vec![Quoting::None; text.len()];
        let mut syntax = Self { text, quoting, documents: Vec::new(), operators: Vec::new() };
        let (mut stack, mut offset, mut read_count, mut previous) = (Vec::new(), 0, 0, ";");
        while let Some(c) = text[offset..].chars().next() {
            let rest = &text[offset..];
            if stack.last() == Some(&Frame::DoubleQuote) {
                let length = match c {
                    '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
                    '$' if rest.starts_with("$(") => 2,
                    _ => c.len_utf8(),
                };
                match &rest[..length] {
                    "\"" => drop(stack.pop()),
                    "$(" => stack.push(Frame::Parenthesis),
                    "`" => stack.push(Frame::Backtick),
                    _ => syntax.quoting[offset..offset + length].fill(Quoting::Double),
                }
                (offset, previous) = (offset + length, if length == 2 && c == '$' { "(" } else { "\"" });
                continue;
            }
            let groups = TOKEN.captures(rest).expect("`.` matches any character");
            let (token, start) = (groups.get_match().as_str(), offset);
            offset += token.len();
            let starts_command = "; \n && || | & ( ) ` { ! do then else elif if while until"
                .split(' ')
                .any(|word| word == previous);
            let is_continued = ["|", "&&", "||"].contains(&previous);
            match token {
                " " | "\t" | "\\\n" => continue,
                "\"" => stack.push(Frame::DoubleQuote),
                "`" if stack.last() == Some(&Frame::Backtick) => drop(stack.pop()),
                "`" => stack.push(Frame::Backtick),
                "(" => stack.push(Frame::Parenthesis),
                ")" => drop(stack.pop_if(|frame| *frame == Frame::Parenthesis)),
                "if" | "for" | "while" | "until" | "case" | "{" | "[[" if starts_command => {
                    stack.push(Frame::Block)
                }
                "fi" | "done" | "esac" | "}" | "]]" if starts_command || token == "]]" => {
                    stack.pop_if(|frame| *frame == Frame::Block);
                }
                "\n" => {
                    offset = syntax.read_bodies(read_count, offset);
                    read_count = syntax.documents.len();
                    if is_continued {
                        continue;
                    }
                    syntax.operators.extend(
                        stack
                            .is_empty()
                            .then(|| offset - usize::from(text[..offset].ends_with('\n'))..offset),
                    );
                }
                ";" | "&&" | "||" if stack.is_empty() && read_count == syntax.documents.len() => {
                    syntax.operators.push(start..offset);
                }
                _ if c == '\'' && token.len() > 1 => {
                    syntax.quoting[start + 1..offset - 1].fill(Quoting::Single)
                }
                _ if c == '#' && !text[..start].ends_with(|c: char| !c.is_whitespace() && c != ';') => {
                    offset = start + rest.find('\n').unwrap_or(rest.len());
                    syntax.quoting[start..offset].fill(Quoting::Comment);
                    continue;
                }
                _ if let Some(delimiter) = groups.name("delimiter") => {
                    let delimiter = start + delimiter.start()..start + delimiter.end();
                    syntax.documents.push(HereDocument {
                        delimiter,
                        word: groups["word"].into(),
                        body: 0..0,
                    });
                }
                _ => {}
            }
            previous = token;
        }
        syntax.operators.retain(|_| stack.is_empty());
        syntax
    }

    /// Reads the bodies of the documents from index `first` on, which start at `offset`. Returns where they end.
    fn read_bodies(&mut self, first: usize, mut offset: usize) -> usize {
        for (index, document) in self.documents.iter_mut().enumerate().skip(first) {
            let lines = self.text[offset..].split_inclusive('\n');
            let length: usize =
                lines.take_while(|line| line.trim_matches(['\t', '\n']) != document.word).map(str::len).sum();
            document.body = offset..offset + length;
            self.quoting[document.body.clone()].fill(Quoting::Document(index));
            offset += length + self.text[offset + length..].split_inclusive('\n').next().map_or(0, str::len);
        }
        offset
    }

    /// Splits the text into statements that `set -e` runs alike. A condition stays with the commands that it guards.
    pub fn split_statements(&self) -> Vec<&'a str> {
        static CONDITION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:^|\| *)(?:\[|!|\(\(|test |cmp |diff |which |command |grep -[a-zA-Z]*q)").unwrap()
        });
        let (mut statements, mut start) = (Vec::new(), 0);
        let get_operator = |range: &Range<usize>| &self.text[range.clone()];
        for (index, range) in self.operators.iter().enumerate() {
            let statement = self.text[start..range.start].trim();
            let mut list =
                self.operators[index..].iter().map(get_operator).take_while(|other| other.len() == 2);
            let is_conditional =
                get_operator(range) == "&&" && (CONDITION.is_match(statement) || statement.contains("||"));
            if !is_conditional && !list.any(|other| other == "||") {
                statements.push(statement);
                start = range.end;
            }
        }
        statements.push(self.text[start..].trim());
        statements.retain(|statement| !statement.is_empty());
        statements
    }
}

#[test]
fn statements_are_split_only_at_the_top_level() {
    for expected in [
        &["rm b/*", "sqlite3 a \".backup b; c\"", "echo 'x && y' # z; w"][..],
        &["for f in *; do a && b; done", "x=$(a; b)", "f() { a; b; }", "echo \"$(a \"b;\"; c)\" done"],
        &["[ -f a ] && rm a", "a && b || c", "python3 - <<'E' && a\nb; c\nE", "a |\n b"],
        &["case $a in b) c;; esac", "find . -exec rm {} \\;", "if [[ a && b ]]; then c; fi"],
    ] {
        assert_eq!(ShellSyntax::scan(&expected.join("\n")).split_statements(), expected);
    }
    assert_eq!(ShellSyntax::scan("a; b && c 2>&1").split_statements(), ["a", "b", "c 2>&1"]);
}
