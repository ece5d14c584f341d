//! Evaluates expressions. Each is asked for the type that is expected, so most need no allocation.

use std::cmp::Ordering;
use std::rc::Rc;

use program::number::{self, Layout};
use program::pattern::Pattern;

use super::array::{Array, Key};
use super::machine::Machine;
use super::record::{Separator, compile};
use super::syntax::*;
use super::value::{Bytes, Value, as_integer, looks_numeric, to_integer, to_number};

/// Programs that build a pattern for every record would otherwise fill the memory.
const MAX_CACHED_PATTERNS: usize = 4096;

/// A side of a comparison. A field is left where it is.
enum Operand {
    Field(std::ops::Range<usize>),
    Value(Value),
}

#[inline]
fn calculate(operator: u8, left: f64, right: f64) -> f64 {
    match operator {
        b'+' => left + right,
        b'-' => left - right,
        b'*' => left * right,
        b'/' => left / right,
        b'%' => match (as_integer(left), as_integer(right)) {
            (Some(left @ 0..), Some(right @ 1..)) => f64::from(left % right),
            _ => left % right,
        },
        _ => left.powf(right),
    }
}

/// Appends a number as text. `format` is the value of `CONVFMT` or `OFMT`.
fn push_number(target: &mut Vec<u8>, number: f64, format: &Value) {
    if let Some(integer) = as_integer(number) {
        return number::push_integer(target, integer.into());
    }
    let format = format.bytes().unwrap_or_default();
    let Some(at) = memchr::memchr(b'%', format) else { return target.extend(format) };
    target.extend(&format[..at]);
    let mut rest = &format[at + 1..];
    let layout = Layout::read(&mut rest, || 0);
    match rest.split_off_first() {
        Some(b'd' | b'i') => layout.integer(target, to_integer(number).into(), b'd'),
        conversion => layout.float(target, number, conversion.copied().unwrap_or(b'g')),
    }
    target.extend(rest);
}

#[inline]
pub fn push_value(target: &mut Vec<u8>, value: &Value, format: &Value) {
    match value.bytes() {
        Some([byte]) => target.push(*byte),
        Some(bytes) => target.extend_from_slice(bytes),
        None => push_number(target, value.number(), format),
    }
}

impl Machine<'_> {
    #[inline]
    fn slot(&self, variable: Variable) -> usize {
        match variable {
            Variable::Global(slot) => slot,
            Variable::Local(slot) => self.frame + slot,
        }
    }

    #[inline]
    fn array_index(&self, variable: Variable) -> usize {
        let Value::Array(index) = self.variables[self.slot(variable)] else {
            unreachable!("shapes were checked")
        };
        index
    }

    pub fn array(&mut self, variable: Variable) -> &mut Array {
        let index = self.array_index(variable);
        &mut self.arrays[index]
    }

    /// Evaluates the subscripts, and hands `action` the array and the key.
    #[inline]
    pub fn with_key<T>(
        &mut self,
        array: Variable,
        subscripts: &[Expr],
        action: impl FnOnce(&mut Array, Key) -> T,
    ) -> T {
        let start = self.scratch.len();
        let integer = self.push_key(subscripts);
        let index = self.array_index(array);
        let result =
            action(&mut self.arrays[index], integer.map_or(Key::Text(&self.scratch[start..]), Key::Integer));
        self.scratch.truncate(start);
        result
    }

    /// Returns the key if it is an integer, and else appends it.
    fn push_key(&mut self, subscripts: &[Expr]) -> Option<i32> {
        if let [only] = subscripts
            && !matches!(only, Expr::Field(_) | Expr::Concatenate(_))
        {
            let value = self.value(only);
            let integer = if let Value::Number(number) = value { as_integer(number) } else { None };
            if integer.is_none() {
                push_value(&mut self.scratch, &value, &self.variables[CONVFMT]);
            }
            return integer;
        }
        for (position, subscript) in subscripts.iter().enumerate() {
            if position > 0 {
                self.append_variable(SUBSEP, CONVFMT);
            }
            self.append(subscript);
        }
        None
    }

    pub fn pattern(&mut self, source: &[u8]) -> Rc<Pattern> {
        if let Some(pattern) = self.patterns.get(source) {
            return pattern.clone();
        } else if self.patterns.len() == MAX_CACHED_PATTERNS {
            self.patterns.clear();
        }
        let pattern = Rc::new(compile(source).unwrap_or_else(|message| self.fail(&message)));
        self.patterns.insert(source.to_vec(), pattern.clone());
        pattern
    }

    pub fn regex(&mut self, expression: &Expr) -> Rc<Pattern> {
        if let Expr::Regex(pattern) = expression {
            return pattern.clone();
        }
        let source = self.text(expression);
        self.pattern(&source)
    }

    pub fn separator(&mut self, source: &[u8], of_fields: bool) -> Separator {
        match source {
            b" " if of_fields => Separator::Blanks,
            [] => Separator::Empty,
            [byte] => Separator::Byte(*byte),
            _ => Separator::Regex(self.pattern(source)),
        }
    }

    #[inline]
    pub fn set_variable(&mut self, slot: usize, value: Value) {
        if slot <= OFS {
            self.before_special_changes(slot, value.clone());
        }
        self.variables[slot] = value;
    }

    /// The current record keeps the separators that it was read and changed under.
    fn before_special_changes(&mut self, slot: usize, value: Value) {
        let source = self.text_of(value);
        match slot {
            FS => {
                self.record.split(&self.field_separator);
                self.field_separator = self.separator(&source, true);
            }
            RS => self.record_separator = self.separator(&source, false),
            OFS => self.join_fields(),
            _ => {}
        }
    }

    fn join_fields(&mut self) {
        if !std::mem::take(&mut self.record.is_stale) {
            return;
        }
        let (record, format) = (&mut self.record, &self.variables[CONVFMT]);
        let mut joined = Vec::with_capacity(record.text.len() + 32);
        for (position, (span, assigned)) in record.spans.iter_mut().zip(&record.assigned).enumerate() {
            if position > 0 {
                push_value(&mut joined, &self.variables[OFS], format);
            }
            let start = joined.len();
            match assigned {
                Some(value) => push_value(&mut joined, value, format),
                None => joined.extend_from_slice(&record.text[span.clone()]),
            }
            *span = start..joined.len();
        }
        record.text = joined;
    }

    #[inline]
    fn field_index(&mut self, index: &Expr) -> usize {
        let index = to_integer(self.number(index));
        usize::try_from(index).unwrap_or_else(|_| self.fail(&format!("negative field index ${index}")))
    }

    #[inline]
    fn field(&mut self, index: usize) -> Operand {
        if index == 0 {
            self.join_fields();
            return Operand::Field(0..self.record.text.len());
        }
        self.record.split(&self.field_separator);
        match self.record.assigned.get(index - 1) {
            Some(Some(value)) => Operand::Value(value.clone()),
            _ => Operand::Field(self.record.spans.get(index - 1).cloned().unwrap_or(0..0)),
        }
    }

    fn field_value(&mut self, index: usize) -> Value {
        match self.field(index) {
            Operand::Field(span) => Value::Input(self.record.text[span].into()),
            Operand::Value(value) => value,
        }
    }

    fn set_field(&mut self, index: usize, value: Value) {
        if index == 0 {
            let text = self.text_of(value);
            return self.record.set(&text);
        }
        self.record.split(&self.field_separator);
        self.record.resize(self.record.spans.len().max(index));
        self.record.assigned[index - 1] = Some(value);
    }

    pub fn assign(&mut self, lvalue: &Expr, value: Value) {
        match lvalue {
            Expr::Variable(variable) => self.set_variable(self.slot(*variable), value),
            Expr::Element(array, subscripts) => {
                self.with_key(*array, subscripts, |array, key| *array.get(key) = value)
            }
            Expr::Field(index) => {
                let index = self.field_index(index);
                self.set_field(index, value);
            }
            _ => {
                self.record.split(&self.field_separator);
                self.record.resize(value.number() as usize);
            }
        }
    }

    /// Evaluates `lvalue` once, and stores what `change` makes of its value, if anything.
    #[inline]
    pub fn modify(&mut self, lvalue: &Expr, change: impl FnOnce(&Value) -> Option<Value>) {
        match lvalue {
            Expr::Variable(variable) => {
                let slot = self.slot(*variable);
                change(&self.variables[slot]).into_iter().for_each(|new| self.set_variable(slot, new));
            }
            Expr::Element(array, subscripts) => self.with_key(*array, subscripts, |array, key| {
                let element = array.get(key);
                change(element).into_iter().for_each(|new| *element = new);
            }),
            Expr::Field(index) => {
                let index = self.field_index(index);
                change(&self.field_value(index)).into_iter().for_each(|new| self.set_field(index, new));
            }
            _ => change(&self.value(lvalue)).into_iter().for_each(|new| self.assign(lvalue, new)),
        }
    }

    /// Evaluates an expression for its effects.
    pub fn perform(&mut self, expression: &Expr) {
        match expression {
            Expr::Update { .. } => _ = self.number(expression),
            Expr::Assign(lvalue, value) => match &**value {
                Expr::Concatenate(parts) if self.is_same_lvalue(lvalue, &parts[0]) => {
                    self.grow(lvalue, &parts[1..])
                }
                _ => {
                    let value = self.value(value);
                    self.assign(lvalue, value);
                }
            },
            _ => _ = self.value(expression),
        }
    }

    fn is_same_lvalue(&self, left: &Expr, right: &Expr) -> bool {
        fn is_same(machine: &Machine, left: &Expr, right: &Expr) -> bool {
            match (left, right) {
                (Expr::Variable(left), Expr::Variable(right)) => machine.slot(*left) == machine.slot(*right),
                (Expr::Number(left), Expr::Number(right)) => left == right,
                (Expr::Field(left), Expr::Field(right)) => is_same(machine, left, right),
                _ => false,
            }
        }
        match (left, right) {
            (Expr::Variable(variable), _) => self.slot(*variable) > ENVIRON && is_same(self, left, right),
            (Expr::Element(left, left_keys), Expr::Element(right, right_keys)) => {
                let keys = (&left_keys[..], &right_keys[..]);
                self.slot(*left) == self.slot(*right)
                    && matches!(keys, ([left], [right]) if is_same(self, left, right))
            }
            _ => false,
        }
    }

    /// `lvalue = lvalue parts`, without copying what is there.
    fn grow(&mut self, lvalue: &Expr, parts: &[Expr]) {
        let (old, start) = (self.value(lvalue), self.scratch.len());
        parts.iter().for_each(|part| self.append(part));
        self.assign(lvalue, Value::Unset);
        let mut grown = match old {
            Value::Growing(bytes) => bytes,
            other => Rc::new(self.text_of(other).to_vec()),
        };
        Rc::make_mut(&mut grown).extend(self.scratch.drain(start..));
        self.assign(lvalue, Value::Growing(grown));
    }

    pub fn text_of(&mut self, value: Value) -> Bytes {
        if let Value::Text(bytes) | Value::Input(bytes) = value {
            return bytes;
        }
        let start = self.scratch.len();
        push_value(&mut self.scratch, &value, &self.variables[CONVFMT]);
        self.take_scratch(start)
    }

    pub fn take_scratch(&mut self, start: usize) -> Bytes {
        let bytes = self.scratch[start..].into();
        self.scratch.truncate(start);
        bytes
    }

    pub fn text(&mut self, expression: &Expr) -> Bytes {
        let value = self.value(expression);
        self.text_of(value)
    }

    /// Lends `action` the text of an expression.
    #[inline]
    pub fn with_text<T>(&mut self, expression: &Expr, action: impl FnOnce(&[u8]) -> T) -> T {
        match self.operand(expression) {
            Operand::Field(span) => action(&self.record.text[span]),
            Operand::Value(value) => match value.bytes() {
                Some(bytes) => action(bytes),
                None => action(&self.text_of(value)),
            },
        }
    }

    pub fn append(&mut self, expression: &Expr) {
        self.append_as(expression, CONVFMT);
    }

    #[inline]
    pub fn append_variable(&mut self, slot: usize, format: usize) {
        push_value(&mut self.scratch, &self.variables[slot], &self.variables[format]);
    }

    pub fn append_field(&mut self, index: usize, format: usize) {
        match self.field(index) {
            Operand::Field(span) => self.scratch.extend_from_slice(&self.record.text[span]),
            Operand::Value(value) => push_value(&mut self.scratch, &value, &self.variables[format]),
        }
    }

    /// Appends the text of an expression to the scratch space. A number goes by the variable `format`.
    pub fn append_as(&mut self, expression: &Expr, format: usize) {
        match expression {
            Expr::Variable(variable) => self.append_variable(self.slot(*variable), format),
            Expr::Concatenate(parts) => parts.iter().for_each(|part| self.append(part)),
            Expr::Field(index) => {
                let index = self.field_index(index);
                self.append_field(index, format);
            }
            _ => {
                let value = self.value(expression);
                push_value(&mut self.scratch, &value, &self.variables[format]);
            }
        }
    }

    #[inline]
    fn operand(&mut self, expression: &Expr) -> Operand {
        match expression {
            Expr::Field(index) => {
                let index = self.field_index(index);
                self.field(index)
            }
            _ => Operand::Value(self.value(expression)),
        }
    }

    fn compare(&mut self, left: &Expr, right: &Expr) -> Ordering {
        // Only a plain right side is sure to leave the record, and so a field on the left, as it is.
        let is_plain = matches!(right, Expr::Number(_) | Expr::Text(_) | Expr::Variable(_));
        let left = if is_plain { self.operand(left) } else { Operand::Value(self.value(left)) };
        let right = self.operand(right);
        let numeric = |operand: &Operand| match operand {
            Operand::Field(span) => looks_numeric(&self.record.text[span.clone()]),
            Operand::Value(value) => value.numeric(),
        };
        if let Some(right) = numeric(&right)
            && let Some(left) = numeric(&left)
        {
            return left.partial_cmp(&right).unwrap_or(Ordering::Equal);
        }
        let [left, right] = [left, right].map(|operand| match operand {
            Operand::Value(number @ Value::Number(_)) => Operand::Value(Value::Text(self.text_of(number))),
            other => other,
        });
        let [left, right] = [&left, &right].map(|operand| match operand {
            Operand::Field(span) => &self.record.text[span.clone()],
            Operand::Value(value) => value.bytes().unwrap_or_default(),
        });
        left.cmp(right)
    }

    pub fn test(&mut self, expression: &Expr) -> bool {
        match expression {
            Expr::Compare(results, left, right) => results[(self.compare(left, right) as i8 + 1) as usize],
            Expr::Regex(pattern) => {
                self.join_fields();
                pattern.is_match(&self.record.text)
            }
            Expr::Matches(subject, pattern) => {
                let pattern = self.regex(pattern);
                self.with_text(subject, |subject| pattern.is_match(subject))
            }
            Expr::In(subscripts, array) => {
                self.with_key(*array, subscripts, |array, key| array.find(key).is_some())
            }
            Expr::Not(operand) => !self.test(operand),
            Expr::And(left, right) => self.test(left) && self.test(right),
            Expr::Or(left, right) => self.test(left) || self.test(right),
            _ => self.value(expression).is_true(),
        }
    }

    #[inline]
    pub fn number(&mut self, expression: &Expr) -> f64 {
        match expression {
            Expr::Number(number) => *number,
            Expr::Variable(variable) => self.variables[self.slot(*variable)].number(),
            _ => self.compound_number(expression),
        }
    }

    fn compound_number(&mut self, expression: &Expr) -> f64 {
        match expression {
            Expr::Arithmetic(operator, left, right) => {
                calculate(*operator, self.number(left), self.number(right))
            }
            Expr::Negate(operand) => -self.number(operand),
            Expr::Update { lvalue, operator, operand, yields_old } => {
                let (operand, mut result) = (self.number(operand), 0.0);
                self.modify(lvalue, |old| {
                    let old = old.number();
                    let new = calculate(*operator, old, operand);
                    result = if *yields_old { old } else { new };
                    Some(Value::Number(new))
                });
                result
            }
            Expr::FieldCount => {
                self.record.split(&self.field_separator);
                self.record.spans.len() as f64
            }
            _ => match self.operand(expression) {
                Operand::Field(span) => to_number(&self.record.text[span]),
                Operand::Value(value) => value.number(),
            },
        }
    }

    #[inline]
    pub fn value(&mut self, expression: &Expr) -> Value {
        match expression {
            Expr::Number(number) => Value::Number(*number),
            Expr::Variable(variable) => self.variables[self.slot(*variable)].clone(),
            _ => self.compound_value(expression),
        }
    }

    fn compound_value(&mut self, expression: &Expr) -> Value {
        match expression {
            Expr::Number(_) | Expr::Variable(_) => self.value(expression),
            Expr::Text(bytes) => Value::Text(bytes.clone()),
            Expr::Group(items) => self.value(&items[0]),
            Expr::Field(index) => {
                let index = self.field_index(index);
                self.field_value(index)
            }
            Expr::Element(array, subscripts) => {
                self.with_key(*array, subscripts, |array, key| array.get(key).clone())
            }
            Expr::Assign(lvalue, value) => {
                let value = self.value(value);
                self.assign(lvalue, value.clone());
                value
            }
            Expr::Concatenate(_) => {
                let start = self.scratch.len();
                self.append(expression);
                Value::Text(self.take_scratch(start))
            }
            Expr::Choose(parts) => {
                let chosen = if self.test(&parts[0]) { &parts[1] } else { &parts[2] };
                self.value(chosen)
            }
            Expr::Arithmetic(..) | Expr::Negate(_) | Expr::Update { .. } | Expr::FieldCount => {
                Value::Number(self.compound_number(expression))
            }
            Expr::Regex(_)
            | Expr::Compare(..)
            | Expr::Matches(..)
            | Expr::In(..)
            | Expr::Not(_)
            | Expr::And(..)
            | Expr::Or(..) => Value::Number(self.test(expression).into()),
            Expr::Call(function, arguments) => self.call(&self.program.functions[*function], arguments),
            Expr::Builtin(builtin, arguments) => self.builtin(*builtin, arguments),
            Expr::Getline(source, lvalue) => Value::Number(self.getline(source, lvalue.as_deref())),
        }
    }

    fn call(&mut self, function: &Function, arguments: &[Expr]) -> Value {
        let (frame, arrays) = (self.variables.len(), self.arrays.len());
        for argument in arguments {
            let value = self.value(argument);
            self.variables.push(value);
        }
        self.declare(&function.parameters[arguments.len()..]);
        let caller = std::mem::replace(&mut self.frame, frame);
        let jump = function.body.as_ref().and_then(|body| self.execute(body));
        self.frame = caller;
        self.variables.truncate(frame);
        self.arrays.truncate(arrays);
        self.pending = jump.filter(|jump| *jump != Jump::Return);
        std::mem::take(&mut self.returned)
    }
}
