//! The formats of `task.yaml` and `case.yaml`, and the results of checking a task.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value, json};

use super::SandboxKind;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "task.yaml", extend(
    "not" = {"required": ["checker", "check_command"]},
    "if" = {"properties": {"checker": {"const": "expect"}, "check_command": false}},
    "then" = {"properties": {"settings": build_expect_settings_schema()}},
))]
pub struct TaskFile {
    #[schemars(extend("const" = 1))]
    pub version: u32,
    /// The task's name.
    #[schemars(extend("type" = ["string", "number"]))]
    pub name: String,
    /// What the agent is asked, in cases that have no prompt of their own.
    #[serde(default)]
    pub prompt: String,
    /// Documentation for readers. The program does not use it.
    #[serde(default)]
    pub description: String,
    /// expect (the default), judge, or the path of a .wasm or .py file.
    pub checker: Option<String>,
    /// Instead of a checker: a command that must exit with 0.
    pub check_command: Option<String>,
    /// Instead of cases/: a .wasm or .py file that writes one case for a seed.
    pub generator: Option<String>,
    /// The criteria by which a judge compares the two arms' prose.
    #[serde(default, deserialize_with = "deserialize_texts")]
    #[schemars(schema_with = "build_texts_schema")]
    pub rubric: Vec<String>,
    /// The flaws that `task test` allows the checker to accept: changed, cut or missing.
    #[serde(default, deserialize_with = "deserialize_texts")]
    #[schemars(schema_with = "build_texts_schema")]
    pub tolerates: Vec<String>,
    /// Passed to a checker component.
    #[serde(default)]
    pub settings: Map<String, Value>,
    /// Extra commands for the agent, each the path of a .wasm or .py file.
    #[serde(default)]
    pub tools: BTreeMap<String, String>,
    /// Only the user can allow native.
    #[serde(default)]
    pub sandbox: SandboxKind,
    #[serde(default)]
    pub limits: AgentLimits,
}

/// An agent's limits for one case. Exceeding one counts as the agent's failure.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentLimits {
    /// The maximum number of model replies for a case. The default is 30.
    #[schemars(range(min = 1))]
    pub turns: usize,
    /// The timeout of each command. The default is 60.
    #[schemars(range(min = 1))]
    pub seconds: u64,
}

impl Default for AgentLimits {
    fn default() -> Self {
        Self { turns: 30, seconds: 60 }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "case.yaml", extend("type" = ["object", "null"]))]
pub struct CaseFile {
    /// Replaces the task's prompt.
    pub prompt: Option<String>,
    /// The default is happy.
    #[schemars(with = "String")]
    #[schemars(extend("enum" = ["happy", "edge", "error", "Happy", "Edge", "Error", "HAPPY", "EDGE", "ERROR"]))]
    pub kind: CaseKind,
    /// What the agent's last message must state.
    #[serde(deserialize_with = "deserialize_texts")]
    #[schemars(schema_with = "build_texts_schema")]
    pub answer: Vec<String>,
    /// Paths or globs that must not exist at the end.
    #[serde(deserialize_with = "deserialize_texts")]
    #[schemars(schema_with = "build_texts_schema")]
    pub absent: Vec<String>,
    /// Statements in prose, for the judge.
    #[serde(deserialize_with = "deserialize_texts")]
    #[schemars(schema_with = "build_texts_schema")]
    pub assertions: Vec<String>,
    /// The value of each of the task's parameters in this case's prompt.
    pub arguments: BTreeMap<String, String>,
    /// Whether the case is tried before the others of its kind, as the user's own case and counter-examples are.
    pub required: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum CaseKind {
    #[default]
    #[serde(alias = "Happy", alias = "HAPPY")]
    Happy,
    #[serde(alias = "Edge", alias = "EDGE")]
    Edge,
    #[serde(alias = "Error", alias = "ERROR")]
    Error,
}

impl CaseKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A checker's verdict on one workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub passed: bool,
    #[serde(default)]
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
}

impl CheckResult {
    pub fn new(passed: bool, reason: impl Into<String>) -> Self {
        Self { passed, reason: reason.into(), score: None }
    }
}

/// A defect that `task test` injects into a correct result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    Untouched,
    Missing,
    Changed,
    Cut,
    LeftOver,
    NoAnswer,
}

impl Flaw {
    pub fn label(self) -> &'static str {
        match self {
            Self::Untouched => "an untouched workspace",
            Self::Missing => "an output missing",
            Self::Changed => "one value changed",
            Self::Cut => "an output cut in half",
            Self::LeftOver => "a file left that should be gone",
            Self::NoAnswer => "an answer that states nothing",
        }
    }
}

/// The checker's response to one correct or flawed result.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Probe {
    pub case: String,
    /// Null for the reference result.
    pub flaw: Option<Flaw>,
    pub file: Option<String>,
    /// Whether the checker passed the reference result, or failed the flawed one.
    pub ok: bool,
    pub reason: String,
}

/// Reads one scalar or a list of scalars as text: `answer: 42` means `["42"]`.
fn deserialize_texts<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    use serde_yaml::Value;
    let to_text = |value| match value {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        Value::Bool(boolean) => Ok(boolean.to_string()),
        _ => Err(D::Error::custom("expected text, a number, or a list of them")),
    };
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(Vec::new()),
        Value::Sequence(values) => values.into_iter().map(to_text).collect(),
        value => Ok(vec![to_text(value)?]),
    }
}

fn build_texts_schema(_: &mut SchemaGenerator) -> Schema {
    let item = json!({"type": ["string", "number", "boolean"]});
    json_schema!({"type": ["string", "number", "boolean", "array", "null"], "items": item})
}

/// Returns the schema of the settings that `checkers/expect` parses.
fn build_expect_settings_schema() -> Value {
    let object = |fields| json!({"type": "object", "properties": fields, "additionalProperties": false});
    let list = |about| json!({"description": about, "type": "array", "items": {"type": "string"}});
    let tolerance = json!({"description": "How far numbers may differ.", "type": "number", "minimum": 0});
    let order = json!({"description": "Of rows, lines and list items.", "enum": ["strict", "any"]});
    let formats = ["json", "jsonl", "yaml", "toml", "ini", "xml", "csv", "text", "lines", "bytes"];
    let rule = object(json!({"format": {"enum": formats}, "order": order, "tolerance": tolerance}));
    object(json!({
        "tolerance": tolerance,
        "order": order,
        "extra_files": {"enum": ["allow", "top-level", "forbid"]},
        "may_change": list("Inputs that the agent may edit or remove."),
        "files": {"description": "Rules for some files only, by path or glob.", "type": "object", "additionalProperties": rule},
        "answer": list("What the agent's last message must state."),
        "absent": list("Paths or globs that must not exist at the end."),
    }))
}
