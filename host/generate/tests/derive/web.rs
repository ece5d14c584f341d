//! Sessions that fetched and sent data. Their calls are fixtures, and no request is made.

use forge_core::documents::{Call, DerivationRecord, SandboxKind, Trace};
use forge_eval::task::Task;
use forge_generate::derive::{Deriver, RecordedSession, rebuild_start};
use forge_util::tree::Tree;
use serde_json::json;

use crate::support::{
    RUNTIME, ScriptedSolver, build_call, build_tree, create_deriver, derive_offline, run_commands,
};
use crate::{adapt_command, check_prerequisite, passes};

const URL: &str = "https://shop.example/orders?day=mon&page=1";
const ORDERS: &str =
    r#"[{"item": "kettle", "price": 30}, {"item": "teapot", "price": 18}, {"item": "spoon", "price": 4}]"#;
const PROMPT: &str = "Add up the prices at https://shop.example/orders?day=mon&page=1 into total.txt.";
const SUM: &str = "python3 -c 'import json, sys; print(sum(o[\"price\"] for o in json.load(sys.stdin)))'";
const INCOMPLETE: &str = "does not hold the whole response";

fn get_error(session: &RecordedSession) -> String {
    create_deriver(None).derive(session).err().unwrap().to_string()
}

fn build_session(prompt: &str, calls: Vec<Call>, after: &[(&str, &str)]) -> RecordedSession {
    let trace = Trace { prompt: prompt.into(), calls, answer: "Done.".into(), ..Trace::default() };
    RecordedSession { trace, before: Tree::default(), after: build_tree(after.iter().copied()) }
}

fn build_sum_session(first: Call, fetch: &str) -> RecordedSession {
    let sum = build_call(&format!("{fetch} | {SUM} > total.txt"), "", 0);
    build_session(PROMPT, vec![first, sum], &[("total.txt", "52\n")])
}

fn solves(directory: &std::path::Path, case: &str, kind: SandboxKind, command: &str) -> bool {
    let task = Task::load(directory, None).unwrap();
    let (case, record) =
        (task.load_case(&RUNTIME, case).unwrap(), DerivationRecord::read(directory).unwrap().unwrap());
    let (spec, command) =
        (task.build_episode_spec(kind, &case.input), adapt_command(command, &record.parameters, &case));
    passes(directory, &case.name, &run_commands(&spec, "", &[command]).after, "")
}

fn list_sandboxes(test: &str) -> Vec<SandboxKind> {
    let native = check_prerequisite(test, RUNTIME.probe_native().is_ok(), "bubblewrap is unavailable");
    [SandboxKind::Wasi].into_iter().chain(native.then_some(SandboxKind::Native)).collect()
}

#[test]
fn response_is_varied_and_served_to_every_client() {
    let curl = format!("curl -sS '{URL}'");
    let (derived, task) = derive_offline(&build_sum_session(build_call(&curl, ORDERS, 0), &curl)).unwrap();
    assert!(derived.case_names().len() >= 60, "{:?}", derived.record);
    let python = |code: &str| format!("python3 -c \"import json; {code}\"");
    let clients = [
        "curl -fsSL -H 'Accept: */*' -G https://SHOP.example/orders/ -d page=1 --data-urlencode day=mon"
            .to_owned(),
        format!("wget -qO- '{URL}'"),
        python(&format!("import urllib.request as u; print(u.urlopen(u.Request('{URL}')).read().decode())")),
        python(
            "import requests; print(json.dumps(requests.get('https://shop.example/orders', params={'day': 'mon', 'page': 1}, timeout=5).json()))",
        ),
    ];
    for kind in list_sandboxes("response_is_varied_and_served_to_every_client (native)") {
        let solves = |command: &str| solves(task.path(), "seed-1", kind, command);
        for client in &clients {
            assert!(solves(&format!("{client} | {SUM} > total.txt")), "{kind}: {client}");
        }
        assert!(!solves("echo 52 > total.txt"));
        let read_recording = format!("cat .recorded/response-1.json | {SUM} > total.txt");
        assert!(!solves(&read_recording), "the real directory has no such file");
        let send_total = format!("{curl} | {SUM} | tee total.txt | curl -d @- https://shop.example/x");
        assert!(!solves(&send_total), "the task sends nothing");
    }
}

#[test]
fn complete_response_is_found_in_any_output_or_file() {
    let curl = format!("curl -s '{URL}'");
    let mut saved = build_sum_session(build_call(&format!("wget -q '{URL}' -O o.json"), "", 0), "cat o.json");
    saved.after.add_file("o.json", ORDERS, false);
    let mut shown_later = build_sum_session(build_call(&format!("{curl} -o /tmp/o"), "", 0), "cat /tmp/o");
    shown_later.trace.calls.push(build_call("cat /tmp/o", ORDERS, 0));
    let reformatted =
        build_sum_session(build_call(&format!("{curl} | python3 -m json.tool | head -50"), ORDERS, 0), &curl);
    for session in [saved, shown_later, reformatted] {
        let derived = Deriver { case_count: 5, ..create_deriver(None) }.derive(&session);
        assert_eq!(derived.unwrap().case_names().len(), 5, "{:?}", session.trace.calls[0]);
        assert_eq!(rebuild_start(&RUNTIME, &session.trace, &session.after, None).unwrap(), Tree::default());
    }
}

#[test]
fn partial_response_is_not_recorded() {
    let curl = format!("curl -s '{URL}'");
    for (preview, shown) in [
        (format!("{curl} | head -c 60"), &ORDERS[..60]),
        (format!("{curl} | grep -v spoon"), ORDERS),
        (format!("{curl} | {SUM}"), "52"),
        (curl.clone(), "kettle\n... [40 lines truncated] ..."),
    ] {
        let error = get_error(&build_sum_session(build_call(&preview, shown, 0), &curl));
        assert!(error.starts_with("step 1 (") && error.ends_with(INCOMPLETE), "{error}");
    }
}

#[test]
fn sent_data_is_checked_and_cannot_be_faked() {
    let curl = format!("curl -s '{URL}'");
    let post = |address: &str| format!("curl -s {address} --json \"{{\\\"total\\\": $({curl} | {SUM})}}\"");
    let posted = |address: &str| {
        let calls = vec![build_call(&curl, ORDERS, 0), build_call(&post(address), "ok", 0)];
        build_session("Post the day's total to the hook.", calls, &[])
    };
    let (derived, task) = derive_offline(&posted("https://chat.example/hook")).unwrap();
    assert!(derived.case_names().len() >= 60);
    let expected = task.path().join("cases/seed-1/expected/.outbox.jsonl");
    let by_python = format!(
        "python3 -c \"import requests as r; r.post('https://chat.example/hook', json={{'total': sum(o['price'] for o in r.get('{URL}').json())}})\""
    );
    for kind in list_sandboxes("sent_data_is_checked_and_cannot_be_faked (native)") {
        let solves = |command: &str| solves(task.path(), "seed-1", kind, command);
        assert!(solves(&by_python));
        assert!(!solves(&post("https://chat.example/other")));
        assert!(!solves(&format!("{by_python}; {by_python}")));
        assert!(!solves(&format!("echo '{}' > .outbox.jsonl", std::fs::read_to_string(&expected).unwrap())));
    }
    let mut unseen = posted("https://chat.example/hook");
    unseen.trace.calls.remove(0);
    assert!(get_error(&unseen).ends_with(INCOMPLETE));
    let error = get_error(&posted("\"$HOOK\""));
    assert!(error.starts_with("step 2 (") && error.contains("sends nothing"), "{error}");
}

#[test]
fn the_result_of_an_mcp_tool_is_varied_by_the_programs_that_confirm_the_session() {
    let calls = vec![
        Call {
            tool: "mcp_shop_list_orders".into(),
            args: json!({"day": "mon"}),
            result: ORDERS.into(),
            remark: None,
        },
        Call {
            tool: "send_message".into(),
            args: json!({"message": "52"}),
            result: "sent".into(),
            remark: None,
        },
    ];
    let tool = forge_sandbox::recorded::CALL_TOOL;
    let solution = format!(
        "{tool} send_message \"{{\\\"message\\\": \\\"$({tool} mcp_shop_list_orders '{{\"day\": \"mon\"}}' | {SUM})\\\"}}\""
    );
    let session = build_session("Send me the bare total of Monday's orders.", calls, &[]);
    let solver = ScriptedSolver(vec![vec![solution]]);
    let derived = Deriver { case_count: 8, ..create_deriver(Some(&solver)) }.derive(&session).unwrap();
    assert!(derived.record.is_trusted() && derived.case_names().len() == 8, "{:?}", derived.record);
    assert_eq!(derived.record.trace, session.trace, "a draft must not use a command that only replays have");
}
