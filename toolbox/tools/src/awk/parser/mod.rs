//! Parses rules and statements. Like mawk, it reports an error, skips the statement and goes on.

mod expression;

use program::{exit, output, report, warn};

use super::lexer::{Kind, Token, tokenize};
use super::syntax::*;

const MAX_ERRORS: usize = 5;

/// A syntax error, which has been reported already.
struct Reported;
type Parsed<T> = Result<T, Reported>;

/// A call to a function of the program. It decides the shapes of the variables that it passes.
struct CallSite {
    caller: Option<usize>,
    callee: usize,
    arguments: Vec<Option<Variable>>,
    line: usize,
}

#[derive(Default)]
struct Parser<'a> {
    tokens: Vec<Token>,
    at: usize,
    script: Option<&'a str>,
    program: Program,
    calls: Vec<CallSite>,
    /// The function being read, and the names of its parameters.
    function: Option<usize>,
    parameters: Vec<String>,
    in_begin_or_end: bool,
    /// Among the arguments of `print`, `>` and `|` redirect.
    in_print: bool,
    loops: usize,
    open_parentheses: usize,
    open_braces: usize,
    errors: usize,
    /// As in yacc, a syntax error within three tokens of the last one is not reported.
    quiet_until: usize,
}

/// Ends the process if the program has errors.
pub fn parse(source: &[u8], script: Option<&str>) -> Program {
    let mut parser = Parser { tokens: tokenize(source), script, ..Parser::default() };
    for (slot, name) in SPECIAL_NAMES.into_iter().enumerate() {
        parser.program.global_slots.insert(name.into(), slot);
        parser.program.globals.push(if slot < ARGV { Shape::Scalar } else { Shape::Array });
    }
    parser.check_token();
    parser.items();
    parser.resolve_calls();
    if parser.errors > 0 {
        exit(2);
    }
    parser.program
}

impl Parser<'_> {
    fn token(&self) -> &Token {
        &self.tokens[self.at]
    }

    /// The keyword or operator that is `ahead` tokens on, or an empty string.
    fn symbol_at(&self, ahead: usize) -> &'static str {
        match self.tokens.get(self.at + ahead) {
            Some(Token { kind: Kind::Symbol(symbol), .. }) => symbol,
            _ => "",
        }
    }

    fn symbol(&self) -> &'static str {
        self.symbol_at(0)
    }

    fn advance(&mut self) {
        let passed = self.symbol();
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        match passed {
            "(" => self.open_parentheses += 1,
            ")" => self.open_parentheses = self.open_parentheses.saturating_sub(1),
            "{" => self.open_braces += 1,
            "}" => self.open_braces = self.open_braces.saturating_sub(1),
            _ => {}
        }
        if ["{", "}", "&&", "||", ",", ";", "\n", "do", "else"].contains(&passed) {
            while self.symbol() == "\n" {
                self.at += 1;
            }
        }
        self.check_token();
    }

    /// Reports the errors that mawk's scanner finds.
    fn check_token(&mut self) {
        let Token { kind, spelling, .. } = self.token();
        match kind {
            Kind::Runaway => {
                let what = if spelling.starts_with('"') { "string constant" } else { "regular expression" };
                self.error(&format!("runaway {what} {} ...", &spelling[..spelling.floor_char_boundary(11)]));
                exit(2);
            }
            Kind::Number(value) if value.is_infinite() => {
                self.error(&format!("{spelling} : decimal overflow"))
            }
            Kind::Symbol(closer @ (")" | "}"))
                if [self.open_parentheses, self.open_braces][usize::from(*closer == "}")] == 0 =>
            {
                self.error(&format!("extra '{closer}'"));
                self.at += 1;
                self.check_token();
            }
            _ => {}
        }
    }

    fn error_on(&mut self, line: usize, message: &str) {
        let script = self.script.map(|script| format!("{script}: ")).unwrap_or_default();
        output::to_stderr(&format!("{}: {script}line {line}: {message}\n", report::name()));
        self.count_error();
    }

    fn error(&mut self, message: &str) {
        self.error_on(self.token().line, message);
    }

    fn count_error(&mut self) {
        self.errors += 1;
        if self.errors == MAX_ERRORS {
            exit(2);
        }
    }

    fn syntax_error<T>(&mut self) -> Parsed<T> {
        let Token { kind, spelling, line } = self.token().clone();
        if self.at < self.quiet_until {
            return Err(Reported);
        }
        if kind == Kind::Unexpected {
            match program::text::to_bytes(&spelling)[0] {
                b' '..=b'~' => warn!("{line}: unexpected character '{spelling}'"),
                byte => warn!("{line}: unexpected character 0x{byte:02x}"),
            }
            self.count_error();
        } else if self.open_parentheses > 0
            && (kind == Kind::End || ["\n", ";", "}"].contains(&self.symbol()))
        {
            self.open_parentheses = 0;
            self.error(&format!("missing ) near {spelling}"));
        } else if self.open_braces > 0 && (kind == Kind::End || ["BEGIN", "END"].contains(&self.symbol())) {
            self.open_braces = 0;
            self.error(&format!("missing }} near {spelling}"));
        } else {
            self.error(&format!("syntax error at or near {spelling}"));
        }
        Err(Reported)
    }

    fn skip_to(&mut self, symbols: &[&str]) {
        self.in_print = false;
        while !symbols.contains(&self.symbol()) {
            if self.token().kind == Kind::End {
                exit(2);
            }
            self.advance();
        }
        self.quiet_until = self.at + if self.symbol() == "}" { 2 } else { 3 };
    }

    fn take(&mut self, symbol: &str) -> bool {
        (self.symbol() == symbol).then(|| self.advance()).is_some()
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.take(symbol) { Ok(()) } else { self.syntax_error() }
    }

    fn name(&mut self) -> Parsed<String> {
        if self.token().kind != Kind::Name {
            return self.syntax_error();
        }
        let name = self.token().spelling.clone();
        self.advance();
        Ok(name)
    }

    fn shape_of(&mut self, variable: Variable, function: Option<usize>) -> &mut Shape {
        match variable {
            Variable::Global(slot) => &mut self.program.globals[slot],
            Variable::Local(slot) => {
                &mut self.program.functions[function.unwrap_or_default()].parameters[slot]
            }
        }
    }

    /// The variable called `name`, which is used as `shape` here.
    fn variable(&mut self, name: &str, shape: Shape) -> Variable {
        let local = self.parameters.iter().position(|parameter| parameter == name).map(Variable::Local);
        let variable = local.unwrap_or_else(|| {
            let Program { global_slots, globals, .. } = &mut self.program;
            Variable::Global(*global_slots.entry(name.into()).or_insert_with(|| {
                globals.push(Shape::Unknown);
                globals.len() - 1
            }))
        });
        let scope = if local.is_some() { "local " } else { "" };
        match *self.shape_of(variable, self.function) {
            Shape::Unknown => *self.shape_of(variable, self.function) = shape,
            known if known == shape || shape == Shape::Unknown => {}
            Shape::Scalar => self.error(&format!("illegal reference to {scope}variable {name}")),
            Shape::Array => self.error(&format!("illegal reference to {scope}array {name}")),
        }
        variable
    }

    fn array(&mut self) -> Parsed<Variable> {
        self.name().map(|name| self.variable(&name, Shape::Array))
    }

    fn function_slot(&mut self, name: &str) -> usize {
        let functions = &mut self.program.functions;
        functions.iter().position(|function| function.name == name).unwrap_or_else(|| {
            functions.push(Function { name: name.into(), parameters: Vec::new(), body: None });
            functions.len() - 1
        })
    }

    fn resolve_calls(&mut self) {
        let calls = std::mem::take(&mut self.calls);
        for slot in (0..self.program.functions.len()).rev() {
            let Function { name, parameters, body } = &self.program.functions[slot];
            let overfull =
                calls.iter().find(|call| call.callee == slot && call.arguments.len() > parameters.len());
            if body.is_none() {
                self.error(&format!("function {name} never defined"));
            } else if let Some(call) = overfull {
                self.error_on(call.line, &format!("too many arguments in call to {name}"));
            }
        }
        // An array may be handed down through several functions before one of them indexes it.
        let mut changed = self.errors == 0;
        while std::mem::take(&mut changed) {
            for call in &calls {
                for (position, argument) in call.arguments.iter().enumerate() {
                    let expected = self.program.functions[call.callee].parameters[position];
                    match (
                        argument.map_or(Shape::Scalar, |variable| *self.shape_of(variable, call.caller)),
                        argument,
                    ) {
                        (given, _) if expected == Shape::Unknown || given == expected => {}
                        (Shape::Unknown, Some(variable)) => {
                            *self.shape_of(*variable, call.caller) = expected;
                            changed = true;
                        }
                        _ => {
                            let name = &self.program.functions[call.callee].name;
                            return self.error_on(
                                call.line,
                                &format!("type error in arg({}) in call to {name}", position + 1),
                            );
                        }
                    }
                }
            }
        }
    }

    fn items(&mut self) {
        while self.token().kind != Kind::End {
            if !self.take("\n") && !self.take(";") && self.item().is_err() {
                self.skip_to(&["{"]);
                let _ = self.block();
            }
        }
    }

    fn item(&mut self) -> Parsed<()> {
        self.in_begin_or_end = ["BEGIN", "END"].contains(&self.symbol());
        if self.take("BEGIN") {
            return self.block().map(|block| self.program.begin.push(block));
        } else if self.take("function") {
            return self.function();
        }
        self.program.reads_input = true;
        if self.take("END") {
            return self.block().map(|block| self.program.end.push(block));
        }
        let condition = (self.symbol() != "{").then(|| self.expression()).transpose()?;
        let until = self.take(",").then(|| self.expression()).transpose()?;
        let action = match self.symbol() {
            "\n" | ";" => Statement::Print { formatted: false, arguments: Vec::new(), target: None },
            _ => self.block()?,
        };
        self.program.rules.push(Rule { condition, until, action });
        Ok(())
    }

    fn function(&mut self) -> Parsed<()> {
        if !matches!(self.token().kind, Kind::Name | Kind::Call) {
            return self.syntax_error();
        }
        let name = self.token().spelling.clone();
        let slot = self.function_slot(&name);
        if self.program.functions[slot].body.is_some() {
            self.error(&format!("redefinition of {name}"));
        }
        self.advance();
        self.expect("(")?;
        let mut parameters = Vec::new();
        while !self.take(")") {
            if !parameters.is_empty() {
                self.expect(",")?;
            }
            parameters.push(self.name()?);
        }
        self.take("\n");
        self.program.functions[slot].parameters = vec![Shape::Unknown; parameters.len()];
        (self.function, self.parameters) = (Some(slot), parameters);
        let body = self.block();
        (self.function, self.parameters) = (None, Vec::new());
        self.program.functions[slot].body = Some(body?);
        Ok(())
    }

    fn block(&mut self) -> Parsed<Statement> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.take("}") {
            statements.push(self.statement());
        }
        Ok(if statements.len() == 1 { statements.remove(0) } else { Statement::Block(statements) })
    }

    fn statement(&mut self) -> Statement {
        self.try_statement().unwrap_or_else(|Reported| {
            self.skip_to(&["\n", ";", "}"]);
            let _ = self.end_statement();
            Statement::Block(Vec::new())
        })
    }

    fn at_statement_end(&self) -> bool {
        ["\n", ";", "}"].contains(&self.symbol())
    }

    fn end_statement(&mut self) -> Parsed<()> {
        if self.take("\n") || self.take(";") || self.symbol() == "}" { Ok(()) } else { self.syntax_error() }
    }

    fn condition(&mut self) -> Parsed<Expr> {
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")").map(|()| condition)
    }

    fn body(&mut self, is_loop: bool) -> Box<Statement> {
        self.take("\n");
        self.loops += usize::from(is_loop);
        let body = self.statement();
        self.loops -= usize::from(is_loop);
        Box::new(body)
    }

    fn try_statement(&mut self) -> Parsed<Statement> {
        if self.symbol() == "{" {
            let block = self.block();
            self.take(";");
            block
        } else if self.take("if") {
            let (condition, then) = (self.condition()?, self.body(false));
            Ok(Statement::If(condition, then, self.take("else").then(|| self.body(false))))
        } else if self.take("while") {
            let condition = Some(self.condition()?);
            Ok(Statement::Loop { condition, step: None, body: self.body(true), tests_first: true })
        } else if self.take("for") {
            self.for_loop()
        } else {
            let statement = self.simple_statement()?;
            self.end_statement().map(|()| statement)
        }
    }

    fn expression_before(&mut self, end: &str) -> Parsed<Option<Expr>> {
        let expression = (self.symbol() != end).then(|| self.expression()).transpose()?;
        self.expect(end).map(|()| expression)
    }

    fn for_loop(&mut self) -> Parsed<Statement> {
        self.expect("(")?;
        if self.symbol_at(1) == "in" && self.symbol_at(3) == ")" {
            let name = self.name()?;
            let key = Expr::Variable(self.variable(&name, Shape::Scalar));
            self.advance();
            let array = self.array()?;
            self.advance();
            return Ok(Statement::ForIn(key, array, self.body(true)));
        }
        let start = self.expression_before(";")?.map(Statement::Expr);
        let (condition, step) = (self.expression_before(";")?, self.expression_before(")")?);
        let repeat = Statement::Loop { condition, step, body: self.body(true), tests_first: true };
        Ok(Statement::Block(start.into_iter().chain([repeat]).collect()))
    }

    fn simple_statement(&mut self) -> Parsed<Statement> {
        let keyword = self.symbol();
        match keyword {
            ";" => return Ok(Statement::Block(Vec::new())),
            "break" | "continue" if self.loops == 0 => {
                self.error(&format!("{keyword} statement outside of loop"))
            }
            "next" | "nextfile" if self.in_begin_or_end => self.error(&format!("improper use of {keyword}")),
            "return" if self.function.is_none() => self.error("return outside function body"),
            "break" | "continue" | "next" | "nextfile" | "return" | "exit" | "do" | "delete" | "print"
            | "printf" => {}
            _ => return self.expression().map(Statement::Expr),
        }
        self.advance();
        Ok(match keyword {
            "break" => Statement::Jump(Jump::Break),
            "continue" => Statement::Jump(Jump::Continue),
            "next" => Statement::Jump(Jump::Next),
            "nextfile" => Statement::Jump(Jump::NextFile),
            "return" | "exit" => {
                let value = (!self.at_statement_end()).then(|| self.expression()).transpose()?;
                if keyword == "exit" { Statement::Exit(value) } else { Statement::Return(value) }
            }
            "do" => {
                let body = self.body(true);
                self.expect("while")?;
                Statement::Loop { condition: Some(self.condition()?), step: None, body, tests_first: false }
            }
            "delete" => {
                Statement::Delete(self.array()?, if self.take("[") { self.list("]")? } else { Vec::new() })
            }
            _ => self.print(keyword == "printf")?,
        })
    }

    fn print(&mut self, formatted: bool) -> Parsed<Statement> {
        let redirect = |symbol| match symbol {
            ">" => Some(Redirect::Truncate),
            ">>" => Some(Redirect::Append),
            "|" => Some(Redirect::Pipe),
            _ => None,
        };
        let mut arguments = Vec::new();
        if self.symbol() == "(" && self.symbol_at(1) == ")" {
            self.advance();
            self.advance();
        } else if !self.at_statement_end() && redirect(self.symbol()).is_none() {
            self.in_print = true;
            arguments = self.expressions()?;
            self.in_print = false;
        }
        if let [Expr::Group(items)] = &mut arguments[..] {
            arguments = std::mem::take(items);
        }
        if formatted && arguments.is_empty() {
            self.error("no arguments in call to printf");
        }
        let target = redirect(self.symbol()).map(|redirect| {
            self.advance();
            self.expression().map(|target| (redirect, target))
        });
        Ok(Statement::Print { formatted, arguments, target: target.transpose()? })
    }
}
