//! Parses a case that a model proposed, and drops the checks that its prompt and files do not support.

use std::path::{Component, Path};

use forge_core::documents::{CaseKind, TextChecks};
use forge_eval::task::Case;
use forge_util::tree::Tree;
use serde_json::{Value, json};

const MAX_FACTS: usize = 3;
/// A longer fact is a phrase, which a correct result may word differently.
const MAX_FACT_WORDS: usize = 4;
/// Each format, and the phrases with which a user requests it.
const FORMATS: [(&str, &[&str]); 3] =
    [("json", &["json"]), ("list", &["bullet", "numbered list"]), ("table", &["table"])];

pub struct ProposedCase {
    name: String,
    kind: CaseKind,
    prompt: String,
    input: Tree,
    checks: TextChecks,
    pub assertions: Vec<String>,
}

impl ProposedCase {
    pub fn schema() -> Value {
        let text = json!({"type": "string"});
        let texts = json!({"type": "array", "items": text});
        let file = json!({"type": "object", "properties": {"path": text, "content": text}, "required": ["path", "content"]});
        let properties = json!({
            "prompt": text, "files": {"type": "array", "items": file}, "facts": texts, "result_file": text,
            "max_words": {"type": "integer"}, "format": text, "assertions": texts,
        });
        json!({"type": "object", "properties": properties, "required": ["prompt", "files", "facts"]})
    }

    /// Returns `None` if `value` has no prompt, or has a file path that is invalid or conflicts with another.
    pub fn parse(name: String, kind: CaseKind, value: &Value, user_request: &str) -> Option<Self> {
        let prompt = value["prompt"].as_str().map(str::trim).filter(|prompt| !prompt.is_empty())?.to_owned();
        let (mut input, mut source_text) = (Tree::default(), prompt.clone());
        for file in get_items(&value["files"]) {
            let (path, content) = (file["path"].as_str().and_then(validate_path)?, file["content"].as_str()?);
            if input.file(path).is_some() || input.has_path_conflict(Path::new(path)) {
                return None;
            }
            input.add_file(path, content, false);
            source_text.extend(["\n", content]);
        }
        let (source_text, request) =
            (source_text.to_lowercase(), format!("{prompt}\n{user_request}").to_lowercase());
        let is_fact = |fact: &String| {
            fact.split_whitespace().count() <= MAX_FACT_WORDS && source_text.contains(&fact.to_lowercase())
        };
        let numbers: Vec<u64> =
            request.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect();
        let requested =
            FORMATS.iter().filter(|(_, phrases)| phrases.iter().any(|phrase| request.contains(phrase)));
        let result_file = value["result_file"].as_str().and_then(validate_path);
        let is_word_limit = |limit: &u64| *limit > 0 && numbers.contains(limit) && request.contains("word");
        let checks = TextChecks {
            facts: get_strings(&value["facts"]).filter(is_fact).take(MAX_FACTS).collect(),
            result_file: result_file.filter(|path| prompt.contains(path)).map(str::to_owned),
            max_words: value["max_words"].as_u64().filter(is_word_limit),
            format: requested.map(|(name, _)| *name).find(|name| value["format"] == *name),
        };
        let assertions = get_strings(&value["assertions"]).collect();
        Some(Self { name, kind, prompt, input, checks, assertions })
    }

    pub fn from_eval(name: String, case: &Case, input: Tree) -> Self {
        let (prompt, assertions) = (case.prompt.clone(), case.assertions.clone());
        Self { name, kind: case.kind, prompt, input, checks: TextChecks::default(), assertions }
    }

    pub fn has_facts(&self) -> bool {
        !self.checks.facts.is_empty()
    }

    pub fn compute_key(&self) -> (String, String) {
        (self.prompt.clone(), self.input.hash())
    }

    pub fn add_to(&self, task: &mut Tree) {
        let directory = Path::new("cases").join(&self.name);
        let case = json!({"kind": self.kind, "prompt": self.prompt, "assertions": self.assertions});
        task.add_file(directory.join("case.yaml"), format_yaml(&case), false);
        task.add_file(directory.join("expected/checks.json"), format!("{:#}\n", json!(self.checks)), false);
        let input = directory.join("input");
        task.0.extend(self.input.0.iter().map(|(path, entry)| (input.join(path), entry.clone())));
    }
}

pub fn format_yaml(value: &Value) -> String {
    serde_yaml::to_string(value).expect("every JSON value serializes as YAML")
}

/// Returns the trimmed `path`, if it stays inside the directory that it is joined to.
fn validate_path(path: &str) -> Option<&str> {
    let path = path.trim().trim_start_matches("./");
    let is_normalized = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    let is_valid = (1..200).contains(&path.len()) && !path.ends_with(['/', '.']);
    (is_normalized && is_valid && !path.contains(char::is_control)).then_some(path)
}

fn get_items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Also accepts numbers, because models leave them unquoted.
fn get_strings(value: &Value) -> impl Iterator<Item = String> {
    let text = |item: &Value| {
        item.as_str().map(|text| text.trim().to_owned()).or(item.as_number().map(ToString::to_string))
    };
    get_items(value).filter_map(text).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(value: Value) -> Option<TextChecks> {
        ProposedCase::parse("a".into(), CaseKind::Happy, &value, "").map(|case| case.checks)
    }

    #[test]
    fn unsupported_checks_are_dropped() {
        let case = |prompt: &str| {
            json!({
                "prompt": prompt, "files": [{"path": "./a.txt", "content": "Ines paid 420."}],
                "facts": ["ines", 420, "Tomas"], "result_file": "out.md", "max_words": 50, "format": "list",
            })
        };
        let facts = vec!["ines".to_owned(), "420".to_owned()];
        let expected = TextChecks { facts: facts.clone(), ..TextChecks::default() };
        assert_eq!(parse(case("Sum up a.txt.")), Some(expected));
        let result_file = Some("out.md".into());
        let expected = TextChecks { facts, result_file, max_words: Some(50), format: Some("list") };
        assert_eq!(parse(case("Sum up a.txt in out.md, as bullets of 50 words in all.")), Some(expected));
    }

    #[test]
    fn path_outside_the_workspace_rejects_the_case() {
        for path in ["../a", "/etc/a", "a/../../b", "", "a/"] {
            let case = json!({"prompt": "Read it.", "files": [{"path": path, "content": ""}]});
            assert_eq!(parse(case), None, "{path}");
        }
    }
}
