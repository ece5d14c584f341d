//! Values, and how they turn into numbers.

use std::rc::Rc;

use program::{number, text};

pub type Bytes = Rc<[u8]>;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Unset,
    Number(f64),
    Text(Bytes),
    /// Text from outside, which compares as a number if it looks like one.
    Input(Bytes),
    /// Text that `s = s t` has added to. It grows in place, which keeps such loops linear.
    Growing(Rc<Vec<u8>>),
    /// An index into the machine's arrays.
    Array(usize),
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Text(text::to_bytes(text).into())
    }

    /// The text, unless this is a number.
    #[inline]
    pub fn bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Text(bytes) | Self::Input(bytes) => Some(bytes),
            Self::Growing(bytes) => Some(bytes),
            Self::Unset | Self::Array(_) => Some(b""),
            Self::Number(_) => None,
        }
    }

    #[inline]
    pub fn number(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            _ => to_number(self.bytes().unwrap_or_default()),
        }
    }

    /// The number to compare by. None if it compares as text.
    #[inline]
    pub fn numeric(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Unset => Some(0.0),
            Self::Input(bytes) => looks_numeric(bytes),
            _ => None,
        }
    }

    #[inline]
    pub fn is_true(&self) -> bool {
        self.numeric()
            .map_or_else(|| self.bytes().is_some_and(|bytes| !bytes.is_empty()), |number| number != 0.0)
    }
}

pub fn to_number(bytes: &[u8]) -> f64 {
    number::leading_float(bytes).map_or(0.0, |(number, _)| number)
}

pub fn looks_numeric(bytes: &[u8]) -> Option<f64> {
    let end = bytes.iter().rposition(|&byte| !text::is_space(byte))?;
    if !matches!(bytes[end], b'0'..=b'9' | b'.') {
        return None;
    }
    number::leading_float(bytes)
        .filter(|&(number, length)| length == end + 1 && number.is_finite())
        .map(|found| found.0)
}

/// mawk's integers have 32 bits, and a number beyond them is clamped.
#[inline]
pub fn to_integer(number: f64) -> i32 {
    if number.is_nan() { -i32::MAX } else { (number as i32).max(-i32::MAX) }
}

#[inline]
pub fn as_integer(number: f64) -> Option<i32> {
    Some(to_integer(number)).filter(|&integer| f64::from(integer) == number)
}
