//! The test acts as the trainer. The Atropos API server and two environment workers are real; both models are
//! scripted.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Map, Value, json};

use super::{BINARY, Service, find_free_port};
use crate::support::{MockRequest, MockResponse, ScriptedModel, TestEnvironment, get_repository_root, sums};

fn build_replies() -> [String; 4] {
    let build_reply = |script| sums::format_reply(sums::SKILL_BODY, script);
    [
        build_reply(sums::CORRECT_COMMAND),
        build_reply(sums::INCORRECT_COMMAND),
        "Junk.".into(),
        sums::format_reply("This skill is perfect.", ""),
    ]
}

/// Mocks vLLM's `/generate` endpoint, which Atropos calls.
fn respond_as_policy(request: &MockRequest) -> MockResponse {
    let tokenize =
        |reply: String| reply.bytes().map(|byte| json!([{byte.to_string(): -0.5}])).collect::<Vec<_>>();
    MockResponse::Raw(
        200,
        match request.path.as_str() {
            "/generate" => {
                json!({"logprobs": build_replies().map(tokenize), "finish_reasons": (["stop"; 4])})
            }
            _ => json!({}),
        },
    )
}

/// Writes a tokenizer whose token ids are ASCII codes, so that no download is needed.
fn write_tokenizer(test_env: &TestEnvironment) {
    let vocabulary: Map<_, _> = (0..128u8).map(|code| (char::from(code).to_string(), json!(code))).collect();
    let model = json!({"type": "BPE", "vocab": vocabulary, "merges": []});
    let tokenizer =
        json!({"version": "1.0", "added_tokens": [], "model": model, "decoder": {"type": "Fuse"}});
    let template =
        "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}assistant: ";
    let config = json!({"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template});
    test_env.write("tokenizer/tokenizer.json", tokenizer.to_string());
    test_env.write("tokenizer/tokenizer_config.json", config.to_string());
}

fn send_request(port: u16, request: &str, body: &str) -> Option<Value> {
    let (mut stream, mut response) = (TcpStream::connect(("127.0.0.1", port)).ok()?, String::new());
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}", body.len());
    write!(stream, "{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}").ok()?;
    stream.read_to_string(&mut response).ok()?;
    serde_json::from_str(response.split_once("\r\n\r\n")?.1).ok()
}

fn decode_tokens(tokens: &Value) -> String {
    tokens
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|token| Some(char::from(u8::try_from(token.as_i64()?).ok()?)))
        .collect()
}

#[test]
#[ignore = "needs atroposlib; run by `make test-training`"]
fn two_workers_send_the_trainer_groups_with_measured_rewards() {
    let (policy, agent) =
        (ScriptedModel::start(respond_as_policy), ScriptedModel::start(sums::respond_as_agent));
    let test_env = TestEnvironment::with_model(&agent)
        .with_variable("HF_HUB_OFFLINE", "1")
        .with_variable("WANDB_MODE", "disabled");
    sums::write_task(&test_env, "task", 30);
    write_tokenizer(&test_env);

    // Use the shipped config, overriding only the machine-specific values.
    let (port, directory) = (find_free_port(), get_repository_root().join("integrations/atropos"));
    let mut config: Value = forge_util::yaml::read(&directory.join("config.yaml"), "").unwrap();
    for key in ["tasks", "eval_tasks"] {
        let tasks = std::mem::replace(&mut config["env"][key], json!(["task"]));
        assert!(
            tasks
                .as_array()
                .unwrap()
                .iter()
                .all(|task| get_repository_root().join(task.as_str().unwrap()).is_dir())
        );
    }
    let overrides = json!({
        "binary": BINARY, "tokenizer_name": "tokenizer", "rollout_server_url": format!("http://127.0.0.1:{port}"),
        "group_size": 4, "max_num_workers": 1, "steps_per_eval": 2,
    });
    config["env"].as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    (config["openai"]["base_url"], config["openai"]["model_name"]) = (json!(policy.url), json!("tokenizer"));
    test_env.write("config.yaml", config.to_string());

    let mut api = test_env.create_virtualenv_command("training", "run-api");
    let mut api =
        Service::start(&test_env, "api", api.args(["--host", "127.0.0.1", "--port", &port.to_string()]));
    let [mut first, _second] = ["first", "second"].map(|name| {
        let mut python = test_env.create_virtualenv_command("training", "python");
        Service::start(
            &test_env,
            name,
            python.arg(directory.join("skill_forge_env.py")).args(["serve", "--config", "config.yaml"]),
        )
    });
    let trainer = json!({
        "wandb_group": "", "wandb_project": "", "batch_size": 8, "max_token_len": 8192, "checkpoint_dir": "",
        "save_checkpoint_interval": -1, "starting_step": 0, "num_steps": 200,
    });
    api.wait_until(|_| send_request(port, "POST /register", &trainer.to_string()));

    let (mut workers, evaluation) = (BTreeSet::new(), test_env.path("atropos-evals/metrics.json"));
    let metrics: Value = first.wait_until(|_| {
        for group in send_request(port, "GET /batch", "")?["batch"].as_array()? {
            workers.insert(group["env_id"].as_u64().unwrap());
            assert_eq!(group["scores"], json!([1.0, 0.0, 0.0, 0.0]));
            for (index, reply) in build_replies().iter().enumerate() {
                let sequence = decode_tokens(&group["tokens"][index]);
                assert!(sequence.contains(sums::PROMPT) && sequence.ends_with(reply));
                assert_eq!(&decode_tokens(&group["masks"][index]), reply, "only the reply is trained on");
                assert_eq!(group["inference_logprobs"][index].as_array().unwrap().len(), sequence.len());
            }
        }
        serde_json::from_slice(&std::fs::read(&evaluation).ok().filter(|_| workers.len() == 2)?).ok()
    });
    assert_eq!(metrics["results"]["all"]["eval/task"], 0.25);
}
