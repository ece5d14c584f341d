//! Reads float tensors from a safetensors file.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use forge_util::{IoContext, Result};
use serde::Deserialize;

const MAX_HEADER_BYTES: u64 = 1 << 20;
pub(super) const MODEL_HINT: &str =
    "Name an uncased BERT sentence model, such as sentence-transformers/all-MiniLM-L6-v2.";

forge_util::define_error! {
    enum TensorError {
        #[error("{path} has no valid safetensors header")]
        InvalidHeader { path: PathBuf } => Input("{MODEL_HINT}"),
        #[error("{path} has no F32 tensor `{name}` with {column_count} columns and at least {row_count} rows")]
        MissingTensor { path: PathBuf, name: String, row_count: usize, column_count: usize } => Input("{MODEL_HINT}"),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TensorHeader {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: [u64; 2],
}

pub(super) struct TensorFile {
    path: PathBuf,
    file: File,
    headers: HashMap<String, TensorHeader>,
    data_start: u64,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).reading(path)?;
        let read_header = || {
            let mut prefix = [0; 8];
            file.read_exact_at(&mut prefix, 0).ok()?;
            let length = Some(u64::from_le_bytes(prefix)).filter(|length| *length <= MAX_HEADER_BYTES)?;
            let mut json = vec![0; length as usize];
            file.read_exact_at(&mut json, 8).ok()?;
            let headers: HashMap<String, TensorHeader> = serde_json::from_slice(&json).ok()?;
            let data_bytes = file.metadata().ok()?.len().checked_sub(8 + length)?;
            headers
                .values()
                .all(|header| header.data_offsets[1] <= data_bytes)
                .then_some((headers, 8 + length))
        };
        let (headers, data_start) = read_header().ok_or(TensorError::InvalidHeader { path: path.into() })?;
        Ok(Self { path: path.into(), file, headers, data_start })
    }

    /// Reads `rows` of the tensor `name`. A vector counts as one row.
    pub fn read_rows(
        &self,
        name: &str,
        rows: std::ops::Range<usize>,
        column_count: usize,
    ) -> Result<Vec<f32>> {
        let count_bytes = |row_count: usize| row_count.saturating_mul(column_count).saturating_mul(4) as u64;
        let is_expected = |TensorHeader { dtype, shape, data_offsets: [start, end] }: &&TensorHeader| {
            dtype == "F32"
                && shape.last() == Some(&column_count)
                && count_bytes(rows.end) <= end.saturating_sub(*start)
        };
        let Some(header) = self.headers.get(name).filter(is_expected) else {
            let (path, name) = (self.path.clone(), name.into());
            return Err(TensorError::MissingTensor { path, name, row_count: rows.end, column_count }.into());
        };
        let mut bytes = vec![0; count_bytes(rows.len()) as usize];
        let offset = self.data_start + header.data_offsets[0] + count_bytes(rows.start);
        self.file.read_exact_at(&mut bytes, offset).reading(&self.path)?;
        Ok(decode_floats(&bytes))
    }
}

pub(super) fn decode_floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}
