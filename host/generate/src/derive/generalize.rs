//! Turns the session's one case into a task for the next request: its parameters, its cases and its lifted script.

use std::path::PathBuf;

use forge_core::documents::TaskParameter;
use forge_util::Result;
use forge_util::tree::Tree;

use crate::derive::code::is_source;
use crate::derive::confirm::{RequestAnalysis, Solver};
use crate::derive::label::{CaseBatch, CaseGenerator, Panel, depends_on_input};
use crate::derive::parameter::{ParameterFinder, RequestParameter, ValueDomain};
use crate::derive::program::{LiftContext, LiftedProgram};
use crate::derive::progress::DeriveProgress;
use crate::derive::reference::{DisputeSide, Reference, SideChooser};
use crate::derive::replay::{ReplayInput, ReplayRunner, find_sort_column};
use crate::derive::search::SearchText;
use crate::derive::session::format_script;
use crate::derive::task::{DerivedTask, format_task_file};
use crate::derive::vary::VariantGenerator;

/// The number of variants on which a failure counts. A single one may be an artifact of that variant.
const MIN_FAILED_VARIANTS: usize = 2;

pub struct Generalizer<'a> {
    pub name: &'a str,
    pub solver: Option<&'a dyn Solver>,
    pub choose_side: SideChooser<'a>,
    pub progress: &'a dyn Fn(DeriveProgress<'_>),
    pub variant_count: usize,
    pub first_seed: u64,
}

impl Generalizer<'_> {
    pub fn generalize(
        &self,
        mut reference: Reference,
        mut runner: ReplayRunner,
        mut variants: VariantGenerator,
        input: &ReplayInput,
    ) -> Result<DerivedTask> {
        let _span = tracing::info_span!("label").entered();
        let analysis = self
            .solver
            .map(|solver| RequestAnalysis::request(solver, &runner.prompt, &input.tree))
            .transpose()?
            .unwrap_or_default();
        require_agreed_order(&mut runner, &reference, analysis.is_ordered, input)?;
        let (session, result) = (reference.program.clone(), reference.result.clone());
        let others = reference.supporters.iter().filter_map(|solution| solution.program.clone());
        let programs = Vec::from_iter(
            session
                .iter()
                .map(|program| (program.clone(), true))
                .chain(others.map(|program| (program, false))),
        );
        let (columns, transcript) = (&variants.columns().clone(), &format_script(&reference.record.trace));
        let commands = &String::from_iter(programs.iter().map(|(program, _)| program.to_bash()));
        let (request, suggestions) = (&runner.prompt, &analysis.values);
        let finder =
            ParameterFinder { request, input: &input.tree, result: &result, columns, commands, suggestions };
        let parameters = finder.find_parameters();
        // Sampling the lines of a project would break the conventions that new code follows.
        let adds_code = result.files.0.keys().any(|path| is_source(path) && !input.tree.0.contains_key(path));
        if adds_code && parameters.iter().any(|parameter| parameter.domain == ValueDomain::NewText) {
            variants.freeze(&input.tree);
        }

        let context = LiftContext { runner: &runner, input, result: &result, columns, transcript };
        let mut generator = CaseGenerator {
            runner: runner.clone(),
            variants,
            session_input: input.tree.clone(),
            session_result: result.clone(),
            parameters,
            panel: Panel { voters: Vec::new(), trusts_one_program: reference.supporters.is_empty() },
            rewordings: Vec::new(),
            input_literals: Vec::new(),
            has_open_ties: false,
        };
        let is_general =
            |generator: &CaseGenerator, program: &LiftedProgram| is_general(generator, program, &context);
        let mut unsupported = generator.lift_programs(&programs, &context, is_general)?;
        generator.input_literals =
            generator.panel.get_session().map(|program| program.input_literals.clone()).unwrap_or_default();
        generator.detect_open_ties()?;
        (self.progress)(DeriveProgress::Parameters(&list_documents(&generator.parameters)));
        if let Some(solver) = self.solver.filter(|_| !generator.panel.voters.is_empty()) {
            generator.rewordings = analysis.check_rewordings(solver, request, &generator.parameters)?;
        }

        let task_file = format_task_file(self.name, &runner, None);
        let mut batch = self.generate_batch(&generator)?;
        if batch.outvoted.len() >= MIN_FAILED_VARIANTS && is_interpretation_disputed(&generator, &context)? {
            let (case, difference) = batch.outvoted.swap_remove(0);
            let dispute = reference.create_dispute(&case.name, difference, 0, &reference.supporters);
            let Some(side) = reference.resolve_dispute(dispute, self.choose_side) else {
                return Ok(reference.into_task(task_file, &input.tree, vec![case]));
            };
            generator.panel.voters.retain(|voter| voter.is_session == (side == DisputeSide::Session));
            generator.panel.trusts_one_program = side == DisputeSide::Session;
            batch = self.generate_batch(&generator)?;
        }
        add_proposed_cases(&generator, analysis.inputs, &mut batch)?;

        let has_session = generator.panel.get_session().is_some();
        if batch.cases.is_empty() {
            let reason = match has_session {
                true => "no independent program confirms the session's commands on other inputs",
                false => "the result ignores the input, or the commands work on this input alone",
            };
            reference.record.unvaried = Some(reason.into());
            // Later sessions become the cases, and they test the session's commands.
            unsupported = unsupported.or(generator.lift_programs(
                &programs[..programs.len().min(1)],
                &context,
                |_, _| Ok(true),
            )?);
            batch.failed_voters.clear();
        } else if !has_session {
            // A skill is drafted from commands that work on any input.
            reference.adopt_supporter(&generator.panel.voters[0].program.source);
        }
        let unlabelled =
            batch.unlabelled_failures.get(MIN_FAILED_VARIANTS - 1).filter(|_| !batch.cases.is_empty());
        let record = &mut reference.record;
        record.unparameterised = match (unsupported, unlabelled) {
            (Some(value), _) => Some(format!(
                "the request's value {value} may change, but too few programs are right with another"
            )),
            (None, Some(failure)) => Some(format!(
                "the commands go wrong on other inputs ({failure}), and no two programs agree on the right result"
            )),
            (None, None) => None,
        };
        record.lifted_script = select_script(&generator, &batch).filter(|_| record.unparameterised.is_none());
        record.parameters = list_documents(&generator.parameters);
        record.variations = batch.variations.iter().map(ToString::to_string).collect();
        record.weak_spots = batch.weak_spots;
        let generator = (!batch.cases.is_empty()).then_some((generator, batch.next_seed));
        Ok(DerivedTask { generator, ..reference.into_task(task_file, &input.tree, batch.cases) })
    }

    fn generate_batch(&self, generator: &CaseGenerator) -> Result<CaseBatch> {
        CaseBatch::generate(generator, self.first_seed, self.variant_count, self.progress)
    }
}

fn add_proposed_cases(generator: &CaseGenerator, inputs: Vec<Tree>, batch: &mut CaseBatch) -> Result<()> {
    let is_useful =
        !generator.panel.trusts_one_program && !batch.cases.is_empty() && generator.variants.varies_input();
    for (number, tree) in (1..).zip(inputs).filter(|_| is_useful) {
        // Proposed inputs often have ties. Only unanimity shows that the prompt determines the result.
        if let Some((case, ballot)) = generator.label_proposal(format!("model-proposed-{number}"), tree)? {
            batch.mark_failed_voters(&ballot);
            batch.cases.push(case);
        }
    }
    Ok(())
}

fn list_documents(parameters: &[RequestParameter]) -> Vec<TaskParameter> {
    parameters.iter().map(RequestParameter::to_document).collect()
}

/// Makes the order of rows count if the model reads one in the request, or if every solution chose the same unusual one.
fn require_agreed_order(
    runner: &mut ReplayRunner,
    reference: &Reference,
    is_requested: bool,
    input: &ReplayInput,
) -> Result<()> {
    let Some(column) = find_sort_column(&reference.result) else { return Ok(()) };
    let mut strict = runner.clone();
    strict.settings.shift_remove("order");
    // Grouping sorts by the first column without being asked to.
    let mut is_unanimous = column > 0 && !reference.supporters.is_empty();
    for solution in &reference.supporters {
        is_unanimous = is_unanimous
            && strict.find_difference(&input.tree, &reference.result, &solution.result)?.is_none();
    }
    if is_requested || is_unanimous {
        *runner = strict;
    }
    Ok(())
}

/// Returns true if `program` does the task for other inputs or values, as far as the other programs can check.
fn is_general(generator: &CaseGenerator, program: &LiftedProgram, context: &LiftContext<'_>) -> Result<bool> {
    let CaseGenerator { parameters, variants, panel, .. } = generator;
    // The user confirms a result, and not that a typed edit or a copied value would be right next time.
    if panel.trusts_one_program && (program.source.is_manual || program.fixed_literal.is_some()) {
        return Ok(false);
    }
    let is_written = |parameter: &RequestParameter| {
        matches!(parameter.domain, ValueDomain::NewText | ValueDomain::Version)
            && program.parameters.contains(&parameter.name)
    };
    Ok((!panel.trusts_one_program && parameters.iter().any(is_written))
        || depends_on_input(program, parameters, variants, context)?)
}

/// Returns true if the session's commands state a rule, which the user may have meant. Commands that are tied to their
/// input are simply wrong on another, and those cases are counter-examples.
fn is_interpretation_disputed(generator: &CaseGenerator, context: &LiftContext<'_>) -> Result<bool> {
    let Some(program) = generator.panel.get_session() else { return Ok(false) };
    let [request, commands] =
        [&context.runner.prompt, &program.source.to_bash()].map(|text| SearchText::new(text));
    let is_picked_by_hand = |path: &PathBuf| {
        commands.has_file_name(path)
            && !request.has_file_name(path)
            && context.input.tree.0.contains_key(path)
    };
    let is_tied = program.source.is_manual
        || program.fixed_literal.is_some()
        || context.result.files.0.keys().any(is_picked_by_hand);
    Ok(!is_tied && depends_on_input(program, &generator.parameters, &generator.variants, context)?)
}

/// Returns the script of the first program that takes every parameter and is right on every case.
fn select_script(generator: &CaseGenerator, batch: &CaseBatch) -> Option<String> {
    let voters =
        generator.panel.voters.iter().enumerate().filter(|(index, _)| !batch.failed_voters.contains(index));
    let program = voters.map(|(_, voter)| &voter.program).find(|program| {
        let gives_answer = program.source.gives_facts() || generator.session_result.facts.is_empty();
        gives_answer
            && program.is_publishable()
            && generator.parameters.iter().all(|parameter| program.parameters.contains(&parameter.name))
    });
    program.map(LiftedProgram::to_script)
}
