//! A scripted model behind an OpenAI-compatible endpoint on loopback. It records every request.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub struct ScriptedModel {
    pub url: String,
    requests: Arc<Mutex<Vec<MockRequest>>>,
}

/// An HTTP request that the mock server received.
#[derive(Debug, Clone)]
pub struct MockRequest {
    pub path: String,
    /// Keyed by lower-case header name.
    pub headers: HashMap<String, String>,
    pub body: Value,
}

/// The mock server's response to one request.
pub enum MockResponse {
    Text(String),
    /// A tool call: the tool name and its arguments.
    ToolCall(&'static str, Value),
    /// An HTTP status and body, sent verbatim. Status 429 adds `Retry-After: 1`.
    Raw(u16, Value),
}

impl MockResponse {
    pub fn from_text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn from_command(command: &str) -> Self {
        Self::ToolCall("terminal", json!({"command": command}))
    }

    /// Calls the terminal with the entry of `commands` for this turn, or replies "Done." after the last.
    pub fn from_steps(request: &MockRequest, commands: &[impl AsRef<str>]) -> Self {
        commands
            .get(request.turn_index())
            .map_or(Self::from_text("Done."), |command| Self::from_command(command.as_ref()))
    }
}

impl MockRequest {
    fn messages(&self, role: &'static str) -> impl Iterator<Item = &Value> {
        self.body["messages"].as_array().into_iter().flatten().filter(move |message| message["role"] == role)
    }

    /// The zero-based turn index: the number of assistant messages in the conversation.
    pub fn turn_index(&self) -> usize {
        self.messages("assistant").count()
    }

    /// The first user message.
    pub fn prompt(&self) -> &str {
        self.messages("user").next().and_then(|message| message["content"].as_str()).unwrap_or_default()
    }

    pub fn contains(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }

    pub fn has_tools(&self) -> bool {
        self.body.get("tools").is_some()
    }

    /// The results of the tool calls so far.
    pub fn tool_results(&self) -> Vec<Value> {
        self.messages("tool")
            .map(|message| serde_json::from_str(message["content"].as_str().unwrap()).unwrap())
            .collect()
    }

    /// Returns `commands` with this request's values, if a line of the prompt is `session_prompt` with other words.
    pub fn adapt_commands(&self, session_prompt: &str, commands: &[&str]) -> Vec<String> {
        let split = |text: &str| {
            Vec::from_iter(text.split(' ').map(|word| word.trim_end_matches(['.', ',']).to_owned()))
        };
        let old = split(session_prompt);
        let new = self.prompt().lines().map(split).find(|new| new.len() == old.len() && new[0] == old[0]);
        let pairs = old.iter().zip(new.iter().flatten());
        let adapt = |command: &&str| {
            pairs.clone().fold(command.to_string(), |text, (old, new)| text.replace(old, new))
        };
        commands.iter().map(adapt).collect()
    }

    /// The command line in the prompt that runs the injected skill's script, if there is one.
    pub fn skill_command(&self) -> Option<&str> {
        self.prompt().lines().find(|line| line.contains(" /skills/") && !line.starts_with('<'))
    }
}

impl ScriptedModel {
    /// `script` is called concurrently from many threads, so its result should depend only on the request.
    pub fn start(script: impl Fn(&MockRequest) -> MockResponse + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model =
            Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, script) = (model.requests.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, script) = (requests.clone(), script.clone());
                std::thread::spawn(move || {
                    let request = read_request(&stream)?;
                    requests.lock().unwrap().push(request.clone());
                    write_response(stream, &request, script(&request)).ok()
                });
            }
        });
        model
    }

    pub fn requests(&self) -> Vec<MockRequest> {
        self.requests.lock().unwrap().clone()
    }
}

fn read_request(stream: &TcpStream) -> Option<MockRequest> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let path = lines.next()?.split(' ').nth(1)?.to_owned();
    let headers: HashMap<_, _> = lines
        .filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    Some(MockRequest { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() })
}

fn write_response(
    mut stream: TcpStream,
    request: &MockRequest,
    response: MockResponse,
) -> std::io::Result<()> {
    let build_completion = |message: Value| {
        let usage = json!({"prompt_tokens": request.body.to_string().len() / 4, "completion_tokens": message.to_string().len() / 4});
        (200, json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}))
    };
    let (status, body) = match response {
        MockResponse::Text(text) => build_completion(json!({"role": "assistant", "content": text})),
        MockResponse::ToolCall(name, arguments) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
            let call = json!({"id": format!("call-{}", request.turn_index()), "type": "function", "function": function});
            build_completion(json!({"role": "assistant", "content": null, "tool_calls": [call]}))
        }
        MockResponse::Raw(status, body) => (status, body),
    };
    let (body, retry_header) = (body.to_string(), if status == 429 { "Retry-After: 1\r\n" } else { "" });
    let http_response = format!(
        "HTTP/1.1 {status} Scripted\r\n{retry_header}Connection: close\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(http_response.as_bytes())
}
