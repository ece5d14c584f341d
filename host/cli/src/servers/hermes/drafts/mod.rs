//! Skills that are pending a trial or the user's decision.

pub mod direct_writes;
mod edit;
mod interceptor;
mod service;
mod store;

pub use interceptor::{WriteInterceptor, is_safe_name};
pub use service::DraftService;
pub use store::{DraftStore, load_version};
