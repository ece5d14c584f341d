use std::fmt::Write;

use forge_app::{AuditResult, AuditSelection, Auditor};
use forge_core::RunId;
use forge_core::documents::output::{AuditOutput, AuditPlanOutput, AuditedSkill};
use forge_core::documents::{AuditFinding, AuditPlan, RetestReason, Spending};
use forge_util::{Result, text};

use crate::output::{self, CiArgs, Row, format_table, verdict};
use crate::{Context, Exit, Report, TrialArgs};

/// Gate installed skills again, and list what helps, what does nothing and what harms
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skill-forge audit --dry-run
  skill-forge audit --max-cost 2
  skill-forge audit csv-totals ./my-skills")]
pub struct AuditArgs {
    /// Names, or directories that hold skills [default: those that were edited, tried with another model, or have tests and were never tried]
    skills: Vec<String>,
    /// Every installed skill; cases are generated for those that have too few
    #[arg(long, conflicts_with = "skills")]
    all: bool,
    /// Print how each skill would be tried, or what blocks it, and call no model
    #[arg(long, conflicts_with_all = ["junit", "markdown"])]
    dry_run: bool,
    #[command(flatten)]
    trial: TrialArgs,
    #[command(flatten)]
    ci: CiArgs,
}

impl AuditArgs {
    pub fn run(self, context: &Context) -> Result<Report> {
        self.ci.record_job("audit", || self.run_audit(context))
    }

    fn run_audit(&self, context: &Context) -> Result<(Report, Vec<Row>)> {
        let model = self.trial.create_model(context);
        let model_name = model.as_ref().ok().map(|model| model.name().to_owned());
        let selection = AuditSelection { skills: self.skills.clone(), all: self.all };
        let plans =
            context.with_skill_manager(|manager| manager.plan_audit(&selection, model_name.as_deref()))?;
        let trial_count = plans.iter().filter(|plan| plan.will_run).count();
        let skills_to_try = text::format_count(trial_count, "skill");
        if self.dry_run {
            return Ok((build_plan_report(&plans, &skills_to_try), Vec::new()));
        }
        let plans = plans.into_iter();
        let (results, spending): (Vec<AuditResult>, _) = if trial_count == 0 {
            let results = context
                .with_skill_manager(|manager| Ok(plans.map(|plan| manager.get_last_audit(plan)).collect()))?;
            (results, Spending::default())
        } else {
            self.trial.run_job_with(context, model?, context.create_runtime()?, |pipeline| {
                let estimate = pipeline.describe_estimate(trial_count, false);
                output::print_note(&format!("{skills_to_try} to try. {estimate}"));
                let results = plans.map(|plan| Auditor::new(pipeline).audit(plan)).collect();
                Ok((results, pipeline.agent.model.spending()))
            })?
        };
        let rows = results.iter().map(AuditResult::to_row).collect();
        let id = context.store.record_audit(&model_name.unwrap_or_default(), rows, spending)?.id;
        Ok((build_audit_report(&id, &results, spending), results.into_iter().map(Row::from).collect()))
    }
}

fn build_plan_report(plans: &[AuditPlan], skills_to_try: &str) -> Report {
    let rows = plans.iter().map(|plan| {
        let action = if plan.will_run { "try" } else { "skip" };
        let state = plan.due.map_or("up to date", RetestReason::label);
        [plan.name.clone(), state.into(), action.into(), plan.tests.label()]
    });
    let table = format_table(&["skill", "state", "would", "route"], rows, &[]);
    let (counts, routes) = output::count_names(plans.iter().map(|plan| plan.tests.route.name()));
    let text = format!("{table}\n{counts}\n{skills_to_try} would be tried.");
    Report::new(text, AuditPlanOutput { skills: plans, routes })
}

fn build_audit_report(id: &RunId, results: &[AuditResult], spending: Spending) -> Report {
    let mut sorted: Vec<&AuditResult> = results.iter().collect();
    sorted.sort_by_key(|result| result.finding);
    let mut text = String::new();
    for group in sorted.chunk_by(|left, right| left.finding == right.finding) {
        let rows = group.iter().map(|AuditResult { plan, reason, run, .. }| {
            let evidence = run.as_ref().map_or_default(|run| match plan.will_run {
                true => format!(" [{}]", run.evidence.label()),
                false => format!(" [{}, on {}]", run.evidence.label(), run.at.strftime("%Y-%m-%d")),
            });
            [plan.name.clone(), format!("{reason}{evidence}")]
        });
        text += &format!("\n{}\n{}", group[0].finding.label().to_uppercase(), format_table(&[], rows, &[]));
    }
    let has_any = |findings: &[AuditFinding]| results.iter().any(|result| findings.contains(&result.finding));
    let skill_count = text::format_count(results.len(), "skill");
    let _ = writeln!(text, "\nAudit {id} of {skill_count}: {}", verdict::format_spending(&spending));
    let exit = if has_any(&[AuditFinding::Harms, AuditFinding::Unreliable, AuditFinding::DoesNothing]) {
        text.push_str("No skill was changed. `skill-forge show NAME` gives the cases, and `skill-forge retire NAME` retires one.");
        Exit::Failed
    } else if has_any(&[AuditFinding::Error]) {
        Exit::CouldNotRun
    } else if has_any(&[AuditFinding::Unsettled]) {
        Exit::Inconclusive
    } else {
        Exit::Passed
    };
    let skills = results.iter().map(summarize_result).collect();
    Report::new(text, AuditOutput { audit: id, skills, spending: spending.into() }).with_exit(exit)
}

fn summarize_result(result @ AuditResult { plan, run, .. }: &AuditResult) -> AuditedSkill<'_> {
    AuditedSkill {
        row: result.to_row(),
        directory: &plan.directory,
        due: plan.due,
        tried: plan.will_run,
        route: plan.tests.route,
        verdict: run.as_ref().map(|run| run.decision.verdict),
        evidence: run.as_ref().map(|run| run.evidence),
    }
}
