//! The literals that stand for a parameter in commands, and the shell expressions that replace them.

use std::ops::Range;
use std::sync::LazyLock;

use forge_core::documents::ParameterKind;
use forge_util::text::shell_quote;
use regex::Regex;

use crate::derive::lift::shell::Quoting;
use crate::derive::parameter::{DateLiteral, RequestParameter, ValueDomain, find_dates};
use crate::derive::search::{find_path, find_token, get_file_name, get_stem};

/// Where an occurrence of a literal has the meaning of its binding.
#[derive(Clone)]
pub enum Position {
    Anywhere,
    /// At the start of a relative path.
    PathStart,
    AbsolutePath,
    /// At the end of any path.
    FileName,
    /// Like `PathStart`, for a name that may also be a keyword or a variable.
    BareName,
    /// In a string or a shell word, and not as a function or an attribute.
    Data,
    /// As an operand, and not as a field, an index or an option's value.
    Operand,
    After(&'static str),
    /// Inside one of these file names.
    Inside(Vec<String>),
}

#[derive(Clone)]
pub struct Binding {
    pub literal: String,
    pub position: Position,
    /// Text for the inside of double quotes, such as `${input_file}`.
    pub expansion: String,
    /// The statements that must run before the expansion is used.
    pub definitions: Vec<String>,
    /// The name of the parameter on which it depends.
    pub parameter: Option<String>,
    /// A statement that rejects a value whose unused part differs from the session's. It is needed only if the commands
    /// never use the whole value.
    pub guard: Option<String>,
}

/// Returns a command that prints `message` and exits. The shell expands variables in `message`.
pub fn format_failure(message: &str) -> String {
    format!("{{ echo \"error: {message}\" >&2; exit 1; }}")
}

impl Binding {
    pub fn new(literal: &str, position: Position, expansion: String) -> Self {
        Self {
            literal: literal.into(),
            position,
            expansion,
            definitions: Vec::new(),
            parameter: None,
            guard: None,
        }
    }

    /// Returns a binding to a new `variable`, which is assigned `expression`.
    pub fn assign(literal: &str, position: Position, variable: &str, expression: &str) -> Self {
        Self {
            definitions: vec![format!("{variable}={expression}")],
            ..Self::new(literal, position, format!("${{{variable}}}"))
        }
    }

    /// Like [`Self::assign`], for an `expression` that depends on this binding.
    pub fn derive(&self, literal: &str, position: Position, variable: &str, expression: &str) -> Self {
        let mut derived = Self::assign(literal, position, variable, expression);
        derived.definitions.splice(..0, self.definitions.clone());
        Self { parameter: self.parameter.clone(), ..derived }
    }

    /// Returns a binding for this literal as a regular expression spells it. `variable` holds the literal's value.
    pub fn derive_pattern(&self, variable: &str) -> Self {
        let expression = format!(r#"$(printf %s "${variable}" | sed 's/[.]/\\./g')"#);
        self.derive(
            &self.literal.replace('.', r"\."),
            self.position.clone(),
            &format!("{variable}_pattern"),
            &expression,
        )
    }

    pub fn find_occurrences(&self, text: &str, quoting: &[Quoting]) -> Vec<Range<usize>> {
        let mut ranges: Vec<_> = match self.position {
            Position::PathStart | Position::FileName | Position::BareName => {
                find_path(text, &self.literal).collect()
            }
            _ => find_token(text, &self.literal).collect(),
        };
        ranges.retain(|range| {
            let is_uniform = quoting[range.clone()].iter().all(|other| *other == quoting[range.start]);
            is_uniform
                && self.position.accepts(
                    &text[..range.start],
                    &text[range.start..],
                    range.len(),
                    quoting[range.start],
                )
        });
        ranges
    }
}

impl Position {
    /// `rest` starts with the occurrence, which has `length` bytes.
    fn accepts(&self, before: &str, rest: &str, length: usize, quoting: Quoting) -> bool {
        static LOOP_VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?:for|case) [^ ]+ $").unwrap());
        static NOT_OPERAND: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:[$\[{\\&%._]|NR *[>=]+ *|indent=|-[kfcw] ?|round\(.*, *|exit[ (]|[0-9][-:])$")
                .unwrap()
        });
        let (line, after) = (before.rsplit('\n').next().unwrap_or(before), &rest[length..]);
        let is_path_start = !before.trim_end_matches("./").ends_with(['/', '$']);
        let is_in_string = ['"', '\'', '/'].iter().any(|quote| line.matches(*quote).count() % 2 == 1);
        match self {
            _ if quoting == Quoting::Comment => false,
            Self::Anywhere | Self::FileName => !before.ends_with('$'),
            Self::PathStart => is_path_start,
            Self::AbsolutePath => line.is_empty() || line.ends_with([' ', '=', '>', '<', '"', '\'', '@']),
            Self::BareName if after.starts_with('/') => is_path_start,
            Self::BareName if quoting == Quoting::None => {
                let is_argument = line.trim_end_matches("./").ends_with([' ', '=', '>', '<'])
                    && !LOOP_VARIABLE.is_match(line);
                is_argument && !after.starts_with(['=', '(']) && !line.trim_end().ends_with(['|', ';', '&'])
            }
            Self::BareName => {
                line.trim_end_matches("./").ends_with(['"', '\'']) && after.starts_with(['"', '\''])
            }
            Self::Data => {
                let is_code = matches!(quoting, Quoting::Document(_)) && !is_in_string;
                !is_code && !before.ends_with(['.', '$', '_']) && !after.starts_with(['(', '_'])
            }
            Self::Operand => {
                let is_descriptor = quoting == Quoting::None && length == 1 && after.starts_with(['>', '<']);
                !is_descriptor
                    && !after.starts_with('_')
                    && (!NOT_OPERAND.is_match(line) || (length > 2 && !line.ends_with(['$', '.', '_'])))
            }
            Self::After(prefix) => before.ends_with(prefix),
            Self::Inside(names) => names.iter().any(|name| {
                let mut offsets = name.match_indices(&rest[..length]).map(|(offset, _)| offset);
                offsets.any(|offset| before.ends_with(&name[..offset]) && rest.starts_with(&name[offset..]))
            }),
        }
    }
}

/// Returns the bindings of the whole values first, so that they take precedence over computed values.
/// `output_names` are the file names of the session's results.
pub fn list_parameter_bindings(parameters: &[RequestParameter], output_names: &[String]) -> Vec<Binding> {
    let (mut whole_values, mut computed_values) = (Vec::new(), Vec::new());
    for parameter in parameters {
        let RequestParameter { name, value, .. } = parameter;
        let position = match parameter.domain {
            ValueDomain::Path if parameter.kind == ParameterKind::Name => Position::FileName,
            ValueDomain::Path if value.contains(['.', '/']) => Position::PathStart,
            ValueDomain::Path => Position::BareName,
            _ if parameter.kind == ParameterKind::Number => Position::Operand,
            ValueDomain::Choice(_) | ValueDomain::Category(_) | ValueDomain::InputText => Position::Data,
            ValueDomain::Url | ValueDomain::Date(_) | ValueDomain::Version | ValueDomain::NewText => {
                Position::Anywhere
            }
        };
        let mut whole = Binding {
            parameter: Some(name.clone()),
            ..Binding::new(value, position, format!("${{{name}}}"))
        };
        if parameter.is_directory() {
            whole.definitions.push(format!("{name}=${{{name}%/}}"));
        }
        let mut computed = match parameter.domain {
            ValueDomain::Path => list_path_parts(parameter, &whole, parameters, output_names),
            _ => list_value_forms(parameter, &whole),
        };
        computed.push(whole.derive_pattern(name));
        computed_values.extend(computed);
        whole_values.push(whole);
    }
    [whole_values, computed_values].concat()
}

fn list_path_parts(
    RequestParameter { name, value, .. }: &RequestParameter,
    whole: &Binding,
    parameters: &[RequestParameter],
    output_names: &[String],
) -> Vec<Binding> {
    let derive = |literal: &str, position, suffix: &str, expression: String| {
        whole.derive(literal, position, &format!("{name}_{suffix}"), &expression)
    };
    let (file_name, format_parent) =
        (get_file_name(value), |name: &str| format!("$(dirname -- \"${name}\")"));
    let mut unnamed_outputs = output_names.to_vec();
    unnamed_outputs.retain(|output| parameters.iter().all(|other| get_file_name(&other.value) != output));
    let stem = format!("$(basename -- \"${name}\" | cut -d. -f1)");
    let mut parts = vec![derive(get_stem(value), Position::Inside(unnamed_outputs), "stem", stem)];
    if file_name.contains('.') {
        parts.push(derive(file_name, Position::FileName, "base", format!("${{{name}##*/}}")));
    }
    if let Some((parent, _)) = value.rsplit_once('/') {
        // The parent's literal is bound to the first path that has it, so the others must stay beside that one.
        let first = parameters
            .iter()
            .find(|other| other.value.rsplit_once('/').is_some_and(|(other, _)| other == parent));
        if let Some(RequestParameter { name: first, .. }) = first.filter(|first| first.name != *name) {
            let failure = format_failure(&format!("{name} must be in the same directory as {first}"));
            let guard =
                format!("[ \"{}\" = \"{}\" ] || {failure}", format_parent(name), format_parent(first));
            parts.iter_mut().for_each(|part| part.guard = Some(guard.clone()));
        }
        parts.push(derive(parent, Position::BareName, "parent", format_parent(name)));
    }
    for (range, date) in
        find_dates(file_name).into_iter().filter(|(_, date)| date.format.contains('m')).take(1)
    {
        let pattern = file_name[range.clone()].replace(|c: char| c.is_ascii_digit(), "[0-9]");
        let expression = format!("$(basename -- \"${name}\" | grep -o '{pattern}' | head -n 1)");
        let mut period = derive(&file_name[range], Position::Anywhere, "period", expression);
        let failure = format_failure(&format!("the name of {name} must contain its date, as in {file_name}"));
        period.definitions.push(format!("[ -n \"${name}_period\" ] || {failure}"));
        parts.push(period.clone());
        parts.extend(list_date_spellings(date, &period, &format!("{name}_period")));
    }
    parts
}

/// Returns the bindings for the other formats of `date`, which `source` puts into `variable`.
fn list_date_spellings(date: DateLiteral, source: &Binding, variable: &str) -> Vec<Binding> {
    let spellings = date.list_spellings().enumerate().filter_map(|(index, other)| {
        let expression = date.format_conversion(other, variable)?;
        Some(source.derive(
            &other.to_text(),
            Position::Anywhere,
            &format!("{variable}_format_{index}"),
            &expression,
        ))
    });
    spellings.collect()
}

fn list_value_forms(parameter: &RequestParameter, whole: &Binding) -> Vec<Binding> {
    let RequestParameter { name, value, .. } = parameter;
    let derive = |literal: &str, suffix: &str, expression: &str| {
        whole.derive(literal, whole.position.clone(), &format!("{name}_{suffix}"), expression)
    };
    match &parameter.domain {
        ValueDomain::Date(date) => list_date_spellings(*date, whole, name),
        ValueDomain::Version => Vec::from_iter(
            value.strip_prefix('v').map(|bare| derive(bare, "number", &format!("${{{name}#v}}"))),
        ),
        ValueDomain::Url => {
            let path_start = value.match_indices('/').nth(2).map(|(index, _)| index);
            let prefixes = [("base", value.find('?')), ("origin", path_start)].into_iter().filter_map(
                |(suffix, end)| {
                    let (prefix, rest) = value.split_at(end?);
                    let (pattern, failure) =
                        (shell_quote(rest), format_failure(&format!("{name} must end like the example's")));
                    let guard = Some(format!("case ${name} in *{pattern}) ;; *) {failure} ;; esac"));
                    let expression = if suffix == "base" {
                        format!("${{{name}%%\\?*}}")
                    } else {
                        format!("$(printf %s \"${name}\" | cut -d/ -f1-3)")
                    };
                    Some(Binding { guard, ..derive(prefix, suffix, &expression) })
                },
            );
            prefixes.collect()
        }
        _ if parameter.kind == ParameterKind::Number => {
            let digits = value.replace(',', "");
            let number = digits.parse::<f64>().unwrap_or_default();
            let compute = |result: f64, suffix: &str, formula: &str| {
                let literal = ((result * 1e6).round() / 1e6).to_string();
                derive(&literal, suffix, &format!("$(awk -v n=\"${name}\" 'BEGIN {{ print {formula} }}')"))
            };
            let mut forms = vec![
                derive(&digits, "digits", &format!("${{{name}//,/}}")),
                Binding { position: Position::After("tail -n +"), ..compute(number + 1.0, "next", "n + 1") },
                compute(number / 100.0, "fraction", "n / 100"),
                compute(1.0 + number / 100.0, "increase", "1 + n / 100"),
                compute(1.0 - number / 100.0, "decrease", "1 - n / 100"),
            ];
            // A fraction that is a whole number would match an unrelated constant.
            forms.extract_if(2.., |form| !form.literal.contains('.')).for_each(drop);
            forms
        }
        _ => {
            let convert =
                |from: &str, to: &str| format!("$(printf %s \"${name}\" | tr '[:{from}:]' '[:{to}:]')");
            let lower = derive(&value.to_lowercase(), "lower", &convert("upper", "lower"));
            let upper = derive(&value.to_uppercase(), "upper", &convert("lower", "upper"));
            [lower, upper].map(|form| Binding { position: Position::Data, ..form }).into()
        }
    }
}
