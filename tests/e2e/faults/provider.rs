//! A provider that never responds, truncates its response, or sends an unbounded body.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::{GATE, add_fixtures};
use crate::support::TestEnvironment;

#[track_caller]
fn assert_gate_error(serve: fn(&mut TcpStream) -> io::Result<()>, cause: &str) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            std::thread::spawn(move || stream.read(&mut [0; 1 << 16]).and_then(|_| serve(&mut stream)));
        }
    });
    let test_env = add_fixtures(
        TestEnvironment::new()
            .with_variable("SF_BASE_URL", &url)
            .with_variable("SF_MODEL", "broken")
            .with_variable("SF_TIMEOUT", "1"),
    );
    let verdict = test_env.run_json(&GATE, 4);
    assert!(verdict["reason"].as_str().unwrap().contains(cause), "{verdict}");
    assert!(!test_env.skills_directory().exists() && test_env.read_tree("tmp").0.is_empty());
}

#[test]
fn unresponsive_provider_times_out() {
    assert_gate_error(|stream| io::copy(stream, &mut io::sink()).map(drop), "timed out");
}

#[test]
fn truncated_response_is_an_error() {
    assert_gate_error(
        |stream| stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n{\"choices\": [{"),
        "127.0.0.1",
    );
}

#[test]
fn unbounded_response_is_an_error() {
    let send_endless_body = |stream: &mut TcpStream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        io::copy(&mut io::repeat(b' '), stream).map(drop)
    };
    assert_gate_error(send_endless_body, "127.0.0.1");
}
