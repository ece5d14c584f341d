//! `compose`, `rebuild`, `info`, `feedback` and `add`.

mod add;
mod compose;
mod embedding;
mod llm;

use serde_json::Value;

use crate::support::TestEnvironment;

const SKILLS_DIRECTORY: &str = "home/.hermes/skills";
const MERGE_QUERY: &str = "merge these two PDFs";

fn write_skill(test_env: &TestEnvironment, directory: &str, description: &str) {
    let name = directory.rsplit('/').next().unwrap();
    let document = format!("---\nname: {name}\ndescription: {description}\n---\nWork step by step.\n");
    test_env.write(&format!("{directory}/SKILL.md"), document);
}

fn add_skill_library(test_env: TestEnvironment) -> TestEnvironment {
    for (name, description) in [
        ("pdf-merge", "Merge several PDF documents into one."),
        ("pdf-forms", "Fill in the fields of a PDF form."),
        ("postgres-schema", "Design a Postgres database schema and its migrations."),
        ("browser-tests", "Write browser tests with Playwright."),
        ("fanyi", "把中文文档翻译成英文，保留格式。"),
    ] {
        write_skill(&test_env, &format!("{SKILLS_DIRECTORY}/{name}"), description);
    }
    test_env
}

fn list_skill_names(result: &Value) -> Vec<&str> {
    result["skills"].as_array().unwrap().iter().map(|skill| skill["name"].as_str().unwrap()).collect()
}

/// Returns the name of the top-ranked skill for `query`, or an empty string.
fn get_top_skill(test_env: &TestEnvironment, query: &str) -> String {
    list_skill_names(&test_env.run_json(&["compose", query], 0))
        .first()
        .copied()
        .unwrap_or_default()
        .to_owned()
}
