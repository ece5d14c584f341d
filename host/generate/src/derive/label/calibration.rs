//! Lifts the trusted programs, and finds out which parameters and inputs each of them can take.

use forge_util::Result;
use forge_util::tree::Tree;

use crate::derive::label::ballot::Voter;
use crate::derive::label::generator::CaseGenerator;
use crate::derive::parameter::{RequestParameter, Substitution, ValueDomain};
use crate::derive::program::{CommandProgram, LiftContext, LiftedProgram};
use crate::derive::replay::ReplayInput;
use crate::derive::result::TaskResult;
use crate::derive::search::SearchText;
use crate::derive::vary::VariantGenerator;

/// Seeds without an edge case, for testing a program.
const PROBE_SEEDS: [u64; 8] = [0, 1, 3, 5, 6, 7, 8, 10];
/// A seed that also changes the directory of a path.
const RENAMING_SEED: u64 = 1;
const RANKING_STEMS: &str = "sorted by|sort by|order by|ordered by|rank|top|most|least|fewest|highest|lowest|largest|\
    smallest|biggest|longest|shortest|slowest|fastest|busiest|best|worst|cheapest|oldest|newest|latest|earliest|\
    descending|ascending";
const TIE_BREAKING_STEMS: &str = "tie |ties|tie-|tied|then by|ing then|ing, then|stable";

/// Returns true if `program` gives a result other than `context.result` on some variant.
pub fn depends_on_input(
    program: &LiftedProgram,
    parameters: &[RequestParameter],
    variants: &VariantGenerator,
    LiftContext { runner, result: original, .. }: &LiftContext<'_>,
) -> Result<bool> {
    // Files are compared by the checker, because an archive's bytes include its creation time.
    let files = |result: &TaskResult| TaskResult { files: result.files.clone(), ..TaskResult::default() };
    let compare = |result: &_| runner.find_difference(&Tree::default(), &files(original), &files(result));
    for seed in PROBE_SEEDS.into_iter().filter(|_| variants.varies_input()) {
        let input = ReplayInput::new(variants.generate_variant(seed).input)?;
        if let Ok(result) = program.run(runner, &input, &Substitution::new(parameters))?
            && !result.is_empty()
            && (!result.files.0.keys().eq(original.files.0.keys())
                || compare(&result)?.is_some()
                || result.absent != original.absent
                || (program.source.gives_facts() && result.facts != original.facts))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

impl CaseGenerator {
    /// Makes voters of the accepted `programs`, each with whether it is the session's. Removes the parameters that too few of them can
    /// take, and returns the first essential one.
    pub fn lift_programs(
        &mut self,
        programs: &[(CommandProgram, bool)],
        context: &LiftContext<'_>,
        is_accepted: impl Fn(&Self, &LiftedProgram) -> Result<bool>,
    ) -> Result<Option<String>> {
        let mut unsupported = None;
        loop {
            self.panel.voters.clear();
            for (program, is_session) in programs {
                let is_same = |voter: &&mut Voter| {
                    !voter.is_session && voter.program.source.to_bash() == program.to_bash()
                };
                if let Some(voter) = self.panel.voters.iter_mut().find(is_same) {
                    voter.weight += 1;
                } else if let Some(mut program) = LiftedProgram::lift(program, &self.parameters, context)?
                    && is_accepted(self, &program)?
                {
                    self.probe_paths(&mut program)?;
                    self.panel.voters.push(Voter { program, weight: 1, is_session: *is_session });
                }
            }
            let quorum = self.panel.get_quorum().min(self.panel.count_weight(|_| true));
            let is_unsupported = |parameter: &mut RequestParameter| {
                self.panel.count_weight(|voter| voter.program.parameters.contains(&parameter.name)) < quorum
            };
            let removed = Vec::from_iter(self.parameters.extract_if(.., is_unsupported));
            if removed.is_empty() {
                return Ok(unsupported);
            }
            unsupported = unsupported.or(removed
                .into_iter()
                .find(|parameter| parameter.is_essential)
                .map(|parameter| parameter.value));
        }
    }

    /// Sets which paths and URLs `program` can take, by renaming them. Its literals do not show that: it may find a file by
    /// a glob, or depend on the length of a name.
    fn probe_paths(&self, program: &mut LiftedProgram) -> Result<()> {
        let is_path =
            |parameter: &RequestParameter| matches!(parameter.domain, ValueDomain::Path | ValueDomain::Url);
        let takes_all = self.follows_renaming(program, is_path)?;
        for parameter in self.parameters.iter().filter(|parameter| is_path(parameter)) {
            match takes_all || self.follows_renaming(program, |other| other.name == parameter.name)? {
                true => program.parameters.insert(parameter.name.clone()),
                false => program.parameters.remove(&parameter.name),
            };
        }
        Ok(())
    }

    /// Returns true if changing the selected parameters changes the paths of the result accordingly.
    fn follows_renaming(
        &self,
        program: &LiftedProgram,
        is_selected: impl Fn(&RequestParameter) -> bool,
    ) -> Result<bool> {
        let TaskResult { files, absent, .. } = &self.session_result;
        let substitution = Substitution::draw(&self.parameters, RENAMING_SEED, files, is_selected);
        let runner = self.runner.with_request(&substitution);
        let input = ReplayInput::new(substitution.apply_to_input(self.session_input.clone()))?;
        let Ok(result) = program.run(&runner, &input, &substitution)? else { return Ok(false) };
        Ok(files.0.keys().all(|path| result.files.0.contains_key(&substitution.apply_to_path(path)))
            && absent.iter().all(|path| result.absent.contains(&substitution.apply_to_path(path))))
    }

    /// Sets `has_open_ties`.
    pub fn detect_open_ties(&mut self) -> Result<()> {
        let prompt = SearchText::new(&self.runner.prompt);
        let is_ranking = prompt.has_any_stem(RANKING_STEMS) && !prompt.has_any_stem(TIE_BREAKING_STEMS);
        let Some(voter) = self.panel.voters.first().filter(|_| is_ranking) else { return Ok(()) };
        // If the order matters on every probe, it is part of the task.
        for seed in &PROBE_SEEDS[..4] {
            self.has_open_ties = self.has_open_ties || !self.depends_on_order(&voter.program, *seed)?;
        }
        Ok(())
    }
}
