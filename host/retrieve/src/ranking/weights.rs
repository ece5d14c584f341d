//! The fitted parameters of the ranking. The benchmark measures the effect of each.

use serde::{Deserialize, Serialize};

/// The weight of one occurrence in each part of a skill. These are built into the index.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FieldWeights {
    pub name: f32,
    pub description: f32,
    pub tags: f32,
    pub heading: f32,
    pub prose: f32,
    pub code: f32,
    /// The weight of two adjacent words, relative to one word in the same field.
    pub pair: f32,
}

impl Default for FieldWeights {
    fn default() -> Self {
        Self { name: 1.6, description: 0.6, tags: 0.18, heading: 0.056, prose: 0.035, code: 0.014, pair: 2.6 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Weights {
    pub fields: FieldWeights,
    /// How fast a word's emphasis falls with its distance from the start of the request.
    pub position_decay: f32,
    /// The last word of a request has the emphasis of the word at this position.
    pub closing_distance: usize,
    /// The exponent of a word's occurrence count in the request.
    pub repetition: f32,
    /// The weight of a context word, relative to a request word.
    pub context: f32,
    /// The prior for the share of skills that contain a common word.
    pub common_share: f32,
    /// The weight of that prior, in skills. It stabilizes the scores of a small library.
    pub prior_weight: f32,
    /// The weight of a matching pair, relative to a matching word.
    pub pairs: f32,
    /// The bonus for a request that holds every word of a skill's name.
    pub whole_name: f32,
    /// How much more a long request prefers a skill's main words to those that it only mentions.
    pub focus: f32,
    /// The relevance below which a skill is not offered.
    pub cut_off: f32,
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            fields: FieldWeights::default(),
            position_decay: 0.5,
            closing_distance: 20,
            repetition: 0.4,
            context: 0.25,
            common_share: 0.3,
            prior_weight: 100.0,
            pairs: 0.5,
            whole_name: 3.0,
            focus: 0.4,
            cut_off: 5.5,
        }
    }
}
