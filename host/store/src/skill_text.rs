//! Converts a skill's files to redacted, size-limited text for evidence and reports.

use forge_core::documents::SkillText;
use forge_core::skill::Skill;
use forge_trace::Redactor;
use forge_util::text;

const MAX_FILE_BYTES: usize = 40_000;
const MAX_FILES: usize = 30;

pub fn redact_skill_text(skill: &Skill, redactor: &Redactor) -> SkillText {
    let mut files: Vec<_> = skill.files.files().collect();
    files.sort_by_key(|(path, _)| (path.as_os_str() != "SKILL.md", !path.starts_with("scripts")));
    let included = files.iter().take(MAX_FILES).map(|(path, bytes)| {
        let contents = match text::decode(bytes).filter(|text| !text.contains('\0')) {
            _ if forge_trace::is_secret_file(path) => "(left out: it may hold secrets)\n".into(),
            // Redact before truncating, since a truncated secret no longer matches its pattern.
            Some(text) => text::truncate_middle(&redactor.redact_text(&text), MAX_FILE_BYTES).into_owned(),
            None => format!("({} bytes, not text)\n", bytes.len()),
        };
        (redactor.redact_text(&path.to_string_lossy()), contents)
    });
    SkillText { files: included.collect(), left_out: files.len().saturating_sub(MAX_FILES) }
}
