//! Large inputs: how time grows with size, and how far the default sandbox is from plain bash.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use forge_core::documents::SandboxKind;
use forge_sandbox::{Workload, find_native_reason};

use crate::baseline::Baseline;
use crate::{Bench, Result, format_outcome, measure_medians};

const ROUNDS: usize = 3;
const TABLE_BYTES: u64 = 100_000_000;
const FILES: u64 = 20_000;
/// The small inputs are this many times smaller.
const SCALE: u64 = 8;
const MAX_SLOWDOWN: f64 = 3.0;
/// The maximum growth of WASI's time per byte from the small input to the large. Quadratic work would give `SCALE`.
const MAX_GROWTH: f64 = 2.5;

const TABLE_COMMANDS: [(&str, &str); 9] = [
    ("grep", "grep -c 'name7[0-9],' table.csv"),
    ("sed", "sed 's/name/id/' table.csv > out"),
    ("awk", "awk -F, '{ sum[$2] += $4 } END { for (k in sum) print k, sum[k] }' table.csv > out"),
    ("sort", "sort -t, -k4,4nr table.csv > out"),
    ("cut, uniq", "cut -d, -f3 table.csv | sort | uniq -c"),
    ("tr, wc", "tr a-z A-Z < table.csv | wc -l"),
    (
        "while read",
        "head -n $(($(wc -l < table.csv) / 20)) table.csv | while IFS=, read -r a b; do n=$a; done",
    ),
    ("python csv", "python3 -c 'import csv; print(len(list(csv.reader(open(\"table.csv\")))))'"),
    (
        "python loop",
        "python3 -c 'import csv; print(sum(len(row) for row in csv.DictReader(open(\"table.csv\"))))'",
    ),
];
const TREE_COMMANDS: [(&str, &str); 5] = [
    ("find", "find . -name '*.txt' | wc -l"),
    ("grep -r", "grep -rl 'line 77' . | wc -l"),
    ("xargs cat", "find . -type f | xargs cat | wc -c"),
    ("cp -r", "cp -r . /tmp/copy"),
    (
        "python walk",
        "python3 -c 'import pathlib; print(sum(len(p.read_text()) for p in pathlib.Path().rglob(\"*.txt\")))'",
    ),
];

pub fn run(bench: &Bench) -> Result {
    bench.runtime.prepare()?;
    println!(
        "Large inputs (times slower than bash; targets: default within {MAX_SLOWDOWN}x, growth under {MAX_GROWTH})"
    );
    let table = |scale, directory: &Path| write_table(directory, TABLE_BYTES / scale);
    measure(bench, "100 MB table", &TABLE_COMMANDS, &table)?;
    measure(bench, "20,000 files", &TREE_COMMANDS, &|scale, directory| write_files(directory, FILES / scale))
}

type Writer<'a> = &'a dyn Fn(u64, &Path) -> Result<Workload<'static>>;

fn measure(bench: &Bench, title: &str, commands: &[(&str, &str)], write: Writer) -> Result {
    let (small, large) = (tempfile::tempdir()?, tempfile::tempdir()?);
    write(SCALE, small.path())?;
    let size = write(1, large.path())?;
    let baseline = RefCell::new(Baseline::start(bench, large.path())?);
    println!("  {title:<18} {:>9} {:>9} {:>9}  default  growth", "bash", "wasi", "native");
    for &(name, command) in commands {
        let episode = |kind, input| bench.time(kind, input, &[command]);
        let [bash, wasi, native, wasi_on_small] = measure_medians(
            ROUNDS,
            [
                &|| baseline.borrow_mut().time(".", &[command]),
                &|| episode(SandboxKind::Wasi, large.path()),
                &|| episode(SandboxKind::Native, large.path()),
                &|| episode(SandboxKind::Wasi, small.path()),
            ],
        )?;
        let growth = wasi.div_duration_f64(wasi_on_small) / SCALE as f64;
        let [wasi, native] = [wasi, native].map(|time| time.div_duration_f64(bash));
        let (default, slowdown) = match find_native_reason(&Workload { commands: &[command.into()], ..size })
        {
            Some(_) => ("native", native),
            None => ("wasi", wasi),
        };
        let outcome = format_outcome(slowdown <= MAX_SLOWDOWN && growth <= MAX_GROWTH);
        println!(
            "    {name:<16} {bash:>9.1?} {wasi:>8.2}x {native:>8.2}x  {default:<7} {growth:>7.2}  {outcome}"
        );
    }
    Ok(())
}

pub fn write_table(directory: &Path, input_bytes: u64) -> Result<Workload<'static>> {
    const ROW_BYTES: u64 = 50;
    let mut table = BufWriter::new(File::create(directory.join("table.csv"))?);
    for row in 0..input_bytes / ROW_BYTES {
        let (name, day, cents) = (row * 7 % 90 + 10, row % 28 + 1, row * 7919 % 900_000 + 100_000);
        writeln!(
            table,
            "{row:08},name{name},2024-01-{day:02},{}.{:02},some free text",
            cents / 100,
            cents % 100
        )?;
    }
    table.flush()?;
    Ok(Workload { input_bytes, input_files: 1, ..Workload::default() })
}

fn write_files(directory: &Path, input_files: u64) -> Result<Workload<'static>> {
    let mut input_bytes = 0;
    for number in 0..input_files {
        let (parent, text) =
            (directory.join((number / 200).to_string()), format!("line {number}\n").repeat(20));
        fs::create_dir_all(&parent)?;
        fs::write(parent.join(format!("{number}.txt")), &text)?;
        input_bytes += text.len() as u64;
    }
    Ok(Workload { input_bytes, input_files, ..Workload::default() })
}
