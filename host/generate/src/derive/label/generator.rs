//! Generates the case for a seed, and labels it with the result on which the trusted programs agree.

use forge_core::documents::{CaseKind, ParameterKind};
use forge_util::Result;
use forge_util::tree::Tree;

use crate::derive::label::ballot::{Ballot, Panel};
use crate::derive::label::case::LabelledCase;
use crate::derive::label::surroundings::{LabelRule, MAX_COPIED_BYTES, Scenario, SurroundingsBuilder};
use crate::derive::parameter::{RequestParameter, Substitution, ValueDomain, draw_similar};
use crate::derive::program::LiftedProgram;
use crate::derive::replay::{ReplayInput, ReplayRunner};
use crate::derive::result::TaskResult;
use crate::derive::vary::{EdgeCaseKind, Variant, VariantGenerator};

/// One seed in this many changes every parameter, and not only the volatile ones.
const FULL_CHANGE_PERIOD: u64 = 8;
/// An input that is larger than `MAX_COPIED_BYTES` is copied only for seeds below this.
const LARGE_INPUT_SEEDS: u64 = 20;

pub struct CaseGenerator {
    pub runner: ReplayRunner,
    pub variants: VariantGenerator,
    pub session_input: Tree,
    pub session_result: TaskResult,
    pub parameters: Vec<RequestParameter>,
    pub panel: Panel,
    /// Requests that ask for the same thing as the session's, with the same values.
    pub rewordings: Vec<String>,
    /// The values and file names of the input that the session's commands spelled out.
    pub input_literals: Vec<String>,
    /// Whether the task ranks records and the prompt gives no tie-breaker. A variant whose result depends on the order
    /// of its records is then dropped.
    pub has_open_ties: bool,
}

/// The result of labelling one input.
#[derive(Default)]
pub struct Label {
    pub case: Option<LabelledCase>,
    pub ballot: Ballot,
    pub edge_case: Option<EdgeCaseKind>,
    pub scenario: Option<Scenario>,
    /// What differs from the session's case.
    pub variations: Vec<&'static str>,
    /// Whether only paths and records differ, so that a disagreement is about what the request means.
    pub is_ordinary: bool,
}

impl CaseGenerator {
    pub fn label_variant(&self, seed: u64) -> Result<Label> {
        let Variant { mut input, edge_case } = self.variants.generate_variant(seed);
        let (mut scenario, mut substitution) = (Scenario::from_seed(seed), self.draw_substitution(seed));
        let [size, session_size] = [&input, &self.session_input]
            .map(|tree| tree.files().map(|(_, bytes)| bytes.len()).sum::<usize>());
        let is_shrunk =
            size * 2 < session_size && (session_size <= MAX_COPIED_BYTES || seed < LARGE_INPUT_SEEDS);
        let mut literals =
            self.input_literals.iter().cycle().skip(seed as usize / 10 % self.input_literals.len().max(1));
        match scenario {
            Some(Scenario::FullSize) if is_shrunk => input = self.session_input.clone(),
            Some(Scenario::OtherInputValues) if let Some(literal) = literals.next() => {
                substitution.add_input_change(literal, &draw_similar(literal, seed));
            }
            _ => scenario = None,
        }
        let (runner, mut input) =
            (self.runner.with_request(&substitution), substitution.apply_to_input(input));
        let mut ballot = self.vote(&runner, &input, &substitution)?;
        let has_failure = ballot.failures.iter().any(Option::is_some);
        if self.has_open_ties && scenario != Some(Scenario::FullSize) {
            let voters =
                self.panel.voters.iter().zip(&ballot.has_result).filter(|(_, has_result)| **has_result);
            for (voter, _) in voters.take(if has_failure { usize::MAX } else { 1 }) {
                if self.depends_on_order(&voter.program, seed)? {
                    return Ok(Label::default());
                }
            }
        }
        if let Some(planned) = Scenario::from_seed(seed)
            && let Some(result) = &ballot.expected
            && let Some(surrounded) =
                self.label_surrounded(&runner, &input, result, &substitution, planned, seed)?
        {
            ((input, ballot), scenario) = (surrounded, Some(planned));
        }
        if self.panel.trusts_one_program && edge_case.is_some_and(EdgeCaseKind::is_irregular) {
            ballot.expected = None;
        }

        // Every third case keeps the user's own wording.
        let rewording = self
            .rewordings
            .get((seed / 3) as usize % self.rewordings.len().max(1))
            .filter(|_| !seed.is_multiple_of(3));
        let prompt = substitution.apply_to_request(rewording.unwrap_or(&self.runner.prompt));
        let kind = if edge_case.is_some() { CaseKind::Edge } else { CaseKind::Happy };
        let case = self.create_case(format!("seed-{seed}"), kind, input, &substitution, &ballot);
        let mut variations = Vec::from_iter(substitution.iter_changed().map(describe_variation));
        variations.extend(rewording.map(|_| "the wording of the request"));
        variations.extend(self.variants.varies_input().then_some("the input's contents"));
        variations.extend(scenario.map(<&str>::from));
        let is_ordinary = scenario.is_none()
            && !edge_case.is_some_and(EdgeCaseKind::is_irregular)
            && substitution.iter_changed().all(|parameter| parameter.domain == ValueDomain::Path);
        let case = case.map(|case| LabelledCase { prompt: Some(prompt), ..case });
        Ok(Label { case, ballot, edge_case, scenario, variations, is_ordinary })
    }

    /// Labels `input` for the session's own request. Returns `None` unless every program that runs agrees.
    pub fn label_proposal(&self, name: String, input: Tree) -> Result<Option<(LabelledCase, Ballot)>> {
        let substitution = Substitution::new(&self.parameters);
        let ballot = self.vote(&self.runner, &input, &substitution)?;
        let is_unanimous = ballot
            .failures
            .iter()
            .zip(&ballot.has_result)
            .all(|(failure, has_result)| failure.is_none() || !has_result);
        let case = self.create_case(name, CaseKind::Edge, input, &substitution, &ballot);
        Ok(case.filter(|_| is_unanimous).map(|case| (case, ballot)))
    }

    fn create_case(
        &self,
        name: String,
        kind: CaseKind,
        input: Tree,
        substitution: &Substitution,
        ballot: &Ballot,
    ) -> Option<LabelledCase> {
        let expected = ballot.expected.clone().filter(|expected| !expected.is_empty())?;
        let is_required = self.panel.get_session().is_some() && ballot.failures[0].is_some();
        let kind = if is_required { CaseKind::Edge } else { kind };
        Some(LabelledCase {
            name,
            kind,
            prompt: None,
            arguments: substitution.to_arguments(),
            is_required,
            input,
            expected,
        })
    }

    fn draw_substitution(&self, seed: u64) -> Substitution {
        Substitution::draw(&self.parameters, seed, &self.session_result.files, |parameter| {
            // Half of the cases keep a threshold or a category, because their records are generated around its value.
            let is_in_records = matches!(parameter.domain, ValueDomain::Choice(_) | ValueDomain::Category(_));
            let keeps_records = seed % 2 == 1 || seed % 5 == 4;
            (parameter.is_volatile || seed % FULL_CHANGE_PERIOD == 2) && !(is_in_records && keeps_records)
        })
    }

    fn vote(&self, runner: &ReplayRunner, input: &Tree, substitution: &Substitution) -> Result<Ballot> {
        self.panel.count_votes(runner, input, &self.panel.run_programs(runner, input, substitution)?)
    }

    /// Returns `input` with the surroundings of `scenario`, and its ballot. `None` if the scenario does not apply.
    fn label_surrounded(
        &self,
        runner: &ReplayRunner,
        input: &Tree,
        result: &TaskResult,
        substitution: &Substitution,
        scenario: Scenario,
        seed: u64,
    ) -> Result<Option<(Tree, Ballot)>> {
        let Self { session_input, session_result, panel, .. } = self;
        let builder = SurroundingsBuilder {
            session_input,
            session_result,
            substitution,
            request: &runner.prompt,
            input,
            result,
            seed,
        };
        let Some(surroundings) = builder.build(scenario) else { return Ok(None) };
        let tree = Tree(input.0.clone().into_iter().chain(surroundings.additions.0.clone()).collect());
        let (mut outcomes, mut is_damaged) = (panel.run_programs(runner, &tree, substitution)?, false);
        for outcome in &mut outcomes {
            if let Some(damage) =
                outcome.as_ref().ok().and_then(|actual| builder.find_damage(&surroundings, actual))
            {
                (*outcome, is_damaged) = (Err(damage), true);
            }
        }
        let ballot = match &surroundings.rule {
            LabelRule::Unchanged | LabelRule::UnchangedIfIgnored => {
                panel.compare_outcomes(runner, &tree, &outcomes, Some(result.clone()))?
            }
            LabelRule::Vote | LabelRule::VoteOrSkip(_) => panel.count_votes(runner, &tree, &outcomes)?,
        };
        let supporters = panel.voters.iter().zip(&ballot.failures).filter(|(_, failure)| failure.is_none());
        let support: usize = supporters.map(|(voter, _)| voter.weight).sum();
        Ok(match &surroundings.rule {
            LabelRule::UnchangedIfIgnored if !is_damaged && support < panel.get_quorum() => {
                // Commands that stop at the previous request's files would stop on the next request too.
                let is_counter_example =
                    scenario == Scenario::PreviousRequest && !ballot.has_result.contains(&true);
                is_counter_example.then_some((tree, ballot))
            }
            LabelRule::VoteOrSkip(source)
                if is_damaged && ballot.expected.is_none() && !ballot.has_result[0] =>
            {
                let mut without_source = input.clone();
                without_source.0.remove(source);
                let expected = self.vote(runner, &without_source, substitution)?.expected;
                let ballot = panel.compare_outcomes(runner, &tree, &outcomes, expected)?;
                Some((tree, ballot))
            }
            _ => Some((tree, ballot)),
        })
    }

    /// Returns true if `program` fails, or gives another result when the records of variant `seed` are reversed.
    pub(super) fn depends_on_order(&self, program: &LiftedProgram, seed: u64) -> Result<bool> {
        let substitution = self.draw_substitution(seed);
        let runner = self.runner.with_request(&substitution);
        let create_input = |tree| ReplayInput::new(substitution.apply_to_input(tree));
        let one = create_input(self.variants.generate_variant(seed).input)?;
        let other = create_input(self.variants.generate_reversed(seed))?;
        Ok(match (program.run(&runner, &one, &substitution)?, program.run(&runner, &other, &substitution)?) {
            (Ok(first), Ok(second)) => runner.find_difference(&one.tree, &first, &second)?.is_some(),
            _ => true,
        })
    }
}

fn describe_variation(parameter: &RequestParameter) -> &'static str {
    match parameter.kind {
        ParameterKind::InputDirectory | ParameterKind::OutputDirectory => "directories",
        ParameterKind::InputFile | ParameterKind::OutputFile => "file names",
        ParameterKind::Url => "URLs",
        ParameterKind::Date => "dates",
        ParameterKind::Version => "versions",
        ParameterKind::Number => "numbers",
        ParameterKind::Name => "names",
    }
}
