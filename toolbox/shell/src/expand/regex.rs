//! `[[ text =~ expression ]]`.

use std::cell::RefCell;

use program::pattern::{Flags, Groups, Pattern, Syntax};
use rustc_hash::FxHashMap;

use super::Mode;
use crate::state::{Opt, Shell, Stop, Value};
use crate::syntax::Word;
use crate::text::Bytes;

/// Loops use the same few expressions again and again. The cache starts over at this size.
const MAX_CACHED: usize = 64;

/// The source, and whether case is ignored.
type CacheKey = (Bytes, bool);

thread_local! {
    /// None stands for an invalid expression.
    static COMPILED: RefCell<FxHashMap<CacheKey, Option<Pattern>>> = RefCell::default();
}

fn compile((source, ignore_case): &CacheKey) -> Option<Pattern> {
    let ignore_case = *ignore_case;
    Pattern::new(source, Flags { syntax: Syntax::Extended, ignore_case, strict: true, ..Flags::default() })
        .ok()
}

impl Shell {
    /// The source of an expression, in which quoted text matches only itself.
    pub fn expand_regex(&mut self, word: &Word) -> Result<Bytes, Stop> {
        Ok(self.expand_single(&word.parts, Mode::Plain)?.regex())
    }

    /// Sets `BASH_REMATCH`. The status is 2 if the expression is invalid.
    pub fn match_regex(&mut self, text: &[u8], source: Bytes) -> u8 {
        let key = (source, self.options.has(Opt::NOCASEMATCH));
        let mut groups = Groups::new();
        let found = COMPILED.with_borrow_mut(|compiled| {
            if compiled.len() == MAX_CACHED {
                compiled.clear();
            }
            let pattern = compiled.entry(key).or_insert_with_key(compile).as_ref()?;
            Some(pattern.search(text).find_groups(0, &mut groups).is_some())
        });
        let Some(found) = found else { return 2 };
        let groups = groups.into_iter().filter(|_| found).map(|span| text[span.unwrap_or_default()].to_vec());
        self.variable_in(0, "BASH_REMATCH").value = Value::list(groups);
        u8::from(!found)
    }
}
