//! JUnit XML, in the form that GitLab, Jenkins and the GitHub actions read.

use std::fmt::Write;

use forge_core::documents::AuditFinding;
use forge_util::text;

use super::Row;
use crate::output::verdict;

pub fn render_xml(command: &str, rows: &[Row]) -> String {
    let count_tag = |tag| rows.iter().filter(|row| select_tag(row.finding) == Some(tag)).count();
    let (tests, [failures, errors, skipped]) = (rows.len(), ["failure", "error", "skipped"].map(count_tag));
    let counts = format!(r#"tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}""#);
    let totals = format!(r#"name="skill-forge {command}" {counts}"#);
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let _ = writeln!(xml, "<testsuites {totals}>\n  <testsuite {totals}>");
    for row in rows {
        let name = escape_xml(&row.skill);
        let _ = writeln!(xml, r#"    <testcase classname="skill-forge.{command}" name="{name}">"#);
        if let Some(tag) = select_tag(row.finding) {
            let evidence = row.run.as_ref().map_or_default(|run| format!(" [{}]", run.evidence.label()));
            let message =
                escape_xml(&text::to_single_line(&format!("{}: {}{evidence}", row.result, row.reason)));
            let _ = writeln!(xml, r#"      <{tag} message="{message}">{message}</{tag}>"#);
        }
        if let Some(run) = &row.run {
            let details = verdict::format_run(run) + &verdict::format_cases(run);
            let _ = writeln!(xml, "      <system-out>{}</system-out>", escape_xml(&details));
        }
        xml.push_str("    </testcase>\n");
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

fn select_tag(finding: AuditFinding) -> Option<&'static str> {
    match finding {
        AuditFinding::Helps => None,
        AuditFinding::DoesNothing | AuditFinding::Unreliable | AuditFinding::Harms => Some("failure"),
        AuditFinding::Error => Some("error"),
        AuditFinding::Unsettled | AuditFinding::Untested => Some("skipped"),
    }
}

/// XML cannot represent most control characters, U+FFFE or U+FFFF.
fn escape_xml(text: &str) -> String {
    let text = text::escape_control_characters(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
