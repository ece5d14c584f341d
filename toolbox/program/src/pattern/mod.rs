//! Regular expressions over bytes, in the dialects of grep, sed and mawk.

mod lead;
mod translate;

use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use fancy_regex::BytesMode;
use memchr::memmem::Finder;
use regex_automata::util::{captures::Captures, syntax};
use regex_automata::{Anchored, Input, MatchKind, meta};

use crate::{gap, text};
use lead::Lead;
use translate::{Translation, translate};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Syntax {
    #[default]
    Basic,
    Extended,
    /// The default of `find -regex`.
    Emacs,
    /// Bytes, C's escapes, and no `{n,m}`.
    Awk,
    Perl,
    Fixed,
}

#[derive(Clone, Copy, Default)]
pub struct Flags {
    pub syntax: Syntax,
    pub ignore_case: bool,
    /// `^` and `$` match at every line.
    pub multi_line: bool,
    /// No match spans a newline, so a block of lines can be searched at once.
    pub within_lines: bool,
    pub whole_word: bool,
    pub whole_line: bool,
    /// A repetition of nothing is an error in sed, and ignored in grep.
    pub strict: bool,
}

/// The span of each group of a match, the whole match first.
pub type Groups = Vec<Option<Range<usize>>>;

pub struct Pattern {
    sources: Vec<String>,
    flags: Flags,
    pub group_count: usize,
    /// The text to look for, if that is all there is to the pattern.
    literal: Option<Finder<'static>>,
    /// Unicode classes are slow to compile, so that is put off until some text needs them.
    for_bytes: OnceCell<Engine>,
    for_unicode: OnceCell<Engine>,
    knows_unicode: bool,
    needs_unicode: bool,
}

enum Engine {
    Automata(Box<Automata>),
    Backtracking(Box<Backtracking>),
}

struct Backtracking {
    regex: fancy_regex::Regex,
    lead: Option<Lead>,
}

impl Backtracking {
    fn find_candidate(&self, haystack: &[u8], from: usize) -> Option<usize> {
        self.lead.as_ref().map_or(Some(from), |lead| lead.find_candidate(haystack, from))
    }
}

/// POSIX wants the longest alternative and `regex` takes the first, so a second search extends a match.
struct Automata {
    source: String,
    syntax: syntax::Config,
    first: meta::Regex,
    cache: RefCell<(meta::Cache, Captures)>,
    has_alternatives: bool,
    longest: OnceCell<meta::Regex>,
    to_end: OnceCell<meta::Regex>,
}

fn compile(source: &str, syntax: syntax::Config, kind: MatchKind) -> meta::Regex {
    let config = meta::Config::new().match_kind(kind).utf8_empty(false).nfa_size_limit(None).dfa(false);
    let config = config.hybrid_cache_capacity(1 << 26);
    let built = meta::Builder::new().syntax(syntax).configure(config).build(source);
    built.unwrap_or_else(|_| gap(&format!("the regular expression {source}")))
}

impl Automata {
    fn extend(&self, haystack: &[u8], found: Range<usize>) -> Range<usize> {
        if !self.has_alternatives || found.end == haystack.len() {
            return found;
        }
        let longest = self.longest.get_or_init(|| compile(&self.source, self.syntax, MatchKind::All));
        let input = Input::new(haystack).range(found.start..).anchored(Anchored::Yes);
        found.start..longest.search_half(&input).map_or(found.end, |end| end.offset().max(found.end))
    }

    fn groups(&self, haystack: &[u8], from: usize, groups: &mut Groups) -> Option<()> {
        let (cache, captures) = &mut *self.cache.borrow_mut();
        self.first.search_captures_with(cache, &Input::new(haystack).range(from..), captures);
        let found = captures.get_match()?.range();
        let whole = self.extend(haystack, found.clone());
        groups.extend(captures.iter().map(|span| span.map(|span| span.range())));
        if whole != found {
            let to_end =
                || compile(&format!(r"(?:{})\z", self.source), self.syntax, MatchKind::LeftmostFirst);
            let to_end = self.to_end.get_or_init(to_end);
            let mut captures = to_end.create_captures();
            let input = Input::new(&haystack[..whole.end]).range(whole.start..).anchored(Anchored::Yes);
            to_end.search_captures(&input, &mut captures);
            if captures.is_match() {
                *groups = captures.iter().map(|span| span.map(|span| span.range())).collect();
            }
        }
        Some(())
    }
}

impl Pattern {
    pub fn new(source: &[u8], flags: Flags) -> Result<Self, &'static str> {
        Self::any_of(&[source], flags)
    }

    /// Matches where any of `sources` does. An error is in the words of the real program.
    pub fn any_of(sources: &[&[u8]], flags: Flags) -> Result<Self, &'static str> {
        let knows_unicode = flags.syntax != Syntax::Awk && text::is_utf8_locale();
        let decode = |source: &&[u8]| match knows_unicode {
            true => text::from_bytes(source).into_owned(),
            false => source
                .iter()
                .map(|&byte| if byte.is_ascii() { byte.into() } else { text::stand_in(byte) })
                .collect(),
        };
        let sources: Vec<String> = sources.iter().map(decode).collect();
        let is_wide = |source: &String| {
            !source.is_ascii()
                || (flags.syntax == Syntax::Perl && (source.contains(r"\x") || source.contains(r"\p")))
        };
        let needs_unicode = knows_unicode && sources.iter().any(is_wide);
        let Translation { literal, group_count, .. } = translate(&sources, flags, needs_unicode)?;
        let literal = literal.map(|literal| Finder::new(&text::to_bytes(&literal)).into_owned());
        let (for_bytes, for_unicode) = Default::default();
        Ok(Self {
            sources,
            flags,
            group_count,
            literal,
            for_bytes,
            for_unicode,
            knows_unicode,
            needs_unicode,
        })
    }

    fn build(&self, unicode: bool) -> Engine {
        let Flags { ignore_case, multi_line, syntax, .. } = self.flags;
        let translation = translate(&self.sources, self.flags, unicode).expect("the pattern was checked");
        let Translation { source, has_alternatives, backtracks, .. } = translation;
        // The backtracking engine reads `\xE9` as a character, even in a search of bytes.
        let names_a_byte = |rest: &str| rest.starts_with(|digit: char| digit.to_digit(16) >= Some(8));
        if backtracks && (unicode || !source.split(r"\x").skip(1).any(names_a_byte)) {
            let mut builder = fancy_regex::RegexBuilder::new(&source);
            builder.bytes_mode(if unicode { BytesMode::UnicodeBytes } else { BytesMode::Ascii });
            builder.case_insensitive(ignore_case).multi_line(multi_line).backtrack_limit(usize::MAX);
            builder.dot_matches_new_line(syntax != Syntax::Perl);
            let regex = builder.build().unwrap_or_else(|_| gap(&format!("the regular expression {source}")));
            let has_lead = syntax == Syntax::Perl && !ignore_case && self.sources.len() == 1;
            let lead = has_lead.then(|| Lead::of(&self.sources[0])).flatten();
            return Engine::Backtracking(Box::new(Backtracking { regex, lead }));
        }
        let syntax = syntax::Config::new().utf8(false).unicode(unicode).case_insensitive(ignore_case);
        let syntax = syntax.multi_line(multi_line).dot_matches_new_line(!multi_line).nest_limit(10_000);
        let first = compile(&source, syntax, MatchKind::LeftmostFirst);
        let cache = RefCell::new((first.create_cache(), first.create_captures()));
        let (longest, to_end) = Default::default();
        Engine::Automata(Box::new(Automata {
            source,
            syntax,
            first,
            cache,
            has_alternatives,
            longest,
            to_end,
        }))
    }

    /// Readies a search of `haystack`. Its encoding is looked at once, however many matches are taken.
    #[inline]
    pub fn search<'a>(&'a self, haystack: &'a [u8]) -> Search<'a> {
        let method = match &self.literal {
            Some(finder) => Method::Literal(finder),
            None => {
                let unicode = self.needs_unicode || (self.knows_unicode && !haystack.is_ascii());
                match if unicode { &self.for_unicode } else { &self.for_bytes }
                    .get_or_init(|| self.build(unicode))
                {
                    Engine::Automata(automata) => Method::Automata(automata),
                    Engine::Backtracking(engine) => Method::Backtracking(engine),
                }
            }
        };
        Search { method, haystack }
    }

    #[inline]
    pub fn is_match(&self, haystack: &[u8]) -> bool {
        self.search(haystack).first_end(0).is_some()
    }
}

enum Method<'a> {
    Literal(&'a Finder<'static>),
    Automata(&'a Automata),
    Backtracking(&'a Backtracking),
}

pub struct Search<'a> {
    method: Method<'a>,
    haystack: &'a [u8],
}

fn or_gap<T>(result: fancy_regex::Result<T>) -> T {
    result.unwrap_or_else(|_| gap("a regular expression that backtracks this deeply"))
}

impl Search<'_> {
    /// Whether a match may span lines in spite of [`Flags::within_lines`].
    pub fn backtracks(&self) -> bool {
        matches!(self.method, Method::Backtracking(_))
    }

    /// Where some match ends that starts at or after `from`. Quicker than [`Self::find`].
    pub fn first_end(&self, from: usize) -> Option<usize> {
        let Method::Automata(automata) = self.method else { return self.find(from).map(|found| found.end) };
        let input = Input::new(self.haystack).range(from..).earliest(true);
        automata.first.search_half_with(&mut automata.cache.borrow_mut().0, &input).map(|end| end.offset())
    }

    /// The leftmost match at or after `from`.
    pub fn find(&self, from: usize) -> Option<Range<usize>> {
        let rest = self.haystack.get(from..)?;
        match self.method {
            Method::Literal(finder) => {
                finder.find(rest).map(|at| from + at..from + at + finder.needle().len())
            }
            Method::Automata(automata) => {
                let input = Input::new(self.haystack).range(from..);
                let found = automata.first.search_with(&mut automata.cache.borrow_mut().0, &input)?;
                Some(automata.extend(self.haystack, found.range()))
            }
            Method::Backtracking(engine) => {
                let from = engine.find_candidate(self.haystack, from)?;
                or_gap(engine.regex.find_from_pos(self.haystack, from))
                    .map(|found| found.start()..found.end())
            }
        }
    }

    /// Like [`Self::find`], and also fills `groups`.
    pub fn find_groups(&self, from: usize, groups: &mut Groups) -> Option<Range<usize>> {
        groups.clear();
        self.haystack.get(from..)?;
        match self.method {
            Method::Literal(_) => groups.push(self.find(from)),
            Method::Automata(automata) => automata.groups(self.haystack, from, groups)?,
            Method::Backtracking(engine) => {
                let from = engine.find_candidate(self.haystack, from)?;
                let captures = or_gap(engine.regex.captures_from_pos(self.haystack, from))?;
                groups.extend(captures.iter().map(|group| group.map(|group| group.start()..group.end())));
            }
        }
        groups[0].clone()
    }

    /// The leftmost match at or after `from` that is not empty.
    pub fn find_text(&self, mut from: usize) -> Option<Range<usize>> {
        loop {
            let found = self.find(from)?;
            if !found.is_empty() {
                return Some(found);
            }
            from = found.end + 1;
        }
    }
}
