//! JSON, JSONL, YAML, TOML, INI and XML. Layout, comments and the order of keys do not count.

use std::error::Error;

use forge_util::limits;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Format, SortKey, first_in_lists, mismatch, sort_key};
use crate::numbers;
use crate::settings::Rule;

pub fn parse(format: Format, text: &str) -> Result<Value, Box<dyn Error>> {
    Ok(match format {
        Format::Jsonl => {
            let lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
            let values = lines.map(|(index, line)| {
                serde_json::from_str::<Value>(line).map_err(|error| format!("line {}: {error}", index + 1))
            });
            values.collect::<Result<_, _>>()?
        }
        Format::Yaml => {
            forge_util::yaml::check_expansion(text)?;
            let mut documents = Vec::new();
            for document in serde_yaml::Deserializer::from_str(text) {
                let mut value = serde_yaml::Value::deserialize(document)?;
                value.apply_merge()?;
                documents.push(serde_json::to_value(value)?);
            }
            if documents.len() == 1 { documents.remove(0) } else { documents.into() }
        }
        Format::Toml => serde_json::to_value(
            toml::from_str::<toml::Table>(text).map_err(|error| error.message().to_owned())?,
        )?,
        Format::Ini => ini(text)?,
        Format::Xml => {
            let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
            element(roxmltree::Document::parse_with_options(text, options)?.root_element(), 1)?
        }
        _ => serde_json::from_str(text)?,
    })
}

/// Each key holds all the values that it is given, so that setting it twice is a difference.
fn ini(text: &str) -> Result<Value, ini::ParseError> {
    let options = ini::ParseOption { enabled_escape: false, enabled_quote: false, ..Default::default() };
    let mut sections = Map::new();
    for (name, entries) in ini::Ini::load_from_str_opt(text, options)?.iter() {
        let section = sections.entry(name.unwrap_or_default()).or_insert_with(|| Map::new().into());
        for (key, value) in entries {
            section[key] = section[key]
                .as_str()
                .map_or(value.to_owned(), |earlier| format!("{earlier}\n{value}"))
                .into();
        }
    }
    Ok(sections.into())
}

/// Its name holds its children, beside its attributes. Blanks around a text are layout.
fn element(node: roxmltree::Node<'_, '_>, depth: usize) -> Result<Value, String> {
    if depth > limits::NESTING {
        return Err(format!("it nests over {} levels", limits::NESTING));
    }
    let children = node.children().filter_map(|child| match child.text().map(str::trim) {
        _ if child.is_element() => Some(element(child, depth + 1)),
        text => text.filter(|text| child.is_text() && !text.is_empty()).map(|text| Ok(text.into())),
    });
    let mut entries =
        Map::from_iter([(node.tag_name().name().to_owned(), children.collect::<Result<_, _>>()?)]);
    entries.extend(node.attributes().map(|it| (format!("@{}", it.name()), it.value().into())));
    entries.extend(node.tag_name().namespace().map(|namespace| ("@xmlns".to_owned(), namespace.into())));
    Ok(entries.into())
}

pub fn difference(format: Format, expected: &Value, actual: &Value, rule: Rule) -> Option<String> {
    Comparison { rule, untyped: matches!(format, Format::Ini | Format::Xml) }.at(
        &mut String::from("$"),
        Some(expected),
        Some(actual),
    )
}

struct Comparison {
    rule: Rule,
    /// Whether numbers are held as strings.
    untyped: bool,
}

impl Comparison {
    /// `path` grows and shrinks as the walk goes, so that its cost stays linear.
    fn at(&self, path: &mut String, expected: Option<&Value>, actual: Option<&Value>) -> Option<String> {
        let length = path.len();
        let mut below = |step: std::fmt::Arguments<'_>, expected: Option<&Value>, actual: Option<&Value>| {
            std::fmt::write(path, step).ok()?;
            let difference = self.at(path, expected, actual);
            path.truncate(length);
            difference
        };
        let same_number = |a: &str, b: &str| numbers::same(a, b, self.rule.tolerance);
        match (expected, actual) {
            (Some(Value::Object(a)), Some(Value::Object(b))) => {
                let mut keys = a.keys().chain(b.keys().filter(|key| !a.contains_key(*key)));
                keys.find_map(|key| below(format_args!(".{}", key.escape_debug()), a.get(key), b.get(key)))
            }
            (Some(Value::Array(a)), Some(Value::Array(b))) => {
                first_in_lists([a, b], self.rule.order, order_free_key, |number, a, b| {
                    below(format_args!("[{}]", number - 1), a, b)
                })
            }
            (Some(Value::Number(a)), Some(Value::Number(b))) if same_number(a.as_str(), b.as_str()) => None,
            (Some(Value::String(a)), Some(Value::String(b)))
                if self.untyped && self.rule.tolerance.is_some() && same_number(a, b) =>
            {
                None
            }
            _ if expected == actual => None,
            _ => mismatch(path, expected.map(shown), actual.map(shown)),
        }
    }
}

fn order_free_key(value: &Value) -> SortKey {
    let children: Vec<_> = match value {
        Value::Array(items) => {
            let mut keys: Vec<_> = items.iter().map(order_free_key).collect();
            keys.sort();
            keys
        }
        Value::Object(entries) => {
            let sorted: std::collections::BTreeMap<_, _> = entries.iter().collect();
            sorted
                .into_iter()
                .flat_map(|(key, item)| [(vec![key.clone()], vec![]), order_free_key(item)])
                .collect()
        }
        scalar => return sort_key([scalar.to_string().as_str()].into_iter()),
    };
    let (words, numbers): (Vec<_>, Vec<_>) = children.into_iter().unzip();
    (words.concat(), numbers.concat())
}

fn shown(value: &Value) -> String {
    let text = value.to_string();
    let end = text.floor_char_boundary(120);
    format!("{}{}", &text[..end], if end < text.len() { "..." } else { "" })
}
