//! `wasi:cli`, `wasi:clocks` and `wasi:random`.

use std::sync::LazyLock;
use std::time::Instant;

use rand::Rng;
use wasmtime::component::{Linker, Resource};
use wasmtime::{Result, ensure};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;

use super::streams::{InputStream, OutputStream, create_pollable};
use super::system::wit::Host;
use super::{Guest, Interface};
use crate::wasi::files::now_ns;

const MAX_RANDOM_BYTES: u64 = 64 << 20;
const NS_PER_SECOND: u64 = 1_000_000_000;

/// The terminal resource, which is never instantiated.
enum Terminal {}

pub fn monotonic_ns() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

pub fn to_datetime(time_ns: i64) -> Datetime {
    let time_ns = time_ns.max(0) as u64;
    Datetime { seconds: time_ns / NS_PER_SECOND, nanoseconds: (time_ns % NS_PER_SECOND) as u32 }
}

pub fn to_unix_ns(time: Datetime) -> i64 {
    let total = u128::from(time.seconds) * u128::from(NS_PER_SECOND) + u128::from(time.nanoseconds);
    total.try_into().unwrap_or(i64::MAX)
}

pub fn link_cli(linker: &mut Linker<Guest>) -> Result<()> {
    let mut environment = Interface::new(linker, "cli/environment")?;
    environment.define("get-arguments", |guest, ()| {
        Ok(guest.process.arguments.iter().map(|argument| guest.names.encode(argument)).collect::<Vec<_>>())
    })?;
    environment.define("get-environment", |guest, ()| {
        let entries = guest.process.environment.iter().map(|entry| guest.names.encode(entry));
        let split = |entry: String| entry.split_once('=').map(|(name, value)| (name.into(), value.into()));
        Ok(entries.filter_map(split).collect::<Vec<(String, String)>>())
    })?;
    environment.define("initial-cwd", |guest, ()| {
        let cwd = guest.process.environment.iter().find_map(|entry| entry.strip_prefix(b"PWD="));
        Ok(cwd.map(|cwd| guest.names.encode(cwd)))
    })?;

    let mut exit = Interface::new(linker, "cli/exit")?;
    exit.define_void("exit", |guest, (status,): (Result<(), ()>,)| guest.exit(status.is_err().into()))?;
    exit.define_void("exit-with-code", |guest, (status,)| guest.exit(status))?;

    Interface::new(linker, "cli/stdin")?
        .define("get-stdin", |guest, ()| Ok(guest.table.push(InputStream::Stdin)?))?;
    Interface::new(linker, "cli/stdout")?
        .define("get-stdout", |guest, ()| Ok(guest.table.push(OutputStream::Standard(1))?))?;
    Interface::new(linker, "cli/stderr")?
        .define("get-stderr", |guest, ()| Ok(guest.table.push(OutputStream::Standard(2))?))?;

    for name in ["terminal-input", "terminal-output"] {
        Interface::new(linker, &format!("cli/{name}"))?.resource::<Terminal>(name)?;
    }
    for name in ["terminal-stdin", "terminal-stdout", "terminal-stderr"] {
        Interface::new(linker, &format!("cli/{name}"))?
            .define(&format!("get-{name}"), |_, ()| Ok(None::<Resource<Terminal>>))?;
    }
    Ok(())
}

pub fn link_clocks(linker: &mut Linker<Guest>) -> Result<()> {
    let mut wall = Interface::new(linker, "clocks/wall-clock")?;
    wall.define("now", |_, ()| Ok(to_datetime(now_ns())))?;
    wall.define("resolution", |_, ()| Ok(to_datetime(1)))?;

    let mut monotonic = Interface::new(linker, "clocks/monotonic-clock")?;
    monotonic.define("now", |_, ()| Ok(monotonic_ns()))?;
    monotonic.define("resolution", |_, ()| Ok(1_u64))?;
    monotonic.define("subscribe-instant", |guest, (ready_ns,)| create_pollable(guest, ready_ns))?;
    monotonic.define("subscribe-duration", |guest, (duration_ns,)| {
        create_pollable(guest, monotonic_ns().saturating_add(duration_ns))
    })
}

pub fn link_random(linker: &mut Linker<Guest>) -> Result<()> {
    for (interface, prefix) in [("random/random", "get-random"), ("random/insecure", "get-insecure-random")] {
        let mut random = Interface::new(linker, interface)?;
        random.define(&format!("{prefix}-u64"), |_, ()| Ok(rand::rng().next_u64()))?;
        random.define(&format!("{prefix}-bytes"), |_, (length,): (u64,)| {
            ensure!(length <= MAX_RANDOM_BYTES, "it asked for {length} random bytes at once");
            let mut bytes = vec![0; length as usize];
            rand::rng().fill_bytes(&mut bytes);
            Ok(bytes)
        })?;
    }
    // A fixed seed gives hash tables the same order in every replay.
    Interface::new(linker, "random/insecure-seed")?.define("insecure-seed", |_, ()| Ok((1_u64, 2_u64)))
}
