//! Injects the kind of fault that the session fixed at other locations in the repository.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use forge_util::Result;
use forge_util::tree::{Entry, Tree};
use rayon::prelude::*;
use regex::{NoExpand, Regex};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::derive::code::test_command::{TestCommand, is_test_file, list_changed_sources, list_sources};
use crate::derive::replay::ReplayRunner;
use crate::derive::session::RecordedSession;
use crate::derive::vary::{create_rng, derive_seed, generate_word};

/// Groups of `correct:faulty` token pairs. A fix that touches one token of a group selects all of its pairs.
const TOKEN_FAMILIES: [&str; 5] = [
    "<:<= <=:< >:>= >=:> ==:!= !=:== ===:!== !==:===",
    "+:- -:+ *:+ /:* //:* %:* +=:-= -=:+=",
    "and:or or:and &&:|| ||:&&",
    "True:False False:True true:false false:true",
    "min:max max:min any:all all:any floor:ceil ceil:floor",
];
/// A longer change is specific to its location, and matches nowhere else.
const MAX_TOKENS: usize = 8;
const MAX_SITES_PER_CASE: usize = 3;
/// The number of a file's functions that are tested for being renamable.
const MAX_RENAME_ATTEMPTS: usize = 3;

/// How the code was wrong before the fix.
#[derive(Debug, Clone, PartialEq)]
enum FaultPattern {
    /// The correct tokens, and the faulty text that replaces them.
    Replacement(Vec<String>, String),
    /// A line that starts with this token is missing.
    MissingLine(String),
    OffByOne,
}

struct Site<'a> {
    path: &'a Path,
    source: &'a str,
    range: Range<usize>,
    text: String,
}

impl Site<'_> {
    fn compute_id(&self, seed: u64) -> u64 {
        derive_seed(seed, format!("{}:{}", self.path.display(), self.range.start))
    }

    fn apply(&self) -> String {
        [&self.source[..self.range.start], &self.text, &self.source[self.range.end..]].concat()
    }
}

pub struct FaultInjector<'a> {
    pub runner: &'a ReplayRunner,
    pub tests: &'a TestCommand,
    pub session: &'a RecordedSession,
    pub seed: u64,
}

impl FaultInjector<'_> {
    /// Returns the name and the input of up to `count` cases, after about `max_runs` test runs at most.
    pub fn inject_faults(&self, count: usize, max_runs: usize) -> Result<Vec<(String, Tree)>> {
        let sites = find_sites(&self.session.before, &self.session.after, self.seed);
        let sites = &sites[..sites.len().min(max_runs).min(count * MAX_SITES_PER_CASE)];
        let (mut names, mut cases) = (BTreeMap::new(), Vec::new());
        for sites in sites.chunks(rayon::current_num_threads() * 4) {
            if cases.len() >= count {
                break;
            }
            for site in sites {
                if !names.contains_key(site.path) {
                    names.insert(site.path, self.find_renamable(site.source)?);
                }
            }
            let injected = sites.par_iter().map(|site| self.inject_fault(site, names[site.path]));
            cases.extend(injected.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        }
        cases.truncate(count);
        Ok(cases)
    }

    /// Also renames `function` in the code and the tests, so that a memorized copy of the file fails.
    fn inject_fault(&self, site: &Site<'_>, function: Option<&str>) -> Result<Option<(String, Tree)>> {
        if function.is_none() && self.session.before.file(site.path) != self.session.after.file(site.path) {
            return Ok(None);
        }
        let mut tree = self.session.after.clone();
        if let Some(Entry::File { bytes, .. }) = tree.0.get_mut(site.path) {
            *bytes = site.apply().into();
        }
        let id = site.compute_id(self.seed);
        function.iter().for_each(|function| rename_function(&mut tree, function, id));
        let fails = self.tests.run(self.runner, tree.clone())? == Some(false);
        Ok(fails.then(|| (format!("fault-{:08x}", id >> 32), tree)))
    }

    /// Returns a function of `source` that the tests call, and that can be renamed without failing them.
    fn find_renamable<'s>(&self, source: &'s str) -> Result<Option<&'s str>> {
        static DEFINED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\b(?:def|fn|func|function|fun|class|export const) +([A-Za-z][A-Za-z0-9_]+)").unwrap()
        });
        let tests = self.session.after.files().filter(|(path, _)| is_test_file(path));
        let tests: String = tests.map(|(_, bytes)| String::from_utf8_lossy(bytes)).collect();
        let defined = DEFINED.captures_iter(source).filter_map(|groups| Some(groups.get(1)?.as_str()));
        for function in defined.filter(|name| tests.contains(&format!("{name}("))).take(MAX_RENAME_ATTEMPTS) {
            let mut tree = self.session.after.clone();
            rename_function(&mut tree, function, self.seed);
            if self.tests.run(self.runner, tree)? == Some(true) {
                return Ok(Some(function));
            }
        }
        Ok(None)
    }
}

fn rename_function(tree: &mut Tree, function: &str, seed: u64) {
    let old = Regex::new(&format!(r"\b{function}\b")).expect("a name is a valid pattern");
    let new = format!("{function}_{}", generate_word("name", &mut create_rng(seed, "name")));
    for entry in tree.0.values_mut() {
        if let Entry::File { bytes, .. } = entry
            && let Some(text) = str::from_utf8(bytes).ok().filter(|text| text.contains(function))
        {
            *bytes = old.replace_all(text, NoExpand(&new)).into_owned().into();
        }
    }
}

/// Returns each location once: first those that match the fixed fault exactly, then those of related faults.
fn find_sites<'a>(before: &'a Tree, after: &'a Tree, seed: u64) -> Vec<Site<'a>> {
    let fixed: Vec<_> = list_changed_sources(before, after).collect();
    let (exact, related): (Vec<_>, Vec<_>) =
        fixed.iter().map(|(_, old, new)| extract_patterns(old, new)).unzip();
    let (mut sites, mut seen) = (Vec::new(), HashSet::new());
    let is_same_language =
        |path: &Path| fixed.iter().any(|(other, ..)| other.extension() == path.extension());
    for mut patterns in [exact.concat(), related.concat()] {
        patterns.dedup();
        let start = sites.len();
        for (path, source) in list_sources(after).filter(|(path, _)| is_same_language(path)) {
            let old = fixed.iter().find(|(other, ..)| *other == path);
            let old_lines: Option<HashSet<_>> = old.map(|(_, old, _)| old.lines().collect());
            let tokens = tokenize(source);
            for (range, text) in patterns.iter().flat_map(|pattern| pattern.find_matches(source, &tokens)) {
                let line = source[find_line(source, range.start)].trim_end_matches(['\r', '\n']);
                let was_fixed = old_lines.as_ref().is_some_and(|old| !old.contains(line));
                if !was_fixed && seen.insert((path, range.start)) {
                    sites.push(Site { path, source, range, text });
                }
            }
        }
        sites[start..].sort_by_cached_key(|site| site.compute_id(seed));
    }
    sites
}

/// Returns the faults that the change from `old` to `new` fixed, and related faults from `TOKEN_FAMILIES`.
fn extract_patterns(old: &str, new: &str) -> (Vec<FaultPattern>, Vec<FaultPattern>) {
    use FaultPattern::{MissingLine, OffByOne, Replacement};
    let [old_ranges, new_ranges] = [old, new].map(tokenize);
    let old_tokens: Vec<_> = old_ranges.iter().map(|range| &old[range.clone()]).collect();
    let new_tokens: Vec<_> = new_ranges.iter().map(|range| &new[range.clone()]).collect();
    let (mut exact, mut related) = (Vec::new(), Vec::new());
    for operation in capture_diff_slices(Algorithm::Myers, &old_tokens, &new_tokens) {
        let (tag, faulty, correct) = operation.as_tag_tuple();
        if tag == DiffTag::Equal || faulty.len().max(correct.len()) > MAX_TOKENS {
            continue;
        }
        let touched = [&old_tokens[faulty.clone()], &new_tokens[correct.clone()]].concat();
        for pairs in TOKEN_FAMILIES.map(|family| family.split(' ').filter_map(|pair| pair.split_once(':'))) {
            if pairs.clone().any(|(token, _)| touched.contains(&token)) {
                related.extend(pairs.map(|(token, other)| Replacement(vec![token.into()], other.into())));
            }
        }
        related.extend(touched.iter().any(|token| token.parse::<u32>().is_ok()).then_some(OffByOne));
        if !correct.is_empty() {
            let ends = old_ranges[faulty.clone()].first().zip(old_ranges[faulty].last());
            let text = ends.map_or("", |(first, last)| &old[first.start..last.end]);
            exact.push(Replacement(
                new_tokens[correct].iter().map(ToString::to_string).collect(),
                text.into(),
            ));
        }
    }
    let [old_lines, new_lines] = [old, new].map(|text| text.lines().collect::<Vec<_>>());
    for operation in capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines) {
        if operation.tag() == DiffTag::Insert {
            let line = new_lines[operation.new_range().start];
            exact.extend(tokenize(line).first().map(|range| MissingLine(line[range.clone()].into())));
        }
    }
    (exact, related)
}

impl FaultPattern {
    /// Returns each matching range of `source`, with its faulty replacement.
    fn find_matches(&self, source: &str, tokens: &[Range<usize>]) -> Vec<(Range<usize>, String)> {
        let token = |range: &Range<usize>| &source[range.clone()];
        match self {
            Self::Replacement(correct, faulty) => {
                let runs = tokens.windows(correct.len()).filter(|run| run.iter().map(token).eq(correct));
                // A single symbol without a preceding space is more often syntax than an operator.
                let is_symbol = correct.len() == 1 && !correct[0].contains(char::is_alphanumeric);
                let ranges = runs.map(|run| run[0].start..run[run.len() - 1].end);
                let ranges = ranges.filter(|range| !is_symbol || source[..range.start].ends_with(' '));
                ranges.map(|range| (range, faulty.clone())).collect()
            }
            Self::MissingLine(first) => {
                let starts_line = |range: &&Range<usize>| {
                    source[find_line(source, range.start).start..range.start].trim().is_empty()
                };
                let ranges = tokens.iter().filter(|range| token(range) == first).filter(starts_line);
                ranges.map(|range| (find_block(source, range.start), String::new())).collect()
            }
            Self::OffByOne => {
                let next = |range: &Range<usize>| {
                    Some((range.clone(), (u64::from(token(range).parse::<u32>().ok()?) + 1).to_string()))
                };
                tokens.iter().filter_map(next).collect()
            }
        }
    }
}

/// Returns the ranges of the words, operators and string literals outside comments.
fn tokenize(source: &str) -> Vec<Range<usize>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let comment = r#"#[ !].*|(?m:^)[ \t]*//.*|(?s:/\*.*?\*/|""".*?""")"#;
        let code = r#""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[0-9]+\.[0-9]+|\w+|[-+*/<>=!&|]+|\S"#;
        Regex::new(&format!("({comment})|{code}")).unwrap()
    });
    let code = TOKEN.captures_iter(source).filter(|groups| groups.get(1).is_none());
    code.map(|groups| groups.get_match().range()).collect()
}

/// Returns the range of the line that contains `offset`, including its line break.
fn find_line(source: &str, offset: usize) -> Range<usize> {
    source[..offset].rfind('\n').map_or(0, |end| end + 1)
        ..source[offset..].find('\n').map_or(source.len(), |end| offset + end + 1)
}

/// Returns the range of the line at `offset`, the lines indented under it, and their closing brace.
fn find_block(source: &str, offset: usize) -> Range<usize> {
    let first = find_line(source, offset);
    let indent = |line: &str| line.len() - line.trim_start().len();
    let opens_brace = source[first.clone()].trim_end().ends_with('{');
    let mut end = first.end;
    for line in source[first.end..].split_inclusive('\n') {
        let is_inside = indent(line) > offset - first.start && !line.trim().is_empty();
        if !is_inside {
            end += if opens_brace && line.trim() == "}" { line.len() } else { 0 };
            break;
        }
        end += line.len();
    }
    first.start..end
}

#[test]
fn fixed_fault_is_injected_at_other_locations() {
    let comparison = "x = y > 1 or f(\"<=\")\n";
    for (old, new, other, expected) in [
        ("a = b - c\n", "a = b + c\n", "x = y + z  # a + b\n", vec!["x = y - z  # a + b\n"]),
        ("if a < b: go()\n", "if a <= b: go()\n", comparison, vec!["x = y >= 1 or f(\"<=\")\n"]),
        ("a = b\n", "a = b.strip()\n", "x = f(y.strip())\n", vec!["x = f(y)\n"]),
        ("a = b[2]\n", "a = b[0]\n", "x = y[0] + y[4]\n", vec!["x = y[2] + y[4]\n", "x = y[0] + y[5]\n"]),
        ("go(a)\n", "if not a:\n  stop()\ngo(a)\n", "if x:\n  y()\nz()\n", vec!["z()\n"]),
    ] {
        let [before, after] = [old, new].map(|text| {
            let mut tree = Tree::default();
            tree.add_file("fixed.py", text, false);
            tree.add_file("other.py", other, false);
            tree
        });
        assert_eq!(Vec::from_iter(find_sites(&before, &after, 0).iter().map(Site::apply)), expected, "{new}");
    }
}
