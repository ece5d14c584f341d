//! The scripted model's roles for a session whose result is prose: task author, drafter, writer and judge.

use serde_json::{Value, json};

use super::model::{Scenario, find_value};
use crate::support::{MockRequest, MockResponse};

/// A status report. Its solution writes in the user's style only if it gets the argument `house`.
#[derive(Clone)]
pub struct ProseScenario {
    pub scenario: Scenario,
    pub corrections: Vec<String>,
}

impl ProseScenario {
    /// Returns `None` for a request that the scenario's competent drafter answers.
    pub fn respond(&self, request: &MockRequest) -> Option<MockResponse> {
        let reply = if request.has_tools() {
            return Some(MockResponse::from_steps(
                request,
                &["cat notes-*", &self.build_command(request.prompt())],
            ));
        } else if request.contains("You write the rubric") {
            json!({"rubric": self.corrections})
        } else if request.contains("You write test cases") {
            let seed = request.prompt().bytes().map(u32::from).sum::<u32>() * 10;
            json!({"cases": Vec::from_iter((seed..seed + 5).map(|number| self.build_case(number)))})
        } else if request.contains("You compare two attempts") {
            let attempts: Value = serde_json::from_str(request.prompt()).unwrap();
            let better = match ["first", "second"].map(|key| attempts[key].to_string().contains("## Shipped"))
            {
                [true, false] => "first",
                [false, true] => "second",
                _ => "tie",
            };
            json!({"reason": "by the rubric", "better": better})
        } else if request.contains("You turn one session") {
            json!({"description": "Write the weekly status for Dana.", "instructions": "Read the notes, and write the status."})
        } else {
            return None;
        };
        Some(MockResponse::from_text(reply.to_string()))
    }

    /// Returns the command that writes the report, in the user's style only if `prompt` quotes every correction.
    pub fn build_command(&self, prompt: &str) -> String {
        let Scenario { solution, patterns, .. } = &self.scenario;
        let style =
            if self.corrections.iter().all(|correction| prompt.contains(correction)) { "house" } else { "" };
        format!(
            "python3 - {} {style} <<'END'\n{}\nEND",
            find_value(&patterns[0], prompt).unwrap(),
            solution.trim_end()
        )
    }

    fn build_case(&self, number: u32) -> Value {
        let path = find_value(&self.scenario.patterns[0], &self.scenario.prompt);
        let content = format!(
            "mon: moved {number} users\nthu: waiting on Legal for the contract\nnext wk: audit (Ana)\n"
        );
        let files = json!([{"path": path, "content": content}]);
        json!({"prompt": self.scenario.prompt, "files": files, "facts": [number], "result_file": "status.md"})
    }
}
