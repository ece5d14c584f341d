//! An optional sentence embedding model, which matches a request with examples that share no word with it.

mod encoder;
mod tensors;
mod tokenizer;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use encoder::{Encoder, EncoderConfig, compute_dot};
use forge_util::{IoContext, Result, files, limits, lock};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tensors::{MODEL_HINT, TensorFile, decode_floats};
use tokenizer::Tokenizer;

const MAX_VOCABULARY_BYTES: u64 = 16 << 20;

forge_util::define_error! {
    enum EmbeddingError {
        #[error("{path}: {source}")]
        InvalidConfig { path: PathBuf, source: serde_json::Error } => Input("{MODEL_HINT}"),
        #[error("{path} needs `model_type` bert, `hidden_act` gelu, and a `hidden_size` that its heads divide")]
        UnsupportedModel { path: PathBuf } => Input("{MODEL_HINT}"),
        #[error("{path} lacks one of the tokens [CLS], [SEP] and [UNK]")]
        InvalidVocabulary { path: PathBuf } => Input("{MODEL_HINT}"),
    }
}

pub struct EmbeddingModel {
    pub directory: PathBuf,
    tokenizer: Tokenizer,
    encoder: Encoder,
    /// Changes with the weights file.
    stamp: u64,
    cache_directory: PathBuf,
    /// The concatenated embeddings of a list of texts, keyed by its hash.
    cache: Mutex<FxHashMap<u64, Arc<[f32]>>>,
}

impl EmbeddingModel {
    pub const FILE_NAMES: [&str; 3] = ["config.json", "vocab.txt", "model.safetensors"];

    /// Loads `FILE_NAMES` from `directory`. The embeddings of examples are saved in `cache_directory`.
    pub fn load(directory: &Path, cache_directory: PathBuf) -> Result<Self> {
        let _span = tracing::info_span!("load_embedding_model").entered();
        let [path, vocabulary, weights] = Self::FILE_NAMES.map(|name| directory.join(name));
        let config = serde_json::from_str::<EncoderConfig>(&files::read_text(&path, limits::SETTINGS_BYTES)?);
        let config = config.map_err(|source| EmbeddingError::InvalidConfig { path: path.clone(), source })?;
        let is_supported = config.model_type == "bert" && config.hidden_act == "gelu";
        if !is_supported || config.hidden_size.get() % config.num_attention_heads != 0 {
            return Err(EmbeddingError::UnsupportedModel { path }.into());
        }
        let tokenizer = Tokenizer::new(&files::read_text(&vocabulary, MAX_VOCABULARY_BYTES)?);
        Ok(Self {
            directory: directory.into(),
            tokenizer: tokenizer.ok_or(EmbeddingError::InvalidVocabulary { path: vocabulary })?,
            stamp: crate::sources::compute_stamp(&weights, &fs::metadata(&weights).reading(&weights)?),
            encoder: Encoder::load(config, TensorFile::open(&weights)?)?,
            cache_directory,
            cache: Mutex::default(),
        })
    }

    /// Returns a unit vector.
    pub fn embed_text(&self, text: &str) -> Result<Vec<f32>> {
        self.encoder.encode_tokens(&self.tokenizer.encode_text(text))
    }

    /// Returns the cosine of each of `texts` with `embedding`. A list of texts is embedded only once.
    pub(crate) fn compute_cosines(&self, embedding: &[f32], texts: &[&String]) -> Result<Vec<f32>> {
        let key = crate::hash_parts(&Vec::from_iter(texts.iter().map(|text| text.as_bytes()))) ^ self.stamp;
        let cached = lock(&self.cache).get(&key).cloned();
        let vectors = cached.map_or_else(|| self.load_embeddings(key, texts, embedding.len()), Ok)?;
        Ok(vectors.chunks(embedding.len()).map(|vector| compute_dot(vector, embedding)).collect())
    }

    fn load_embeddings(&self, key: u64, texts: &[&String], width: usize) -> Result<Arc<[f32]>> {
        let path = self.cache_directory.join(format!("{key:016x}"));
        let mut vectors = decode_floats(&fs::read(&path).unwrap_or_default());
        let is_unit = |vector: &[f32]| (compute_dot(vector, vector) - 1.0).abs() < 0.01;
        if vectors.len() != texts.len() * width || !vectors.chunks(width).all(is_unit) {
            tracing::debug!(?path, "embedding cache miss");
            vectors =
                texts.par_iter().map(|text| self.embed_text(text)).collect::<Result<Vec<_>>>()?.concat();
            files::write_atomic(&path, &Vec::from_iter(vectors.iter().flat_map(|x| x.to_le_bytes())))?;
        }
        Ok(Arc::clone(lock(&self.cache).entry(key).or_insert(vectors.into())))
    }
}
