//! Token usage, prices and budgets.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Cached tokens included.
    pub input: u64,
    /// The part of `input` that the provider read from its cache.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cached: Option<u64>,
    /// Reasoning included.
    pub output: u64,
    /// In US dollars, if the provider reports it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// True if the provider reported no counts, so that these are the byte counts divided by 4.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input + self.output
    }
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For input that is read from the provider's cache, where that is cheaper.
    pub cached: Option<f64>,
}

impl Price {
    pub fn compute_usage_cost(&self, usage: &Usage) -> f64 {
        let saving =
            (self.input - self.cached.unwrap_or(self.input)) * usage.cached.unwrap_or(0) as f64 / 1e6;
        self.compute_cost(usage.input, usage.output) - saving
    }

    pub fn compute_cost(&self, input: u64, output: u64) -> f64 {
        (input as f64 * self.input + output as f64 * self.output) / 1e6
    }
}

#[derive(Debug, thiserror::Error)]
#[error("expected two prices, for input and output, such as 0.30,0.90")]
pub struct ParsePriceError;

impl std::str::FromStr for Price {
    type Err = ParsePriceError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_valid = |price: &f64| price.is_finite() && *price >= 0.0;
        let parse = |text: &str| text.trim().parse().ok().filter(is_valid).ok_or(ParsePriceError);
        let (input, output) = text.split_once(',').ok_or(ParsePriceError)?;
        Ok(Self { input: parse(input)?, output: parse(output)?, cached: None })
    }
}

/// No request starts once a limit is reached. Requests in flight complete and are counted.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Budget {
    pub max_calls: Option<u64>,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    pub model_calls: u64,
    pub tokens: u64,
    /// Whether some of the tokens were estimated, because the provider gave no count.
    pub tokens_estimated: bool,
    /// In US dollars. Unknown once any reply has come without a price.
    pub cost: Option<f64>,
}

impl Default for Spending {
    fn default() -> Self {
        Self { model_calls: 0, tokens: 0, tokens_estimated: false, cost: Some(0.0) }
    }
}

impl Spending {
    pub fn add(&mut self, usage: &Usage) {
        self.tokens += usage.tokens();
        self.tokens_estimated |= usage.estimated;
        self.cost = self.cost.zip(usage.cost).map(|(total, cost)| total + cost);
    }

    /// Returns the spending since `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            model_calls: self.model_calls - earlier.model_calls,
            tokens: self.tokens - earlier.tokens,
            tokens_estimated: self.tokens_estimated,
            cost: self.cost.zip(earlier.cost).map(|(current, previous)| current - previous),
        }
    }
}

pub const RESUME_HINT: &str = "Run it again to go on: nothing is paid for twice.";

forge_util::define_error! {
    pub enum BudgetError {
        #[error("the budget of {max_calls} model calls is spent")]
        Calls { max_calls: u64 } => Unavailable("{RESUME_HINT}"),
        #[error("the budget of {max_tokens} tokens is spent")]
        Tokens { max_tokens: u64 } => Unavailable("{RESUME_HINT}"),
        #[error("the budget of ${max_cost} is spent")]
        Cost { max_cost: f64 } => Unavailable("{RESUME_HINT}"),
        #[error("the provider reports no cost, so a money budget needs `price` in the config")]
        UnknownCost => Unavailable("{RESUME_HINT}"),
    }
}

impl Budget {
    /// Returns the limit that `spent` has reached, if any.
    pub fn find_exceeded_limit(&self, spent: &Spending) -> Option<BudgetError> {
        use BudgetError::{Calls, Cost, Tokens, UnknownCost};
        match (self.max_calls, self.max_tokens, self.max_cost, spent.cost) {
            (Some(max_calls), ..) if spent.model_calls >= max_calls => Some(Calls { max_calls }),
            (_, Some(max_tokens), ..) if spent.tokens >= max_tokens => Some(Tokens { max_tokens }),
            (.., Some(max_cost), Some(cost)) if cost >= max_cost => Some(Cost { max_cost }),
            (.., Some(_), None) => Some(UnknownCost),
            _ => None,
        }
    }
}
