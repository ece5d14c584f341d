//! The forward pass of a BERT encoder, with mean pooling. A matrix has one row for each token.

use std::num::NonZeroUsize;

use forge_util::Result;
use serde::Deserialize;

use super::tensors::TensorFile;
use super::tokenizer::MAX_TOKENS;

type Matrix = Vec<Vec<f32>>;

/// The part of config.json that the forward pass needs.
#[derive(Deserialize)]
pub(super) struct EncoderConfig {
    pub model_type: String,
    pub hidden_act: String,
    pub hidden_size: NonZeroUsize,
    pub num_attention_heads: NonZeroUsize,
    intermediate_size: NonZeroUsize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
}

pub(super) struct Encoder {
    config: EncoderConfig,
    /// The word embeddings are half of the file, so only the rows of a text's tokens are read.
    tensors: TensorFile,
    positions: Vec<f32>,
    token_type: Vec<f32>,
    input_norm: Affine,
    layers: Vec<EncoderLayer>,
}

struct EncoderLayer {
    query: Affine,
    key: Affine,
    value: Affine,
    attention_output: Affine,
    attention_norm: Affine,
    intermediate: Affine,
    output: Affine,
    output_norm: Affine,
}

/// The parameters of a linear layer or of a layer normalization.
struct Affine {
    weight: Vec<f32>,
    bias: Vec<f32>,
}

impl Encoder {
    pub fn load(config: EncoderConfig, tensors: TensorFile) -> Result<Self> {
        let (width, inner) = (config.hidden_size.get(), config.intermediate_size.get());
        let read_affine = |name: &str, [rows, columns, outputs]: [usize; 3]| -> Result<Affine> {
            let weight = tensors.read_rows(&format!("{name}.weight"), 0..rows, columns)?;
            Ok(Affine { weight, bias: tensors.read_rows(&format!("{name}.bias"), 0..1, outputs)? })
        };
        let (square, norm) = ([width; 3], [1, width, width]);
        let read_layer = |index: usize| {
            let read = |name: &str, shape| read_affine(&format!("encoder.layer.{index}.{name}"), shape);
            Ok(EncoderLayer {
                query: read("attention.self.query", square)?,
                key: read("attention.self.key", square)?,
                value: read("attention.self.value", square)?,
                attention_output: read("attention.output.dense", square)?,
                attention_norm: read("attention.output.LayerNorm", norm)?,
                intermediate: read("intermediate.dense", [inner, width, inner])?,
                output: read("output.dense", [width, inner, width])?,
                output_norm: read("output.LayerNorm", norm)?,
            })
        };
        Ok(Self {
            positions: tensors.read_rows("embeddings.position_embeddings.weight", 0..MAX_TOKENS, width)?,
            token_type: tensors.read_rows("embeddings.token_type_embeddings.weight", 0..1, width)?,
            input_norm: read_affine("embeddings.LayerNorm", norm)?,
            layers: (0..config.num_hidden_layers).map(read_layer).collect::<Result<_>>()?,
            config,
            tensors,
        })
    }

    /// Returns a unit vector. `ids` has from 1 to `MAX_TOKENS` entries.
    pub fn encode_tokens(&self, ids: &[usize]) -> Result<Vec<f32>> {
        let (width, epsilon) = (self.config.hidden_size.get(), self.config.layer_norm_eps);
        let read_word = |&id| self.tensors.read_rows("embeddings.word_embeddings.weight", id..id + 1, width);
        let mut states: Matrix = ids.iter().map(read_word).collect::<Result<_>>()?;
        states.iter_mut().for_each(|row| add_scaled(row, &self.token_type, 1.0));
        let positions = self.positions.chunks(width).map(Vec::from).collect();
        self.input_norm.add_and_normalize(&mut states, positions, epsilon);
        for layer in &self.layers {
            let attention = layer.attention_output.project_rows(&self.compute_attention(layer, &states));
            layer.attention_norm.add_and_normalize(&mut states, attention, epsilon);
            let mut inner = layer.intermediate.project_rows(&states);
            inner.iter_mut().flatten().for_each(|x| *x = compute_gelu(*x));
            layer.output_norm.add_and_normalize(&mut states, layer.output.project_rows(&inner), epsilon);
        }
        let mut sum = vec![0.0; width];
        states.iter().for_each(|row| add_scaled(&mut sum, row, 1.0));
        let norm = compute_dot(&sum, &sum).sqrt().max(f32::MIN_POSITIVE);
        Ok(sum.into_iter().map(|x| x / norm).collect())
    }

    fn compute_attention(&self, layer: &EncoderLayer, states: &Matrix) -> Matrix {
        let [queries, keys, values] =
            [&layer.query, &layer.key, &layer.value].map(|map| map.project_rows(states));
        let width = self.config.hidden_size.get();
        let head_width = width / self.config.num_attention_heads;
        let mut output = vec![vec![0.0; width]; states.len()];
        for (query, row) in queries.iter().zip(&mut output) {
            for start in (0..width).step_by(head_width) {
                let head = || start..start + head_width;
                let logits = Vec::from_iter(keys.iter().map(|key| compute_dot(&query[head()], &key[head()])));
                let max = logits.iter().copied().fold(f32::MIN, f32::max);
                let odds =
                    Vec::from_iter(logits.iter().map(|x| ((x - max) / (head_width as f32).sqrt()).exp()));
                let total: f32 = odds.iter().sum();
                for (value, odds) in values.iter().zip(odds) {
                    add_scaled(&mut row[head()], &value[head()], odds / total);
                }
            }
        }
        output
    }
}

impl Affine {
    fn project_rows(&self, input: &Matrix) -> Matrix {
        let mut output = vec![self.bias.clone(); input.len()];
        // The weights do not fit in the CPU cache, so each of their rows is read once for all tokens.
        for (index, weights) in self.weight.chunks(self.weight.len() / self.bias.len()).enumerate() {
            output.iter_mut().zip(input).for_each(|(row, state)| row[index] += compute_dot(weights, state));
        }
        output
    }

    fn add_and_normalize(&self, states: &mut Matrix, residuals: Matrix, epsilon: f32) {
        for (row, residual) in states.iter_mut().zip(residuals) {
            add_scaled(row, &residual, 1.0);
            let mean = row.iter().sum::<f32>() / row.len() as f32;
            let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / row.len() as f32;
            for ((x, weight), bias) in row.iter_mut().zip(&self.weight).zip(&self.bias) {
                *x = (*x - mean) / (variance + epsilon).sqrt() * weight + bias;
            }
        }
    }
}

/// The tanh approximation, written as a sigmoid. Its absolute error is below 0.001.
fn compute_gelu(x: f32) -> f32 {
    x / (1.0 + (-1.595_769 * (x + 0.044_715 * x * x * x)).exp())
}

fn add_scaled(target: &mut [f32], source: &[f32], scale: f32) {
    target.iter_mut().zip(source).for_each(|(x, y)| *x += scale * y);
}

pub(super) fn compute_dot(a: &[f32], b: &[f32]) -> f32 {
    // `algebraic_add` lets the compiler reorder the sum, and so vectorize it.
    a.iter().zip(b).fold(0.0, |sum: f32, (x, y)| sum.algebraic_add(x * y))
}
