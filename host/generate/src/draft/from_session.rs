//! Drafts a skill for an author's task without a model, from the session's commands that are needed for its result.

use forge_core::skill::{SKILL_DIR_VARIABLE, Skill};
use forge_eval::task::{Case, Checker};
use forge_eval::trial::script::{self, Step};
use forge_eval::trial::{Arm, EpisodeRunner};
use forge_util::Result;
use forge_util::tree::Tree;
use regex::Regex;

use crate::draft::entry_point::ENTRY_POINT;
use crate::draft::skill_text;
use crate::draft::types::{Draft, DraftInput, Invocation};

const SCRIPT_SUFFIXES: [&str; 5] = [".py", ".sh", ".awk", ".sed", ".jq"];
const QUOTED_PROMPT_BYTES: usize = 1200;

/// Returns the draft that bundles the session's scripts first. Empty if the commands solve no development case.
pub fn from_session(runner: &EpisodeRunner<'_>, input: &DraftInput<'_>) -> Result<Vec<Draft>> {
    // A model judge would cost a call for each subset of the commands.
    if matches!(runner.task.checker, Checker::Judge) {
        return Ok(Vec::new());
    }
    let _span = tracing::info_span!("draft_from_session").entered();
    let all_steps = script::extract_steps(input.source);
    let mut solved = Vec::new();
    for case in input.development {
        solved.extend(solves_case(runner, &all_steps, case)?.then_some(case));
    }
    if solved.is_empty() {
        return Ok(Vec::new());
    }
    let (steps, _) = script::minimize_steps(all_steps, |steps| {
        let solves_next = |all_solved, case: &&Case| Ok(all_solved && solves_case(runner, steps, case)?);
        solved.iter().try_fold(!steps.is_empty(), solves_next)
    })?;
    let mut layouts = vec![build_files(&steps, true), build_files(&steps, false)];
    layouts.dedup();
    Ok(layouts.into_iter().map(|files| build_draft(runner, input, files)).collect())
}

fn solves_case(runner: &EpisodeRunner<'_>, steps: &[Step], case: &Case) -> Result<bool> {
    let spec = runner.build_spec(case, &Arm::default(), runner.sandbox);
    let mut episode = runner.runtime().start(&spec)?;
    let outputs = script::replay_steps(&mut *episode, steps, spec.limits.timeout)?;
    let answer = outputs.last().map(|last| String::from_utf8_lossy(&last.combined)).unwrap_or_default();
    Ok(runner.check_episode(case, &mut *episode, &answer, runner.sandbox)?.passed)
}

/// With `bundle`, the scripts that the session wrote go into `scripts/`, not into the user's directory.
fn build_files(steps: &[Step], bundle: bool) -> Tree {
    let (mut files, mut commands, mut rewrites) = (Tree::default(), Vec::new(), Vec::new());
    for step in steps {
        match step {
            Step::File { path, text } if bundle && SCRIPT_SUFFIXES.iter().any(|end| path.ends_with(end)) => {
                let name = path.rsplit('/').next().unwrap_or(path);
                let name = if ENTRY_POINT.ends_with(&format!("/{name}")) { "steps.sh" } else { name };
                files.add_file(format!("scripts/{name}"), text.as_str(), true);
                let pattern = format!(r#"(^|[\s;&|(])['"]?(?:\./)?{}['"]?($|[\s;&|)])"#, regex::escape(path));
                let replacement = format!("${{1}}\"$$scripts/{name}\"$2");
                rewrites.extend(Regex::new(&pattern).map(|pattern| (pattern, replacement)));
            }
            step => commands.push(step.clone()),
        }
    }
    let mut bash = script::to_bash(&commands);
    for (pattern, replacement) in &rewrites {
        bash = pattern.replace_all(&bash, replacement).into_owned();
    }
    let locate = if rewrites.is_empty() { "" } else { "scripts=$(cd \"$(dirname \"$0\")\" && pwd)\n" };
    files.add_file(ENTRY_POINT, format!("#!/usr/bin/env bash\n{locate}{bash}"), true);
    files
}

fn build_draft(runner: &EpisodeRunner<'_>, input: &DraftInput<'_>, files: Tree) -> Draft {
    let command = format!("bash {SKILL_DIR_VARIABLE}/{ENTRY_POINT}");
    let request = &input.source.prompt;
    let body = format!(
        "The task: {}\n{}\n\n{}",
        skill_text::quote_request(request, QUOTED_PROMPT_BYTES),
        skill_text::format_file_lists(runner, input),
        skill_text::format_usage(&command),
    );
    let skill = Skill::new(input.name, &skill_text::format_description(input.name, request), &body, files);
    let commands = input.development.iter().map(|case| (case.prompt.clone(), command.clone())).collect();
    Draft { skill, origin: "session", invocation: Invocation::ByPrompt(commands) }
}
