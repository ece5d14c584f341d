//! The web and MCP tools that a session used, offered again and answered from its recordings.

use forge_core::documents::RecordedToolCall;
use forge_model::Tool;
use forge_sandbox::recorded::CALL_TOOL;
use forge_util::text::shell_quote;
use serde_json::{Map, Value, json};

/// A transcript holds no schemas, so each is inferred from the arguments that the tool was given.
pub fn infer_schemas(uses: &[RecordedToolCall]) -> Vec<Tool> {
    let mut tools: Vec<Tool> = Vec::new();
    for RecordedToolCall { name, args, file } in uses {
        if tools.iter().any(|tool| tool.name == *name) {
            continue;
        }
        let calls = uses.iter().filter(|other| other.name == *name);
        let examples: Vec<_> = calls.map(|call| json!(call.args).to_string()).collect();
        let description = match file {
            Some(_) => format!("Looks something up. Arguments that work: {}", examples.join(" or ")),
            None => "Sends or saves something.".into(),
        };
        let properties: Map<_, _> = args.iter().map(|(key, arg)| (key.clone(), infer_schema(arg))).collect();
        let parameters =
            json!({"type": "object", "properties": properties, "required": Vec::from_iter(args.keys())});
        tools.push(Tool { name: name.clone(), description, parameters });
    }
    tools
}

fn infer_schema(value: &Value) -> Value {
    match value {
        Value::Null | Value::String(_) => json!({"type": "string"}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Number(_) => json!({"type": "number"}),
        Value::Array(_) => json!({"type": "array", "items": infer_schema(&value[0])}),
        Value::Object(_) => json!({"type": "object"}),
    }
}

pub fn build_command(name: &str, args: &Map<String, Value>) -> String {
    format!("{CALL_TOOL} {} {}", shell_quote(name), shell_quote(&json!(args).to_string()))
}
