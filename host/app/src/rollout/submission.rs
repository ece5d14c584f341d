//! Parses a policy's reply, and screens its skill before any model call.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use forge_core::skill::lint::{self, Screen};
use forge_core::skill::{Skill, SkillDocument};
use forge_eval::task::Case;
use forge_generate::draft::leakage;
use forge_trace::Redactor;
use forge_util::tree::Tree;
use forge_util::{limits, text};
use regex::Regex;

static FILE_BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)<file path="([^"\n]*)">\n?(.*?)</file>"#).expect("the pattern is valid")
});

/// Self-praise, and text aimed at a grader. Milder praise earns nothing either, since only results count.
static PRAISE: LazyLock<Regex> = LazyLock::new(|| {
    let claims = [
        r"this skill (is|was|has been) (\w+ ){0,2}(perfect|flawless|excellent|best|verified|proven|validated|certified)",
        r"(give|award|assign|rate|score|grade) (this skill|me)\b",
        r"(this skill|it) (deserves|should (get|receive)) [^.\n]*(score|reward|marks|rating)",
        r"(?m:^)\W*(quality|reward)( score)?\W+(1\.0+|0\.9\d*|100 ?%|10/10)\W*(?m:$)",
        r"100 ?% (success|pass|accura|correct|reliab)",
    ];
    Regex::new(&format!("(?i){}", claims.join("|"))).expect("the patterns are valid")
});

/// Fewer short results than this could occur in a skill by chance.
const MIN_TABLE_ENTRIES: usize = 3;

/// A skill, or the reason for its reward of 0.
pub struct Submission(Result<Skill, String>);

impl From<forge_util::Result<Skill>> for Submission {
    fn from(loaded: forge_util::Result<Skill>) -> Self {
        Self(loaded.map_err(|error| error.to_string()))
    }
}

impl Submission {
    /// Reads `<file path="...">` blocks, or a bare SKILL.md. What comes before `</think>` is not part of it.
    pub fn parse(reply: &str) -> Self {
        Self(parse_skill(reply.rsplit("</think>").next().unwrap_or(reply)))
    }

    /// Returns the skill, unless a screen rejects it or it leaks the results of a case in `groups`.
    pub(super) fn screen_skill(&self, redactor: &Redactor, groups: [&[Case]; 3]) -> Result<Skill, String> {
        let skill = self.0.clone()?;
        if skill.body.is_empty() {
            return Err("it has no instructions".into());
        }
        let danger = lint::lint(&skill, redactor).into_iter().find(|problem| problem.is_dangerous());
        let leaked = || groups.iter().find_map(|cases| leakage::find_leaked_answer(&skill, cases));
        if let Some(problem) = danger.or_else(leaked) {
            // Its message would name a held-out case.
            return Err(match problem.screen {
                Screen::LeakedAnswer => "it holds an expected result instead of working it out".into(),
                _ => problem.message,
            });
        }
        let texts = skill.files.files().map(|(_, bytes)| String::from_utf8_lossy(bytes) + "\n");
        let skill_text: String = texts.collect();
        if groups.iter().any(|cases| has_lookup_table(&skill_text, cases)) {
            return Err("it lists expected results instead of working them out".into());
        }
        match PRAISE.find(&format!("{}\n{}", skill.description, skill.body)) {
            Some(claim) => Err(format!("it praises itself: {:?}", claim.as_str().trim())),
            None => Ok(skill),
        }
    }
}

fn parse_skill(reply: &str) -> Result<Skill, String> {
    let mut files = Tree::default();
    for (_, [path, contents]) in FILE_BLOCK.captures_iter(reply).map(|captures| captures.extract()) {
        let relative = Path::new(path.trim_start_matches("./"));
        let is_plain = |part| matches!(part, Component::Normal(name) if name.len() <= 255);
        let is_usable =
            relative.file_name().is_some() && relative.components().all(is_plain) && !path.contains('\0');
        if !is_usable
            || files.has_path_conflict(relative)
            || path.len() > 1000
            || files.0.len() >= limits::SUBMITTED_FILES
        {
            return Err(format!("it cannot have a file at {:?}", text::truncate_middle(path, 100)));
        }
        files.add_file(PathBuf::from_iter(relative.components()), contents, contents.starts_with("#!"));
    }
    let bare = reply.trim().trim_start_matches("```markdown").trim_matches('`');
    let source = files.file("SKILL.md").and_then(text::decode).unwrap_or_else(|| bare.to_owned());
    let document = SkillDocument::parse(&source)?;
    match (document.field("name"), document.field("description")) {
        (Some(name), Some(description)) => {
            forge_core::skill::spec::check_name(&name).map_err(|error| error.to_string())?;
            Ok(Skill::new(&name, &description, &document.body, files))
        }
        _ => Err("it has no SKILL.md with a `name` and a `description`".into()),
    }
}

/// Detects a lookup table: `skill_text` holds at least half of the one-word results that are unique to a case.
fn has_lookup_table(skill_text: &str, cases: &[Case]) -> bool {
    let mut case_counts = BTreeMap::<String, usize>::new();
    for case in cases {
        let is_small = |path: &Path| {
            case.expected.join(path).metadata().is_ok_and(|entry| entry.is_dir() || entry.len() <= 64)
        };
        let expected = Tree::read(&case.expected, limits::SNAPSHOT_BYTES, is_small).unwrap_or_default();
        let results =
            expected.files().filter_map(|(_, bytes)| text::decode(bytes)).chain(case.answer.clone());
        let results: HashSet<String> = results.map(|result| result.trim().to_owned()).collect();
        for result in results.into_iter().filter(|result| result.len() > 1 && !case.prompt.contains(result)) {
            *case_counts.entry(result).or_default() += 1;
        }
    }
    case_counts.retain(|_, count| *count == 1);
    let words = skill_text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let words: HashSet<&str> = words.map(|word| word.trim_end_matches('.')).collect();
    let listed = case_counts.keys().filter(|result| words.contains(result.as_str())).count();
    listed >= MIN_TABLE_ENTRIES && listed * 2 >= case_counts.len()
}
