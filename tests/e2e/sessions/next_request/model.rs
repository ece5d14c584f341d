//! A scripted model that knows one independent solution, and plays the solver, the drafter and the agent with it.

use regex::Regex;
use serde_json::json;

use crate::support::{MockRequest, MockResponse, ScriptedModel};

pub const LESSON: &str = "The first attempt went wrong, so check the input's format.";

#[derive(Clone)]
pub struct Scenario {
    pub prompt: String,
    /// Python source that does the request.
    pub solution: String,
    /// One pattern for each argument of `solution`. Its first group matches that argument in a request.
    pub patterns: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Drafter {
    /// Writes notes, and adapts the solution to the arguments that it is told of.
    Competent,
    /// Answers every request without tools with an empty object.
    Unusable,
}

impl Scenario {
    pub fn start_model(&self, drafter: Drafter) -> ScriptedModel {
        let scenario = self.clone();
        ScriptedModel::start(move |request| scenario.respond(request, drafter))
    }

    pub fn respond(&self, request: &MockRequest, drafter: Drafter) -> MockResponse {
        match drafter {
            _ if request.has_tools() => self.respond_as_agent(request),
            Drafter::Competent if is_script_request(request) => {
                MockResponse::from_text(format!("```python\n{}\n```", self.adapt_solution(request.prompt())))
            }
            Drafter::Competent if request.contains("You document a skill") => {
                let notes = json!({
                    "not_for": "Questions about how it works.",
                    "lessons": [LESSON],
                    "paraphrases": ["do my usual chore"],
                    "look_alikes": ["explain what a chore is"],
                });
                MockResponse::from_text(notes.to_string())
            }
            Drafter::Competent | Drafter::Unusable => MockResponse::from_text("{}"),
        }
    }

    /// With a skill, runs its example command with the request's values. Otherwise explores, and runs the solution.
    fn respond_as_agent(&self, request: &MockRequest) -> MockResponse {
        let prompt = request.prompt().split("\n\n<skill").next().unwrap();
        if let Some(example) = request.skill_command() {
            let replacements = self.align_values(&split_words(example)[2..], prompt);
            return MockResponse::from_steps(request, &[&replace_arguments(example, &replacements)]);
        }
        let originals =
            Vec::from_iter(self.patterns.iter().filter_map(|pattern| find_value(pattern, &self.prompt)));
        let aligned = self.align_values(&originals, prompt);
        let find_argument = |(pattern, original): (&String, &String)| {
            let aligned = aligned.iter().find(|(old, _)| old == original).map(|(_, new)| new.clone());
            quote_word(&aligned.or(find_value(pattern, prompt)).unwrap_or(original.clone()))
        };
        let arguments = Vec::from_iter(self.patterns.iter().zip(&originals).map(find_argument)).join(" ");
        let solve = format!("python3 - {arguments} <<'END'\n{}\nEND", self.solution.trim_end());
        MockResponse::from_steps(request, &["ls", "ls -a", &solve, "ls"])
    }

    /// Pairs each of the session's `values` with the text that `prompt` has in its position.
    fn align_values(&self, values: &[String], prompt: &str) -> Vec<(String, String)> {
        let alternatives = Vec::from_iter(values.iter().map(|value| regex::escape(value))).join("|");
        let occurrences = Regex::new(&format!(r"\b{{start-half}}(?:{alternatives})\b{{end-half}}")).unwrap();
        let literals = Vec::from_iter(occurrences.split(&self.prompt).map(regex::escape));
        let template = Regex::new(&format!("(?m)^{}$", literals.join("(.+?)"))).unwrap();
        let Some(groups) = template.captures(prompt).filter(|_| !values.is_empty()) else {
            return Vec::new();
        };
        let pairs = occurrences.find_iter(&self.prompt).zip(groups.iter().skip(1).flatten());
        pairs
            .map(|(old, new)| (old.as_str().to_owned(), new.as_str().trim_matches(['"', '`']).to_owned()))
            .collect()
    }

    /// Returns the solution as a script for the arguments that `drafting_prompt` lists.
    fn adapt_solution(&self, drafting_prompt: &str) -> String {
        let listed = Regex::new(r"(?m)^sys\.argv\[\d+\] is \w+, here (.*)$").unwrap();
        let values = Vec::from_iter(listed.captures_iter(drafting_prompt).map(|groups| groups[1].to_owned()));
        let get_expression = |value: String| match values.iter().position(|listed| *listed == value) {
            Some(index) => format!("given[{index}]"),
            None => json!(value).to_string(),
        };
        let originals = self.patterns.iter().filter_map(|pattern| find_value(pattern, &self.prompt));
        let arguments = Vec::from_iter(originals.map(get_expression)).join(", ");
        let lift = |source: String, value: &String| {
            source.replace(&format!("'{value}'"), &get_expression(value.clone()))
        };
        let source = values.iter().fold(self.solution.clone(), lift);
        format!("import sys\ngiven = sys.argv[1:]\nsys.argv[1:] = [{arguments}]\n{source}")
    }
}

pub fn is_script_request(request: &MockRequest) -> bool {
    request.contains("You write the script of a reusable skill")
}

pub fn find_value(pattern: &str, prompt: &str) -> Option<String> {
    Some(Regex::new(pattern).unwrap().captures(prompt)?[1].to_owned())
}

/// Replaces each argument of `command` that is the first value of a pair with the second.
pub fn replace_arguments(command: &str, replacements: &[(String, String)]) -> String {
    let replace = |word: &String| {
        quote_word(replacements.iter().find(|(old, _)| old == word).map_or(word, |(_, new)| new))
    };
    Vec::from_iter(split_words(command).iter().map(replace)).join(" ")
}

fn quote_word(word: &str) -> String {
    forge_util::text::shell_quote(word).into_owned()
}

fn split_words(command: &str) -> Vec<String> {
    let word = Regex::new(r"'[^']*'|\S+").unwrap();
    word.find_iter(command).map(|word| word.as_str().trim_matches('\'').to_owned()).collect()
}
