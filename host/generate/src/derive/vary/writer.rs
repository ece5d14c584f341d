//! Writes a variant of one file, with other records and other values.

use std::collections::{HashMap, HashSet};

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::derive::search::SearchText;
use crate::derive::vary::column::{Column, Columns, Number};
use crate::derive::vary::plan::{EdgeCaseKind, Plan, create_rng, derive_seed};
use crate::derive::vary::record::{DataRecord, Format, MAX_RECORDS, RecordFile};
use crate::derive::vary::words::{Vocabulary, generate_similar, replace_version};

const MAX_WORDS: usize = 500;
/// A file with at most this many records also gets new records, because its subsets are too few.
const MAX_SHORT_RECORDS: usize = 10;

/// The approximate number of records that are kept for sampling, which bounds the cost of a variant.
const POOL_SIZE: usize = 1500;

/// Keeps or drops equal records together. Keeps some records with a word of the prompt, because they may be rare.
pub fn downsample_records(file: &mut RecordFile, prompt_words: &Vocabulary) {
    let (stride, mut quota) = ((file.records.len() / POOL_SIZE) as u64, MAX_RECORDS * 2);
    if stride > 1 && file.format != Format::Words {
        let mut copies = HashMap::new();
        file.records.retain(|record| {
            let rank = derive_seed(0, record.to_text());
            let copy = *copies.entry(rank).and_modify(|copy| *copy += 1).or_insert(0u64);
            let is_relevant = quota > 0 && has_word(record, prompt_words);
            quota -= usize::from(is_relevant);
            is_relevant || rank.wrapping_add(copy / 3).is_multiple_of(stride)
        });
    }
}

fn has_word(record: &DataRecord, words: &Vocabulary) -> bool {
    record.values().any(|(_, value)| words.contains(value))
}

/// What the variants of all files of an input share.
pub struct InputProfile {
    pub columns: Columns,
    pub prompt_words: Vocabulary,
    /// The prompt and the commands.
    pub task_text: SearchText,
    pub reserved: Vocabulary,
    /// The numbers in the prompt.
    pub limits: Vec<f64>,
}

pub struct RecordWriter<'a> {
    pub profile: &'a InputProfile,
    pub plan: &'a Plan,
    pub file: &'a RecordFile,
    /// The group of files whose columns this file shares.
    pub group: &'a str,
    /// Equal for files with equal contents, so that duplicates remain duplicates.
    pub seed: u64,
}

impl RecordWriter<'_> {
    /// `used_keys` has the join keys written so far. Their records are kept, and this file's keys are added.
    pub fn write(&self, used_keys: &mut HashSet<String>) -> String {
        let mut records: Vec<_> =
            self.select_records(used_keys).into_iter().map(|record| self.vary_record(record)).collect();
        self.add_records(&mut records);
        if self.plan.is_reversed {
            records.reverse();
        }
        let joined =
            records.iter().flat_map(DataRecord::values).filter(|(name, _)| self.get_column(name).is_joined);
        used_keys.extend(joined.map(|(_, value)| value.to_owned()));

        let middle: Vec<_> = records.iter().map(|record| self.replace_words(record)).collect();
        let [head, tail] =
            [&self.file.head, &self.file.tail].map(|part| self.replace_words(&self.vary_record(part)));
        let text = head + &middle.join(&self.file.separator) + &tail;
        match self.plan.edge_case {
            Some(EdgeCaseKind::NoLastNewline) => text.trim_end_matches(['\r', '\n']).to_owned(),
            Some(EdgeCaseKind::WindowsLines) => text.replace("\r\n", "\n").replace('\n', "\r\n"),
            _ => text,
        }
    }

    fn get_column(&self, name: &str) -> &Column {
        &self.profile.columns[&(self.group.to_owned(), name.to_owned())]
    }

    /// Returns a subset of the records, in their original order.
    fn select_records(&self, used_keys: &HashSet<String>) -> Vec<&DataRecord> {
        let all = &self.file.records;
        let mut rng = create_rng(self.seed, "records");
        let max_count =
            all.len().min(if self.file.format == Format::Words { MAX_WORDS } else { MAX_RECORDS });
        let count = match self.plan.edge_case {
            Some(EdgeCaseKind::FewRecords) => rng.random_range(1..=3),
            _ => rng.random_range(max_count.div_ceil(2)..=max_count),
        };
        let mut ranked = if all.len() > MAX_RECORDS * 4 && self.file.format != Format::Words {
            self.rank_long_file()
        } else {
            (0..all.len()).map(|index| (rng.random(), index)).collect()
        };
        ranked.sort_unstable();
        let sampled: HashSet<_> = ranked.iter().take(count).map(|(_, index)| *index).collect();
        let selected =
            (0..all.len()).filter(|index| sampled.contains(index) || self.is_needed(&all[*index], used_keys));
        selected.map(|index| &all[index]).collect()
    }

    /// Gives equal records the same rank, so that a sample contains duplicates. Some records with a word of the prompt
    /// rank first, because they may be rare.
    fn rank_long_file(&self) -> Vec<(u64, usize)> {
        let (mut ranked, mut copies) = (Vec::new(), HashMap::new());
        for (index, record) in self.file.records.iter().enumerate() {
            let rank = derive_seed(self.seed, record.to_text());
            let copy = copies.entry(rank).and_modify(|copy| *copy += 1).or_insert(0);
            ranked.push((if *copy < 3 { rank } else { derive_seed(rank, index.to_string()) }, index));
        }
        ranked.sort_unstable();
        let is_relevant = |index: usize| has_word(&self.file.records[index], &self.profile.prompt_words);
        for (rank, _) in ranked.iter_mut().filter(|(_, index)| is_relevant(*index)).take(MAX_RECORDS / 4) {
            *rank = 0;
        }
        ranked
    }

    /// Returns true if another file references `record`, or it is a section, entry or field that the task names.
    fn is_needed(&self, record: &DataRecord, used_keys: &HashSet<String>) -> bool {
        let is_named = || {
            let text = record.to_text();
            let mut words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
            let is_repeated = text.trim_start().starts_with('-') || text.starts_with("[[");
            !is_repeated && words.next().is_some_and(|name| self.profile.reserved.contains(name))
        };
        let is_map_entry = record.values().next().is_some_and(|(name, _)| name == "entry");
        ((self.file.format == Format::Settings || is_map_entry) && is_named())
            || self.is_field(record)
            || record.values().any(|(name, key)| self.get_column(name).is_target && used_keys.contains(key))
    }

    /// Returns true if `record` is a form field, such as `Amount: 12`, that occurs once and that the task names.
    fn is_field(&self, record: &DataRecord) -> bool {
        let all = &self.file.records;
        let parse_label = |record: &DataRecord| {
            let text = record.to_text();
            let (label, _) = text.split_once(": ")?;
            label.chars().all(|c| c.is_alphabetic() || " -_*".contains(c)).then(|| label.to_owned())
        };
        let is_unique =
            |label| all.iter().filter(|other| parse_label(other).as_ref() == Some(&label)).count() == 1;
        let is_named = |label: &String| {
            label.split(|c: char| !c.is_alphabetic()).any(|word| self.profile.reserved.contains(word))
        };
        self.file.format == Format::Lines
            && all.len() <= MAX_RECORDS
            && parse_label(record).filter(is_named).is_some_and(is_unique)
    }

    fn add_records(&self, records: &mut Vec<DataRecord>) {
        let all = &self.file.records;
        let has_few_records = self.plan.edge_case == Some(EdgeCaseKind::FewRecords);
        if all.len() > MAX_SHORT_RECORDS || self.file.format == Format::Settings || has_few_records {
            return;
        }
        let mut rng = create_rng(self.seed, "growth");
        for _ in 0..rng.random_range(0..=4) {
            let Some(mut record) = all.choose(&mut rng).cloned() else { return };
            let mut repeats_key = self.is_field(&record);
            for segment in &mut record.0 {
                let Some(name) = &segment.column else { continue };
                let column = self.get_column(name);
                if column.is_amount() {
                    segment.text = self.vary_value(column, &segment.text, &mut rng);
                } else if column.is_unique() && self.may_replace(&segment.text) {
                    segment.text = generate_similar(&segment.text, &mut rng);
                    let mut others = records.iter().chain(all).flat_map(DataRecord::values);
                    repeats_key |= others.any(|other| other == (name.as_str(), segment.text.as_str()));
                }
            }
            records.extend((!repeats_key).then_some(record));
        }
    }

    fn may_replace(&self, value: &str) -> bool {
        !value.contains('\\') && !self.profile.reserved.contains(value) && !["true", "false"].contains(&value)
    }

    fn vary_record(&self, record: &DataRecord) -> DataRecord {
        let mut rng = create_rng(self.seed, &record.to_text());
        let mut record = record.clone();
        for segment in &mut record.0 {
            if let Some(name) = &segment.column {
                segment.text = self.vary_value(self.get_column(name), &segment.text, &mut rng);
            }
        }
        record
    }

    fn vary_value(&self, column: &Column, value: &str, rng: &mut impl Rng) -> String {
        if let Some(number) = Number::parse(value).filter(|_| column.is_amount()) {
            let (min, max) = column.get_range().unwrap_or_default();
            let limits =
                Vec::from_iter(self.profile.limits.iter().filter(|limit| (min..=max).contains(limit)));
            let on_limit =
                rng.random_bool(if self.plan.edge_case == Some(EdgeCaseKind::Limits) { 0.4 } else { 0.08 });
            let limit = limits.choose(rng).filter(|_| on_limit).map(|limit| **limit);
            return number.format(limit.or_else(|| column.draw_amount(rng)).unwrap_or(number.value));
        }
        // In a longer file, sampling gives enough variation and keeps each record consistent.
        let is_short = self.file.records.len() <= MAX_SHORT_RECORDS || self.file.format == Format::Settings;
        if !is_short {
            return value.to_owned();
        }
        if let Some(version) = replace_version(value, self.plan.seed)
            && !self.profile.task_text.has_word(value)
        {
            return version;
        }
        if !rng.random_bool(0.3) {
            return value.to_owned();
        }
        let is_identifier = |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let is_word = |text: &&str| is_identifier(text) && Number::parse(text).is_none() && !text.is_empty();
        match value {
            "true" => "false".into(),
            "false" => "true".into(),
            _ if column.is_category() && self.file.format != Format::Lines && is_word(&value) => {
                column.values.choose(rng).map(String::as_str).filter(is_word).unwrap_or(value).into()
            }
            _ => value.into(),
        }
    }

    fn replace_words(&self, record: &DataRecord) -> String {
        let insert = match (self.plan.edge_case, self.file.format) {
            (Some(EdgeCaseKind::Accents), _) => "é",
            (Some(EdgeCaseKind::Spaces), Format::Table(_) | Format::Json | Format::Markup) => " ",
            (Some(EdgeCaseKind::Punctuation), Format::Table(_) | Format::Json) => "', ",
            _ => "",
        };
        let mut text = String::new();
        for segment in &record.0 {
            if segment.column.is_none() {
                text.push_str(&segment.text);
                continue;
            }
            let value = self.profile.reserved.replace_words(&segment.text, self.plan, insert);
            match self.file.format {
                Format::Table(delimiter) if value.contains(delimiter) && !text.ends_with('"') => {
                    text.extend(["\"", &value, "\""]);
                }
                _ => text.push_str(&value),
            }
        }
        text
    }
}
