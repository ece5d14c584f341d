//! Conditionals, loops and the other compound commands.

use std::rc::Rc;

use crate::state::{Flow, Function, Shell, Stop};
use crate::syntax::{Arm, ArmEnd, Chain, Kind, Word, print};
use crate::text::{as_name, join};

impl Shell {
    pub(super) fn run_compound(&mut self, kind: &Kind) -> Flow {
        match kind {
            Kind::Simple { .. } => unreachable!("simple commands are started, not run"),
            Kind::Group(list) => self.run_list(list),
            Kind::Subshell(list) => {
                let mut child = self.subshell();
                child.loops *= u32::from(self.dash);
                let flow = child.run_list(list);
                Ok(self.end_subshell(&mut child, flow))
            }
            Kind::If { condition, then, otherwise } => {
                let branch = if self.holds(condition)? { then } else { otherwise };
                self.run_list(branch)
            }
            Kind::While { until, condition, body } => {
                self.run_loop(body, |shell| Ok(shell.holds(condition)? != *until))
            }
            Kind::For { name, words, body } => self.run_for(name, words, body),
            Kind::ArithmeticFor { start, condition, step, body } => {
                let (mut before, mut failed) = (start, false);
                let status = self.run_loop(body, |shell| {
                    let value = match shell.run_arithmetic(std::mem::replace(&mut before, step))? {
                        Some(_) if condition.source.trim_ascii().is_empty() => Some(1),
                        Some(_) => shell.run_arithmetic(condition)?,
                        None => None,
                    };
                    failed = value.is_none();
                    Ok(value.is_some_and(|value| value != 0))
                })?;
                Ok(if failed { 1 } else { status })
            }
            Kind::Case { subject, arms } => self.run_case(subject, arms),
            Kind::Arithmetic(expression) => {
                Ok(self.run_arithmetic(expression)?.is_none_or(|value| value == 0).into())
            }
            Kind::Condition(condition) => self.run_condition(condition),
            Kind::Function { name, body } => {
                let file = match (self.calls.last(), &self.script) {
                    (Some(call), _) => call.file.clone(),
                    (None, Some(script)) => script[..].into(),
                    (None, None) if self.from_argument => b"environment"[..].into(),
                    (None, None) => b"main"[..].into(),
                };
                let exported = self.functions.get(name).is_some_and(|old| old.exported);
                Rc::make_mut(&mut self.functions)
                    .insert(name.clone(), Function { body: body.clone(), file, exported });
                Ok(0)
            }
            Kind::Unsupported(keyword) => Ok(self.gap(keyword)),
        }
    }

    fn holds(&mut self, condition: &[Chain]) -> Result<bool, Stop> {
        Ok(self.tested_if(true, |shell| shell.run_list(condition))? == 0)
    }

    /// The value, or none after an error.
    fn run_arithmetic(&mut self, expression: &Word) -> Result<Option<i64>, Stop> {
        let text = self.expand_arithmetic(expression)?;
        self.trace(|| join!("(( ", text, " ))"));
        self.arithmetic_command(&text, "((: ")
    }

    /// Runs `body` for as long as `next` says there is another round.
    fn run_loop(&mut self, body: &[Chain], mut next: impl FnMut(&mut Self) -> Result<bool, Stop>) -> Flow {
        let (mut status, line) = (0, self.line);
        self.loops += 1;
        let flow = loop {
            self.line = line;
            match next(self).and_then(|more| more.then(|| self.run_list(body)).transpose()) {
                Ok(None) => break Ok(status),
                Ok(Some(last)) => status = last,
                Err(Stop::Continue(1)) => status = 0,
                Err(Stop::Break(1)) => break Ok(0),
                Err(Stop::Continue(loops)) => break Err(Stop::Continue(loops - 1)),
                Err(Stop::Break(loops)) => break Err(Stop::Break(loops - 1)),
                Err(stop) => break Err(stop),
            }
        };
        self.loops -= 1;
        flow
    }

    fn run_for(&mut self, name: &[u8], words: &[Word], body: &[Chain]) -> Flow {
        let Some(name) = as_name(name) else {
            self.report(join!("`", name, "': not a valid identifier"));
            return Ok(1);
        };
        let mut values = self.expand_words(words)?.into_iter();
        if self.check_writable(name).is_err() {
            return Ok(1);
        }
        self.run_loop(body, |shell| {
            let Some(value) = values.next() else { return Ok(false) };
            if !shell.dash {
                shell.trace(|| join!("for ", name, " in ", print::words(words, " ")));
            }
            // A reference is pointed at each value in turn, not assigned through.
            shell.assign(name.into(), value, false).map(|()| true)
        })
    }

    fn run_case(&mut self, subject: &Word, arms: &[Arm]) -> Flow {
        if !self.dash {
            self.trace(|| join!("case ", subject.source, " in"));
        }
        let text = self.expand_text(subject)?;
        let (mut status, mut falling) = (0, false);
        for arm in arms {
            if falling || self.matches_any(&text, &arm.patterns)? {
                status = self.run_list(&arm.body)?;
                falling = arm.end == ArmEnd::FallThrough;
                if arm.end == ArmEnd::Stop {
                    break;
                }
            }
        }
        Ok(status)
    }

    fn matches_any(&mut self, text: &[u8], patterns: &[Word]) -> Result<bool, Stop> {
        for pattern in patterns {
            let source = self.expand_pattern(pattern)?;
            if self.pattern(&source, false).matches(text) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
