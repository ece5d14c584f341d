//! Round trips to `serve` and `mcp`, over their pipes.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::compute_median;
use crate::support::{TestEnvironment, sums};

const REQUEST_COUNT: usize = 21;

struct Client {
    server: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

pub fn time_requests(test_env: &TestEnvironment) -> [(&'static str, Duration); 6] {
    let model = json!({"key": "", "provider": "custom", "name": "none"});
    let status =
        json!({"name": "forge-status", "text": "", "model": model, "user": "local", "chat": "local"});
    let build_turn_params = |index: usize| {
        let turn = json!({
            "id": index.to_string(), "session": "s", "role": "user", "platform": "cli", "message": sums::PROMPT,
            "opening": "", "follows": "", "user": "local", "chat": "local", "model": model,
        });
        json!({"turn": turn, "event": index.to_string(), "message": sums::PROMPT, "brief": "", "shown": ""})
    };
    let client = json!({"name": "bench", "version": "1"});
    let initialize_params =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let find_params = json!({"name": "find_skills", "arguments": {"query": sums::PROMPT}});

    let (mut host, host_start) = Client::start(test_env, "serve", "ping", json!({}));
    let (mut mcp, mcp_start) = Client::start(test_env, "mcp", "initialize", initialize_params);
    mcp.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    [
        ("`serve`: its first reply", host_start),
        ("`serve`: a turn's bundle", host.measure_median("turn.begin", build_turn_params)),
        ("`serve`: `/forge-status`", host.measure_median("command", |_| status.clone())),
        ("`mcp`: its first reply", mcp_start),
        ("`mcp`: `find_skills`", mcp.measure_median("tools/call", |_| find_params.clone())),
        (
            "`mcp`: `forge_status`",
            mcp.measure_median("tools/call", |_| json!({"name": "forge_status", "arguments": {}})),
        ),
    ]
}

impl Client {
    fn start(test_env: &TestEnvironment, command: &str, method: &str, params: Value) -> (Self, Duration) {
        let start_time = Instant::now();
        let mut server =
            test_env.create_command(&[command]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut client = Self { server, replies };
        client.time_request(method, params);
        (client, start_time.elapsed())
    }

    fn measure_median(&mut self, method: &str, params: impl Fn(usize) -> Value) -> Duration {
        compute_median((0..REQUEST_COUNT).map(|index| self.time_request(method, params(index))))
    }

    fn time_request(&mut self, method: &str, params: Value) -> Duration {
        let start_time = Instant::now();
        self.send(&json!({"jsonrpc": "2.0", "id": "bench", "method": method, "params": params}));
        loop {
            let message: Value = serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap();
            if message["method"].is_null() {
                assert!(message["error"].is_null() && message["result"]["isError"] != true, "{message}");
                return start_time.elapsed();
            }
            // The message is a request from the host to the plugin.
            self.send(&json!({"jsonrpc": "2.0", "id": message["id"], "result": null}));
        }
    }

    fn send(&mut self, message: &Value) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // `wait` closes the server's stdin, which makes it exit.
        self.server.wait().unwrap();
    }
}
