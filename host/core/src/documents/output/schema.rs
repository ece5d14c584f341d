//! Generates the JSON Schemas from the document types. `schemas/` holds generated copies.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema, schema_for};
use serde_json::{Map, Value, json};

use super::*;
use crate::documents::{CaseFile, CheckResult, PairRecord, TaskFile, Trace, jobs, publish, snapshot, usage};

type Definition = fn(&mut SchemaGenerator) -> Schema;

/// The name of each output schema, and the documents that it accepts.
const OUTPUTS: &[(&str, &[Definition])] = &[
    ("error", &[define::<ErrorOutput>]),
    ("gate", &[define::<VerdictOutput>, define::<NoRunOutput>]),
    ("forge", &[define::<VerdictOutput>, define::<NoRunOutput>]),
    ("demo", &[define::<DemoOutput>]),
    ("check", &[define::<CheckResult>]),
    ("exec", &[define::<ExecOutput>]),
    ("trace", &[define::<Trace>]),
    ("task-new", &[define::<TaskNewOutput>]),
    ("task-test", &[define::<TaskTestOutput>]),
    ("task-derive", &[define::<TaskDeriveOutput>]),
    ("audit", &[define::<AuditOutput>, define::<AuditPlanOutput>]),
    ("bench", &[define::<BenchOutput>, define::<jobs::CostEstimate>]),
    ("status", &[define::<StatusOutput>]),
    ("show", &[define::<ShowSkillOutput>, define::<RunSummary>, define::<PairRecord>]),
    ("publish", &[define::<PublishOutput>]),
    ("evidence", &[define::<publish::PublishedEvidence>]),
    ("rollout-problems", &[define::<RolloutProblemsOutput>]),
    ("rollout-score", &[define::<RolloutScoreOutput>]),
    ("compose", &[define::<jobs::ComposeResult>, define::<ComposeErrorOutput>]),
    ("suggest", &[define::<SuggestOutput>, define::<SuggestEachOutput>]),
    ("lint", &[define::<LintOutput>]),
    ("accept", &[define::<AcceptOutput>]),
    ("reject", &[define::<RejectOutput>]),
    ("rollback", &[define::<RollbackOutput>]),
    ("retire", &[define::<RetireOutput>]),
    ("report", &[define::<ReportOutput>]),
    ("add", &[define::<AddOutput>]),
    ("rebuild", &[define::<RebuildOutput>]),
    ("info", &[define::<InfoOutput>]),
    ("feedback", &[define::<usage::UsageEvent>]),
    ("snapshot", &[define::<snapshot::SnapshotSummary>]),
    ("gc", &[define::<snapshot::GarbageCollectionResult>]),
    ("doctor", &[define::<DoctorOutput>]),
    ("install", &[define::<InstallOutput>]),
    ("uninstall", &[define::<UninstallOutput>]),
    ("completions", &[define::<CompletionsOutput>]),
];

fn define<T: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    generator.subschema_for::<T>()
}

pub fn list_schema_names() -> Vec<&'static str> {
    ["task", "case"].into_iter().chain(OUTPUTS.iter().map(|(name, _)| *name)).collect()
}

/// Returns `None` if `name` is not in [`list_schema_names`].
pub fn generate_schema(name: &str) -> Option<Schema> {
    match name {
        "task" => Some(schema_for!(TaskFile)),
        "case" => Some(schema_for!(CaseFile)),
        _ if list_schema_names().contains(&name) => {
            let mut schema = generate_output_schema();
            schema.insert("$ref".into(), format!("#/$defs/{name}").into());
            Some(schema)
        }
        _ => None,
    }
}

/// Returns the definitions of all outputs, without a root `$ref`.
pub fn generate_output_schema() -> Schema {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut definitions = Map::<String, Value>::new();
    for &(name, documents) in OUTPUTS {
        let schemas: Vec<_> = documents.iter().map(|define| define(&mut generator)).collect();
        let schema = if let [schema] = &schemas[..] { json!(schema) } else { json!({"anyOf": schemas}) };
        definitions.insert(name.into(), schema);
    }
    definitions.extend(generator.take_definitions(true));
    json_schema!({
        "$schema": generator.settings().meta_schema,
        "title": "What skill-forge prints with --json",
        "description": "Refer to one command as #/$defs/NAME. Names with a capital are shared parts. Later releases may add fields.",
        "$defs": definitions,
    })
}
