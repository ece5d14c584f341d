//! A session that fetches JSON from a loopback server, sums it, and posts the total.

use serde_json::json;

use super::{assert_discards_control_skills, is_cross_check, record_session, run_derive, run_forge};
use crate::support::{MockResponse, ScriptedModel, TestEnvironment, sums};

/// Starts a mock shop API. `ScriptedModel` serves as a generic HTTP server that records requests.
fn start_shop_server() -> ScriptedModel {
    let orders = json!([{"item": "kettle", "price": 30}, {"item": "teapot", "price": 18}, {"item": "spoon", "price": 4}]);
    ScriptedModel::start(move |request| {
        MockResponse::Raw(200, if request.path.ends_with("orders") { orders.clone() } else { json!({}) })
    })
}

fn build_commands(shop: &str) -> [String; 3] {
    let sum = "python3 -c 'import json, sys; print(sum(o[\"price\"] for o in json.load(sys.stdin)))'";
    [
        format!("curl {shop}/orders"),
        format!("curl -s {shop}/orders | {sum} > total.txt"),
        format!("curl -s -X POST {shop}/report -d \"{{\\\"total\\\": $(cat total.txt)}}\""),
    ]
}

fn format_prompt(url: &str) -> String {
    format!("Add up the prices at {url}/orders into total.txt, and post {{\"total\": N}} to {url}/report.")
}

fn record_shop_session(model: &ScriptedModel, shop: &ScriptedModel) -> TestEnvironment {
    let (test_env, url) = (TestEnvironment::with_model(model), &shop.url);
    record_session(&test_env, &format_prompt(url), &[], &build_commands(url).each_ref().map(String::as_str));
    assert_eq!((test_env.read("after/total.txt").as_str(), shop.requests().len()), ("52\n", 3));
    test_env
}

#[test]
fn http_session_is_forged_without_contacting_its_server() {
    let shop = start_shop_server();
    let url = shop.url.clone();
    let independent_solution = format!(
        "python3 -c \"import requests as r; n = sum(o['price'] for o in r.get('{url}/orders').json()); \
         print(n, file=open('total.txt', 'w')); r.post('{url}/report', json=dict(total=n))\""
    );
    let model = ScriptedModel::start(move |request| match is_cross_check(request) {
        true => MockResponse::from_steps(request, &[&independent_solution]),
        false => sums::respond_with_commands(
            request,
            &format_prompt(&url),
            &build_commands(&url).each_ref().map(String::as_str),
        ),
    });
    let test_env = record_shop_session(&model, &shop);

    assert!(run_derive(&test_env, &["--offline"], 0)["cases"].as_array().unwrap().len() >= 60);
    assert_discards_control_skills(
        &test_env,
        &format!("echo 52 > total.txt; curl {}/report -d '{{\"total\": 52}}'", shop.url),
        &["total.txt", &format!("{}/report", shop.url)],
    );
    assert_eq!(run_forge(&test_env, &[], 0)["verdict"], "kept");
    assert_eq!(shop.requests().len(), 3);
    assert!(!test_env.read("home/.hermes/skills/forged/learned/SKILL.md").contains(".recorded"));
}

#[test]
fn unrecorded_request_voids_the_pair_and_is_reported() {
    let shop = start_shop_server();
    let unrecorded_command = format!("curl -s {}/orders?page=2 2>/dev/null; true", shop.url);
    let model =
        ScriptedModel::start(move |request| MockResponse::from_steps(request, &[&unrecorded_command]));
    let test_env = record_shop_session(&model, &shop);
    run_derive(&test_env, &["--offline"], 0);
    sums::write_skill(&test_env, "adder", "true");
    let verdict = test_env.run_json(&["gate", "adder", "--task", "task"], 4);
    assert!(
        verdict.to_string().contains(&format!("there is no recording of GET {}/orders?page=2", shop.url)),
        "{verdict}"
    );
    assert_eq!(shop.requests().len(), 3);
}

#[test]
fn agent_is_offered_the_recorded_tools() {
    let model =
        ScriptedModel::start(|request| match (request.turn_index(), request.tool_results().first()) {
            (0, _) => MockResponse::ToolCall("mcp_shop_get_stock", json!({"item": "kettle"})),
            (1, Some(stock)) if request.contains("Send the number") => {
                MockResponse::ToolCall("send_message", json!({"message": stock["left"].to_string()}))
            }
            _ => MockResponse::from_text("Done."),
        });
    let test_env = TestEnvironment::with_model(&model);
    test_env.write("task/task.yaml", "version: 1\nname: stock\nprompt: How many kettles are left?\n");
    let recorded_tools = json!([
        {"name": "mcp_shop_get_stock", "args": {"item": "kettle"}, "file": "stock.json"},
        {"name": "send_message", "args": {"message": ""}},
    ]);
    for stock_count in 1..=30 {
        let get_case_path = |path: &str| format!("task/cases/c{stock_count}/{path}");
        test_env.write(
            &get_case_path("input/.recorded/index.json"),
            json!({"version": 1, "tools": recorded_tools}).to_string(),
        );
        test_env
            .write(&get_case_path("input/.recorded/stock.json"), json!({"left": stock_count}).to_string());
        let expected_message = json!({"tool": "send_message", "args": {"message": stock_count.to_string()}});
        test_env.write(&get_case_path("expected/.outbox.jsonl"), expected_message.to_string());
    }
    test_env.write("tell/SKILL.md", "---\nname: tell\ndescription: Report stock.\n---\nSend the number.\n");
    assert_eq!(test_env.run_json(&["gate", "tell", "--task", "task"], 0)["ground"], "passes_more");
    assert!(
        model
            .requests()
            .iter()
            .all(|request| request.body["tools"].to_string().contains("mcp_shop_get_stock"))
    );
}
