//! Builds python3 by running the assembler in `toolbox/python`.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::cache::{Cache, CacheKey};
use crate::cargo::{TARGET, capture_stdout, create_command, require_target};

pub fn build_guest(cache: &Cache, root: &Path) -> Result<PathBuf> {
    let mut key = CacheKey::default();
    for input in ["toolbox/python", "toolbox/system", "wit/toolbox"] {
        key.add_path(&root.join(input))?;
    }
    cache.get_or_build("python3", &key, || {
        require_target()?;
        // Cargo runs in `root`, because toolbox/.cargo would cross-compile the assembler to WebAssembly.
        let create_subcommand = |name| {
            let mut cargo = create_command(cache, root);
            cargo.args([name, "--release", "--manifest-path=toolbox/python/Cargo.toml"]);
            cargo
        };
        // Removes the builds of other checkouts, which Cargo would treat as fresh if they are newer.
        capture_stdout(create_subcommand("clean").args(["-passemble", "-pdriver", "--target", TARGET]))?;
        let wasm_path = cache.target_directory.join("python3.wasm");
        let mut assemble = create_subcommand("run");
        assemble.args(["--example=assemble", "--", "toolbox/python"]).arg(&cache.target_directory);
        capture_stdout(assemble.arg(&wasm_path))?;
        Ok(wasm_path)
    })
}
