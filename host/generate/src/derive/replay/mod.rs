mod checker;
mod order;
mod runner;

pub use checker::{choose_settings, test_checker};
pub use order::find_sort_column;
pub use runner::{ReplayInput, ReplayRunner, STEP_TIMEOUT, read_workspace};
