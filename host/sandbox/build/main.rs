//! Builds the guests for wasm32-wasip2, and embeds them compressed.

mod cache;
mod cargo;
mod python;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cache::Cache;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A guest that is ready to embed.
struct Guest {
    name: &'static str,
    /// The path of the file that lists its command names. `None` for a checker.
    commands: Option<PathBuf>,
    /// The path of its `.wasm.zst` file.
    compressed: PathBuf,
}

fn main() {
    if let Err(error) = build_guests() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}

fn build_guests() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let out_directory = PathBuf::from(env::var("OUT_DIR")?);
    let cache = Cache::open(&out_directory)?;
    let toolbox = root.join("toolbox");

    // python3 is first: most of its build uses one core, which leaves the others to the host's crates.
    let compressed = python::build_guest(&cache, &root)?;
    let python = Guest { name: "python3", commands: Some(toolbox.join("python/programs.txt")), compressed };
    let mut guests = Vec::new();
    let packages = ["shell", "coreutils", "tools"];
    for (name, compressed) in
        packages.into_iter().zip(cargo::build_guests(&cache, &toolbox, &packages, &root.join("wit/toolbox"))?)
    {
        guests.push(Guest { name, commands: Some(toolbox.join(name).join("programs.txt")), compressed });
    }
    let compressed =
        cargo::build_guests(&cache, &root.join("checkers"), &["expect"], &root.join("wit/checker"))?
            .remove(0);
    guests.extend([python, Guest { name: "expect", commands: None, compressed }]);
    Ok(fs::write(out_directory.join("embedded.rs"), generate_source(&guests)?)?)
}

/// Returns the Rust source that `src/wasi/toolbox.rs` includes.
fn generate_source(guests: &[Guest]) -> Result<String> {
    let mut toolbox_hasher = blake3::Hasher::new();
    let mut source = String::from("static EMBEDDED: &[Embedded] = &[\n");
    for Guest { name, commands, compressed } in guests {
        let digest = blake3::hash(&fs::read(compressed)?).to_string();
        let list = commands.as_ref().map(fs::read_to_string).transpose()?.unwrap_or_default();
        let commands: Vec<_> =
            list.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
        if !commands.is_empty() {
            toolbox_hasher.update(digest.as_bytes());
        }
        writeln!(
            source,
            "Embedded {{ name: {name:?}, digest: {digest:?}, commands: &{commands:?}, \
             compressed: include_bytes!({compressed:?}) }},"
        )?;
    }
    writeln!(source, "];\npub const DIGEST: &str = {:?};", toolbox_hasher.finalize().to_string())?;
    Ok(source)
}
