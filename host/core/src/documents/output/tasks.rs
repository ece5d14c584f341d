//! The output of `task` and `suggest`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::documents::{Dispute, Flaw, LabelStanding, Probe, TaskParameter};

documents! {
    pub struct TaskNewOutput {
        pub task: PathBuf,
        pub files: Vec<PathBuf>,
        /// The commands to run next.
        pub next: Vec<String>,
    }

    pub struct TaskTestOutput<'a> {
        pub passed: bool,
        pub task: &'a str,
        pub solution: Option<&'a Path>,
        pub cases: usize,
        pub enough_cases: bool,
        pub checks: Vec<FlawCheck>,
        #[serde(rename = "faults")]
        pub failures: Vec<&'a Probe>,
    }

    pub struct FlawCheck {
        /// Null for the reference result.
        pub flaw: Option<Flaw>,
        pub tried: usize,
        pub ok: usize,
    }

    pub struct TaskDeriveOutput<'a> {
        pub task: &'a Path,
        pub cases: Vec<&'a str>,
        pub standing: LabelStanding,
        pub reason: Option<String>,
        pub dispute: Option<&'a Dispute>,
        pub unvaried: Option<&'a str>,
        pub weak_spots: &'a BTreeMap<String, String>,
        pub commands: &'a str,
        pub request: &'a str,
        pub parameters: &'a [TaskParameter],
        /// The paths that the request writes, with `{name}` for a parameter.
        pub outputs: &'a [String],
        pub variations: &'a [String],
        /// Why the cases cannot show that a skill does the next request.
        pub unparameterised: Option<&'a str>,
        pub model_calls: u64,
    }

    /// Recurring tasks.
    pub struct SuggestOutput<'a> {
        pub suggestions: Vec<SuggestedTask<'a>>,
        pub tasks: usize,
    }

    pub struct SuggestedTask<'a> {
        #[serde(flatten)]
        pub latest: RoutedTask<'a>,
        pub name: &'a str,
        pub sessions: usize,
        pub mean_calls: f64,
        pub command: Option<String>,
    }

    /// Every task, with its route.
    pub struct SuggestEachOutput<'a> {
        pub tasks: Vec<RoutedTask<'a>>,
        pub routes: BTreeMap<&'a str, usize>,
    }

    pub struct RoutedTask<'a> {
        pub prompt: &'a str,
        pub transcript: &'a Path,
        pub session: Option<&'a str>,
        pub turns: Option<String>,
        pub route: &'a str,
        pub obstacle: Option<&'a str>,
    }
}
