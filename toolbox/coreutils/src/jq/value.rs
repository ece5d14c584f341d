//! JSON values with jq 1.6's arithmetic, order and error messages, for jaq's interpreter to run on.

use std::cmp::Ordering;
use std::rc::Rc;
use std::{fmt, ops};

use indexmap::IndexMap;
use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{Error, ValR, ValT, ValX};

pub type Object = IndexMap<Rc<str>, Value, foldhash::fast::FixedState>;
pub type Outcome<T = Value> = ValR<T, Value>;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    String(Rc<str>),
    Array(Rc<Vec<Value>>),
    Object(Rc<Object>),
}

use Value::{Array, Bool, Null, Number};

pub fn error<T>(message: impl ToString) -> Outcome<T> {
    Err(Error::str(message))
}

impl Value {
    pub fn kind(&self) -> &'static str {
        ["null", "boolean", "number", "string", "array", "object"][self.rank()]
    }

    fn rank(&self) -> usize {
        match self {
            Null => 0,
            Bool(_) => 1,
            Number(_) => 2,
            Self::String(_) => 3,
            Array(_) => 4,
            Self::Object(_) => 5,
        }
    }

    /// As messages show a value, such as `number (1)`.
    pub fn described(&self) -> String {
        let json = self.to_string();
        match json.len() {
            ..15 => format!("{} ({json})", self.kind()),
            _ => format!("{} ({}...)", self.kind(), &json[..json.floor_char_boundary(11)]),
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_number(&self) -> Option<f64> {
        if let Number(number) = self { Some(*number) } else { None }
    }

    pub fn object<'a>(entries: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Object(Rc::new(entries.into_iter().map(|(key, value)| (key.into(), value)).collect()))
    }

    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Bool(left), Bool(right)) => left.cmp(right),
            (Number(left), Number(right)) => {
                left.partial_cmp(right).unwrap_or_else(|| right.is_nan().cmp(&left.is_nan()))
            }
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Array(left), Array(right)) => {
                let mut orders = left.iter().zip(right.iter()).map(|(left, right)| left.order(right));
                orders.find(|order| order.is_ne()).unwrap_or(left.len().cmp(&right.len()))
            }
            (Self::Object(left), Self::Object(right)) => {
                let keys = sorted_keys(left);
                let by_values =
                    || keys.iter().map(|&key| left[key].order(&right[key])).find(|order| order.is_ne());
                keys.cmp(&sorted_keys(right)).then_with(|| by_values().unwrap_or(Ordering::Equal))
            }
            _ => self.rank().cmp(&other.rank()),
        }
    }

    pub fn cannot<T>(&self, other: &Self, what: &str) -> Outcome<T> {
        error(format!("{} and {} cannot {what}", self.described(), other.described()))
    }

    fn cannot_index<T>(&self, index: &Self) -> Outcome<T> {
        match index {
            Self::String(key) if key.len() < 30 => {
                error(format!("Cannot index {} with string \"{key}\"", self.kind()))
            }
            _ => error(format!("Cannot index {} with {}", self.kind(), index.kind())),
        }
    }

    fn cannot_iterate<T>(&self) -> Outcome<T> {
        error(format!("Cannot iterate over {}", self.described()))
    }

    /// `self`, unchanged, if the path is optional, and else the failure.
    fn or_keep<'a>(self, opt: Opt, failure: Outcome) -> ValX<'a, Self> {
        if matches!(opt, Opt::Optional) { Ok(self) } else { Ok(failure?) }
    }
}

pub fn sorted_keys(object: &Object) -> Vec<&Rc<str>> {
    let mut keys: Vec<_> = object.keys().collect();
    keys.sort_unstable();
    keys
}

/// The bounds of a path step such as `{"start": 1, "end": null}`.
pub fn slice_of(step: &Object) -> Range<&Value> {
    step.get("start")..step.get("end")
}

pub fn span(range: Range<&Value>, length: usize) -> Outcome<ops::Range<usize>> {
    let bound = |bound: Option<&Value>, default: usize, round: fn(f64) -> f64| match bound {
        None | Some(Null) => Ok(default),
        Some(&Number(at)) => Ok((round(if at < 0.0 { at + length as f64 } else { at }) as usize).min(length)),
        Some(_) => error("Start and end indices of an array slice must be numbers"),
    };
    let start = bound(range.start, 0, f64::floor)?;
    Ok(start..bound(range.end, length, f64::ceil)?.max(start))
}

pub fn position(index: f64, length: usize) -> Option<usize> {
    let index = if index < 0.0 { index + length as f64 } else { index };
    (index >= 0.0).then_some(index as usize)
}

impl ValT for Value {
    fn from_num(number: &str) -> Outcome {
        number.parse().map(Number).or_else(error)
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(entries: I) -> Outcome {
        let entry = |(key, value)| match key {
            Self::String(key) => Ok((key, value)),
            _ => error(format!("Cannot use {} as object key", key.described())),
        };
        Ok(Self::Object(Rc::new(entries.into_iter().map(entry).collect::<Outcome<_>>()?)))
    }

    fn key_values(self) -> BoxIter<'static, Outcome<(Self, Self)>> {
        match self {
            Array(items) => Box::new((0..items.len()).map(move |at| Ok((at.into(), items[at].clone())))),
            Self::Object(object) => Box::new(
                Rc::unwrap_or_clone(object).into_iter().map(|(key, value)| Ok((Self::String(key), value))),
            ),
            _ => box_once(self.cannot_iterate()),
        }
    }

    fn values(self) -> BoxIter<'static, Outcome> {
        match self {
            Array(items) => Box::new((0..items.len()).map(move |at| Ok(items[at].clone()))),
            Self::Object(object) => Box::new((0..object.len()).map(move |at| Ok(object[at].clone()))),
            _ => box_once(self.cannot_iterate()),
        }
    }

    fn index(self, index: &Self) -> Outcome {
        match (&self, index) {
            (Self::Object(object), Self::String(key)) => Ok(object.get(key).cloned().unwrap_or_default()),
            (Array(items), &Number(at)) => Ok(position(at, items.len())
                .filter(|_| at.fract() == 0.0)
                .and_then(|at| items.get(at))
                .cloned()
                .unwrap_or_default()),
            (Array(_), Array(needle)) if needle.is_empty() => Ok(Null),
            (Array(items), Array(needle)) => {
                Ok((0..items.len()).filter(|&at| items[at..].starts_with(needle)).map(Self::from).collect())
            }
            (Array(_) | Self::String(_), Self::Object(step)) => self.range(slice_of(step)),
            (Null, Self::String(_) | Number(_) | Self::Object(_)) => Ok(Null),
            _ => self.cannot_index(index),
        }
    }

    fn range(self, range: Range<&Self>) -> Outcome {
        match self {
            Null => Ok(Null),
            Array(items) => Ok(items[span(range, items.len())?].iter().cloned().collect()),
            Self::String(text) => {
                let span = span(range, text.chars().count())?;
                Ok(text.chars().skip(span.start).take(span.len()).collect::<String>().into())
            }
            _ => error(format!("Cannot index {} with object", self.kind())),
        }
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        match self {
            Array(items) => {
                Rc::unwrap_or_clone(items).into_iter().filter_map(|item| change(item).next()).collect()
            }
            Self::Object(object) => {
                let entries = Rc::unwrap_or_clone(object)
                    .into_iter()
                    .filter_map(|(key, value)| Some(change(value).next()?.map(|value| (key, value))));
                Ok(Self::Object(Rc::new(entries.collect::<Result<_, _>>()?)))
            }
            _ => self.clone().or_keep(opt, self.cannot_iterate()),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        index: &Self,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        match (self, index) {
            (Null, Self::String(_)) => Self::object([]).map_index(index, opt, change),
            (Null, Number(_)) => Array(Rc::default()).map_index(index, opt, change),
            (Self::Object(mut object), Self::String(key)) => {
                let entries = Rc::make_mut(&mut object);
                match change(entries.get_mut(key).map(std::mem::take).unwrap_or_default()).next() {
                    Some(new) => entries.insert(key.clone(), new?),
                    None => entries.shift_remove(key),
                };
                Ok(Self::Object(object))
            }
            (Array(mut array), &Number(at)) => {
                let items = Rc::make_mut(&mut array);
                let at = position(at, items.len())
                    .map_or_else(|| error("Out of bounds negative array index"), Ok)?;
                match change(items.get_mut(at).map(std::mem::take).unwrap_or_default()).next() {
                    Some(new) => {
                        items.resize(items.len().max(at + 1), Null);
                        items[at] = new?;
                    }
                    None if at < items.len() => _ = items.remove(at),
                    None => {}
                }
                Ok(Array(array))
            }
            (whole @ (Null | Array(_)), Self::Object(step)) => whole.map_range(slice_of(step), opt, change),
            (other, _) => other.clone().or_keep(opt, other.cannot_index(index)),
        }
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: Range<&Self>,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        let mut items = match self {
            Null => Vec::new(),
            Array(items) => Rc::unwrap_or_clone(items),
            _ => {
                return self
                    .clone()
                    .or_keep(opt, error(format!("Cannot update field at object index of {}", self.kind())));
            }
        };
        let span = span(range, items.len())?;
        match change(items[span.clone()].iter().cloned().collect()).next().transpose()? {
            Some(Array(new)) => _ = items.splice(span, new.iter().cloned()),
            Some(_) => error("A slice of an array can only be assigned another array")?,
            None => _ = items.drain(span),
        }
        Ok(Array(items.into()))
    }

    fn as_bool(&self) -> bool {
        !matches!(self, Null | Bool(false))
    }

    fn into_string(self) -> Self {
        if let Self::String(_) = self { self } else { self.to_string().into() }
    }
}

impl ops::Add for Value {
    type Output = Outcome;

    fn add(self, other: Self) -> Outcome {
        Ok(match (self, other) {
            (Null, only) | (only, Null) => only,
            (Number(left), Number(right)) => Number(left + right),
            (Self::String(left), Self::String(right)) => [left, right].concat().into(),
            (Array(mut left), Array(right)) => {
                Rc::make_mut(&mut left).extend(right.iter().cloned());
                Array(left)
            }
            (Self::Object(mut left), Self::Object(right)) => {
                Rc::make_mut(&mut left).extend(Rc::unwrap_or_clone(right));
                Self::Object(left)
            }
            (left, right) => left.cannot(&right, "be added")?,
        })
    }
}

impl ops::Sub for Value {
    type Output = Outcome;

    fn sub(self, other: Self) -> Outcome {
        match (&self, &other) {
            (Number(left), Number(right)) => Ok(Number(left - right)),
            (Array(left), Array(right)) => {
                let mut excluded: Vec<_> = right.iter().collect();
                excluded.sort_by(|left, right| left.order(right));
                Ok(left
                    .iter()
                    .filter(|item| excluded.binary_search_by(|other| other.order(item)).is_err())
                    .cloned()
                    .collect())
            }
            _ => self.cannot(&other, "be subtracted"),
        }
    }
}

fn merge(into: &mut Object, from: &Object) {
    for (key, value) in from {
        match (into.get_mut(key), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(Rc::make_mut(inner), more),
            _ => _ = into.insert(key.clone(), value.clone()),
        }
    }
}

impl ops::Mul for Value {
    type Output = Outcome;

    fn mul(self, other: Self) -> Outcome {
        Ok(match (self, other) {
            (Number(left), Number(right)) => Number(left * right),
            (Self::String(text), Number(count)) | (Number(count), Self::String(text)) => {
                if count > 0.0 {
                    text.repeat((count as usize).max(1)).into()
                } else {
                    Null
                }
            }
            (Self::Object(mut left), Self::Object(right)) => {
                merge(Rc::make_mut(&mut left), &right);
                Self::Object(left)
            }
            (left, right) => left.cannot(&right, "be multiplied")?,
        })
    }
}

impl ops::Div for Value {
    type Output = Outcome;

    fn div(self, other: Self) -> Outcome {
        match (&self, &other) {
            (Number(_), Number(0.0)) => self.cannot(&other, "be divided because the divisor is zero"),
            (Number(left), Number(right)) => Ok(Number(left / right)),
            (Self::String(text), Self::String(separator)) if text.is_empty() || separator.is_empty() => {
                Ok(text.chars().map(|character| character.to_string().into()).collect())
            }
            (Self::String(text), Self::String(separator)) => {
                Ok(text.split(&**separator).map(Self::from).collect())
            }
            _ => self.cannot(&other, "be divided"),
        }
    }
}

impl ops::Rem for Value {
    type Output = Outcome;

    fn rem(self, other: Self) -> Outcome {
        match (&self, &other) {
            (&Number(left), &Number(right)) => match (left as i64).checked_rem(right as i64) {
                Some(remainder) => Ok(Number(remainder as f64)),
                None => self.cannot(&other, "be divided (remainder) because the divisor is zero"),
            },
            _ => self.cannot(&other, "be divided (remainder)"),
        }
    }
}

impl ops::Neg for Value {
    type Output = Outcome;

    fn neg(self) -> Outcome {
        self.as_number().map_or_else(
            || error(format!("{} cannot be negated", self.described())),
            |number| Ok(Number(-number)),
        )
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Number(left), Number(right)) => left == right,
            _ => self.order(other).is_eq(),
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.order(other))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&super::print::Style::default().json(self))
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        Array(Rc::new(items.into_iter().collect()))
    }
}

impl From<Range<Self>> for Value {
    fn from(range: Range<Self>) -> Self {
        Self::object([("start", range.start.unwrap_or_default()), ("end", range.end.unwrap_or_default())])
    }
}

macro_rules! conversions {
    ($($source:ty => $convert:expr,)*) => {
        $(impl From<$source> for Value {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        })*
    };
}

conversions! {
    bool => Bool,
    f64 => Number,
    isize => |number| Number(number as f64),
    usize => |number| Number(number as f64),
    &str => |text: &str| Value::String(text.into()),
    String => |text: String| Value::String(text.into()),
}
