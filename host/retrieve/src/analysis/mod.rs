//! Turns a skill or a request into weighted words and word pairs.

mod examples;
mod profile;
mod query;
mod term_vector;
mod words;

pub(crate) use examples::{RequestFit, classify_request, count_example_words};
pub(crate) use profile::{LEVELS, Pairs, Profile, ScoreTable};
pub(crate) use query::Query;
pub(crate) use term_vector::TermVector;
pub(crate) use words::{Word, extract_words};
