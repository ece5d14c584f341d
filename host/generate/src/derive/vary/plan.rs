//! What a seed determines: the edge case, the share of replaced words, and the random numbers.

use rand::SeedableRng;
use rand::rngs::StdRng;
use strum::VariantArray;

/// The order selects the edge case for a seed, and the strings are stored as the keys of `weak_spots`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, VariantArray)]
pub enum EdgeCaseKind {
    #[strum(serialize = "values right on the limits in the prompt")]
    Limits,
    #[strum(serialize = "very few records")]
    FewRecords,
    #[strum(serialize = "spaces in values and names")]
    Spaces,
    #[strum(serialize = "accented letters")]
    Accents,
    #[strum(serialize = "commas and apostrophes in values")]
    Punctuation,
    #[strum(serialize = "no line break at the end")]
    NoLastNewline,
    #[strum(serialize = "Windows line endings")]
    WindowsLines,
}

impl EdgeCaseKind {
    /// Returns true if commands written for regular input tend to fail silently on this kind.
    pub fn is_irregular(self) -> bool {
        !matches!(self, Self::Limits | Self::FewRecords)
    }
}

pub struct Plan {
    pub seed: u64,
    pub edge_case: Option<EdgeCaseKind>,
    /// The share of distinct words that are replaced.
    pub replacement_rate: f64,
    pub is_reversed: bool,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        use EdgeCaseKind::{Accents, Punctuation, Spaces};
        let kinds = EdgeCaseKind::VARIANTS;
        let edge_case = (seed % 5 == 4).then(|| kinds[(seed / 5) as usize % kinds.len()]);
        let replaces_words = matches!(edge_case, Some(Spaces | Accents | Punctuation)) || seed % 2 == 1;
        Self { seed, edge_case, replacement_rate: if replaces_words { 0.4 } else { 0.0 }, is_reversed: false }
    }
}

pub fn derive_seed(seed: u64, key: impl AsRef<[u8]>) -> u64 {
    let hash = blake3::Hasher::new().update(&seed.to_le_bytes()).update(key.as_ref()).finalize();
    u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}

/// Returns a generator that depends only on `seed` and `key`, not on earlier draws.
pub fn create_rng(seed: u64, key: &str) -> StdRng {
    StdRng::seed_from_u64(derive_seed(seed, key))
}
