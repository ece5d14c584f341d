//! Starting an episode on a large workspace, against copying it.

use std::fs;
use std::process::Command;

use forge_core::documents::SandboxKind;

use crate::{Bench, ROUNDS, Result, measure_medians, measure_time, print_speedup};

const DIRECTORIES: usize = 100;
const FILES_PER_DIRECTORY: usize = 100;
const FILE_BYTES: usize = 20_000;

pub fn run(bench: &Bench) -> Result {
    let input = tempfile::tempdir()?;
    for directory in (0..DIRECTORIES).map(|number| input.path().join(number.to_string())) {
        fs::create_dir(&directory)?;
        for number in 0..FILES_PER_DIRECTORY {
            fs::write(directory.join(number.to_string()), [b'x'; FILE_BYTES])?;
        }
    }
    let copy = || {
        let to = tempfile::tempdir()?;
        Ok(measure_time(|| Ok(Command::new("cp").arg("-r").args([input.path(), to.path()]).status()?))?.0)
    };
    let episode = |kind| bench.time(kind, input.path(), &["echo changed >> 7/7"]);
    let [cp, wasi, native] =
        measure_medians(ROUNDS, [&copy, &|| episode(SandboxKind::Wasi), &|| episode(SandboxKind::Native)])?;

    println!("Start, one write and end, on 10,000 files of 200 MB in all (times faster than cp -r)");
    print_speedup("cp -r", cp, cp, None);
    print_speedup("wasi", wasi, cp, Some(5.0));
    print_speedup("native", native, cp, Some(5.0));
    Ok(())
}
