//! Generates a model-judged task where no program can label the cases. `docs/judged.md` describes it for users.

mod author;
mod case;
mod obstacle;

pub use author::TaskAuthor;
pub use obstacle::find_obstacle;
