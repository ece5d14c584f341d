//! The problem for a policy: write a skill, given a few development cases with their results.

use std::ops::Range;

use forge_core::documents::{ChatMessage, RolloutProblem};
use forge_eval::task::{Case, CaseQueue, Checker, Task};
use forge_sandbox::Runtime;
use forge_trace::Redactor;
use forge_util::{Result, text};

const SYSTEM_PROMPT: &str = r#"You write a skill: instructions, and scripts if they help, for another AI agent.
That agent will get requests like the examples, on other files, with the body of your SKILL.md after the request.
It has bash, the usual text tools and Python 3 with its standard library, and no network.
Your reward is how much more often it gets the right result, and in how few tool calls, than without your skill.
A skill that quotes the examples' results, or praises itself, earns nothing.

Reply with the skill's files in this form. ${HERMES_SKILL_DIR} stands for the skill's folder.

<file path="SKILL.md">
---
name: lower-case-with-hyphens
description: What it does, and when to use it.
---
The instructions, such as the one command to run:

python3 ${HERMES_SKILL_DIR}/scripts/run.py
</file>
<file path="scripts/run.py">
The script.
</file>"#;

const MAX_EXAMPLES: usize = 3;
const MAX_FILES: usize = 6;
const MAX_FILE_BYTES: usize = 600;

forge_util::define_error! {
    enum RolloutError {
        #[error("task {task} is judged by a model, which a policy can learn to exploit")]
        ModelJudged { task: String } => Input("Train on tasks with a checker."),
        #[error("task {task} has too few cases to show some and hold others out")]
        TooFewCases { task: String } => Input("Add cases, or name a `generator`."),
    }
}

/// Removes the cases that a problem may show. The rest of `queue` is held out.
pub(super) fn take_example_cases(task: &Task, queue: &mut CaseQueue<'_>) -> Result<Vec<Case>> {
    if matches!(task.checker, Checker::Judge) {
        return Err(RolloutError::ModelJudged { task: task.name.clone() }.into());
    }
    let cases = queue.take_development()?;
    if cases.is_empty() || queue.fill_to(1)? == 0 {
        return Err(RolloutError::TooFewCases { task: task.name.clone() }.into());
    }
    Ok(cases)
}

/// Returns one problem for each seed. Calls no model, and shows no held-out case.
pub fn generate_problems(
    task: &Task,
    runtime: &Runtime,
    redactor: &Redactor,
    seeds: Range<u64>,
) -> Result<Vec<RolloutProblem>> {
    let cases = take_example_cases(task, &mut CaseQueue::new(task, runtime)?)?;
    let examples: Vec<_> = cases.iter().map(|case| format_example(case, redactor)).collect::<Result<_>>()?;
    let problem = |seed: u64| {
        // The queue interleaves the kinds, so neighbours differ in kind.
        let shown = examples.iter().cycle().skip((seed % examples.len() as u64) as usize);
        let shown: Vec<_> = shown.take(MAX_EXAMPLES.min(examples.len())).map(String::as_str).collect();
        let messages = [("system", SYSTEM_PROMPT.to_owned()), ("user", shown.join("\n"))];
        RolloutProblem { seed, messages: messages.map(|(role, content)| ChatMessage { role, content }) }
    };
    Ok(seeds.map(problem).collect())
}

fn format_example(case: &Case, redactor: &Redactor) -> Result<String> {
    let mut example = format!("# Example\nRequest: {}\n", redactor.redact_text(&case.prompt));
    for (label, directory) in [("Input", &case.input), ("Result", &case.expected)] {
        let tree = forge_trace::read_without_secret_files(directory)?;
        for (path, bytes) in tree.files().take(MAX_FILES) {
            // Redacted before clipping, since a truncated secret is not recognised.
            let contents =
                text::decode(bytes).map_or("(not text)".into(), |contents| redactor.redact_text(&contents));
            let path = redactor.redact_text(&path.to_string_lossy());
            let contents = text::truncate_middle(contents.trim_end(), MAX_FILE_BYTES);
            example += &format!("## {label} {path}\n{contents}\n");
        }
    }
    for (label, values) in [("The answer must state", &case.answer), ("These must not exist", &case.absent)] {
        if !values.is_empty() {
            example += &format!("## {label}\n{}\n", redactor.redact_text(&values.join("\n")));
        }
    }
    Ok(example)
}
