//! Generates inputs that resemble a recorded one. A seed always gives the same variant.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use forge_core::documents::ResponseIndex;
use forge_util::tree::{Entry, Tree};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::derive::search::{SearchText, is_recording, is_script};
use crate::derive::vary::archives::{Archives, sample_workbook};
use crate::derive::vary::column::{Column, Columns, find_numbers, mark_joins};
use crate::derive::vary::encoding::{Encoding, sample_database, sample_write_ahead_log};
use crate::derive::vary::parse::parse_file;
use crate::derive::vary::plan::{EdgeCaseKind, Plan, create_rng, derive_seed};
use crate::derive::vary::record::{DataRecord, RecordFile};
use crate::derive::vary::words::{Vocabulary, generate_similar};
use crate::derive::vary::writer::{InputProfile, RecordWriter, downsample_records};

/// Only this prefix of a longer file is sampled.
const MAX_TEXT_BYTES: usize = 2 << 20;
/// The maximum number of interchangeable files that a variant takes from the input.
const MAX_INTERCHANGEABLE_FILES: usize = 12;
/// The approximate number of files that are sampled from a larger directory.
const MAX_SOURCES: usize = 200;
/// With more columns, the quadratic search for joins is skipped.
const MAX_JOINABLE_COLUMNS: usize = 400;
const LOG_SUFFIX: &str = "-wal";

pub struct Variant {
    pub input: Tree,
    pub edge_case: Option<EdgeCaseKind>,
}

struct SourceFile {
    path: PathBuf,
    entry: Entry,
    /// `None` for an entry that is not text.
    file: Option<RecordFile>,
    encoding: Option<Encoding>,
    /// Files that share columns: the path of a named file, or else the extension.
    group: String,
    /// Whether the task treats it as one of many, so that it may be omitted, copied or renamed.
    is_interchangeable: bool,
    /// Whether another file references its records.
    is_target: bool,
}

pub struct VariantGenerator {
    sources: Vec<SourceFile>,
    archives: Archives,
    profile: InputProfile,
    /// The input that every variant has, once [`Self::freeze`] has been called.
    frozen_input: Option<Tree>,
}

impl VariantGenerator {
    /// `commands` is the script that performs the task.
    pub fn new(input: &Tree, prompt: &str, commands: &str) -> Self {
        let _span = tracing::info_span!("vary").entered();
        let (input, archives) = Archives::extract(input);
        let task_text = format!("{prompt}\n{commands}");
        let search_text = SearchText::new(&task_text);
        let is_named = |path: &Path| search_text.has_file_name(path) || is_recording(path);
        let named =
            input.files().filter(|(path, _)| is_named(path)).filter_map(|(_, bytes)| sample_text(bytes));
        let named: Vec<_> = named.map(SearchText::new).collect();
        let stride = input.files().count().div_ceil(MAX_SOURCES).max(1);
        let sample =
            input.0.iter().enumerate().filter(|(index, (path, _))| index % stride == 0 || is_named(path));
        let mut sources = Vec::new();
        for (_, (path, entry)) in sample {
            let (bytes, is_named) = (input.file(path), is_named(path));
            let (encoding, decoded) = bytes.and_then(Encoding::decode).unzip();
            let is_fixed = (is_script(path) && is_named) || path == Path::new(ResponseIndex::PATH);
            let text = decoded.as_deref().or(bytes).and_then(sample_text).filter(|_| !is_fixed);
            let group = if is_named { path.as_os_str() } else { path.extension().unwrap_or_default() };
            let decoded_path = if encoding == Some(Encoding::Gzip) { &path.with_extension("") } else { path };
            let is_listed = || named.iter().any(|text| text.has_file_name(path));
            let is_interchangeable = bytes.is_some() && !is_named && !is_listed();
            let file = text.map(|text| parse_file(decoded_path, text));
            let (path, entry, group) = (path.clone(), entry.clone(), group.to_string_lossy().to_lowercase());
            sources.push(SourceFile {
                path,
                entry,
                file,
                encoding,
                group,
                is_interchangeable,
                is_target: false,
            });
        }
        if sources.iter().filter(|source| source.is_interchangeable).count() < 2 {
            sources.iter_mut().for_each(|source| source.is_interchangeable = false);
        }

        let (columns, prompt_words) = (collect_columns(&sources), Vocabulary::new(prompt));
        for source in &mut sources {
            let mut group = columns.iter().filter(|((group, _), _)| *group == source.group);
            source.is_target = group.any(|(_, column)| column.is_target);
            if let Some(file) = source.file.as_mut().filter(|_| !source.is_target) {
                downsample_records(file, &prompt_words);
            }
        }
        // Referencing records are selected before the records that they reference.
        sources.sort_by_key(|source| source.is_target);
        // The words in a script that the commands run are reserved too.
        let scripts = input.files().filter(|(path, _)| is_script(path) && is_named(path));
        let scripts: String = scripts.filter_map(|(_, bytes)| sample_text(bytes)).collect();
        let limits = find_numbers(prompt).collect();
        let reserved = Vocabulary::new(&format!("{task_text}\n{scripts}"));
        let profile = InputProfile { columns, prompt_words, task_text: search_text, reserved, limits };
        Self { sources, archives, profile, frozen_input: None }
    }

    pub fn columns(&self) -> &Columns {
        &self.profile.columns
    }

    /// Makes every variant equal to `input`.
    pub fn freeze(&mut self, input: &Tree) {
        self.frozen_input = Some(input.clone());
    }

    pub fn varies_input(&self) -> bool {
        self.frozen_input.is_none()
    }

    /// Every fifth seed gives an edge case.
    pub fn generate_variant(&self, seed: u64) -> Variant {
        let plan = Plan::new(seed);
        Variant {
            input: self.generate_input(&plan),
            edge_case: plan.edge_case.filter(|_| self.varies_input()),
        }
    }

    /// Returns the input of `generate_variant(seed)` with its records reversed.
    pub fn generate_reversed(&self, seed: u64) -> Tree {
        self.generate_input(&Plan { is_reversed: true, ..Plan::new(seed) })
    }

    fn generate_input(&self, plan: &Plan) -> Tree {
        if let Some(input) = &self.frozen_input {
            return input.clone();
        }
        let mut rng = create_rng(plan.seed, "files");
        let mut files: Vec<_> = self.sources.iter().filter(|source| source.is_interchangeable).collect();
        let max_count = files.len().min(MAX_INTERCHANGEABLE_FILES);
        let has_few_records = plan.edge_case == Some(EdgeCaseKind::FewRecords);
        files.shuffle(&mut rng);
        let min_count = max_count.div_ceil(3).max(max_count.min(2));
        files.truncate(if has_few_records { 2 } else { rng.random_range(min_count..=max_count) });

        let (mut tree, mut used_keys) = (Tree::default(), HashSet::new());
        for source in &files {
            let path = self.rename_path(&source.path, plan);
            tree.0.insert(path, self.rewrite_entry(source, plan, 0, &mut used_keys));
        }
        for copy in 1..=if has_few_records { 0 } else { rng.random_range(0..=2) } {
            let Some(source) = files.choose(&mut rng) else { break };
            let name = source.path.file_name().unwrap_or_default().to_string_lossy();
            let (stem, extensions) = name.split_at(name.find('.').unwrap_or(name.len()));
            let path = source.path.with_file_name(generate_similar(stem, &mut rng) + extensions);
            let path = self.rename_path(&path, plan);
            tree.0.entry(path).or_insert(self.rewrite_entry(source, plan, copy, &mut used_keys));
        }
        for source in self.sources.iter().filter(|source| !source.is_interchangeable) {
            let is_implied = || self.sources.iter().any(|other| other.path.parent() == Some(&source.path));
            let name = source.path.file_name().unwrap_or_default().to_string_lossy();
            if source.entry != Entry::Directory || self.profile.reserved.contains(&name) || !is_implied() {
                let path = self.rename_path(&source.path, &Plan { edge_case: None, ..*plan });
                tree.0.insert(path, self.rewrite_entry(source, plan, 0, &mut used_keys));
            }
        }
        self.archives.repack(tree)
    }

    fn rewrite_entry(
        &self,
        source: &SourceFile,
        plan: &Plan,
        copy: u64,
        used_keys: &mut HashSet<String>,
    ) -> Entry {
        let Entry::File { bytes, executable } = &source.entry else { return source.entry.clone() };
        let seed = derive_seed(plan.seed ^ (copy << 48), &bytes[..bytes.len().min(MAX_TEXT_BYTES)]);
        let Some(file) = &source.file else {
            let path = source.path.to_string_lossy();
            // A database and its write-ahead log stay consistent only if rows are deleted through the log.
            let sampled = match path.strip_suffix(LOG_SUFFIX).and_then(|database| self.find_file(database)) {
                Some(database) => sample_write_ahead_log(database, bytes, seed),
                None if self.find_file(&format!("{path}{LOG_SUFFIX}")).is_some() => None,
                None => sample_database(bytes, seed).or_else(|| sample_workbook(bytes, seed)),
            };
            return Entry::File { bytes: sampled.unwrap_or_else(|| bytes.clone()), executable: *executable };
        };
        let bytes = if bytes.len() > 3 && bytes.iter().all(|byte| *byte == bytes[0]) {
            // Padding, of which only the size matters.
            vec![bytes[0]; create_rng(seed, "size").random_range(bytes.len() / 2..=bytes.len() * 3 / 2)]
        } else {
            let (profile, group) = (&self.profile, &source.group);
            RecordWriter { profile, plan, file, group, seed }.write(used_keys).into_bytes()
        };
        let bytes = source.encoding.map(|encoding| encoding.encode(&bytes)).unwrap_or(bytes);
        Entry::File { bytes, executable: *executable }
    }

    fn find_file(&self, path: &str) -> Option<&[u8]> {
        match &self.sources.iter().find(|source| source.path == Path::new(path))?.entry {
            Entry::File { bytes, .. } => Some(bytes),
            Entry::Directory | Entry::Link(_) => None,
        }
    }

    /// Keeps extensions and hidden names, because programs depend on them.
    fn rename_path(&self, path: &Path, plan: &Plan) -> PathBuf {
        if is_recording(path) {
            return path.to_owned();
        }
        let insert = match plan.edge_case {
            Some(EdgeCaseKind::Spaces) => " ",
            Some(EdgeCaseKind::Accents) => "é",
            Some(EdgeCaseKind::Punctuation) => "'",
            _ => "",
        };
        let parts = path.iter().map(|part| {
            let Some(name) = part.to_str() else { return part.to_owned() };
            let (stem, extensions) = name.split_at(name.find('.').unwrap_or(name.len()));
            (self.profile.reserved.replace_words(stem, plan, insert) + extensions).into()
        });
        parts.collect()
    }
}

fn collect_columns(sources: &[SourceFile]) -> Columns {
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for source in sources {
        let records = source.file.iter().flat_map(RecordFile::iter_records);
        for (name, value) in records.flat_map(DataRecord::values) {
            values.entry((source.group.as_str(), name)).or_default().push(value.to_owned());
        }
    }
    let mut columns = Columns::new();
    for ((group, name), values) in values {
        columns.insert((group.into(), name.into()), Column::new(name, values));
    }
    if columns.len() <= MAX_JOINABLE_COLUMNS {
        mark_joins(&mut columns);
    }
    columns
}

/// Returns the text to sample. A long file is truncated at a line break, unless that would break its syntax.
fn sample_text(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.is_empty() && !text.contains('\0'))?;
    let is_one_document = text.starts_with(['[', '<']) || text.starts_with("{\n");
    if text.len() <= MAX_TEXT_BYTES || is_one_document {
        return Some(text);
    }
    let start = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    Some(start.rfind('\n').map_or(text, |end| &text[..=end]))
}
