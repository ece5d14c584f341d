//! Decides which skills an audit runs, and reports on those that it does not.

use forge_core::documents::{
    AuditFinding, AuditPlan, AuditRow, InstalledSkill, RetestReason, Run, TestPlan, TestRoute,
};
use forge_store::Store;

use super::test_routes::find_tests;

#[derive(Debug, Clone, Default)]
pub struct AuditSelection {
    /// Names, or directories that hold skills. Empty selects the installed skills that are due.
    pub skills: Vec<String>,
    /// Selects every installed skill, including those without tests.
    pub all: bool,
}

#[derive(Debug, Clone)]
pub struct AuditResult {
    pub plan: AuditPlan,
    pub finding: AuditFinding,
    pub reason: String,
    /// This audit's run or, for a skill that was not due, its last one.
    pub run: Option<Run>,
}

impl AuditResult {
    pub(crate) fn from_run(plan: AuditPlan, run: Run) -> Self {
        let (finding, reason) = (AuditFinding::from_ground(run.decision.ground), run.decision.reason.clone());
        Self { plan, finding, reason, run: Some(run) }
    }

    pub(super) fn without_trial(store: &Store, plan: AuditPlan) -> Self {
        let last_run = plan.last_run.as_deref().filter(|_| plan.due.is_none());
        if let Some(run) = last_run.and_then(|id| store.read_run(id).ok().flatten()) {
            return Self::from_run(plan, run);
        }
        let AuditPlan { name, tests, .. } = &plan;
        if plan.due == Some(RetestReason::Outdated) {
            let reason = format!("it was {}; forge it again", RetestReason::Outdated.label());
            return Self { plan, finding: AuditFinding::Untested, reason, run: None };
        }
        let untested = format!("it has too few tests; `skill-forge audit {name}` generates some");
        let finding =
            if tests.route == TestRoute::Broken { AuditFinding::Error } else { AuditFinding::Untested };
        Self { reason: tests.obstacle.clone().unwrap_or(untested), plan, finding, run: None }
    }

    pub fn to_row(&self) -> AuditRow {
        let (name, hash) = (self.plan.name.clone(), self.plan.hash.clone());
        let run = self.run.as_ref().map(|run| run.id.clone());
        AuditRow { name, hash, finding: self.finding, reason: self.reason.clone(), run }
    }
}

pub fn plan_skill(store: &Store, skill: InstalledSkill, is_requested: bool) -> AuditPlan {
    let InstalledSkill { name, directory, hash, mark, due, .. } = skill;
    let tests = find_tests(store, &directory);
    let tests = tests.unwrap_or_else(|error| TestPlan::with_obstacle(TestRoute::Broken, error.to_string()));
    let due = due.or(is_requested.then_some(RetestReason::Requested));
    let will_run = match tests.route {
        TestRoute::Blocked | TestRoute::Broken => false,
        // An agent ships with dozens of skills that have no tests, and each would cost a trial.
        TestRoute::Generated if due == Some(RetestReason::NeverTried) => is_requested,
        // Its last task has the values that the script repeats, so that trial would show nothing.
        _ if due == Some(RetestReason::Outdated) => is_requested,
        _ => due.is_some(),
    };
    AuditPlan { name, directory, hash, due, tests, will_run, last_run: mark.and_then(|mark| mark.run) }
}
