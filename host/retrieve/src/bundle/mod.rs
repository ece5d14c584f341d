//! Selects the skills to offer for a request.

mod block;
mod select;
mod shortlist;

pub(crate) use block::render_bundle;
pub(crate) use select::select;
pub use shortlist::Shortlist;

pub const MAX_SKILLS: usize = 20;

#[derive(Debug, Clone, Copy)]
pub struct BundleRequest<'a> {
    pub query: &'a str,
    /// The goal of the plan for a phase, or the parent's brief for a subagent. It affects the ranking, but a
    /// skill that matches only the context is not offered.
    pub context: &'a str,
    /// The messaging platform, for Hermes's `skills.platform_disabled`.
    pub platform: Option<&'a str>,
    /// At most `MAX_SKILLS`, unless `all` is set.
    pub limit: usize,
    /// Disables the relevance cut-off.
    pub all: bool,
    /// For the whole block, an inline skill included.
    pub budget_tokens: usize,
}

impl<'a> BundleRequest<'a> {
    /// Fits the longest inline skill, and stays under the 10,000 characters that Hermes takes from a hook.
    pub const BUDGET_TOKENS: usize = 2_000;

    pub fn new(query: &'a str) -> Self {
        let budget_tokens = Self::BUDGET_TOKENS;
        Self { query, context: "", platform: None, limit: MAX_SKILLS, all: false, budget_tokens }
    }
}
