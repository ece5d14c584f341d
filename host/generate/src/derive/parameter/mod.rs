//! Finds the values of a request that may differ next time, and draws other values for them.

mod dates;
mod finder;
mod request_parameter;
mod substitution;

pub use dates::{DateLiteral, find_dates};
pub use finder::{ParameterFinder, format_tree_text};
pub use request_parameter::{RequestParameter, ValueDomain};
pub use substitution::{Substitution, draw_similar};
