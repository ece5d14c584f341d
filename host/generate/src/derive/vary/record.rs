//! A text file as records of values. All other text is preserved, so a variant has the layout of its source.

use std::ops::Range;

/// The maximum number of records in a file of a variant, which keeps replays fast and prompts short.
pub const MAX_RECORDS: usize = 80;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Table(char),
    Json,
    /// XML and HTML.
    Markup,
    /// Configuration files, such as INI, TOML and YAML.
    Settings,
    /// Logs, lists and documents.
    Lines,
    /// Prose, in which each word is a record.
    Words,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Segment {
    pub text: String,
    /// The name that corresponding values in other records share. `None` for syntax.
    pub column: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct DataRecord(pub Vec<Segment>);

impl DataRecord {
    pub fn push_syntax(&mut self, text: &str) {
        if !text.is_empty() {
            self.0.push(Segment { text: text.to_owned(), column: None });
        }
    }

    pub fn push_value(&mut self, column: &str, text: &str) {
        self.0.push(Segment { text: text.to_owned(), column: Some(column.to_owned()) });
    }

    /// Appends `text` as a value, and its surrounding quotes, if any, as syntax.
    pub fn push_quoted(&mut self, column: &str, text: &str) {
        let is_quoted = |quote: &&str| text.len() > 1 && text.starts_with(quote) && text.ends_with(quote);
        let quote = ["\"", "'"].into_iter().find(is_quoted).unwrap_or_default();
        self.push_syntax(quote);
        self.push_value(column, &text[quote.len()..text.len() - quote.len()]);
        self.push_syntax(quote);
    }

    pub fn values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|segment| Some((segment.column.as_deref()?, segment.text.as_str())))
    }

    pub fn to_text(&self) -> String {
        self.0.iter().map(|segment| segment.text.as_str()).collect()
    }
}

type RecordParser = fn(&str) -> DataRecord;

/// The file is `head`, the records with `separator` between them, then `tail`.
#[derive(Debug, Clone)]
pub struct RecordFile {
    pub format: Format,
    pub head: DataRecord,
    pub records: Vec<DataRecord>,
    pub separator: String,
    pub tail: DataRecord,
}

impl RecordFile {
    pub fn new(format: Format, separator: &str) -> Self {
        let (head, tail) = Default::default();
        Self { format, head, records: Vec::new(), separator: separator.into(), tail }
    }

    /// Parses each range in `items` as a record. With fewer than two, all of `text` is the head.
    pub fn from_items(format: Format, text: &str, items: &[Range<usize>], parse: RecordParser) -> Self {
        let [first, second, ..] = items else { return Self { head: parse(text), ..Self::new(format, "") } };
        Self {
            format,
            head: parse(&text[..first.start]),
            records: items.iter().map(|item| parse(&text[item.clone()])).collect(),
            separator: text[first.end..second.start].to_owned(),
            tail: parse(&text[items[items.len() - 1].end..]),
        }
    }

    pub fn iter_records(&self) -> impl Iterator<Item = &DataRecord> {
        [&self.head, &self.tail].into_iter().chain(&self.records)
    }
}
