//! End-to-end tests: the real binary, sandbox and checkers, against a scripted model on loopback.

mod agent;
mod archives;
mod authoring;
mod bad_input;
mod bench;
mod checkers;
mod ci_reports;
mod cost;
mod exec;
mod expect;
mod faults;
mod fidelity;
mod forge;
mod front_ends;
mod gate;
mod help;
mod hermes;
mod invariants;
mod judged;
mod library;
#[cfg(target_os = "linux")]
mod limits;
mod logging;
mod providers;
mod publish;
mod recordings;
mod report;
mod retrieval;
mod rollout;
mod rounds;
mod sandbox;
mod schemas;
mod sessions;
mod store_compatibility;
mod support;
mod training;
