//! An experiment: the arms side by side, then each task with its skills and transcripts.

use std::collections::BTreeMap;

use forge_core::documents::{ArmSummary, Experiment, IntervalEstimate, SavePolicy, TaskStudy};
use forge_util::{Result, text};
use serde_json::{Value, json};

use crate::report::numbers::{self, format_dollars, format_integer, format_percent, to_percent};
use crate::report::{ReportRenderer, skill, transcript, verdict};

/// A metric of an arm.
#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    Success,
    MedianCalls,
    MeanCalls,
    Tokens,
    Cost,
}

impl Metric {
    pub const ALL: [Self; 5] = [Self::Success, Self::MedianCalls, Self::MeanCalls, Self::Tokens, Self::Cost];

    pub fn label(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::MedianCalls => "median tool calls",
            Self::MeanCalls => "mean tool calls",
            Self::Tokens => "tokens a case",
            Self::Cost => "cost of 100 cases",
        }
    }

    pub fn get_estimate(self, arm: &ArmSummary) -> Option<IntervalEstimate> {
        match self {
            Self::Success => Some(arm.success),
            Self::MedianCalls => Some(arm.median_calls),
            Self::MeanCalls => Some(arm.mean_calls),
            Self::Tokens => Some(arm.mean_tokens),
            Self::Cost => arm.mean_cost,
        }
    }

    pub fn format_value(self, value: f64) -> String {
        match self {
            Self::Success => format_percent(value),
            Self::MedianCalls => value.to_string(),
            Self::MeanCalls => format!("{value:.2}"),
            Self::Tokens => format_integer(value),
            Self::Cost => format_dollars(100.0 * value),
        }
    }
}

/// Summarizes the result in three sentences.
pub fn format_headline(experiment: &Experiment) -> String {
    let arm = |policy| experiment.arms.iter().find(|arm| arm.arm == policy);
    let arms = [SavePolicy::NoSkill, SavePolicy::Unverified, SavePolicy::Gated].map(arm);
    let [Some(none), Some(unverified), Some(gated)] = arms else { return "No case could be scored.".into() };
    let result =
        |arm: &ArmSummary| format!("{} in {}", format_percent(arm.success.value), arm.median_calls.value);
    format!(
        "The gate kept a skill for {} of {}. The agent then passed {} of {} in a median of {} tool call{}. \
         With no skill it passed {}, and with drafts saved unverified {}.",
        gated.saved.len(),
        text::format_count(experiment.tasks.len(), "task"),
        format_percent(gated.success.value),
        text::format_count(gated.episodes, "new case"),
        gated.median_calls.value,
        if gated.median_calls.value == 1.0 { "" } else { "s" },
        result(none),
        result(unverified),
    )
}

/// Describes the sources of the sessions and gated skills, without which the metrics would mislead.
pub fn describe_sources(experiment: &Experiment) -> Vec<String> {
    let mut counts = BTreeMap::<(u8, String), usize>::new();
    let mut increment = |order, label| *counts.entry((order, label)).or_default() += 1;
    for task in &experiment.tasks {
        increment(0, format!("Distilled from {}", task.source.label()));
        if let Some(saved) = task.saved.get(&SavePolicy::Gated) {
            increment(1, format!("The gated skill was {}", describe_origin(&saved.origin)));
        }
        increment(2, format!("Results were {}", task.gate.evidence.label()));
    }
    let lines = counts.into_iter();
    lines.map(|((_, label), count)| format!("{label}: {}", text::format_count(count, "task"))).collect()
}

fn describe_origin(origin: &str) -> &'static str {
    if origin == "session" { "cut from the session's own commands" } else { "written by the model" }
}

impl ReportRenderer<'_> {
    pub fn render_experiment(&self, experiment: &Experiment) -> Result<String> {
        let arms = &experiment.arms;
        let unscored = experiment.unscored.iter().map(|(name, text)| json!({"name": name, "reason": text}));
        let data = json!({
            "id": experiment.id,
            "at": numbers::format_time(experiment.at),
            "model": experiment.model,
            "replayed": experiment.replayed,
            "headline": format_headline(experiment),
            "sources": describe_sources(experiment),
            "spent": numbers::format_spending(&experiment.spent),
            "break_even": describe_break_even(experiment),
            "arms": arms.iter().map(|arm| arm.arm.label()).collect::<Vec<_>>(),
            "plots": Metric::ALL.into_iter().filter_map(|metric| build_plot(metric, arms)).collect::<Vec<_>>(),
            "tasks": experiment.tasks.iter().map(|task| build_task_view(task, arms)).collect::<Vec<_>>(),
            "unscored": unscored.collect::<Vec<_>>(),
        });
        self.render("experiment.html", data)
    }
}

/// Counts the gate's tokens from its episodes, since a resumed run paid for only some of them.
fn describe_break_even(experiment: &Experiment) -> Option<String> {
    let tokens = |policy| Some(experiment.arms.iter().find(|arm| arm.arm == policy)?.mean_tokens.value);
    let saved = tokens(SavePolicy::NoSkill)? - tokens(SavePolicy::Gated)?;
    let episodes = experiment.tasks.iter().flat_map(|task| task.gate.episodes());
    let task_tokens =
        episodes.map(|episode| episode.tokens).sum::<u64>() as f64 / experiment.tasks.len() as f64;
    let uses = text::format_count((task_tokens / saved).ceil() as usize, "use");
    let repaid = match saved > 0.0 {
        true => format!("The tokens that it saves repay that after {uses}."),
        false => "It saves no tokens, so only right answers can repay that.".into(),
    };
    Some(format!("The gate's trials took {} tokens a task. {repaid}", format_integer(task_tokens)))
}

fn build_plot(metric: Metric, arms: &[ArmSummary]) -> Option<Value> {
    let estimates: Vec<IntervalEstimate> =
        arms.iter().map(|arm| metric.get_estimate(arm)).collect::<Option<_>>()?;
    let highest = estimates.iter().map(|interval| interval.high).reduce(f64::max)?;
    let max = if metric == Metric::Success { 1.0 } else { highest };
    let rows = arms.iter().zip(estimates).map(|(arm, IntervalEstimate { value, low, high })| {
        json!({
            "arm": arm.arm,
            "label": arm.arm.label(),
            "text": metric.format_value(value),
            "range": format!("{} to {}", metric.format_value(low), metric.format_value(high)),
            "width": to_percent(value, 0.0, max),
            "low": to_percent(low, 0.0, max),
            "span": to_percent(high - low, 0.0, max),
        })
    });
    Some(json!({"title": metric.label(), "rows": rows.collect::<Vec<_>>()}))
}

fn build_task_view(task: &TaskStudy, arms: &[ArmSummary]) -> Value {
    let cells = arms.iter().map(|arm| {
        let episodes = task.episodes(arm.arm);
        let calls: f64 = episodes.iter().map(|episode| f64::from(episode.calls)).sum();
        json!({
            "passed": episodes.iter().filter(|episode| episode.passed).count(),
            "of": episodes.len(),
            "calls": format!("{:.1}", calls / episodes.len().max(1) as f64),
            "has_skill": task.saved.contains_key(&arm.arm),
        })
    });
    let cases = task.cases.iter().map(|case| {
        let transcripts =
            arms.iter().map(|arm| transcript::build_view(arm.arm.label(), case.episodes.get(&arm.arm)));
        json!({
            "name": case.name,
            "kind": case.kind,
            "voided": case.voided,
            "judged": null,
            "prompt": case.episodes.values().next().map(|episode| text::truncate_middle(&episode.trace.prompt, 4000)),
            "arms": transcripts.collect::<Vec<_>>(),
        })
    });
    let skills = task.saved.iter().map(|(policy, saved)| {
        json!({"arm": policy.label(), "origin": describe_origin(&saved.origin), "files": skill::list_files(&saved.text)})
    });
    json!({
        "name": task.name,
        "source": task.source.label(),
        "cells": cells.collect::<Vec<_>>(),
        "cases": cases.collect::<Vec<_>>(),
        "skills": skills.collect::<Vec<_>>(),
        "gate": verdict::build_view(&task.gate, Value::Null),
    })
}
