//! Compiles WebAssembly. Untrusted components are compiled in a child process under `RLIMIT_CPU` and `RLIMIT_DATA`.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use forge_util::limits::{GIB, MIB};
use forge_util::text::to_single_line;
use forge_util::{Error, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use wasmtime::{Config, Engine, InstanceAllocationStrategy};

use crate::ProgramData;

/// Python needs this stack size to raise `RecursionError` before the stack overflows.
pub const WASM_STACK_BYTES: usize = 16 << 20;
const CHILD_ARGUMENT: &str = "--compile-component-from-stdin";
const CHILD_MEMORY_BYTES: u64 = 4 * GIB;

static BINARY_CAN_COMPILE: AtomicBool = AtomicBool::new(false);

forge_util::define_error! {
    enum CompileError {
        #[error("cannot start wasmtime: {source:#}")]
        Engine { source: wasmtime::Error } => Unavailable("Use an x86-64 or ARM64 machine."),
        #[error("cannot start the compiler for {name}: {source}")]
        Spawn { name: String, source: io::Error } => Unavailable("Try again."),
        #[error("{name} takes over {cpu_seconds} s or {} GiB to compile", CHILD_MEMORY_BYTES / GIB)]
        LimitExceeded { name: String, cpu_seconds: u64 }
            => Input("Build it with optimisation, or split its largest functions."),
        #[error("cannot load {name}: {}", to_single_line(&format!("{source:#}")))]
        LoadEmbedded { name: String, source: wasmtime::Error } => Unavailable("Install skill-forge again."),
        #[error("cannot load {name}: {}", to_single_line(&format!("{source:#}")))]
        LoadUntrusted { name: String, source: wasmtime::Error }
            => Input("Build it for wasm32-wasip1 or wasm32-wasip2, against the interfaces in wit/."),
    }
}

pub fn create_engine(allocation: InstanceAllocationStrategy) -> Result<Engine> {
    let mut config = Config::new();
    config
        .allocation_strategy(allocation)
        .epoch_interruption(true)
        .max_wasm_stack(WASM_STACK_BYTES)
        // No fiber is created, but wasmtime requires this to exceed `max_wasm_stack`.
        .async_stack_size(2 * WASM_STACK_BYTES)
        .relaxed_simd_deterministic(true)
        // Python's initial memory is mapped from the cache only if it counts as dense.
        .memory_guaranteed_dense_image_size(128 * MIB)
        // Every exit unwinds like a trap, and nothing reads a backtrace.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false);
    Ok(Engine::new(&config).map_err(|source| CompileError::Engine { source })?)
}

/// Call this first in `main`. It lets the binary act as the child process that compiles untrusted components. A binary
/// that does not call it compiles them in its own process, without limits.
pub fn run_compiler_if_requested() {
    if std::env::args_os().nth(1).is_none_or(|argument| argument != CHILD_ARGUMENT) {
        BINARY_CAN_COMPILE.store(true, Ordering::Relaxed);
        return;
    }
    if let Err(error) = compile_stdin() {
        eprint!("{error:#}");
        std::process::exit(1);
    }
    std::process::exit(0);
}

fn compile_stdin() -> wasmtime::Result<()> {
    let set_limit = |resource, limit: u64| {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |hard| hard.min(limit)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })
    };
    let mut wasm = Vec::new();
    io::stdin().read_to_end(&mut wasm)?;
    set_limit(Resource::Core, 0)?;
    set_limit(Resource::Cpu, get_cpu_limit(&wasm))?;
    // macOS does not enforce this one.
    if cfg!(target_os = "linux") {
        set_limit(Resource::Data, CHILD_MEMORY_BYTES)?;
    }
    let mut stdout = io::stdout();
    stdout.write_all(&precompile(&create_engine(InstanceAllocationStrategy::OnDemand)?, &wasm)?)?;
    Ok(stdout.flush()?)
}

/// The limit is on CPU time, so that it does not depend on load. Real programs need under 2 s for each MiB.
fn get_cpu_limit(wasm: &[u8]) -> u64 {
    5 + 4 * wasm.len() as u64 / MIB
}

/// Wasmtime compiles on the current rayon pool, and the global pool may be full of callers that wait for this program.
/// So this uses a new pool, entered from a new thread that cannot steal such a caller's work.
fn precompile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let pool = rayon::ThreadPoolBuilder::new().build()?;
    let is_module = wasmparser::Parser::is_core_wasm(wasm);
    let compile =
        || if is_module { engine.precompile_module(wasm) } else { engine.precompile_component(wasm) };
    let compiled = std::thread::scope(|scope| scope.spawn(|| pool.install(compile)).join());
    compiled.unwrap_or_else(|_| wasmtime::bail!("the compiler crashed"))
}

pub fn compile(engine: &Engine, code: &ProgramData) -> Result<Vec<u8>> {
    let _span = tracing::info_span!("compile", program = code.name).entered();
    let result = if code.embedded {
        zstd::decode_all(&*code.bytes).map_err(Into::into).and_then(|wasm| precompile(engine, &wasm))
    } else if BINARY_CAN_COMPILE.load(Ordering::Relaxed) {
        let (name, cpu_seconds) = (code.name.clone(), get_cpu_limit(&code.bytes));
        let output =
            run_child(&code.bytes).map_err(|source| CompileError::Spawn { name: name.clone(), source })?;
        match output.status.code() {
            Some(0) => Ok(output.stdout),
            Some(1) => Err(wasmtime::format_err!("{}", String::from_utf8_lossy(&output.stderr))),
            _ => return Err(CompileError::LimitExceeded { name, cpu_seconds }.into()),
        }
    } else {
        precompile(engine, &code.bytes)
    };
    result.map_err(|error| to_load_error(code, error))
}

fn run_child(wasm: &[u8]) -> io::Result<std::process::Output> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg(CHILD_ARGUMENT).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    // The child reads all of its input before it writes, so this cannot deadlock.
    let write_result = child.stdin.take().map_or(Ok(()), |mut stdin| stdin.write_all(wasm));
    let output = child.wait_with_output()?;
    write_result.map(|()| output)
}

/// Wraps a failure to compile or link `code`. It is an input error unless `code` is embedded.
pub fn to_load_error(code: &ProgramData, source: wasmtime::Error) -> Error {
    let name = code.name.clone();
    Error::from(match code.embedded {
        true => CompileError::LoadEmbedded { name, source },
        false => CompileError::LoadUntrusted { name, source },
    })
}
