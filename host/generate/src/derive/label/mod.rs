//! Generates cases with other values, records and surroundings, and computes their expected results.

mod ballot;
mod batch;
mod calibration;
mod case;
mod generator;
mod surroundings;

pub use ballot::Panel;
pub use batch::CaseBatch;
pub use calibration::depends_on_input;
pub use case::{LabelledCase, format_yaml, list_outputs};
pub use generator::CaseGenerator;
