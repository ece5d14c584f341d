//! Lifts the literals of commands into shell variables: parameters, values of the input, and scratch files.

mod binding;
mod input_values;
mod render;
mod shell;

pub use binding::{Binding, Position, list_parameter_bindings};
pub use input_values::{bind_to_input, list_enumerated_values, list_fixed_file_names, list_literals};
pub use render::StatementLifter;
pub use shell::ShellSyntax;
