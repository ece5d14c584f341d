//! Writes `scripts/run.sh`, which surrounds a draft's commands with checks of their arguments and of their result.
//!
//! The checks are generated, so a weak model's script and a session's commands get the same ones.

use forge_core::documents::{DerivationRecord, ParameterKind, TaskParameter};
use forge_core::skill::SKILL_DIR_VARIABLE;
use forge_eval::task::Case;
use forge_util::text::shell_quote;
use regex::regex;

pub const ENTRY_POINT: &str = "scripts/run.sh";

const HEADER: &str = r#"#!/usr/bin/env bash
# Run this in the directory that holds the files.
set -e
fail() { echo "error: $1" >&2; exit 1; }
"#;
const CREATE_SCRATCH: &str = r#"SCRATCH=$(mktemp -d)
export SCRATCH
trap 'rm -rf "$SCRATCH"' EXIT
"#;
const FAIL_ON_HTTP_ERROR: &str = "curl() { command curl --fail --show-error \"$@\"; }\n";
const REPORT_ERROR: &str =
    "trap 'fail \"a command exited with status $?, so the task is not complete\"' ERR\n";
const CHECK_ANSWER: &str = r#"ANSWER=$(run_task "$@")
[ -n "$ANSWER" ] || fail "the commands printed no answer"
printf '%s\n' "$ANSWER"
"#;
const CHECK_CHANGES: &str = r#"BEFORE=$(list_checksums)
(run_task "$@")
CHANGED=$({ printf '%s\n' "$BEFORE"; list_checksums; } | sort | uniq -u | cut -d ' ' -f 3- | sed '/^$/d' | sort -u)
[ -n "$CHANGED" ] || fail "no file changed: nothing matched, or this was already done"
"#;
const REPORT_CHANGES: &str = r#"printf 'Changed:\n%s\n' "$CHANGED" | sed -n 1,30p
"#;

pub fn format_command<'a>(values: impl Iterator<Item = &'a String>) -> String {
    let arguments: String = values.map(|value| format!(" {}", shell_quote(value))).collect();
    format!("bash {SKILL_DIR_VARIABLE}/{ENTRY_POINT}{arguments}")
}

/// `commands` read each parameter from the exported variable of its name, or from `"$@"`. `original` is the session's case.
pub fn format_entry_point(record: &DerivationRecord, original: &Case, commands: &str) -> String {
    let mut script = format!("{HEADER}\n{}\n", format_argument_checks(&record.parameters));
    if commands.contains("SCRATCH") {
        script += CREATE_SCRATCH;
    }
    if regex!(r"\bcurl ").is_match(commands) {
        script += FAIL_ON_HTTP_ERROR;
    }
    // In a pipeline, `grep` fails when nothing matches, and `head` stops its writer. Neither is an error.
    let options = if regex!(r"\b([efz]?grep|rg|head)\b").is_match(commands) { "-e" } else { "-eo pipefail" };
    script += &format!("run_task() {{\nset {options}\n{}\n}}\n\n{REPORT_ERROR}", commands.trim_end());
    script + &format_result_check(record, original)
}

fn format_argument_checks(parameters: &[TaskParameter]) -> String {
    let usage: String =
        parameters.iter().map(|parameter| format!(" {}", parameter.name.to_uppercase())).collect();
    let count = parameters.len();
    let mut checks = format!("[ $# -eq {count} ] || fail \"got $# arguments. Usage: run.sh{usage}\"\n");
    for (TaskParameter { name, value, kind }, position) in parameters.iter().zip(1..) {
        // The session's own value must pass, whatever its kind suggests.
        let date_expectation = format!("a date in the format of {value}");
        let (condition, expectation) = match kind {
            ParameterKind::InputFile => (format!("[ -f \"${name}\" ]"), "an existing file"),
            ParameterKind::InputDirectory => (format!("[ -d \"${name}\" ]"), "an existing directory"),
            ParameterKind::Number if regex!(r"^-?[0-9]+(\.[0-9]+)?$").is_match(value) => {
                (format!(r"[[ ${name} =~ ^-?[0-9]+(\.[0-9]+)?$ ]]"), "a number")
            }
            ParameterKind::Version if regex!(r"^[0-9][-+.0-9A-Za-z]*$").is_match(value) => {
                (format!("[[ ${name} =~ ^[0-9][-+.0-9A-Za-z]*$ ]]"), "a version that starts with a digit")
            }
            // In another format, a date compares wrongly or matches nothing.
            ParameterKind::Date if regex!(r"^[0-9][-./0-9]*$").is_match(value) => {
                (format!("[[ ${name} =~ ^{}$ ]]", build_date_pattern(value)), date_expectation.as_str())
            }
            _ => (format!("[ -n \"${name}\" ]"), "non-empty"),
        };
        let label = name.to_uppercase();
        checks += &format!("export {name}=\"${{{position}}}\"\n");
        checks += &format!("{condition} || fail \"{label} must be {expectation}, got '${name}'\"\n");
    }
    let list_names = |kind| {
        parameters.iter().filter(move |parameter| parameter.kind == kind).map(|parameter| &parameter.name)
    };
    for output in list_names(ParameterKind::OutputFile) {
        for input in list_names(ParameterKind::InputFile) {
            checks += &format!(
                "[ ! \"${output}\" -ef \"${input}\" ] || fail \"'${output}' would overwrite the input\"\n"
            );
        }
        checks += &format!("mkdir -p -- \"$(dirname -- \"${output}\")\"\n");
    }
    checks
}

/// Returns the extended regular expression for dates with the separators and field widths of `date`.
fn build_date_pattern(date: &str) -> String {
    let convert = |groups: &regex::Captures<'_>| match &groups[0] {
        separator @ ("-" | "." | "/") => format!("[{separator}]"),
        digits if digits.len() <= 2 && !digits.starts_with('0') && !regex!("^[0-9]{4}").is_match(date) => {
            "[0-9]{1,2}".into()
        }
        digits => format!("[0-9]{{{}}}", digits.len()),
    };
    regex!("[0-9]+|[-./]").replace_all(date, convert).into_owned()
}

/// Runs the task in a subshell, so that its `cd` or `exit` skips no check. A file that it creates must then exist, and of the files that it edits or moves, one must differ.
fn format_result_check(record: &DerivationRecord, original: &Case) -> String {
    let has_answer = !original.answer.is_empty();
    if record.outputs.is_empty() {
        return if has_answer { CHECK_ANSWER.into() } else { "(run_task \"$@\")\necho Done.\n".into() };
    }
    let words = record.outputs.iter().map(|output| quote_output(output, &record.parameters));
    let words = Vec::from_iter(words).join(" ");
    let is_new_file = |output: &String| {
        let fill = |path: String, parameter: &TaskParameter| {
            path.replace(&format!("{{{}}}", parameter.name), &parameter.value)
        };
        let path = record.parameters.iter().fold(output.clone(), fill);
        original.expected.join(&path).is_file() && !original.input.join(&path).exists()
    };
    // A report of the files would bury the answer, if the request asks for one.
    if record.outputs.iter().all(is_new_file) {
        let report = if has_answer { "" } else { "  echo \"Wrote $OUTPUT\"\n" };
        return format!(
            "(run_task \"$@\")\nfor OUTPUT in {words}; do\n  [ -f \"$OUTPUT\" ] || fail \"$OUTPUT was not written\"\n{report}done\n"
        );
    }
    let report = if has_answer { "" } else { REPORT_CHANGES };
    format!(
        "list_checksums() {{ find {words} -name .git -prune -o -type f -exec cksum {{}} + 2>/dev/null | sed 's| [.]/| |' | sort -u; }}\n\
         {CHECK_CHANGES}{report}"
    )
}

/// Returns `output` as one shell word, in which each `{name}` expands to that parameter's variable.
fn quote_output(output: &str, parameters: &[TaskParameter]) -> String {
    let escaped = regex!(r#"[\\"$`]"#).replace_all(output, r"\$0").into_owned();
    let expand = |word: String, TaskParameter { name, .. }: &TaskParameter| {
        word.replace(&format!("{{{name}}}"), &format!("${{{name}}}"))
    };
    format!("\"{}\"", parameters.iter().fold(escaped, expand))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_argument_must_have_the_format_of_the_session() {
        let is_accepted = |session_value: &str, argument: &str| {
            let parameter =
                TaskParameter { name: "date".into(), value: session_value.into(), kind: ParameterKind::Date };
            let script = format!("{HEADER}{}", format_argument_checks(&[parameter]));
            let mut bash = std::process::Command::new("/bin/bash");
            bash.env_clear().args(["-c", &script, "run.sh", argument]).output().unwrap().status.success()
        };
        assert!(is_accepted("2026-11-15", "2027-01-05") && is_accepted("15/11/2026", "5/1/2027"));
        for argument in ["December 15, 2026", "2026/12/15", "20261215", "2026-12", "2027-1-5", ""] {
            assert!(!is_accepted("2026-11-15", argument), "{argument}");
        }
    }
}
