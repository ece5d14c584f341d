//! Reads the agentskills `evals/evals.json` as a task that a model judges.

use std::path::{Component, Path, PathBuf};

use forge_core::documents::CaseFile;
use forge_util::tree::Tree;
use forge_util::{IoContext, Result, files, limits};
use serde::Deserialize;
use serde_json::Value;

use super::Case;
use super::error::TaskError;
use super::paths::check_inside;

#[derive(Deserialize)]
struct EvalsFile {
    #[serde(default)]
    skill_name: String,
    evals: Vec<Eval>,
}

#[derive(Deserialize)]
struct Eval {
    id: Option<Value>,
    #[serde(alias = "question", alias = "query")]
    prompt: String,
    #[serde(alias = "ground_truth")]
    expected_output: Option<String>,
    #[serde(default)]
    files: Vec<PathBuf>,
    #[serde(default, alias = "expectations", alias = "expected_behavior")]
    assertions: Vec<Value>,
}

/// Returns the task's name and its cases. If `is_judged`, each case must have an assertion.
pub fn load_cases(path: &Path, is_judged: bool) -> Result<(String, Vec<Case>)> {
    let text = files::read_text(path, limits::SETTINGS_BYTES)?;
    let parsed = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(&text).map(|evals| EvalsFile { skill_name: String::new(), evals }),
        false => serde_json::from_str(&text),
    };
    let parsed = parsed.map_err(|source| TaskError::InvalidEvals { path: path.into(), source })?;
    if parsed.evals.len() > limits::TASK_CASES {
        return Err(TaskError::TooManyCases { path: path.into() }.into());
    }
    let evals_directory = path.canonicalize().reading(path)?.parent().map(Path::to_owned).unwrap_or_default();

    let cases = parsed.evals.into_iter().enumerate().map(|(index, eval)| {
        let name = eval.id.as_ref().map_or((index + 1).to_string(), extract_text);
        let mut assertions: Vec<String> = eval.assertions.iter().map(extract_text).collect();
        if assertions.is_empty() {
            assertions.extend(eval.expected_output.map(|output| format!("The result is: {output}")));
        }
        if assertions.is_empty() && is_judged {
            return Err(TaskError::NoAssertions { path: path.into(), name }.into());
        }
        let input = files::create_scratch_dir()?;
        read_input_files(&evals_directory, &eval.files, &eval.prompt)?.write(input.path())?;
        let file = CaseFile { prompt: Some(eval.prompt), assertions, ..CaseFile::default() };
        Ok(Case::new(name, file, Some(input.path().into()), None)?.with_scratch(input))
    });
    let name = if parsed.skill_name.is_empty() { "evals".into() } else { parsed.skill_name };
    Ok((name, cases.collect::<Result<_>>()?))
}

/// An assertion is a string, or an object that holds one.
fn extract_text(value: &Value) -> String {
    let nested = ["text", "description", "assertion"].iter().find_map(|key| value[key].as_str());
    value.as_str().or(nested).map_or_else(|| value.to_string(), str::to_owned)
}

/// `paths` are relative to the skill's directory or to `evals/`. Each file gets the path that `prompt` names.
fn read_input_files(evals_directory: &Path, paths: &[PathBuf], prompt: &str) -> Result<Tree> {
    let skill_directory =
        evals_directory.parent().filter(|_| evals_directory.ends_with("evals")).unwrap_or(evals_directory);
    let mut tree = Tree::default();
    for path in paths {
        let in_skill = skill_directory.join(path);
        let source = if in_skill.exists() { in_skill } else { evals_directory.join(path) };
        check_inside(skill_directory, &source)?;
        let parts: Vec<_> = path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let mut suffixes = (0..parts.len()).map(|start| parts[start..].iter().collect::<PathBuf>());
        let mentioned = suffixes.clone().find(|suffix| prompt.contains(&*suffix.to_string_lossy()));
        let target = mentioned.or(suffixes.next_back()).unwrap_or_default();
        if source.is_dir() {
            let entries = Tree::read(&source, limits::SKILL_BYTES, |_| true)?.0;
            tree.0.extend(entries.into_iter().map(|(relative, entry)| (target.join(relative), entry)));
        } else {
            tree.add_file(target, files::read(&source, limits::SKILL_BYTES)?, false);
        }
    }
    Ok(tree)
}
