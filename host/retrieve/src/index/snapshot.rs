//! Reads one commit of the index. A snapshot stays valid if the files are later replaced or deleted.

use std::collections::{BTreeSet, BinaryHeap};
use std::io;
use std::sync::{Arc, Mutex, OnceLock};

use forge_util::{Result, lock};
use rustc_hash::{FxHashMap, FxHashSet};
use tantivy::postings::TermInfo;
use tantivy::schema::{IndexRecordOption, Value};
use tantivy::store::StoreReader;
use tantivy::{
    DocAddress, DocSet, Index, InvertedIndexReader, SegmentReader, TERMINATED, TantivyDocument, Term,
};

use super::schema::{FIELDS, VERSION};
use super::{IndexManifest, to_index_error};
use crate::analysis::{LEVELS, Pairs, ScoreTable, Word, count_example_words, extract_words};
use crate::sources::StoredFields;

/// About 30 MB of decoded entries.
const MAX_CACHED_ENTRIES: usize = 8192;

pub(crate) struct IndexView {
    pub manifest: IndexManifest,
    segments: Vec<Segment>,
    entries: Mutex<FxHashMap<DocAddress, Arc<IndexEntry>>>,
    example_entries: OnceLock<Vec<Arc<IndexEntry>>>,
}

struct Segment {
    reader: SegmentReader,
    words: Arc<InvertedIndexReader>,
    store: StoreReader,
}

/// The decoded document of one skill.
pub(crate) struct IndexEntry {
    pub fields: StoredFields,
    pub name: Vec<Word>,
    pub pairs: Pairs,
    name_counts: OnceLock<Vec<u32>>,
    headline: OnceLock<Vec<Word>>,
    example_word_counts: OnceLock<FxHashMap<Word, f32>>,
}

impl IndexEntry {
    fn new(fields: StoredFields, pairs: &[u8]) -> Self {
        let name = BTreeSet::from_iter(extract_words(&fields.name)).into_iter().collect();
        let (name_counts, headline, example_word_counts) = Default::default();
        Self { fields, name, pairs: Pairs::from_bytes(pairs), name_counts, headline, example_word_counts }
    }

    pub fn example_word_counts(&self) -> &FxHashMap<Word, f32> {
        self.example_word_counts.get_or_init(|| count_example_words(&self.fields))
    }

    /// The words of its name and description.
    pub fn headline(&self) -> &[Word] {
        self.headline.get_or_init(|| [self.name.clone(), extract_words(&self.fields.description)].concat())
    }
}

impl IndexView {
    pub(super) fn new(index: &Index, manifest: IndexManifest) -> tantivy::Result<Self> {
        let open = |segment: &tantivy::Segment| -> tantivy::Result<Segment> {
            let reader = SegmentReader::open(segment)?;
            let (words, store) = (reader.inverted_index(FIELDS.words)?, reader.get_store_reader(0)?);
            Ok(Segment { reader, words, store })
        };
        let segments = index.searchable_segments()?.iter().map(open).collect::<tantivy::Result<_>>()?;
        Ok(Self { manifest, segments, entries: Mutex::default(), example_entries: OnceLock::new() })
    }

    pub(super) fn read_versions(&self) -> tantivy::Result<FxHashSet<u64>> {
        let mut versions = FxHashSet::default();
        for Segment { reader, .. } in &self.segments {
            let column = reader.fast_fields().u64(VERSION)?;
            versions.extend(reader.doc_ids_alive().filter_map(|doc| column.first(doc)));
        }
        Ok(versions)
    }

    pub fn skill_count(&self) -> usize {
        self.segments.iter().map(|segment| segment.reader.num_docs() as usize).sum()
    }

    pub fn postings(&self, word: Word) -> Result<Postings<'_>> {
        let mut postings = Postings { lists: Vec::new(), skill_count: 0 };
        for (ordinal, segment) in self.segments.iter().enumerate() {
            if let Some(list) = segment.words.terms().get(word.key()).map_err(to_index_error)? {
                postings.skill_count += segment.count(&segment.words, &list).map_err(to_index_error)?;
                postings.lists.push((ordinal, segment, list));
            }
        }
        Ok(postings)
    }

    /// Returns the document frequency of each word of the entry's name.
    pub fn name_counts<'a>(&self, entry: &'a IndexEntry) -> Result<&'a [u32]> {
        if let Some(counts) = entry.name_counts.get() {
            return Ok(counts);
        }
        let counts = entry.name.iter().map(|&word| Ok(self.postings(word)?.skill_count));
        let counts = counts.collect::<Result<_>>()?;
        Ok(entry.name_counts.get_or_init(|| counts))
    }

    /// Returns the number of skills that the agent can load as `alias`.
    pub fn count_by_alias(&self, alias: &str) -> Result<u32> {
        let mut count = 0;
        for segment in &self.segments {
            let aliases = segment.reader.inverted_index(FIELDS.aliases).map_err(to_index_error)?;
            if let Some(list) = aliases.terms().get(alias).map_err(to_index_error)? {
                count += segment.count(&aliases, &list).map_err(to_index_error)?;
            }
        }
        Ok(count)
    }

    /// Returns the skills that have example requests.
    pub fn list_example_entries(&self) -> Result<&[Arc<IndexEntry>]> {
        if let Some(entries) = self.example_entries.get() {
            return Ok(entries);
        }
        let (term, mut entries) = (Term::from_field_bool(FIELDS.has_examples, true), Vec::new());
        for (ordinal, Segment { reader, .. }) in (0..).zip(&self.segments) {
            let field = reader.inverted_index(FIELDS.has_examples).map_err(to_index_error)?;
            let list = field.read_postings(&term, IndexRecordOption::Basic).map_err(to_index_error)?;
            let Some(mut list) = list else { continue };
            let docs = std::iter::successors(Some(list.doc()), |_| {
                Some(list.advance()).filter(|doc| *doc != TERMINATED)
            });
            for doc in docs.filter(|doc| !reader.is_deleted(*doc)) {
                entries.push(self.read_entry(DocAddress::new(ordinal, doc))?);
            }
        }
        Ok(self.example_entries.get_or_init(|| entries))
    }

    pub fn read_entry(&self, address: DocAddress) -> Result<Arc<IndexEntry>> {
        let mut entries = lock(&self.entries);
        if let Some(entry) = entries.get(&address) {
            return Ok(Arc::clone(entry));
        }
        let store = &self.segments[address.segment_ord as usize].store;
        let document: TantivyDocument = store.get(address.doc_id).map_err(to_index_error)?;
        let bytes = |field| document.get_first(field).and_then(|value| value.as_bytes()).unwrap_or_default();
        let fields = serde_json::from_slice(bytes(FIELDS.fields)).map_err(io::Error::from);
        let entry = Arc::new(IndexEntry::new(fields.map_err(to_index_error)?, bytes(FIELDS.pairs)));
        if entries.len() == MAX_CACHED_ENTRIES {
            entries.clear();
        }
        entries.insert(address, Arc::clone(&entry));
        Ok(entry)
    }
}

impl Segment {
    /// Excludes deleted skills, so that an updated index ranks like a rebuilt one.
    fn count(&self, field: &InvertedIndexReader, list: &TermInfo) -> io::Result<u32> {
        let Some(alive) = self.reader.alive_bitset() else { return Ok(list.doc_freq) };
        Ok(field.read_postings_from_terminfo(list, IndexRecordOption::Basic)?.doc_freq_given_deletes(alive))
    }
}

/// The skills that have one word.
pub(crate) struct Postings<'a> {
    lists: Vec<(usize, &'a Segment, TermInfo)>,
    pub skill_count: u32,
}

impl Postings<'_> {
    /// Adds `weight * level_scores[level]` to the total of each skill that has the word.
    pub fn add_to(&self, totals: &mut Totals, weight: f32, level_scores: &ScoreTable) -> Result<()> {
        for (ordinal, segment, list) in &self.lists {
            let scores = &mut totals.scores[*ordinal];
            let blocks = segment.words.read_block_postings_from_terminfo(list, IndexRecordOption::WithFreqs);
            let mut blocks = blocks.map_err(to_index_error)?;
            while !blocks.docs().is_empty() {
                for (&doc, &level) in blocks.docs().iter().zip(blocks.freqs()) {
                    scores[doc as usize] += weight * level_scores[(level & LEVELS) as usize];
                }
                blocks.advance();
            }
        }
        Ok(())
    }
}

/// The accumulated score of each skill.
pub(crate) struct Totals<'a> {
    snapshot: &'a IndexView,
    scores: Vec<Vec<f32>>,
}

impl<'a> Totals<'a> {
    pub fn new(snapshot: &'a IndexView) -> Self {
        let zeros = |segment: &Segment| vec![0.0; segment.reader.max_doc() as usize];
        Self { snapshot, scores: snapshot.segments.iter().map(zeros).collect() }
    }

    /// Sorts lazily, since a caller takes a few dozen of up to 100,000 skills.
    pub fn into_sorted(self) -> impl Iterator<Item = (DocAddress, f32)> {
        let mut scored = Vec::with_capacity(self.scores.iter().map(Vec::len).sum());
        for (ordinal, (scores, segment)) in (0u32..).zip(self.scores.iter().zip(&self.snapshot.segments)) {
            let hits =
                (0..).zip(scores).filter(|&(doc, &score)| score > 0.0 && !segment.reader.is_deleted(doc));
            // Positive floats sort in the same order as their bits.
            scored.extend(hits.map(|(doc, score)| (score.to_bits(), ordinal, doc)));
        }
        let mut heap = BinaryHeap::from(scored);
        std::iter::from_fn(move || heap.pop())
            .map(|(bits, ordinal, doc)| (DocAddress::new(ordinal, doc), f32::from_bits(bits)))
    }
}
