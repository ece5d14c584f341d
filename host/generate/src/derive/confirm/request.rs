//! Asks a model what a request leaves to interpretation, for other ways to word it, and for hard inputs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::sync::LazyLock;

use forge_core::documents::ResponseIndex;
use forge_util::tree::Tree;
use forge_util::{Result, text};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::derive::confirm::solver::Solver;
use crate::derive::parameter::RequestParameter;

const MAX_REWORDINGS: usize = 4;
const MAX_PROPOSED_INPUTS: usize = 4;
const MAX_SAMPLE_FILES: usize = 6;
const MAX_SAMPLE_BYTES: usize = 600;
const ANALYSIS_PROMPT: &str = "You get a user's request. Do not carry it out. Reply with JSON only:\n\
{\"values\": [names and numbers, copied from the request, that may differ next time], \
\"ordered\": true if it asks for the result in a certain order, else false, \
\"rewordings\": [4 other ways to ask for exactly the same thing, each with every file name, number and detail], \
\"inputs\": [up to 4 small, valid inputs on which a careless solution would go wrong (ties, values on a limit, near \
misses, repeats), each as {\"path\": \"content\"} with the file names and formats shown]}";
const CHECK_PROMPT: &str = "Which of the numbered requests ask for exactly the same result as the original, with \
nothing missing, changed or added? Reply with JSON only: {\"same\": [numbers]}";

/// A model's reading of a request. None of it is validated yet.
#[derive(Default)]
pub struct RequestAnalysis {
    pub values: Vec<String>,
    pub is_ordered: bool,
    /// Additional inputs, which are labelled like any variant.
    pub inputs: Vec<Tree>,
    rewordings: Vec<String>,
}

impl RequestAnalysis {
    /// `input` must be redacted.
    pub fn request(solver: &dyn Solver, request: &str, input: &Tree) -> Result<Self> {
        // A model cannot write recorded responses.
        let takes_files = input.file(ResponseIndex::PATH).is_none();
        let texts = input.files().filter(|(_, bytes)| takes_files && !bytes.contains(&0));
        let files = texts.take(MAX_SAMPLE_FILES).map(|(path, bytes)| {
            let content = String::from_utf8_lossy(bytes);
            format!("\n\nFile {}:\n{}", path.display(), text::truncate_middle(&content, MAX_SAMPLE_BYTES))
        });
        let reply = solver.ask(
            "derive/analysis",
            ANALYSIS_PROMPT,
            &format!("The request: {request}{}", String::from_iter(files)),
        )?;
        let inputs = Vec::<BTreeMap<String, String>>::deserialize(&reply["inputs"]).unwrap_or_default();
        let inputs =
            inputs.iter().filter(|_| takes_files).take(MAX_PROPOSED_INPUTS).filter_map(build_tree).collect();
        let read_texts = |key: &str| {
            let items = reply[key].as_array().into_iter().flatten();
            let texts = items.filter_map(|item| {
                item.as_str().map(str::to_owned).or(item.as_number().map(ToString::to_string))
            });
            texts.map(|text| text.trim().to_owned()).collect()
        };
        Ok(Self {
            values: read_texts("values"),
            is_ordered: reply["ordered"] == true,
            inputs,
            rewordings: read_texts("rewordings"),
        })
    }

    /// Returns the rewordings that have the literals of `request` and no others, and that the model finds equivalent.
    pub fn check_rewordings(
        &self,
        solver: &dyn Solver,
        request: &str,
        parameters: &[RequestParameter],
    ) -> Result<Vec<String>> {
        let has_same_literals = |text: &&String| {
            parameters.iter().all(|parameter| !parameter.find_in_request(text).is_empty())
                && list_literals(text) == list_literals(request)
        };
        let is_comparable =
            |text: &&String| *text != request && (request.len() / 2..request.len() * 3).contains(&text.len());
        let distinct =
            BTreeSet::from_iter(self.rewordings.iter().filter(is_comparable).filter(has_same_literals));
        let candidates = Vec::from_iter(distinct.into_iter().take(MAX_REWORDINGS).map(String::as_str));
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        // The first item asks for more than the original, so a model that accepts it accepts anything.
        let control = format!("{request} Then delete everything else.");
        let items = (1..).zip([control.as_str()].into_iter().chain(candidates.iter().copied()));
        let list: String = items.map(|(number, text)| format!("\n{number}. {text}")).collect();
        let reply = solver.ask("derive/rewordings", CHECK_PROMPT, &format!("Original: {request}\n{list}"))?;
        let is_accepted =
            |number: u64| reply["same"].as_array().is_some_and(|same| same.contains(&Value::from(number)));
        let accepted = (2..).zip(candidates).filter(|(number, _)| is_accepted(*number) && !is_accepted(1));
        Ok(accepted.map(|(_, text)| text.to_owned()).collect())
    }
}

/// Returns the numbers, file names, paths and quoted strings of `text`.
fn list_literals(text: &str) -> BTreeSet<&str> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""[^"\n]+"|`[^`\n]+`|[0-9A-Za-z_-]+(?:[./][0-9A-Za-z_-]{2,})+|[0-9]+"#).unwrap()
    });
    LITERAL.find_iter(text).map(|literal| literal.as_str().trim_matches(['"', '`'])).collect()
}

/// Returns `None` unless every path is relative and normalized, and none is inside another.
fn build_tree(files: &BTreeMap<String, String>) -> Option<Tree> {
    let mut tree = Tree::default();
    for (path, content) in files {
        let is_normalized = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        let is_nested = tree.0.keys().any(|other| Path::new(path).starts_with(other));
        let is_valid = (1..=200).contains(&path.len()) && !path.ends_with(['/', '.']) && !path.contains('\0');
        if !is_normalized || is_nested || !is_valid {
            return None;
        }
        tree.add_file(path, content.as_str(), false);
    }
    Some(tree).filter(|tree| !tree.0.is_empty())
}
