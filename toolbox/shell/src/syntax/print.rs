//! Commands as text again, laid out as `declare -f` shows them.

use super::{Action, ArmEnd, Chain, Command, Condition, Kind, Pipeline, Redirect, Word};
use crate::text::{Bytes, join};

/// The body of a function, from its opening brace on.
pub fn function_body(body: &Command) -> Bytes {
    let mut printer = Printer::default();
    printer.function_body(body);
    printer.out
}

pub fn command(command: &Command) -> Bytes {
    let mut printer = Printer::default();
    printer.command(command);
    printer.out
}

pub fn chain(chain: &Chain) -> Bytes {
    let mut printer = Printer::default();
    printer.chain(chain);
    printer.out
}

pub fn words(words: &[Word], separator: &str) -> Bytes {
    words.iter().map(|word| &word.source[..]).collect::<Vec<_>>().join(separator.as_bytes())
}

fn condition(test: &Condition) -> Bytes {
    match test {
        Condition::Not(inner) => join!("! ", condition(inner)),
        Condition::And(left, right) => join!(condition(left), " && ", condition(right)),
        Condition::Or(left, right) => join!(condition(left), " || ", condition(right)),
        Condition::Group(inner) => join!("( ", condition(inner), " )"),
        Condition::Unary(letter, word) => join!("-", [*letter], " ", word.source),
        Condition::Binary(left, operator, right) => join!(left.source, " ", operator, " ", right.source),
    }
}

#[derive(Default)]
struct Printer {
    out: Bytes,
    depth: usize,
    /// Here-documents to write at the next line end.
    documents: Bytes,
}

impl Printer {
    fn put(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend(text.as_ref());
    }

    fn line(&mut self, text: impl AsRef<[u8]>) {
        self.flush_documents();
        self.put(join!("\n", "    ".repeat(self.depth), text));
    }

    fn flush_documents(&mut self) {
        if !self.documents.is_empty() {
            self.out.push(b'\n');
            self.out.append(&mut self.documents);
        }
    }

    fn semicolon(&mut self) {
        if self.documents.is_empty() && !self.out.ends_with(b" &") {
            self.put(";");
        }
    }

    fn list(&mut self, list: &[Chain]) {
        for (index, chain) in list.iter().enumerate() {
            if index > 0 && list[index - 1].background {
                self.put(" ");
            } else if index > 0 {
                self.semicolon();
                self.line("");
            }
            self.chain(chain);
        }
    }

    fn indented(&mut self, list: &[Chain]) {
        self.depth += 1;
        self.line("");
        self.list(list);
        self.depth -= 1;
    }

    fn block(&mut self, list: &[Chain], close: &str) {
        self.indented(list);
        self.semicolon();
        self.line(close);
    }

    fn chain(&mut self, chain: &Chain) {
        self.pipeline(&chain.first);
        for (and, pipeline) in &chain.rest {
            self.put(if *and { " && " } else { " || " });
            self.pipeline(pipeline);
        }
        self.put(if chain.background { " &" } else { "" });
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        self.put(if pipeline.timing.is_some() { "time " } else { "" });
        self.put(if pipeline.negated { "! " } else { "" });
        for (index, command) in pipeline.commands.iter().enumerate() {
            self.put(if index > 0 { " | " } else { "" });
            self.command(command);
        }
    }

    fn function_body(&mut self, body: &Command) {
        if matches!(body.kind, Kind::Group(_)) {
            return self.command(body);
        }
        self.put("{ ");
        self.depth += 1;
        self.line("");
        self.command(body);
        self.depth -= 1;
        self.line("}");
    }

    fn command(&mut self, command: &Command) {
        match &command.kind {
            Kind::Simple { assignments, words } => {
                let assignments = assignments.iter().map(|assignment| &assignment.source[..]);
                let all: Vec<_> = assignments.chain(words.iter().map(|word| &word.source[..])).collect();
                self.put(all.join(&b' '));
            }
            Kind::Group(list) => {
                self.put("{ ");
                self.indented(list);
                self.line("}");
            }
            Kind::Subshell(list) => {
                self.put("( ");
                self.list(list);
                self.flush_documents();
                self.put(" )");
            }
            Kind::If { condition, then, otherwise } => {
                self.header("if ", condition, " then");
                if otherwise.is_empty() {
                    self.block(then, "fi");
                } else {
                    self.block(then, "else");
                    self.block(otherwise, "fi");
                }
            }
            Kind::While { until, condition, body } => {
                self.header(if *until { "until " } else { "while " }, condition, " do");
                self.block(body, "done");
            }
            Kind::For { name, words: items, body } => {
                self.put(join!("for ", name, " in ", words(items, " "), ";"));
                self.line("do");
                self.block(body, "done");
            }
            Kind::ArithmeticFor { start, condition, step, body } => {
                let clauses = [start, condition, step].map(|clause| clause.source.trim_ascii_start());
                self.put(join!("for ((", clauses.join(&b"; "[..]), "))"));
                self.line("do");
                self.block(body, "done");
            }
            Kind::Case { subject, arms } => {
                self.put(join!("case ", subject.source, " in "));
                self.depth += 1;
                for arm in arms {
                    self.line(join!(words(&arm.patterns, " | "), ")"));
                    if arm.body.is_empty() {
                        self.put("\n");
                    } else {
                        self.indented(&arm.body);
                    }
                    self.line(match arm.end {
                        ArmEnd::Stop => ";;",
                        ArmEnd::FallThrough => ";&",
                        ArmEnd::KeepTesting => ";;&",
                    });
                }
                self.depth -= 1;
                self.line("esac");
            }
            Kind::Arithmetic(expression) => self.put(join!("((", expression.source, "))")),
            Kind::Condition(test) => self.put(join!("[[ ", condition(test), " ]]")),
            Kind::Function { name, body } => {
                self.put(join!("function ", name, " () "));
                self.line("");
                self.function_body(body);
            }
            Kind::Unsupported(keyword) => self.put(keyword),
        }
        command.redirects.iter().for_each(|redirect| self.redirect(redirect));
    }

    fn header(&mut self, open: &str, condition: &[Chain], close: &str) {
        self.put(open);
        self.list(condition);
        self.semicolon();
        self.flush_documents();
        self.put(close);
    }

    fn redirect(&mut self, redirect: &Redirect) {
        let (operator, usual_fd) = match &redirect.action {
            Action::Read => ("< ", Some(0)),
            Action::Write => ("> ", Some(1)),
            Action::Clobber => (">| ", Some(1)),
            Action::Append => (">> ", Some(1)),
            Action::ReadWrite => ("<> ", Some(0)),
            Action::WriteBoth => ("&> ", Some(1)),
            Action::AppendBoth => ("&>> ", Some(1)),
            Action::CopyInput => ("<&", None),
            Action::CopyOutput => (">&", None),
            Action::HereString => ("<<< ", Some(0)),
            Action::HereDocument(body) => {
                self.documents.extend(join!(body.borrow().source, "\n"));
                ("<<", Some(0))
            }
        };
        let fd = match &redirect.variable {
            Some(name) => format!("{{{name}}}"),
            None if usual_fd == Some(redirect.fd) => String::new(),
            None => redirect.fd.to_string(),
        };
        self.put(join!(" ", fd, operator, redirect.target.source));
    }
}
