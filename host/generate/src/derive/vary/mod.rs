mod archives;
mod column;
mod encoding;
mod generator;
mod parse;
mod plan;
mod record;
#[cfg(test)]
mod tests;
mod words;
mod writer;

pub use column::{Columns, Number, iter_named_columns};
pub use generator::{Variant, VariantGenerator};
pub use plan::{EdgeCaseKind, create_rng, derive_seed};
pub use words::generate_word;
