//! Converts a skill for agents other than Hermes, which neither expand its variable nor have its tools.

use std::path::Path;

use forge_util::text;
use regex::{Captures, regex};

use crate::skill::{SKILL_DIR_VARIABLE, Skill};

/// The instruction that names Hermes's shell tool.
pub const TERMINAL_INSTRUCTION: &str = "Call the terminal tool with";
const RELATIVE_PATH_NOTE: &str = "The paths of this skill's files are relative to the directory of this SKILL.md. Put that \
directory in front of them, and run commands from the directory that holds the user's files.";

impl Skill {
    /// Returns a copy that works in any agent. `directory` is its absolute path there, if that is known. Otherwise its
    /// paths become relative to the skill, as in the agentskills specification. Only SKILL.md changes.
    pub fn to_portable(&self, directory: Option<&Path>) -> Self {
        let convert = |source: &str| {
            let converted = replace_variable(source, directory).replace(TERMINAL_INSTRUCTION, "Run");
            match directory {
                None if source.contains(SKILL_DIR_VARIABLE) => {
                    format!("{}\n\n{RELATIVE_PATH_NOTE}\n", converted.trim_end())
                }
                _ => converted,
            }
        };
        let mut files = self.files.clone();
        if let Some(source) = files.file("SKILL.md").and_then(text::decode)
            && let converted = convert(&source)
            && converted != source
        {
            files.add_file("SKILL.md", converted, false);
        }
        Self { body: convert(&self.body).trim_end().into(), files, ..self.clone() }
    }
}

/// Returns `source` with `directory` in the paths of the skill's files, whether it is in Hermes's form or the portable one.
pub fn resolve_skill_paths(source: &str, directory: &str) -> String {
    let Some(instructions) = source.trim_end().strip_suffix(RELATIVE_PATH_NOTE) else {
        return source.replace(SKILL_DIR_VARIABLE, directory);
    };
    let script = regex!(r#"(?m)((?:^|\b(?:bash|sh|python3?|node) +)["']?)scripts/"#);
    script
        .replace_all(instructions.trim_end(), |groups: &Captures<'_>| {
            format!("{}{directory}/scripts/", &groups[1])
        })
        .into_owned()
}

fn replace_variable(source: &str, directory: Option<&Path>) -> String {
    let directory = directory.map(Path::to_string_lossy);
    let replace = |groups: &Captures<'_>| {
        let (_, [quote, slash]) = groups.extract();
        match &directory {
            Some(path) if quote.is_empty() => format!("{}{slash}", text::shell_quote(path)),
            Some(path) => format!("{quote}{path}{slash}"),
            None if slash.is_empty() => format!("{quote}."),
            None => quote.to_owned(),
        }
    };
    regex!(r#"(["']?)\$\{HERMES_SKILL_DIR\}(/?)"#).replace_all(source, replace).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_portable_skill_has_no_hermes_variable_or_tool() {
        let body = "Call the terminal tool with this:\nbash ${HERMES_SKILL_DIR}/scripts/run.sh \"${HERMES_SKILL_DIR}/a\"";
        let skill = Skill::new("a", "Does a thing.", body, Default::default());
        for (directory, expected_body) in [
            (
                Some("/my skills/a"),
                "Run this:\nbash '/my skills/a'/scripts/run.sh \"/my skills/a/a\"".to_owned(),
            ),
            (None, format!("Run this:\nbash scripts/run.sh \"a\"\n\n{RELATIVE_PATH_NOTE}")),
        ] {
            let portable = skill.to_portable(directory.map(Path::new));
            assert_eq!(portable, Skill::new("a", "Does a thing.", &expected_body, Default::default()));
            assert_eq!(portable.to_portable(None), portable);
        }
        let resolved = resolve_skill_paths(&skill.to_portable(None).body, "/skills/a");
        assert_eq!(resolved, "Run this:\nbash /skills/a/scripts/run.sh \"a\"");
    }
}
