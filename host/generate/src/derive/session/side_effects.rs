//! Classifies the side effects of calls outside the working directory, and converts recordable ones to commands.

use std::sync::LazyLock;

use forge_core::documents::{Call, Trace};
use forge_eval::trial::script::{self, Step};
use forge_eval::trial::tools;
use regex::Regex;
use serde_json::json;

/// Tools that only read the working directory or the agent's own state. A replay skips them.
const LOCAL_TOOLS: &str = "read_file search_files skills_list skill_view skill_manage memory todo todowrite todoread \
    update_plan think finish clarify askuserquestion exitplanmode skill toolsearch session_search task_tracker \
    mark_task_complete";
const REPLAYED_TOOLS: [&str; 4] = ["terminal", "write_file", "patch", "execute_code"];
/// The first of these verbs in a tool's name decides whether the tool reads or writes.
const READ_VERBS: &str = "get list search read fetch find extract";
const WRITE_VERBS: &str = "send post create delete update click type submit cron cronjob publish write add set put \
    remove insert edit move reply merge close upload append";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SideEffectKind {
    /// A web request, or a web or MCP tool. A replay serves its response if the transcript contains it.
    Fetch,
    /// A web request or a tool that writes. A replay records it in the outbox.
    Send,
    /// Any other external read. It prevents a replay only if the result depends on it.
    Read,
    /// Any other external write, which no checker can observe.
    Write,
}

pub fn classify_call(call: &Call) -> Option<SideEffectKind> {
    use SideEffectKind::{Fetch, Read, Send, Write};
    static PATTERNS: LazyLock<[(SideEffectKind, Regex); 4]> = LazyLock::new(|| {
        let start = r"(?m)(?:^|[;&|(`]|(?-u:\b)(?:do|then|xargs|sudo|time) )[ \t]*";
        let remote =
            "ssh|scp|sftp|kubectl|helm|terraform|docker|podman|systemctl|sendmail|aws|gcloud|az|psql|mysql";
        let method = "(?:POST|PUT|PATCH|DELETE)";
        let writes = format!(
            r"{start}(?:(?:{remote}) +[^= ]|git push|(?:npm|cargo) publish|gh \S+ (?:create|merge|close|comment))|smtplib"
        );
        let sends = format!(
            r#"{start}(?:curl|wget) (?:[^\n|;]|\\\n)*(?:(?:X|--request|--method)[ =]?{method}|--json|--form|--post-|--upload)|requests\.(?:post|put|patch|delete)\(|method=['"]{method}"#
        );
        let reads = format!(r"{start}(?:(?:gh|dig|ping|nc) +[^= ]|git (?:clone|fetch|pull))");
        let fetches = format!(r"{start}(?:curl|wget) +[^= ]|requests\.\w+\(|urlopen\(|urlretrieve\(");
        [(Write, writes), (Send, sends), (Read, reads), (Fetch, fetches)]
            .map(|(kind, pattern)| (kind, Regex::new(&pattern).unwrap()))
    });
    let has = |list: &str, word: &str| list.split_whitespace().any(|listed| listed == word);
    let tool = call.tool.to_lowercase();
    if call.was_blocked() || has(LOCAL_TOOLS, &tool) {
        return None;
    }
    if !REPLAYED_TOOLS.contains(&tool.as_str()) {
        let verb = tool.split(['_', '-', '.']).find(|word| has(READ_VERBS, word) || has(WRITE_VERBS, word));
        let is_recordable = ["web", "mcp", "send_"].iter().any(|start| tool.starts_with(start));
        return Some(match (is_recordable, verb.is_some_and(|verb| has(WRITE_VERBS, verb))) {
            (true, true) => Send,
            (true, false) => Fetch,
            (false, true) => Write,
            (false, false) => Read,
        });
    }
    let code = call.code().filter(|_| call.exit_code().unwrap_or(0) == 0)?;
    // The lines after a here-document's first are file contents, not commands.
    let code = if code.starts_with("cat ") && code.contains("<<") { code.lines().next()? } else { code };
    PATTERNS.iter().find(|(_, pattern)| pattern.is_match(code)).map(|(kind, _)| *kind)
}

/// Returns the index of the first call in `trace` that has a side effect of `kind`.
pub fn find_side_effect(trace: &Trace, kind: SideEffectKind) -> Option<usize> {
    trace.calls.iter().position(|call| classify_call(call) == Some(kind))
}

/// Returns true if `call` fetches or sends through one of the agent's own tools, not through a command.
pub fn is_recordable_tool(call: &Call) -> bool {
    !REPLAYED_TOOLS.contains(&call.tool.as_str())
        && matches!(classify_call(call), Some(SideEffectKind::Fetch | SideEffectKind::Send))
}

/// Returns the steps of the first `call_count` calls, with web and MCP tools as commands that only a replay has.
pub fn build_replay_steps(trace: &Trace, call_count: usize) -> Vec<Step> {
    let mut calls = trace.calls[..call_count].to_vec();
    for call in calls.iter_mut().filter(|call| is_recordable_tool(call)) {
        let command =
            tools::recorded::build_command(&call.tool, &call.args.as_object().cloned().unwrap_or_default());
        *call = Call { tool: "terminal".into(), args: json!({"command": command}), ..Call::default() };
    }
    script::extract_steps(&Trace { calls, cwd: trace.cwd.clone(), ..Trace::default() })
}

/// Returns the index of the call that produced step `step_index`. A call produces any number of steps.
pub fn find_call_index(trace: &Trace, step_index: usize) -> usize {
    let call_counts = Vec::from_iter(1..=trace.calls.len());
    call_counts.partition_point(|count| build_replay_steps(trace, *count).len() <= step_index)
}

#[test]
fn calls_are_classified_by_side_effect() {
    use SideEffectKind::{Fetch, Read, Send, Write};
    for (tool, command, expected) in [
        ("terminal", "grep ssh auth.log | grep curl", None),
        ("terminal", "cat > notes.md <<E\ndocker run it\nE", None),
        ("TodoWrite", "", None),
        ("terminal", "cd a && curl -s https://example.com > b", Some(Fetch)),
        ("web_search", "", Some(Fetch)),
        ("mcp_forum_get_post", "", Some(Fetch)),
        ("terminal", "curl -s \\\n -X POST https://example.com", Some(Send)),
        ("send_message", "", Some(Send)),
        ("mcp__tracker__create_issue", "", Some(Send)),
        ("terminal", "git pull", Some(Read)),
        ("terminal", "make; scp out host:", Some(Write)),
        ("browser_click", "", Some(Write)),
    ] {
        let call = Call { tool: tool.into(), args: json!({"command": command}), ..Call::default() };
        assert_eq!(classify_call(&call), expected, "{tool} {command}");
    }
}
