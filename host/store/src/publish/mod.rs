//! Publishes a proven skill. `docs/publishing.md` describes it for users.
//!
//! [`PublishBundle::prepare`] selects and scans the files, and writes nothing. [`PublishBundle::send`] writes exactly those
//! files to a Hermes tap or a static site.

mod bundle;
mod error;
mod proof;
mod scan;
mod site;
mod tap;
mod target;
mod task;

pub use bundle::{PublishBundle, PublishOptions};
use error::PublishError;
pub use target::{NamedTarget, PublishTarget};
pub use task::{TaskLayout, TaskLoader};
