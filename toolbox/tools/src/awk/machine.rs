//! The state of a running program, its main loop and its statements.

use std::collections::HashMap;
use std::rc::Rc;

use program::pattern::Pattern;
use program::{Input, die, errno, exit, output, reason, report, text};

use super::array::{Array, Key};
use super::builtins::Random;
use super::lexer::unescape;
use super::record::{Record, Separator};
use super::streams::Streams;
use super::syntax::*;
use super::value::{Value, to_integer};

pub struct Machine<'p> {
    pub program: &'p Program,
    /// The globals, then the parameters of each running function.
    pub variables: Vec<Value>,
    /// Where the running function's parameters start.
    pub frame: usize,
    pub arrays: Vec<Array>,
    pub record: Record,
    pub field_separator: Separator,
    pub record_separator: Separator,
    /// Text under construction. Each user appends, and truncates when done.
    pub scratch: Vec<u8>,
    pub patterns: HashMap<Vec<u8>, Rc<Pattern>, foldhash::fast::FixedState>,
    pub streams: Streams,
    pub random: Random,
    pub returned: Value,
    /// A `next` inside a function, on its way out of the calling expression.
    pub pending: Option<Jump>,
    pub input: Option<Input>,
    next_operand: i32,
    has_opened_input: bool,
    in_end: bool,
    status: i32,
}

/// The name and value of an argument such as `x=1`.
pub fn split_assignment(argument: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    argument.split_once('=').filter(|(name, _)| is_name(name))
}

impl<'p> Machine<'p> {
    pub fn new(program: &'p Program, operands: &[String]) -> Self {
        let mut machine = Self {
            program,
            variables: Vec::new(),
            frame: 0,
            arrays: Vec::new(),
            record: Record::default(),
            field_separator: Separator::Blanks,
            record_separator: Separator::Byte(b'\n'),
            scratch: Vec::new(),
            patterns: HashMap::default(),
            streams: Streams::default(),
            random: Random::new((program::time::now_ns() / 1_000_000_000) as f64),
            returned: Value::Unset,
            pending: None,
            input: None,
            next_operand: 1,
            has_opened_input: false,
            in_end: false,
            status: 0,
        };
        machine.declare(&program.globals);
        let texts = [
            (FS, " "),
            (RS, "\n"),
            (OFS, " "),
            (ORS, "\n"),
            (SUBSEP, "\x1c"),
            (CONVFMT, "%.6g"),
            (OFMT, "%.6g"),
        ];
        for (slot, text) in texts {
            machine.variables[slot] = Value::text(text);
        }
        for (slot, number) in [(NR, 0), (FNR, 0), (ARGC, operands.len() + 1)] {
            machine.variables[slot] = Value::Number(number as f64);
        }
        let words = [report::name()].into_iter().chain(operands.iter().map(String::as_str));
        for (index, word) in words.enumerate() {
            *machine.array(Variable::Global(ARGV)).get(Key::Integer(index as i32)) =
                Value::Input(text::to_bytes(word).into());
        }
        for entry in system::environment() {
            if let Some(at) = memchr::memchr(b'=', &entry) {
                *machine.array(Variable::Global(ENVIRON)).get(Key::Text(&entry[..at])) =
                    Value::Input(entry[at + 1..].into());
            }
        }
        machine
    }

    /// Adds an empty variable of each shape.
    pub fn declare(&mut self, shapes: &[Shape]) {
        for shape in shapes {
            self.variables.push(if *shape == Shape::Array {
                Value::Array(self.arrays.len())
            } else {
                Value::Unset
            });
            self.arrays.extend((*shape == Shape::Array).then(Array::default));
        }
    }

    pub fn run(mut self, assignments: &[String]) -> ! {
        let program = self.program;
        for (name, value) in assignments.iter().filter_map(|assignment| split_assignment(assignment)) {
            self.assign_argument(name, value);
        }
        self.execute_all(&program.begin);
        let mut in_range = vec![false; program.rules.len()];
        while program.reads_input && self.next_record(false).is_some() {
            for (rule, in_range) in program.rules.iter().zip(&mut in_range) {
                if !*in_range && rule.condition.as_ref().is_some_and(|condition| !self.test(condition)) {
                    continue;
                }
                *in_range = rule.until.as_ref().is_some_and(|until| !self.test(until));
                if let Some(jump) = self.execute(&rule.action) {
                    self.input.take_if(|_| jump == Jump::NextFile);
                    break;
                }
            }
        }
        self.finish()
    }

    fn finish(&mut self) -> ! {
        if !std::mem::replace(&mut self.in_end, true) {
            self.execute_all(&self.program.end);
        }
        self.streams.close_all();
        exit(self.status)
    }

    /// Ends the program with a message, but with its files written.
    pub fn abort(&mut self, message: &str) -> ! {
        output::to_stderr(&format!("{}: {message}\n", report::name()));
        self.streams.close_all();
        exit(2)
    }

    pub fn fail(&mut self, message: &str) -> ! {
        let name = text::from_bytes(self.variables[FILENAME].bytes().unwrap_or_default()).into_owned();
        let [in_file, in_all] = [FNR, NR].map(|slot| self.variables[slot].number());
        self.abort(&format!("run time error: {message}\n\tFILENAME=\"{name}\" FNR={in_file} NR={in_all}"))
    }

    fn assign_argument(&mut self, name: &str, value: &str) {
        let value = Value::Input(unescape(&text::to_bytes(value)).into());
        match self.program.global_slots.get(name) {
            Some(&slot) if self.program.globals[slot] == Shape::Array => {
                die!("cannot command line assign to {name}\n\ttype clash or keyword");
            }
            Some(&slot) => self.set_variable(slot, value),
            None => {}
        }
    }

    fn open_next_input(&mut self) -> Option<()> {
        let name = loop {
            if f64::from(self.next_operand) >= self.variables[ARGC].number() {
                break (!self.has_opened_input).then(|| "-".to_owned())?;
            }
            let key = Key::Integer(self.next_operand);
            self.next_operand += 1;
            let operand = self.array(Variable::Global(ARGV)).find(key).cloned().unwrap_or_default();
            let operand = text::from_bytes(&self.text_of(operand)).into_owned();
            match split_assignment(&operand) {
                Some((name, value)) => self.assign_argument(name, value),
                None if operand.is_empty() => {}
                None => break operand,
            }
        };
        self.input = Some(Input::open(&name).unwrap_or_else(|error| match error {
            errno::EISDIR => self.abort(&format!("read error ({})", reason(error))),
            _ => self.abort(&format!("cannot open {name} ({})", reason(error))),
        }));
        (self.variables[FILENAME], self.variables[FNR]) = (Value::text(&name), Value::Number(0.0));
        self.has_opened_input = true;
        Some(())
    }

    /// Reads the main input into `$0`, or with `aside` into the result.
    pub fn next_record(&mut self, aside: bool) -> Option<Value> {
        loop {
            let Some(line) = self.input.as_mut().and_then(|input| self.record_separator.read(input)) else {
                self.input = None;
                self.open_next_input()?;
                continue;
            };
            for slot in [NR, FNR] {
                self.variables[slot] = Value::Number(self.variables[slot].number() + 1.0);
            }
            if aside {
                return Some(Value::Input(line.into()));
            }
            self.record.set(line);
            return Some(Value::Unset);
        }
    }

    fn execute_all(&mut self, statements: &[Statement]) -> Option<Jump> {
        statements.iter().find_map(|statement| self.execute(statement))
    }

    pub fn execute(&mut self, statement: &Statement) -> Option<Jump> {
        match statement {
            Statement::Expr(expression) => self.perform(expression),
            Statement::Print { formatted, arguments, target } => {
                self.print(*formatted, arguments, target.as_ref())
            }
            Statement::Block(statements) => return self.execute_all(statements),
            Statement::If(condition, then, otherwise) => {
                let branch = if self.test(condition) { then } else { otherwise.as_ref()? };
                return self.execute(branch);
            }
            Statement::Loop { condition, step, body, tests_first } => {
                let mut skips_test = !tests_first;
                while std::mem::take(&mut skips_test)
                    || condition.as_ref().is_none_or(|condition| self.test(condition))
                {
                    match self.execute(body) {
                        Some(Jump::Break) => break,
                        None | Some(Jump::Continue) => step.iter().for_each(|step| self.perform(step)),
                        jump => return jump,
                    }
                }
            }
            Statement::ForIn(lvalue, array, body) => {
                for key in self.array(*array).keys() {
                    self.assign(lvalue, Value::Text(key));
                    match self.execute(body) {
                        Some(Jump::Break) => break,
                        None | Some(Jump::Continue) => {}
                        jump => return jump,
                    }
                }
            }
            Statement::Delete(array, subscripts) if subscripts.is_empty() => self.array(*array).clear(),
            Statement::Delete(array, subscripts) => self.with_key(*array, subscripts, Array::remove),
            Statement::Jump(jump) => return Some(*jump),
            Statement::Return(value) => {
                self.returned = value.as_ref().map(|value| self.value(value)).unwrap_or_default();
                return Some(Jump::Return);
            }
            Statement::Exit(status) => {
                if let Some(status) = status {
                    self.status = to_integer(self.number(status));
                }
                self.finish()
            }
        }
        self.pending.take()
    }

    fn print(&mut self, formatted: bool, arguments: &[Expr], target: Option<&(Redirect, Expr)>) {
        let start = self.scratch.len();
        if formatted {
            self.format(arguments, "printf");
        } else {
            if arguments.is_empty() {
                self.append_field(0, OFMT);
            }
            for (position, argument) in arguments.iter().enumerate() {
                if position > 0 {
                    self.append_variable(OFS, CONVFMT);
                }
                self.append_as(argument, OFMT);
            }
            self.append_variable(ORS, CONVFMT);
        }
        if let Some((redirect, name)) = target {
            let name = self.text(name);
            if let Err(error) = self.streams.write(*redirect, &name, &self.scratch[start..]) {
                self.abort(&format!(
                    "cannot open \"{}\" for output ({})",
                    text::from_bytes(&name),
                    reason(error)
                ));
            }
        } else {
            output::bytes(&self.scratch[start..]);
        }
        self.scratch.truncate(start);
    }
}
