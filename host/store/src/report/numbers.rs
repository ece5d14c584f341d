//! Formats numbers for reports.

use forge_core::documents::Spending;
use forge_util::text;

/// Rounds `value` and groups its digits, as in 12,345.
pub fn format_integer(value: f64) -> String {
    let digits = format!("{:.0}", value.abs());
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    let sign = if value.round() < 0.0 { "-" } else { "" };
    format!("{sign}{}", groups.collect::<Vec<_>>().join(","))
}

pub fn format_percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn format_dollars(amount: f64) -> String {
    format!("${amount:.*}", if amount < 0.01 { 4 } else { 2 })
}

pub fn format_time(at: jiff::Timestamp) -> String {
    at.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

pub fn format_spending(spent: &Spending) -> String {
    let about = if spent.tokens_estimated { "about " } else { "" };
    let cost = spent.cost.map_or("price unknown".into(), format_dollars);
    let calls = text::format_count(spent.model_calls as usize, "model call");
    format!("{calls}, {about}{} tokens, {cost}", format_integer(spent.tokens as f64))
}

/// Returns the position of `value` between `min` and `max` as a percentage, for CSS or SVG.
pub fn to_percent(value: f64, min: f64, max: f64) -> f64 {
    if max > min { ((value - min) / (max - min) * 1e3).round().clamp(0.0, 1e3) / 10.0 } else { 0.0 }
}
