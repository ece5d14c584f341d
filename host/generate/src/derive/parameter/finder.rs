//! Finds a request's parameters, from the literals that it shares with the input, the result and the commands.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use forge_core::documents::ParameterKind;
use forge_util::tree::Tree;
use regex::Regex;

use crate::derive::parameter::dates::find_dates;
use crate::derive::parameter::request_parameter::{RequestParameter, ValueDomain};
use crate::derive::result::TaskResult;
use crate::derive::search::{SearchText, find_token, get_file_name, get_stem, has_token, is_recording};
use crate::derive::vary::{Columns, Number, iter_named_columns};

/// Only this prefix of each file is searched for a value.
const MAX_SEARCHED_BYTES: usize = 1 << 20;
/// A number after one of these words is a count or a threshold.
const LIMIT_WORDS: &str = "top first last than over under least most above below keep latest newest oldest every \
    past exceeds exceeding within by";
/// Tools find these files by name, so their names seldom change.
const CONVENTIONAL_NAMES: &str = "package.json Cargo.toml pyproject.toml Makefile Dockerfile go.mod setup.py \
    requirements.txt index.html";
/// More directories or names than this are a fixed layout or mapping, which the next request repeats.
const MAX_VOLATILE_PER_KIND: usize = 2;

pub struct ParameterFinder<'a> {
    pub request: &'a str,
    pub input: &'a Tree,
    pub result: &'a TaskResult,
    pub columns: &'a Columns,
    /// The commands of the session and of the solutions that agree with it.
    pub commands: &'a str,
    /// Values that a model named. Those that the request and the commands do not share are ignored.
    pub suggestions: &'a [String],
}

/// Returns the paths and the text of `tree`, for searching.
pub fn format_tree_text(tree: &Tree) -> String {
    let format_file = |(path, bytes): (&Path, &[u8])| {
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_SEARCHED_BYTES)]);
        format!("{}\n{}\n", path.display(), if text.contains('\0') { "" } else { &text })
    };
    tree.files().map(format_file).collect()
}

fn create_parameter(name: &str, value: &str, kind: ParameterKind, domain: ValueDomain) -> RequestParameter {
    RequestParameter {
        name: name.into(),
        value: value.into(),
        kind,
        domain,
        is_essential: true,
        is_volatile: true,
    }
}

impl ParameterFinder<'_> {
    /// Returns the parameters in the order of the request. Commands that hold each of them may not exist.
    pub fn find_parameters(&self) -> Vec<RequestParameter> {
        let [input_text, result_text] = [self.input, &self.result.files].map(format_tree_text);
        let arguments = self.list_script_arguments();
        let mut candidates = [self.find_urls(), self.find_paths(), self.find_versions()].concat();
        candidates.extend(self.find_periods(&input_text));
        candidates.extend(self.find_numbers(&arguments));
        candidates.extend(self.find_names(&arguments, &input_text, &result_text));

        let (mut claimed, mut parameters) = (Vec::<Range<usize>>::new(), Vec::new());
        for candidate in candidates {
            let mut ranges = candidate.find_in_request(self.request);
            ranges.retain(|range| {
                claimed.iter().all(|other| range.end <= other.start || other.end <= range.start)
            });
            let Some(first) = ranges.first().map(|range| range.start) else { continue };
            // An example of a format is the same in the next request.
            let introduction = self.request[..first].trim_end_matches([' ', ',', ':', '`', '"', '\'']);
            let is_example =
                ["like", "e.g.", "such as", "example"].iter().any(|end| introduction.ends_with(end));
            parameters.extend((!is_example).then_some((first, candidate)));
            claimed.extend(ranges);
        }
        parameters.sort_by_key(|(position, _)| *position);
        let mut parameters = Vec::from_iter(parameters.into_iter().map(|(_, parameter)| parameter));
        self.mark_stable(&mut parameters);
        self.make_names_unique(&mut parameters);
        parameters
    }

    /// Returns the words that the commands pass to a script.
    fn list_script_arguments(&self) -> Vec<&str> {
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^ *(?:python3?|bash|sh|node) +(?:-|[^ \n]+\.[a-z]+) +([^<|>;&\n]+)").unwrap()
        });
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"'[^']*'|"[^"]*"|[^ ]+"#).unwrap());
        let lists = CALL.captures_iter(self.commands).filter_map(|groups| groups.get(1));
        let words = lists.flat_map(|list| WORD.find_iter(list.as_str()));
        words
            .map(|word| word.as_str().trim_matches(['"', '\'']))
            .filter(|word| !word.starts_with('-'))
            .collect()
    }

    fn find_urls(&self) -> Vec<RequestParameter> {
        static URL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"https?://[^ \n<>"'`]*[^ \n<>"'`.,;:!?)\]]"#).unwrap());
        let mut urls = Vec::from_iter(URL.find_iter(self.request).map(|url| url.as_str()));
        urls.sort_by_key(|url| std::cmp::Reverse(url.len()));
        urls.into_iter()
            .map(|url| create_parameter("url", url, ParameterKind::Url, ValueDomain::Url))
            .collect()
    }

    /// Returns longer paths first, so that a directory is a parameter only where the request names it alone.
    fn find_paths(&self) -> Vec<RequestParameter> {
        use ParameterKind::{InputDirectory, InputFile, Name, OutputDirectory, OutputFile};
        let leaves = self.input.0.keys().chain(self.result.files.0.keys()).filter(|path| !is_recording(path));
        let paths: BTreeSet<_> = leaves.flat_map(|path| path.ancestors()).filter_map(Path::to_str).collect();
        let mut parameters = Vec::new();
        for path in paths.iter().filter(|path| !get_stem(path).is_empty()) {
            let file_name = get_file_name(path);
            if !self.request.contains(file_name) {
                continue;
            }
            let is_inside = |other: &Path| other.starts_with(path);
            let is_new = |other: &Path| is_inside(other) && !self.input.0.contains_key(other);
            let is_destination = self.result.files.0.keys().any(|other| is_new(other))
                && !self.result.absent.iter().any(|other| is_inside(other));
            let (name, kind) = match (self.input.file(path), self.result.files.file(path)) {
                (Some(_), _) => ("input_file", InputFile),
                (None, Some(_)) => ("output_file", OutputFile),
                (None, None) if is_destination => ("output_directory", OutputDirectory),
                (None, None) => ("input_directory", InputDirectory),
            };
            parameters.push(create_parameter(name, path, kind, ValueDomain::Path));
            if matches!(kind, InputFile | OutputFile) && file_name.contains('.') && !paths.contains(file_name)
            {
                parameters.push(create_parameter(
                    &format!("{name}_name"),
                    file_name,
                    Name,
                    ValueDomain::Path,
                ));
            }
        }
        parameters.sort_by_key(|parameter| std::cmp::Reverse(parameter.value.len()));
        parameters
    }

    fn find_versions(&self) -> Vec<RequestParameter> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?:v[0-9]{1,3}(?:\.[0-9]{1,3}){1,2}|[0-9]{1,3}(?:\.[0-9]{1,3}){2})(?:-[a-z]+\.?[0-9]*)?",
            )
            .unwrap()
        });
        let versions = VERSION.find_iter(self.request).map(|version| version.as_str());
        // A version that no command has only gives the reason for the request.
        let versions =
            versions.filter(|value| self.commands.replace('\\', "").contains(value.trim_start_matches('v')));
        versions
            .map(|value| create_parameter("version", value, ParameterKind::Version, ValueDomain::Version))
            .collect()
    }

    fn find_periods(&self, input_text: &str) -> Vec<RequestParameter> {
        let periods = find_dates(self.request).into_iter().filter_map(|(range, date)| {
            let (previous, value) = (self.get_previous_word(range.start), &self.request[range.clone()]);
            let is_amount =
                date.format == "%Y" && ["than", "over", "under", "above", "below"].contains(&previous);
            // "May" and "march" are verbs too.
            let is_verb = date.format == "%B" && (value.starts_with(char::is_lowercase) || range.start == 0);
            let is_in_name = self.request[range.end..].starts_with('_')
                || self.request[..range.start].ends_with(['_', '-']);
            let domain = ValueDomain::Date(date.with_year_from(input_text));
            // A date of which the commands have no part only gives the reason for the request.
            let is_used = date.list_parts().any(|part| has_token(&self.commands.to_lowercase(), &part));
            (is_used && !is_amount && !is_verb && !is_in_name)
                .then(|| create_parameter("date", value, ParameterKind::Date, domain))
        });
        periods.collect()
    }

    fn find_numbers(&self, arguments: &[&str]) -> Vec<RequestParameter> {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:^|[ ($€£><=])([0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?)(?:[A-Za-z]{1,2}|%)?(?:[ )\n]|[.,;:?!](?:[ \n]|$)|$)").unwrap()
        });
        let numbers = NUMBER.captures_iter(self.request).filter_map(|groups| {
            let (found, value) = groups.get(1).map(|found| (found, found.as_str()))?;
            let digits = value.replace(',', "");
            let number = Number::parse(&digits)?;
            let previous = self.get_previous_word(found.start());
            let next = self.request[found.end()..].split_whitespace().next().unwrap_or_default();
            let is_limit = LIMIT_WORDS.split_whitespace().any(|word| word.eq_ignore_ascii_case(previous));
            let is_layout =
                SearchText::new(next).has_any_stem("decimal|digit|space|place|column|st|nd|rd|th");
            // A number after a proper name identifies a standard or a release, as in "ISO 8601".
            let is_quantity = number.value > 10.0 && !previous.starts_with(char::is_uppercase);
            let is_changeable = number.value != 0.0
                && number.value != 1.0
                && (is_quantity || ((is_limit || previous == "the") && !is_layout));
            let mut labels =
                self.columns.values().filter(|column| !column.is_amount() && column.is_category());
            let mut alternatives = match labels.find(|column| column.distinct.contains(value) && !is_limit) {
                Some(column) => Vec::from_iter(
                    column.distinct.iter().filter(|other| other.parse::<f64>().is_ok()).cloned(),
                ),
                None => [1.5, 0.7, 1.2, 0.85].map(|factor| number.format(number.value * factor)).into(),
            };
            alternatives.retain(|other| other != "1" && *other != digits && !has_token(self.request, other));
            let is_parameter = (is_changeable || arguments.contains(&value)) && !alternatives.is_empty();
            let name = if is_limit { "limit" } else { "number" };
            is_parameter.then(|| {
                create_parameter(name, value, ParameterKind::Number, ValueDomain::Choice(alternatives))
            })
        });
        numbers.collect()
    }

    fn find_names(&self, arguments: &[&str], input_text: &str, result_text: &str) -> Vec<RequestParameter> {
        static QUOTED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?:^|[ (])["'`“]([^"'`”\n]{2,60})["'`”](?:[^:]|$)"#).unwrap());
        static SEPARATOR: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"[ \n/,;:()\[\]{}"'`?!]+"#).unwrap());
        let quoted = Vec::from_iter(
            QUOTED.captures_iter(self.request).filter_map(|groups| Some(groups.get(1)?.as_str())),
        );
        let cells = iter_named_columns(self.columns).flat_map(|column| &column.distinct).map(String::as_str);
        let phrases =
            cells.filter(|cell| cell.contains(' ') && cell.len() < 60 && self.request.contains(cell));
        let words = SEPARATOR.split(self.request).map(|word| word.trim_end_matches('.'));
        let named = arguments.iter().chain(&quoted).copied().chain(phrases).chain(words);
        let commands = self.commands.to_lowercase();
        let mut values = Vec::from_iter(named.chain(self.suggestions.iter().map(String::as_str)));
        values.retain(|value| {
            let is_text = value.starts_with(char::is_alphanumeric) && value.contains(char::is_alphabetic);
            is_text
                && value.len() > 2
                && has_token(self.request, value)
                && has_token(&commands, &value.to_lowercase())
        });
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));

        let edited = self.input.0.iter().filter(|(path, _)| self.result.files.0.contains_key(*path));
        let edited_text =
            format_tree_text(&Tree(edited.map(|(path, entry)| (path.clone(), entry.clone())).collect()));
        let new_paths: String = self
            .result
            .files
            .0
            .keys()
            .map(|path| format!("{}\n", path.with_extension("").display()))
            .collect();
        let parameters = values.into_iter().filter_map(|value| {
            let (is_in_input, is_in_result) = (has_token(input_text, value), has_token(result_text, value));
            let is_argument = arguments.contains(&value);
            let is_marked = is_argument || quoted.contains(&value);
            let is_distinctive = !value.chars().all(char::is_lowercase) && !self.request.starts_with(value);
            let is_replaced = !edited_text.is_empty() && has_token(&edited_text, value) != is_in_result;
            let is_cell = || iter_named_columns(self.columns).any(|column| column.distinct.contains(value));
            let is_suggested = self.suggestions.iter().any(|other| other == value);
            let (name, domain, is_evident) = match self.find_category(value) {
                Some((column, domain)) => (column, domain, true),
                None if let Some(domain) = self.find_other_columns(value) => ("column", domain, is_argument),
                None if is_in_input => (
                    "name",
                    ValueDomain::InputText,
                    is_marked
                        || self.is_searched_for(value)
                        || (is_distinctive && (is_replaced || is_cell())),
                ),
                None if is_in_result => {
                    let names_output = has_token(&new_paths, value) && !self.is_path_component(value);
                    (
                        "name",
                        ValueDomain::NewText,
                        is_marked || names_output || (is_distinctive && is_replaced),
                    )
                }
                None => ("name", ValueDomain::InputText, is_marked),
            };
            let is_plausible =
                is_suggested && (is_in_input || is_in_result) && find_token(self.request, value).count() == 1;
            let parameter = create_parameter(name, value, ParameterKind::Name, domain);
            let parameter =
                RequestParameter { is_essential: is_argument, is_volatile: is_evident, ..parameter };
            (is_evident || is_plausible).then_some(parameter)
        });
        parameters.collect()
    }

    /// Returns true if `word` is the whole pattern of a search or a comparison in the commands.
    fn is_searched_for(&self, word: &str) -> bool {
        static OPERATOR: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:grep(?: -[A-Za-z]+)* ['"]?|== *['"]|(?:['~!] *|['" ]s)/|if ['"])$"#).unwrap()
        });
        find_token(self.commands, word).any(|range| {
            let line = self.commands[..range.start].rsplit('\n').next().unwrap_or_default();
            OPERATOR.is_match(line) && self.commands[range.end..].starts_with(['\'', '"', '/', ' '])
        })
    }

    /// Returns true if `word` is part of a path that the request spells out, as `totals` is of `totals.csv`.
    fn is_path_component(&self, word: &str) -> bool {
        let paths = self.result.files.0.keys().flat_map(|path| path.iter()).filter_map(|part| part.to_str());
        paths.filter(|part| has_token(part, word)).any(|part| has_token(self.request, part))
    }

    /// Returns the name of the column in which `value` is a category, and its other values.
    fn find_category(&self, value: &str) -> Option<(&str, ValueDomain)> {
        let (request, commands) = (self.request.to_lowercase(), SearchText::new(self.commands));
        self.columns.iter().find_map(|((_, name), column)| {
            // Prose repeats words like a category, but its columns are only positions in a line.
            let is_field = name.parse::<u8>().is_err() || !value.contains(char::is_lowercase);
            let is_category = is_field && column.is_category() && column.distinct.contains(value);
            let is_unused = |other: &&String| {
                let is_word = other.len() > 2 && other.chars().all(char::is_alphabetic);
                is_word && !request.contains(&other.to_lowercase()) && !commands.has_word(other)
            };
            let others =
                is_category.then(|| Vec::from_iter(column.distinct.iter().filter(is_unused).cloned()))?;
            // Replacing a word that also occurs inside another would make the request inconsistent.
            let is_isolated =
                request.matches(&value.to_lowercase()).count() == find_token(self.request, value).count();
            (is_isolated && !others.is_empty()).then_some((name.as_str(), ValueDomain::Category(others)))
        })
    }

    /// Returns the columns that could take the place of the column named `value`.
    fn find_other_columns(&self, value: &str) -> Option<ValueDomain> {
        let ((group, _), column) = self.columns.iter().find(|((_, name), _)| name == value)?;
        let others = self.columns.iter().filter(|((other_group, name), other)| {
            other_group == group && other.is_amount() == column.is_amount() && !has_token(self.request, name)
        });
        let names = Vec::from_iter(others.map(|((_, name), _)| name.clone()));
        Some(if names.is_empty() { ValueDomain::InputText } else { ValueDomain::Choice(names) })
    }

    fn get_previous_word(&self, offset: usize) -> &str {
        self.request[..offset]
            .trim_end_matches(['$', '€', '£'])
            .split_whitespace()
            .next_back()
            .unwrap_or_default()
    }

    fn mark_stable(&self, parameters: &mut [RequestParameter]) {
        let is_dated = |parameter: &RequestParameter| {
            let name = get_file_name(&parameter.value);
            parameter.domain == ValueDomain::Path
                && (get_stem(name).contains(char::is_numeric) || !find_dates(name).is_empty())
        };
        let has_dated_path = parameters.iter().any(is_dated);
        let directory_count = parameters.iter().filter(|parameter| parameter.is_directory()).count();
        let name_count = parameters.iter().filter(|parameter| parameter.kind == ParameterKind::Name).count();
        for parameter in parameters.iter_mut().filter(|parameter| !is_dated(parameter)) {
            let name = get_file_name(&parameter.value);
            match parameter.domain {
                ValueDomain::Path => {
                    let is_conventional = !get_stem(name).contains(char::is_lowercase)
                        || CONVENTIONAL_NAMES.split_whitespace().any(|other| other == name);
                    let is_layout = parameter.is_directory() && directory_count > MAX_VOLATILE_PER_KIND;
                    parameter.is_essential = !is_conventional && !is_layout;
                    parameter.is_volatile =
                        parameter.is_essential && (!has_dated_path || parameter.is_directory());
                }
                ValueDomain::Url => parameter.is_volatile = false,
                _ if parameter.kind == ParameterKind::Name => {
                    parameter.is_volatile &= name_count <= MAX_VOLATILE_PER_KIND
                }
                _ => {}
            }
        }
    }

    /// Makes each name a shell variable that neither another parameter nor the commands assign.
    fn make_names_unique(&self, parameters: &mut [RequestParameter]) {
        let mut used = BTreeSet::new();
        for parameter in parameters {
            let is_valid = parameter.name.starts_with(|c: char| c.is_ascii_alphabetic());
            let base = if is_valid { parameter.name.to_lowercase() } else { "name".into() };
            let mut base = base.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            if [format!("${base}"), format!("${{{base}")].iter().any(|usage| has_token(self.commands, usage))
            {
                base += "_value";
            }
            let mut names = [base.clone()].into_iter().chain((2..).map(|number| format!("{base}_{number}")));
            parameter.name = names.find(|name| used.insert(name.clone())).expect("the names are unbounded");
        }
    }
}
