//! Guarantees of the toolbox's python3 beyond matching the real one, which `tests/fidelity` checks.

use forge_core::documents::SandboxKind;

use crate::support::{Shell, to_text, wrap_python};

#[test]
fn the_hash_seed_is_fixed_and_random_values_differ() {
    let mut shell = Shell::with_files(SandboxKind::Wasi, &[]);
    // Recorded sessions are replayed against the order of sets, so this value must not change.
    assert_eq!(shell.run_ok(&wrap_python("print(hash('skill') & 0xffffffff)")), "1309006576\n");
    for expression in ["random.random()", "os.urandom(9)", "uuid.uuid4()", "tempfile.mktemp()"] {
        let script = wrap_python(&format!("import os, random, tempfile, uuid; print({expression})"));
        assert_ne!(shell.run_ok(&script), shell.run_ok(&script));
    }
}

#[test]
fn missing_python_features_are_gaps() {
    let mut shell = Shell::with_files(SandboxKind::Wasi, &[]);
    for (command, gap) in [
        ("python3 -c 'import pandas'", "module pandas"),
        ("python3 -c 'from yaml.loader import Loader'", "module yaml"),
        ("python3 -m pytest", "module pytest"),
        ("python3 -c 'import ssl'", "module _ssl"),
        ("python3 -c 'import tarfile; tarfile.open(\"a\", \"w:bz2\")'", "bz2"),
        ("python3 -c 'import threading; threading.Thread().start()'", "threads"),
        ("python3 -c 'import multiprocessing; multiprocessing.Pool(2)'", "python3 has no"),
        ("python3 -c 'import os; os.fork()'", "os.fork"),
        ("python3 -c 'try: import numpy\nexcept ImportError: exit(\"install numpy\")'", "module numpy"),
    ] {
        let output = shell.run(command);
        assert_eq!(output.exit_code, 1, "{command}");
        let (gaps, stderr) = (output.gaps, to_text(&output.stderr));
        assert!(gaps.concat().contains(gap), "{command}: {gaps:?}\n{stderr}");
    }
    assert_eq!(shell.run("TZ=Asia/Tokyo python3 -c 'import time; time.localtime()'").gaps.len(), 1);
}

#[test]
fn errors_in_the_script_are_not_gaps() {
    let mut shell = Shell::with_files(SandboxKind::Wasi, &[]);
    for script in ["import made_up", "import json.made_up", "import winreg", "import os; os.made_up"] {
        shell.assert_fails(&wrap_python(script));
    }
    shell.assert_fails("python3 -m made_up");
    shell.run_ok(&wrap_python("try: import pandas\nexcept ImportError: pass"));
    shell.run_ok("TZ=Asia/Tokyo python3 -c pass");
}

#[test]
fn every_standard_module_imports_or_is_listed_as_missing() {
    let script = "
import sys
from _toolbox import gaps
for name in sorted(sys.stdlib_module_names - gaps.MISSING_MODULES - gaps.OTHER_PLATFORMS):
    if name[0] != '_' and name not in ('antigravity', 'this', 'idlelib', 'pydoc_data', 'turtledemo'):
        __import__(name)";
    Shell::with_files(SandboxKind::Wasi, &[]).run_ok(&wrap_python(script));
}

#[test]
fn a_reused_memory_holds_nothing_of_the_last_process() {
    let mut shell = Shell::with_files(SandboxKind::Wasi, &[]);
    let script =
        "import json; print(hasattr(json, 'left'), bytes(10**5).strip(b'\\0')); json.left = b'x' * 10**7";
    shell.run_ok(&format!("cat > mark.py <<'END'\n{script}\nEND"));
    assert_eq!(shell.run_ok("for n in {1..250}; do python3 mark.py; done"), "False b''\n".repeat(250));
    // Runs more processes at once than the pool has slots, and every toolbox program.
    assert_eq!(shell.run_ok(&format!("seq 3 {}", "| cat ".repeat(40))), "1\n2\n3\n");
    assert_eq!(shell.run_ok("timeout 0.2 python3 -c 'while True: pass'; echo $?"), "124\n");
}
