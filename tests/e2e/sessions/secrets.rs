//! Redaction of secrets that are printed without a key name, or stored in binary files.

use std::process::Command;

use super::{record_session, run_derive, run_forge};
use crate::support::sums::{self, CORRECT_COMMAND, PROMPT};
use crate::support::{CommandOutput, ScriptedModel, TestEnvironment};

/// The common suffix of all test secrets.
const SECRET_SUFFIX: &str = "q8Lm2Xv9Rt4Kp7Wn3Bc";

#[test]
fn unlabeled_secret_is_redacted_by_its_known_value() {
    let [env, file, settings, hermes, variable, provider] =
        ["A", "B", "C", "D", "E", "F"].map(|letter| format!("{letter}{SECRET_SUFFIX}"));
    let test_env = TestEnvironment::new()
        .with_variable("PGPASSWORD", &variable)
        .with_variable("SF_API_KEY_FILE", "provider");
    test_env.write("provider", &provider).write("home/.hermes/.env", format!("SEARCH_API_KEY={hermes}\n"));
    let files = [
        ("numbers.txt", "1\n2\n"),
        (".env", &format!("BILLING={env}\nDB_PASSWORD=correcthorsebattery\n")),
        ("deploy.key", &file),
        ("app.ini", &format!("api_key = {settings}\n")),
    ];
    let echo_command = format!("echo {hermes} {variable} {provider}");
    let commands =
        ["cat .env", "head deploy.key", ". ./.env; echo $DB_PASSWORD", &echo_command, CORRECT_COMMAND];
    record_session(&test_env, PROMPT, &files, &commands);
    let trace = test_env.run_json(&["trace", "session.json"], 0).to_string();
    assert!(
        trace.contains("BILLING=") && !trace.contains(SECRET_SUFFIX) && !trace.contains("horse"),
        "{trace}"
    );

    record_session(&test_env, PROMPT, &files, &["cut -d' ' -f3 app.ini", CORRECT_COMMAND]);
    run_derive(&test_env, &["--offline", "--cases", "2"], 0);
    assert!(!test_env.read("task/derivation.json").contains(SECRET_SUFFIX));
}

#[test]
fn kept_skill_holds_neither_a_secret_nor_its_placeholder() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = TestEnvironment::with_model(&model);
    record_session(
        &test_env,
        PROMPT,
        &[("numbers.txt", "11\n240\n7\n")],
        &[&format!("API_KEY=A{SECRET_SUFFIX} {CORRECT_COMMAND}")],
    );
    run_forge(&test_env, &[], 0);
    for (path, bytes) in test_env.read_tree("home/.hermes/skills/forged/learned").files() {
        let text = String::from_utf8_lossy(bytes);
        assert!(!text.contains(SECRET_SUFFIX) && !text.contains("REDACTED"), "{}: {text}", path.display());
    }
}

const PACK: &str = r#"import gzip, sqlite3, sys, zipfile
key = "ghp_" + sys.argv[1] * 2
open("wide.txt", "w", encoding="utf-16").write(f"plain {key}\n")
gzip.open("log.gz", "wt").write(f"plain {key}\n")
with zipfile.ZipFile("all.zip", "w", zipfile.ZIP_DEFLATED) as packed:
    packed.write("log.gz")
    packed.writestr(".env", "A=hunter")
    packed.writestr("a.xml", f"<r><t>plain {key}</t><t>password=hunter22x</t><t>https://a:hunter22x@b.example</t></r>")
open("blob.bin", "wb").write(b"\0plain " + key.encode() + b"\0")
with sqlite3.connect("app.db") as db:
    db.execute("create table t (name, note, password)")
    db.executemany("insert into t values (?, ?, ?)", [("plain", key, "hunter22x")] * 3)
"#;
const UNPACK: &str = r#"import gzip, sqlite3, zipfile, xml.etree.ElementTree as xml
packed = zipfile.ZipFile("all.zip")
assert packed.namelist() == ["log.gz", "a.xml"]
print(gzip.open(packed.open("log.gz")).read(), *xml.parse(packed.open("a.xml")).getroot().itertext())
print(open("wide.txt", encoding="utf-16").read(), gzip.open("log.gz").read(), open("blob.bin", "rb").read())
print(sqlite3.connect("app.db").execute("select * from t").fetchall())
"#;

#[test]
fn archives_and_binary_files_are_redacted_and_remain_valid() {
    let test_env = TestEnvironment::new();
    record_session(&test_env, PROMPT, &[("numbers.txt", "1\n2\n")], &[CORRECT_COMMAND]);
    let run_python = |directory: &str, code: &str| {
        let output = Command::new("python3")
            .args(["-c", code, SECRET_SUFFIX])
            .current_dir(test_env.path(directory))
            .output();
        CommandOutput::from(output.unwrap()).assert_exit_code(0).stdout
    };
    run_python("before", PACK);
    for (name, bytes) in test_env.read_tree("before").files() {
        test_env.write(&format!("after/{}", name.display()), bytes);
    }
    run_derive(&test_env, &["--offline", "--cases", "2"], 0);
    let unpacked_text = run_python("task/cases/original/input", UNPACK);
    assert_eq!(unpacked_text.matches("plain").count(), 8, "{unpacked_text}");
    assert!(!unpacked_text.contains(SECRET_SUFFIX) && !unpacked_text.contains("hunter"), "{unpacked_text}");

    test_env.run_json(&["snapshot", "before"], 0);
    for (_, bytes) in test_env.read_tree("state").files() {
        assert!(!String::from_utf8_lossy(bytes).contains(SECRET_SUFFIX));
    }
}
