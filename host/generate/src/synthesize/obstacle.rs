//! Decides without a model whether cases generated from a skill's description could test it.

use std::sync::LazyLock;

use forge_core::skill::Skill;
use regex::RegexSet;

const MIN_WORDS: usize = 4;

/// Patterns for descriptions of tasks that no sandbox can run, with the reason. They do not match a skill that teaches
/// how to write code or settings for such tasks.
const UNSUPPORTED_TASKS: [(&str, &str); 5] = [
    (
        r"(?i)\b(via|through|using|with|requires?) (the |an? )?([\w.-]+ ){0,3}MCP\b|\bMCP (tools?|server) (is|are) ",
        "its work needs an MCP server",
    ),
    (
        r"(?i)\b(requires?|needs?) (an? |the )?([\w.-]+ ){0,3}(api[ _]key|account|token|subscription|credentials)|\b(via|through|using) (the |its )?([\w.-]+ ){1,3}API\b",
        "its work needs an account with a live service",
    ),
    (
        r"(?i)\b(search(es)?|browses?|crawls?|scrapes?) (the )?(web|internet|websites?|google|pubmed|arxiv)\b|\bbrowser automation\b|^(download|fetch|scrape|crawl)(s|es)? |\breal-time (market |stock |weather )?(data|prices|quotes)\b",
        "its work needs the live web",
    ),
    (
        r"(?i)\b(sub-?agents?|parallel agents|multi-agent) (to|for|in parallel|workflows?)\b|\b(spawn|dispatch|orchestrate)(s|es)? (\w+ ){0,2}(sub-?)?agents\b",
        "its work needs other agents",
    ),
    (
        r"(?i)^(generate|create|edit|transcribe|detect|extract)s? (\w+ ){0,3}(images|videos?|audio|speech|music)\b|\btext-to-(speech|image|video)\b",
        "its work is on sound or pictures, which cases in text cannot hold",
    ),
];

/// Returns why no cases can be generated for `skill`, or `None` if they can.
pub fn find_obstacle(skill: &Skill) -> Option<&'static str> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        RegexSet::new(UNSUPPORTED_TASKS.map(|(pattern, _)| pattern)).expect("the patterns are valid")
    });
    let description = &skill.description;
    if description.split_whitespace().count() < MIN_WORDS && description.is_ascii() {
        return Some("its description says too little to write cases from");
    }
    PATTERNS.matches(description).iter().next().map(|index| UNSUPPORTED_TASKS[index].1)
}
