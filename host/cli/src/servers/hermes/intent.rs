//! Distinguishes a skill write that the user requested from one that the agent made by itself.
//!
//! A false negative costs the user one `/forge-accept`, so ambiguous messages count as not requested.

use std::sync::LazyLock;

use regex::Regex;

use super::{Role, Turn};

const VERBS: &str = "save|create|make|write|add|turn|convert|store|record|update|edit|patch|fix|change|improve\
                     |rewrite|extend|delete|remove|rename";
const NEGATIONS: [&str; 4] = ["don't ", "don’t ", "not ", "never "];

/// Returns true if the user's message requests that the skill `name` be written or changed.
pub fn is_write_requested(turn: &Turn, name: &str) -> bool {
    // Messages that Hermes generates in the user's role, including `/learn`, start with a bracket.
    let is_typed = !turn.message.starts_with('[');
    let is_learn = turn.expanded_message.starts_with("[/learn]");
    turn.role == Role::User
        && (is_learn || (is_typed && is_request(&turn.message, &turn.previous_answer, name)))
}

fn is_request(message: &str, previous_answer: &str, name: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        let english =
            format!(r"(?-u:\b)(?:{VERBS})(?-u:\b)(?P<between>[^.!?\n]{{0,80}}?)(?-u:\b)skills?(?-u:\b)");
        let other_languages = "(?:保存|创建|新建|更新|修改|写).{0,20}技能|技能.{0,6}(?:保存|更新|修改)|スキル.{0,8}(?:保存|作|更新)\
                       |스킬.{0,8}(?:저장|만들|수정)|(?:сохрани|создай|обнови).{0,40}навык\
                       |(?:guarda|crea|actualiza|salve|crie).{0,40}(?:habilidad|skill)\
                       |(?:enregistre|crée).{0,40}(?:compétence|skill)|(?:speichere|erstelle).{0,40}skill";
        let usage = r"(?-u:\b)(?:using|use|with|via|following|per|without|no|not)(?-u:\b)";
        let consent = r"^(?:yes|yep|yeah|y|sure|ok|okay|please|go ahead|do it|do that|sounds good)(?-u:\b)";
        [&english, other_languages, usage, consent].map(|pattern| Regex::new(pattern).expect("valid regex"))
    });
    let [english, other_languages, usage, consent] = &*PATTERNS;
    let contains_request = |text: &str| {
        let is_negated = |start| NEGATIONS.iter().any(|negation| text[..start].ends_with(negation));
        let mut matches = english.captures_iter(text);
        matches.any(|groups| !usage.is_match(&groups["between"]) && !is_negated(groups.get_match().start()))
            || other_languages.is_match(text)
    };
    let message = message.trim().to_lowercase();
    // A name such as `pdf` is also a word, and `csv-totals` is not.
    let normalized = if name.contains(['-', '_']) { message.replace(name, "skill") } else { message.clone() };
    contains_request(&normalized)
        || (consent.is_match(&message) && contains_request(&previous_answer.to_lowercase()))
}

#[test]
fn only_a_request_to_write_a_skill_matches() {
    let offer = "Done. Shall I save this as a skill?";
    for (message, previous, expected) in [
        ("Save that as a skill", "", true),
        ("please turn these steps into a reusable SKILL.", "", true),
        ("Fix the typo in csv-totals", "", true),
        ("把这个保存为技能", "", true),
        ("yes please", offer, true),
        ("no thanks", offer, false),
        ("yes", "Shall I go on?", false),
        ("Write the report using the csv-totals skill", "", false),
        ("Total the sales, and don't save a skill", "", false),
        ("Fix the build. Which skills do you have?", "", false),
        ("Make a skillet recipe", "", false),
    ] {
        assert_eq!(is_request(message, previous, "csv-totals"), expected, "{message}");
    }
}
