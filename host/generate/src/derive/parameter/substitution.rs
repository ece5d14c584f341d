//! Draws other values for the parameters, and puts them into a request and an input tree consistently.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use forge_core::documents::ParameterKind;
use forge_util::tree::{Entry, Tree};
use rand::RngExt;
use rand::seq::IndexedRandom;
use regex::Regex;

use crate::derive::parameter::dates::find_dates;
use crate::derive::parameter::request_parameter::{RequestParameter, ValueDomain};
use crate::derive::search::{find_path, find_token, get_file_name, get_stem, is_script, replace_ranges};
use crate::derive::vary::{create_rng, derive_seed, generate_word};

#[derive(Debug, Clone)]
struct Replacement {
    old: String,
    new: String,
    is_path: bool,
    /// Whether it applies to the input, and not only to the paths of results.
    changes_input: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Substitution {
    /// Each parameter with its value in this case.
    pub values: Vec<(RequestParameter, String)>,
    replacements: Vec<Replacement>,
}

impl Substitution {
    /// Returns the session's own values.
    pub fn new(parameters: &[RequestParameter]) -> Self {
        let values =
            parameters.iter().map(|parameter| (parameter.clone(), parameter.value.clone())).collect();
        Self { values, replacements: Vec::new() }
    }

    /// Changes the parameters that `is_selected` accepts, and the paths that contain their values. `outputs` has the
    /// files that the session wrote.
    pub fn draw(
        parameters: &[RequestParameter],
        seed: u64,
        outputs: &Tree,
        is_selected: impl Fn(&RequestParameter) -> bool,
    ) -> Self {
        let mut substitution = Self::new(parameters);
        // Paths come last, and directories before their files, because a path follows the values that it contains.
        let mut order = Vec::from_iter(parameters.iter().enumerate());
        order
            .sort_by_key(|(_, parameter)| (parameter.domain == ValueDomain::Path, !parameter.is_directory()));
        for (index, parameter) in order {
            substitution.values[index].1 = match parameter.domain {
                ValueDomain::Path => substitution.draw_path(parameter, seed, is_selected(parameter), outputs),
                _ if is_selected(parameter) => substitution.draw_value(parameter, seed),
                _ => continue,
            };
        }
        substitution
    }

    /// Also replaces `old`, which the request does not name, in the input.
    pub fn add_input_change(&mut self, old: &str, new: &str) {
        self.add_replacement(old, new, false, true);
    }

    pub fn iter_changed(&self) -> impl Iterator<Item = &RequestParameter> {
        self.values
            .iter()
            .filter(|(parameter, value)| parameter.value != *value)
            .map(|(parameter, _)| parameter)
    }

    pub fn to_arguments(&self) -> BTreeMap<String, String> {
        self.values.iter().map(|(parameter, value)| (parameter.name.clone(), value.clone())).collect()
    }

    pub fn apply_to_request(&self, request: &str) -> String {
        let occurrences = self.values.iter().flat_map(|(parameter, value)| {
            parameter.find_in_request(request).into_iter().map(move |range| (range, value))
        });
        replace_ranges(request, occurrences.collect())
    }

    /// Returns the path in this case of a file that the session wrote or removed.
    pub fn apply_to_path(&self, path: &Path) -> PathBuf {
        self.rename_path(path, |_| true)
    }

    pub fn apply_to_input(&self, input: Tree) -> Tree {
        let entries = input.0.into_iter().map(|(path, mut entry)| {
            if let Entry::File { bytes, .. } = &mut entry
                && let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
            {
                // The next request does not rewrite a path in one of the user's scripts.
                *bytes = self
                    .replace_text(text, |other| other.changes_input && !(other.is_path && is_script(&path)))
                    .into();
            }
            (self.rename_path(&path, |replacement| replacement.changes_input), entry)
        });
        Tree(entries.collect())
    }

    fn rename_path(&self, path: &Path, is_applied: impl Fn(&Replacement) -> bool) -> PathBuf {
        let rename = |path| self.replace_text(&format!("{path}/"), is_applied).trim_end_matches('/').into();
        path.to_str().map_or_else(|| path.to_owned(), rename)
    }

    fn replace_text(&self, text: &str, is_applied: impl Fn(&Replacement) -> bool) -> String {
        let mut matches = Vec::new();
        for Replacement { old, new, is_path, .. } in
            self.replacements.iter().filter(|other| is_applied(other))
        {
            let ranges: Vec<_> =
                if *is_path { find_path(text, old).collect() } else { find_token(text, old).collect() };
            matches.extend(ranges.into_iter().map(|range| (range, new)));
        }
        replace_ranges(text, matches)
    }

    fn add_replacement(&mut self, old: &str, new: &str, is_path: bool, changes_input: bool) {
        self.replacements.extend((old != new).then(|| Replacement {
            old: old.into(),
            new: new.into(),
            is_path,
            changes_input,
        }));
    }

    fn add_swap(&mut self, one: &str, other: &str, changes_input: bool) {
        self.add_replacement(one, other, false, changes_input);
        self.add_replacement(other, one, false, changes_input);
    }

    fn draw_value(&mut self, parameter: &RequestParameter, seed: u64) -> String {
        let old = parameter.value.as_str();
        let choose = |values: &[String]| {
            values.choose(&mut create_rng(seed, old)).expect("there are alternatives").clone()
        };
        let (new, changes_input) = match &parameter.domain {
            ValueDomain::Choice(values) => (choose(values), false),
            ValueDomain::Category(values) => {
                self.add_swap(old, &choose(values), true);
                return choose(values);
            }
            ValueDomain::Date(date) => {
                let shifted = date.shift(draw_distance(seed));
                // Two periods trade places, so that the requested one has records. A day is more often a limit.
                for (old, new) in date.list_spellings().zip(shifted.list_spellings()) {
                    self.add_swap(&old.to_text(), &new.to_text(), !date.format.contains('d') || seed % 4 < 2);
                }
                return shifted.to_text();
            }
            ValueDomain::Url => {
                let (scheme, rest) = old.split_once("://").unwrap_or_default();
                let origin = format!("{scheme}://{}", rest.split(['/', '?']).next().unwrap_or(rest));
                let new_origin = format!("{scheme}://{}.example", draw_word(&origin, seed));
                self.add_input_change(&origin, &new_origin);
                return old.replacen(&origin, &new_origin, 1);
            }
            ValueDomain::Version => {
                let new = draw_later_version(old, seed);
                self.add_input_change(old.trim_start_matches('v'), new.trim_start_matches('v'));
                (new, true)
            }
            ValueDomain::InputText | ValueDomain::NewText | ValueDomain::Path => {
                (draw_similar(old, seed), true)
            }
        };
        self.add_replacement(old, &new, false, changes_input);
        new
    }

    fn draw_path(
        &mut self,
        parameter: &RequestParameter,
        seed: u64,
        is_selected: bool,
        outputs: &Tree,
    ) -> String {
        let old = parameter.value.as_str();
        let is_input = !matches!(parameter.kind, ParameterKind::OutputFile);
        let mut new =
            self.rename_path(Path::new(old), |other| other.changes_input || !is_input).display().to_string();
        let (old_name, is_renamed) = (get_file_name(old), get_file_name(&new) != get_file_name(old));
        if is_selected && !is_renamed {
            // Names that share a word or a period change together, except for every fourth seed.
            let salt = if seed % 4 == 3 { derive_seed(0, old) } else { 0 };
            let (stem, dates) = (get_stem(old), find_dates(old_name));
            let new_name = match dates.first() {
                Some((range, date)) => {
                    let new_date = date.shift(draw_distance(seed)).to_text();
                    // The records of a file are from the period in its name. A month's name is also an ordinary word.
                    self.add_swap(&old_name[range.clone()], &new_date, date.format.contains('m'));
                    replace_ranges(old_name, vec![(range.clone(), new_date)])
                }
                None => draw_similar(stem, seed ^ salt) + &old_name[stem.len()..],
            };
            new.replace_range(new.len() - old_name.len().., &new_name);
        }
        if let Some((parent, _)) = old.rsplit_once('/').filter(|(parent, _)| new.starts_with(*parent))
            && is_selected
            && seed % 3 == 1
        {
            let (outer, name) = parent.split_at(parent.len() - get_file_name(parent).len());
            let new_parent = format!("{outer}{}", draw_similar(name, seed));
            self.add_replacement(&format!("{parent}/"), &format!("{new_parent}/"), true, true);
            new.replace_range(..parent.len(), &new_parent);
        }
        let suffix = if parameter.is_directory() { "/" } else { "" };
        self.add_replacement(&format!("{old}{suffix}"), &format!("{new}{suffix}"), true, true);
        // An output that the request does not name may be named after its input, as `a.json` is after `a.csv`.
        let names = outputs.0.keys().filter_map(|path| path.file_name()?.to_str());
        for name in Vec::from_iter(names.filter(|_| parameter.kind == ParameterKind::InputFile)) {
            let is_named = self.values.iter().any(|(other, _)| {
                other.kind != ParameterKind::InputFile && get_file_name(&other.value) == name
            });
            let stems =
                find_token(name, get_stem(old)).map(|range| (range, get_stem(&new))).filter(|_| !is_named);
            self.add_replacement(name, &replace_ranges(name, stems.collect()), true, false);
        }
        new
    }
}

/// All dates of a case move by the same distance, so that a range stays a range.
fn draw_distance(seed: u64) -> i32 {
    create_rng(seed, "distance").random_range(1..=9)
}

fn draw_word(key: &str, seed: u64) -> String {
    let mut rng = create_rng(seed, &key.to_lowercase());
    generate_word(&"x".repeat(rng.random_range(5..=9)), &mut rng)
}

fn draw_later_version(version: &str, seed: u64) -> String {
    let (prefix, numbers) = version.split_at(usize::from(version.starts_with('v')));
    let numbers = numbers.split('-').next().unwrap_or(numbers).split('.');
    let mut parts = Vec::from_iter(numbers.map(|part| part.parse::<u32>().unwrap_or(0)));
    let mut rng = create_rng(seed, "version");
    let index = rng.random_range(0..parts.len());
    parts[index] += rng.random_range(1..=12);
    format!("{prefix}{}", Vec::from_iter(parts.iter().map(u32::to_string)).join("."))
}

/// Returns another value of the same shape. A date or a number in `text` changes if there is one, and else a word.
pub fn draw_similar(text: &str, seed: u64) -> String {
    static PART: LazyLock<[Regex; 2]> =
        LazyLock::new(|| ["[0-9]{1,9}", r"\p{L}+"].map(|pattern| Regex::new(pattern).unwrap()));
    let distance = draw_distance(seed);
    let replacement = if let Some((range, date)) = find_dates(text).into_iter().next() {
        (range, date.shift(distance).to_text())
    } else if let Some(digits) = PART[0].find_iter(text).last() {
        let number = digits.as_str().parse::<i32>().unwrap_or(0);
        let is_quarter = text[..digits.start()].ends_with(['q', 'Q']) && (1..=4).contains(&number);
        let new = if is_quarter { (number + distance % 3) % 4 + 1 } else { number + distance };
        (digits.range(), format!("{new:0width$}", width = digits.len()))
    } else if let Some(word) = PART[1].find(text) {
        let mut new = draw_word(word.as_str(), seed);
        let capital_count = word.as_str().chars().take_while(|c| c.is_uppercase()).count();
        let end = if capital_count > 1 { new.len() } else { capital_count };
        new[..end].make_ascii_uppercase();
        (word.range(), new)
    } else {
        return format!("{text}{distance}");
    };
    replace_ranges(text, vec![replacement])
}
