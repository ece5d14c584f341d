//! A session that fixes one bug in a repository with tests.

use serde_json::json;

use super::{assert_discards_control_skills, record_session, run_derive, run_forge};
use crate::support::{MockResponse, ScriptedModel, TestEnvironment};

const TEST_COMMAND: &str = "python3 test_fees.py";
/// Replaces one `-` at a time with `+` until the tests pass.
const REPAIR_SCRIPT: &str = "import subprocess
text = open('fees.py').read()
for at in (at for at, sign in enumerate(text) if sign == '-'):
    open('fees.py', 'w').write(text[:at] + '+' + text[at + 1:])
    if subprocess.run(['python3', '-B', 'test_fees.py']).returncode == 0:
        break
";

#[test]
fn general_repair_is_kept_and_memorized_patch_is_discarded() {
    let model = ScriptedModel::start(|request| match request.skill_command() {
        _ if !request.has_tools() => {
            let description = "Find the cause when test_fees.py fails, and fix it.";
            MockResponse::from_text(json!({"description": description, "script": REPAIR_SCRIPT, "arguments": ["", ""], "instructions": ""}).to_string())
        }
        Some(command) => MockResponse::from_steps(request, &[command]),
        None => MockResponse::from_steps(
            request,
            &[TEST_COMMAND, "cat fees.py", "sed -i 's/ - / + /' fees.py", TEST_COMMAND],
        ),
    });
    let test_env = TestEnvironment::with_model(&model);
    let get_operator = |zone| if zone == 7 { '-' } else { '+' };
    let fees: String = (1..=40)
        .map(|zone| format!("def zone{zone}(net):\n    return net {} {zone}\n", get_operator(zone)))
        .collect();
    let tests: String =
        (1..=40).map(|zone| format!("assert fees.zone{zone}(100) == {}\n", 100 + zone)).collect();
    let files = [("fees.py", fees.as_str()), ("test_fees.py", &format!("import fees\n{tests}"))];
    record_session(
        &test_env,
        "Zone 7 is charged too little. Fix it.",
        &files,
        &[TEST_COMMAND, "sed -i 's/net - 7/net + 7/' fees.py", TEST_COMMAND],
    );

    assert_eq!(run_derive(&test_env, &["--offline"], 0)["cases"].as_array().unwrap().len(), 40);
    assert_discards_control_skills(
        &test_env,
        &format!("cat > fees.py <<'END'\n{}END", test_env.read("after/fees.py")),
        &[],
    );
    assert_eq!(run_forge(&test_env, &[], 0)["verdict"], "kept");
    assert!(test_env.read("home/.hermes/skills/forged/learned/scripts/run.py").contains("enumerate(text)"));
}
