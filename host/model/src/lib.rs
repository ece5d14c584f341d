//! Sends requests to a model, and records or replays its replies.
//!
//! Every request goes through [`Model::chat`], which counts it against the budget and either sends it
//! ([`http`], in one of the [`wire`] formats) or answers it from a [`Recording`].

mod cache;
mod client;
mod http;
pub mod hub;
mod message;
mod provider_error;
mod recording;
mod relay;
pub mod settings;
mod wire;

pub use client::{ChatError, Model};
pub use message::{Message, Request, Tool};
use provider_error::TransportError;
pub use recording::Recording;
pub use relay::{Relay, RelayResponse};
pub use settings::Settings;
