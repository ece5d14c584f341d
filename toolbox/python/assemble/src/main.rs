//! Makes the toolbox's python3: links CPython with the driver, starts it, and saves it as a WASI component.

mod encode;
mod library;
mod link;
mod snapshot;
mod sources;

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::library::Library;
use crate::link::Linked;
use crate::sources::Sources;

fn main() -> Result<()> {
    let paths: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [directory, target_directory, output] = &paths[..] else {
        bail!("usage: assemble toolbox/python TARGET_DIRECTORY OUTPUT.wasm");
    };
    let sources = Sources::find(directory)?;
    let binaries = sources.libraries(target_directory)?;
    let libraries: Vec<_> =
        binaries.iter().map(|(name, wasm)| Library::parse(name, wasm)).collect::<Result<_>>()?;
    let mut linked = link::link(&libraries)?;
    let code = encode::code(&libraries, &linked)?;

    let initialisers: Vec<String> = linked.initialisers.iter().map(u32::to_string).collect();
    let mut exports = named(&linked, &["malloc", "bundle_file", "prepare"])?;
    exports.extend(initialisers.iter().map(String::as_str).zip(linked.initialisers.iter().copied()));
    let fresh = encode::module(&libraries, &linked, &code, &exports)?;
    let files = sources.files()?;
    linked.memory = snapshot::take(&fresh, &initialisers, &files)?;

    let exports = named(&linked, &["cabi_realloc", "wasi:cli/run@0.2.0#run"])?;
    let started = encode::module(&libraries, &linked, &code, &exports)?;
    let component = wit_component::ComponentEncoder::default().module(&started)?.encode()?;
    fs::write(output, component).with_context(|| format!("cannot write {}", output.display()))
}

fn named(linked: &Linked, names: &[&'static str]) -> Result<Vec<(&'static str, u32)>> {
    let find = |name| linked.functions.get(name).with_context(|| format!("no library defines {name}"));
    names.iter().map(|&name| Ok((name, *find(name)?))).collect()
}
