//! A program whose literals are variables, so that it runs with each case's values.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use forge_core::documents::{ParameterKind, RECORDINGS_DIRECTORY};
use forge_sandbox::WORKSPACE;
use forge_sandbox::recorded::{CALL_TOOL, OUTBOX};
use forge_trace::PLACEHOLDER;
use forge_util::Result;
use forge_util::text::shell_quote;

use crate::derive::lift::{
    Binding, Position, StatementLifter, bind_to_input, list_enumerated_values, list_fixed_file_names,
    list_literals, list_parameter_bindings,
};
use crate::derive::parameter::{RequestParameter, Substitution, format_tree_text};
use crate::derive::program::commands::{CommandProgram, describe_failure};
use crate::derive::replay::{ReplayInput, ReplayRunner, STEP_TIMEOUT, read_workspace};
use crate::derive::result::{TaskResult, TextSource, collect_texts};
use crate::derive::search::{get_file_name, has_token};
use crate::derive::vary::Columns;

/// Precedes the index of each step in the output of a run, so that a fact is read from the right step.
const STEP_MARKER: &str = "@@step ";

/// A program's result, or how it failed.
pub type RunOutcome = Result<TaskResult, String>;

/// The session's own case, on which each lifted program is verified.
pub struct LiftContext<'a> {
    pub runner: &'a ReplayRunner,
    pub input: &'a ReplayInput,
    pub result: &'a TaskResult,
    pub columns: &'a Columns,
    /// All of the session's commands, including those that only read.
    pub transcript: &'a str,
}

#[derive(Clone)]
pub struct LiftedProgram {
    pub source: CommandProgram,
    prelude: String,
    statements: Vec<(usize, String)>,
    /// The names of the parameters whose other values it can take.
    pub parameters: BTreeSet<String>,
    /// The values and file names of the input that the commands spelled out.
    pub input_literals: Vec<String>,
    /// One of `input_literals` that is not read again, or a date or version of unknown origin.
    pub fixed_literal: Option<String>,
    /// Whether it writes a date or a version that the agent worked out and typed in.
    writes_typed_value: bool,
}

impl LiftedProgram {
    /// Returns `None` if no lifted form of `program` reproduces the session's result.
    pub fn lift(
        program: &CommandProgram,
        parameters: &[RequestParameter],
        context: &LiftContext<'_>,
    ) -> Result<Option<Self>> {
        let LiftContext { runner, input, result, .. } = context;
        // A helper script may import a module beside it, and a required step may end with a non-zero status.
        for (moves_scratch, stops_on_error) in [(true, true), (false, true), (true, false), (false, false)] {
            let mut lifted = Self::build(program, parameters, context, moves_scratch);
            lifted.prelude.insert_str(0, if stops_on_error { "" } else { "set +e\n" });
            match lifted.run(runner, input, &Substitution::new(parameters))? {
                Ok(actual) if runner.find_difference(&input.tree, result, &actual)?.is_none() => {
                    return Ok(Some(lifted));
                }
                outcome => {
                    tracing::debug!(script = lifted.to_script(), error = outcome.err(), "lifting failed")
                }
            }
        }
        Ok(None)
    }

    fn build(
        program: &CommandProgram,
        parameters: &[RequestParameter],
        context: &LiftContext<'_>,
        moves_scratch: bool,
    ) -> Self {
        let LiftContext { runner, input, result, columns, transcript } = context;
        let (commands, request) = (program.to_bash(), &runner.prompt);
        let output_names =
            result.files.0.keys().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        let mut bindings = list_parameter_bindings(parameters, &Vec::from_iter(output_names));
        bindings.push(Binding::assign(WORKSPACE, Position::After("cd "), "start_directory", "$PWD"));
        let today = runner.session_date.iter();
        bindings.extend(today.map(|date| Binding::assign(date, Position::Anywhere, "today", "$(date +%F)")));
        bindings.extend(
            moves_scratch.then(|| list_scratch_bindings(&program.scratch_paths)).into_iter().flatten(),
        );

        let mut input_literals = list_fixed_file_names(&commands, request, &input.tree);
        input_literals.extend(list_enumerated_values(&commands, request, columns));
        let (mut fixed_literal, mut writes_typed_value) = (input_literals.first().cloned(), false);
        let (input_text, mut readers) = (format_tree_text(&input.tree), Vec::new());
        let is_bound = |literal: &String| {
            request.contains(literal) || bindings.iter().any(|other| other.literal.contains(literal))
        };
        for literal in list_literals(&commands).into_iter().filter(|literal| !is_bound(literal)) {
            let is_in_input = has_token(&input_text, &literal);
            let reader = bind_to_input(&literal, &input.tree, transcript, &bindings, readers.len() / 2);
            if reader.is_empty() && literal.chars().all(char::is_numeric) {
                continue;
            }
            writes_typed_value |= !is_in_input && has_token(&format_tree_text(&result.files), &literal);
            fixed_literal = fixed_literal.or(reader.is_empty().then(|| literal.clone()));
            input_literals.extend(is_in_input.then_some(literal));
            readers.extend(reader);
        }
        bindings.extend(readers);

        let mut lifter = StatementLifter::new(&bindings);
        let statements = program.steps.iter().map(|(index, step)| {
            // The directory may be left from an earlier request.
            let text = step.to_bash();
            let created = text.strip_prefix("mkdir ").filter(|rest| !rest.starts_with('-'));
            (*index, lifter.lift_statement(&created.map_or(text.clone(), |rest| format!("mkdir -p {rest}"))))
        });
        let (statements, source) = (statements.collect(), program.clone());
        let mut prelude = lifter.format_prelude();
        // The session had no need to create an output directory that already existed.
        for RequestParameter { name, value, kind, .. } in parameters {
            let exists = input.tree.0.keys().any(|path| path.starts_with(value));
            if *kind == ParameterKind::OutputDirectory
                && exists
                && !["mkdir", "makedirs"].iter().any(|call| commands.contains(call))
            {
                prelude += &format!("mkdir -p -- \"${name}\"\n");
            }
        }
        let parameters = lifter.iter_used().filter_map(|binding| binding.parameter.clone()).collect();
        Self { source, prelude, statements, parameters, input_literals, fixed_literal, writes_typed_value }
    }

    /// Returns the commands in the form that `DerivationRecord::lifted_script` describes.
    pub fn to_script(&self) -> String {
        self.statements.iter().fold(self.prelude.clone(), |script, (_, statement)| script + statement + "\n")
    }

    /// Returns true if the script has nothing that a skill must not contain.
    pub fn is_publishable(&self) -> bool {
        let script = self.to_script();
        let has_internal_name =
            [PLACEHOLDER, CALL_TOOL, OUTBOX, RECORDINGS_DIRECTORY].iter().any(|name| script.contains(name));
        !has_internal_name && !self.source.undoes_change && !self.writes_typed_value
    }

    /// Runs the script as a skill would. `runner.prompt` must be the request after `substitution`.
    pub fn run(
        &self,
        runner: &ReplayRunner,
        input: &ReplayInput,
        substitution: &Substitution,
    ) -> Result<RunOutcome> {
        let mut episode = runner.runtime.start(&runner.build_spec(input))?;
        let output = episode.run(&self.format_invocation(substitution), STEP_TIMEOUT)?;
        let has_failed = output.limit.is_some()
            || !self.source.is_noisy
            || (output.exit_code != 0 && !self.prelude.starts_with("set +e"));
        if let Some(failure) = describe_failure(&output).filter(|_| has_failed) {
            return Ok(Err(failure));
        }
        let result = runner.diff_trees(&input.tree, &read_workspace(&mut *episode)?);
        let mut named_files = self.source.named_files.iter().map(|path| substitution.apply_to_path(path));
        if let Some(path) =
            named_files.find(|path| result.files.file(path).or(input.tree.file(path)).is_none())
        {
            return Ok(Err(format!("they do not write {}", path.display())));
        }
        if let Some(path) = result.find_malformed().filter(|_| self.source.is_well_formed) {
            return Ok(Err(format!("they write a malformed {}", path.display())));
        }
        let Some(extractor) = &self.source.extractor else { return Ok(Ok(result)) };
        let stdout = String::from_utf8_lossy(&output.stdout);
        let outputs = stdout.split(STEP_MARKER).skip(1).filter_map(|part| {
            let (index, text) = part.split_once('\n')?;
            Some((index.parse().ok()?, text.to_owned()))
        });
        let mut texts = collect_texts(&result.files, outputs);
        // The extractor knows each file by its path in the session.
        for (source, _) in &mut texts {
            let mut originals = self.source.named_files.iter();
            if let Some(path) =
                originals.find(|path| *source == TextSource::File(substitution.apply_to_path(path)))
            {
                *source = TextSource::File(path.clone());
            }
        }
        let facts = extractor.extract(&texts).ok_or("they give no single answer".to_owned());
        Ok(facts.map(|facts| TaskResult { facts, ..result }))
    }

    fn format_invocation(&self, substitution: &Substitution) -> String {
        let mut script = String::from("set -e\n");
        for (parameter, value) in &substitution.values {
            script += &format!("export {}={}\n", parameter.name, shell_quote(value));
            let parent = value.rsplit_once('/').filter(|_| parameter.kind == ParameterKind::OutputFile);
            script.extend(parent.map(|(parent, _)| format!("mkdir -p {}\n", shell_quote(parent))));
        }
        if self.to_script().contains("SCRATCH") {
            script += "export SCRATCH=$(mktemp -d)\n";
        }
        script += &self.prelude;
        for statements in self.statements.chunk_by(|(one, _), (other, _)| one == other) {
            script.extend(
                self.source.extractor.iter().map(|_| format!("echo '{STEP_MARKER}{}'\n", statements[0].0)),
            );
            script.extend(statements.iter().map(|(_, statement)| format!("{statement}\n")));
        }
        format!("(\n{script})")
    }
}

fn list_scratch_bindings(paths: &[PathBuf]) -> Vec<Binding> {
    let bindings = paths.iter().map(PathBuf::as_path).filter_map(Path::to_str).flat_map(|path| {
        let position = if path.contains(['.', '/']) { Position::PathStart } else { Position::BareName };
        let expansion = format!("${{SCRATCH}}/{}", get_file_name(path));
        [format!("./{path}"), path.into()]
            .map(|literal| Binding::new(&literal, position.clone(), expansion.clone()))
    });
    bindings.chain([Binding::new("/tmp/", Position::AbsolutePath, "${SCRATCH}/".into())]).collect()
}
