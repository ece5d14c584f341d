//! The tantivy schema of a skill.

use std::io;
use std::sync::LazyLock;

use tantivy::schema::{
    FAST, Field, INDEXED, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions,
};
use tantivy::store::Compressor;
use tantivy::tokenizer::{Token, TokenStream, Tokenizer, TokenizerManager};
use tantivy::{Index, IndexBuilder, IndexSettings, TantivyDocument};

use crate::analysis::{Profile, Word};
use crate::sources::{Location, StoredFields};

pub(super) const VERSION: &str = "version";
const TOKENIZER_NAME: &str = "levelled";

pub(super) struct Fields {
    pub schema: Schema,
    pub version: Field,
    pub words: Field,
    /// The names under which the agent can load the skill.
    pub aliases: Field,
    pub has_examples: Field,
    pub fields: Field,
    pub pairs: Field,
}

pub(super) static FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    let mut schema = Schema::builder();
    let indexing = TextFieldIndexing::default()
        .set_tokenizer(TOKENIZER_NAME)
        .set_fieldnorms(false)
        .set_index_option(IndexRecordOption::WithFreqs);
    Fields {
        version: schema.add_u64_field(VERSION, INDEXED | FAST),
        words: schema.add_text_field("words", TextOptions::default().set_indexing_options(indexing)),
        aliases: schema.add_text_field("aliases", STRING),
        has_examples: schema.add_bool_field("has_examples", INDEXED),
        fields: schema.add_bytes_field("card", STORED),
        pairs: schema.add_bytes_field("pairs", STORED),
        schema: schema.build(),
    }
});

pub(super) fn builder() -> IndexBuilder {
    // A query reads dozens of scattered documents, and hashes do not compress.
    let (docstore_compression, docstore_blocksize) = (Compressor::None, 2048);
    let settings = IndexSettings { docstore_compression, docstore_blocksize, ..Default::default() };
    Index::builder().schema(FIELDS.schema.clone()).settings(settings)
}

pub(super) fn register_tokenizer(tokenizers: &TokenizerManager) {
    tokenizers.register(TOKENIZER_NAME, LevelTokenizer);
}

pub(super) fn encode(version: u64, fields: &StoredFields, profile: &Profile) -> io::Result<TantivyDocument> {
    let mut words = String::with_capacity(profile.words.len() * (Word::KEY_BYTES + 1));
    for &(word, level) in &profile.words {
        words.extend(word.key().into_iter().chain([level as u8]).map(char::from));
    }
    let mut document = TantivyDocument::new();
    document.add_u64(FIELDS.version, version);
    document.add_text(FIELDS.words, words);
    if let Location::Agent(_) = fields.location {
        fields.names().for_each(|alias| document.add_text(FIELDS.aliases, alias));
    }
    document.add_bool(FIELDS.has_examples, fields.has_examples());
    document.add_bytes(FIELDS.fields, &serde_json::to_vec(fields)?);
    document.add_bytes(FIELDS.pairs, &profile.pairs.to_bytes());
    Ok(document)
}

/// Reads (key, level) records, and emits each key `level` times to set its term frequency.
#[derive(Clone)]
struct LevelTokenizer;

struct LevelStream<'a> {
    records: &'a str,
    repeats: u8,
    token: Token,
}

impl Tokenizer for LevelTokenizer {
    type TokenStream<'a> = LevelStream<'a>;

    fn token_stream<'a>(&'a mut self, records: &'a str) -> LevelStream<'a> {
        LevelStream { records, repeats: 0, token: Token { position: 0, ..Token::default() } }
    }
}

impl TokenStream for LevelStream<'_> {
    fn advance(&mut self) -> bool {
        if self.repeats == 0 {
            let Some((record, rest)) = self.records.split_at_checked(Word::KEY_BYTES + 1) else {
                return false;
            };
            self.token.text.replace_range(.., &record[..Word::KEY_BYTES]);
            self.repeats = record.as_bytes()[Word::KEY_BYTES];
            self.records = rest;
        }
        self.repeats -= 1;
        true
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}
