//! The solution that labels the recorded case, and the state of its confirmation.

use forge_core::documents::{DerivationRecord, Dispute, LabelStanding, Trace};
use forge_sandbox::recorded::CALL_TOOL;
use forge_util::tree::Tree;

use crate::derive::confirm::{IndependentSolution, SolutionCluster, Vote};
use crate::derive::label::{LabelledCase, list_outputs};
use crate::derive::program::CommandProgram;
use crate::derive::result::TaskResult;
use crate::derive::session::format_script;
use crate::derive::task::{DerivedTask, ORIGINAL_CASE};

/// A side of a dispute.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DisputeSide {
    Session,
    Others,
}

/// Returns the user's choice in a dispute, or `None` if there is none.
pub type SideChooser<'a> = &'a dyn Fn(&Dispute) -> Option<DisputeSide>;

#[derive(Default)]
pub struct Reference {
    pub record: DerivationRecord,
    pub result: TaskResult,
    pub program: Option<CommandProgram>,
    pub supporters: Vec<IndependentSolution>,
}

impl Reference {
    pub fn apply_vote(&mut self, vote: Vote, choose_side: SideChooser<'_>) {
        self.record.attempt_count = vote.attempt_count;
        if vote.is_confirmed() {
            (self.record.standing, self.supporters) = (LabelStanding::Confirmed, vote.supporters);
            return;
        }
        let agreeing = vote.supporters.len();
        let Some(SolutionCluster { mut members, difference }) = vote.into_opponents() else { return };
        let dispute = self.create_dispute(ORIGINAL_CASE, difference, agreeing, &members);
        if self.resolve_dispute(dispute, choose_side) == Some(DisputeSide::Others) {
            let IndependentSolution { trace, result, program } = members.remove(0);
            (self.result, self.program, self.supporters) = (result, program, members);
            self.replace_trace(&trace);
        }
    }

    pub fn create_dispute(
        &self,
        case: &str,
        difference: String,
        agreeing: usize,
        others: &[IndependentSolution],
    ) -> Dispute {
        let (disagreeing, other) = (others.len(), &others[0]);
        let session = format_commands(self.program.as_ref(), &self.record.trace);
        let others = format_commands(other.program.as_ref(), &other.trace);
        Dispute { case: case.into(), difference, agreeing, disagreeing, session, others }
    }

    pub fn resolve_dispute(&mut self, dispute: Dispute, choose_side: SideChooser<'_>) -> Option<DisputeSide> {
        let side = choose_side(&dispute);
        match side {
            Some(_) => self.record.standing = LabelStanding::Vouched,
            None => (self.record.standing, self.record.dispute) = (LabelStanding::Disputed, Some(dispute)),
        }
        side
    }

    /// Makes the supporter that has `program` the source of drafts.
    pub fn adopt_supporter(&mut self, program: &CommandProgram) {
        let has_program = |other: &&IndependentSolution| {
            other.program.as_ref().is_some_and(|other| other.to_bash() == program.to_bash())
        };
        if let Some(solution) = self.supporters.iter().find(has_program).cloned() {
            self.replace_trace(&solution.trace);
        }
        self.program = Some(program.clone());
    }

    /// Makes `trace` the source of drafts, unless it runs a command that only a replay has.
    fn replace_trace(&mut self, trace: &Trace) {
        if !trace.calls.iter().any(|call| call.args.to_string().contains(CALL_TOOL)) {
            self.record.trace = trace.clone();
        }
    }

    /// Returns the task with the recorded case on `input`, followed by `cases`.
    pub fn into_task(self, task_file: String, input: &Tree, mut cases: Vec<LabelledCase>) -> DerivedTask {
        let parameters = self.record.parameters.iter();
        let arguments =
            parameters.map(|parameter| (parameter.name.clone(), parameter.value.clone())).collect();
        let original = LabelledCase::new(ORIGINAL_CASE.into(), input.clone(), self.result);
        cases.insert(0, LabelledCase { arguments, is_required: true, ..original });
        let commands = format_commands(self.program.as_ref(), &self.record.trace);
        // The expected files of a bug fix are its tests, which it must not write.
        let outputs = if self.program.is_some() { list_outputs(&cases) } else { Vec::new() };
        let record = DerivationRecord { commands, outputs, ..self.record };
        DerivedTask { record, task_file, check_command: None, cases, generator: None }
    }
}

fn format_commands(program: Option<&CommandProgram>, trace: &Trace) -> String {
    program.map_or_else(|| format_script(trace), CommandProgram::to_bash)
}
