//! `report`: page contents, and escaping of hostile text in the terminal and in a real browser.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{MockRequest, MockResponse, ScriptedModel, TestEnvironment, sums};

const MARKUP: &str = "\"'></pre></title></style><script>document.title='owned'</script>\
    <img src=x onerror=alert(1)><link rel=stylesheet href=x><!--{{ 7 * 7 }}";
const CONTROLS: &str = "\u{1b}[2J\u{202e}";
const SECRET: &str = "a-very-private-value";

fn render_page(test_env: &TestEnvironment, run: Option<&Value>) -> String {
    let run = run.map(|result| result["run"].as_str().or(result["audit"].as_str()).unwrap());
    test_env.run_json(&[&["report", "--out", "page.html"], run.as_slice()].concat(), 0);
    test_env.read("page.html")
}

#[track_caller]
fn assert_contains_all(page: &str, texts: &[&str]) {
    texts.iter().for_each(|text| assert!(page.contains(text), "{text:?} is not in the page"));
}

#[test]
fn verdict_page_shows_arms_cases_diff_and_cost() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = TestEnvironment::with_model(&model);
    sums::write_task(&test_env, "task", 30);
    sums::write_skill(&test_env, "adder", sums::INCORRECT_COMMAND);
    let discarded_page =
        render_page(&test_env, Some(&test_env.run_json(&["gate", "adder", "--task", "task"], 1)));
    assert_contains_all(
        &discarded_page,
        &["<title>adder: discarded", "<b>Failed:</b> sum.txt: line 1: expected"],
    );
    assert!(!discarded_page.contains("Changes since") && !discarded_page.contains("Break-even"));

    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    let result = test_env.run_json(&["gate", "adder", "--task", "task", "--price", "1,1"], 0);
    let kept_page = render_page(&test_env, Some(&result));
    let break_even_text = format!("after {} uses", result["repaid_after_uses"]);
    assert_contains_all(
        &kept_page,
        &[
            "1.0 tool calls instead of 4.0",
            "checked by code",
            "cat numbers.txt",
            &break_even_text,
            "tokens, $0.",
        ],
    );
    assert_contains_all(&kept_page, &[r#"class="removed">-head -n 1"#, r#"class="added">+awk"#]);
    assert_eq!(
        kept_page.matches(r#"class="transcript""#).count(),
        2 * result["cases"].as_array().unwrap().len()
    );

    // The SVG y axis points down, so a line that reaches the threshold ends at a y no greater than the
    // threshold's.
    let parse_number_after = |text: &str, marker: &str| -> f64 {
        text.split(marker)
            .nth(1)
            .unwrap()
            .split(['%', '"'])
            .next()
            .unwrap()
            .rsplit(',')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    let reaches_threshold = |page: &str, line: &str| {
        parse_number_after(page, &format!(r#"{line}" points=""#))
            <= parse_number_after(page, r#"needed" style="top: "#)
    };
    assert!(
        reaches_threshold(&kept_page, "gated")
            && reaches_threshold(&kept_page, "harmless")
            && !reaches_threshold(&discarded_page, "harmless")
    );

    let latest = test_env.run_json(&["report", "adder"], 0);
    assert_eq!(test_env.read(latest["out"].as_str().unwrap()), kept_page);
    test_env.run_json(&["report", "adder", "--out", "new/folder/page.html"], 0);
    assert_eq!(test_env.read("new/folder/page.html"), kept_page);
    test_env.run(&["report", "../library"]).assert_input_error("there is no run");
}

#[test]
fn library_page_shows_standing_usage_and_saved_calls() {
    let model = ScriptedModel::start(sums::respond_as_agent);
    let test_env = TestEnvironment::with_model(&model);
    assert_contains_all(&render_page(&test_env, None), &["No skill is installed yet."]);

    sums::write_task(&test_env, "task", 30);
    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    test_env.write("home/.hermes/skills/mine/SKILL.md", "Water the plants.");
    test_env.run_json(&["gate", "adder", "--task", "task", "--save"], 0);
    for _ in 0..2 {
        test_env.run_json(&["compose", sums::PROMPT], 0);
    }
    let format_count = |value: u32, label: &str| format!("<b>{value}</b><span>{label}</span>");
    let counts = [
        format_count(1, "proven"),
        format_count(0, "stale"),
        format_count(1, "unproven"),
        format_count(1, "used lately"),
        format_count(6, "tool calls saved"),
    ];
    assert_contains_all(&render_page(&test_env, None), &counts.each_ref().map(String::as_str));

    let stale_page = render_page(&test_env.with_variable("SF_MODEL", "another"), None);
    assert_contains_all(
        &stale_page,
        &[&format_count(0, "proven"), &format_count(1, "stale"), "tried with another model"],
    );
}

/// Includes the hostile text in the model's commands, answers and drafts.
fn respond_with_hostile_text(request: &MockRequest) -> MockResponse {
    let text = format!("{MARKUP}{CONTROLS}{SECRET}{}", "w".repeat(400));
    let print_command = format!("cat <<'END'\n{text}\nEND");
    let commands = match request.skill_command() {
        _ if !request.has_tools() => {
            return MockResponse::from_text(json!({"description": text, "instructions": text}).to_string());
        }
        Some(command) => vec![command],
        None => vec![&print_command, "cat <<'END' > sum.txt\n<img src=x>\nEND", "ls", sums::CORRECT_COMMAND],
    };
    commands
        .get(request.turn_index())
        .map_or(MockResponse::from_text(&text), |command| MockResponse::from_command(command))
}

/// Renders the verdict, audit, experiment and library pages with hostile text in every untrusted field.
fn render_hostile_pages() -> (TestEnvironment, Vec<String>) {
    let model = ScriptedModel::start(respond_with_hostile_text);
    let test_env = TestEnvironment::with_model(&model)
        .with_variable("SF_MODEL", MARKUP)
        .with_variable("DEPLOY_TOKEN", SECRET);
    let text = json!(format!("{MARKUP}{CONTROLS}"));
    let skill = "home/.hermes/skills/adder";
    let task = format!("{skill}/evals");
    sums::write_task(&test_env, &task, 45);
    test_env.write(&format!("{task}/task.yaml"), format!("version: 1\nname: {text}\nprompt: {text}\n"));
    for case in 1..=45 {
        let cases = test_env.path(&task).join("cases");
        std::fs::rename(
            cases.join(format!("c{case:02}")),
            cases.join(format!("\"><img src={case}>{CONTROLS}")),
        )
        .unwrap();
    }
    sums::write_skill(&test_env, skill, sums::INCORRECT_COMMAND);
    let first = test_env.run(&["gate", skill]).assert_exit_code(1);
    sums::write_skill(&test_env, skill, &format!("{}\n# {MARKUP}", sums::CORRECT_COMMAND));
    test_env.write(&format!("{skill}/<img src=x>.md"), format!("{MARKUP}{CONTROLS}{SECRET}"));
    test_env.write(&format!("{skill}/.env"), "COLOUR=never-shown\n");

    let commands = [vec!["gate", skill], vec!["audit", "adder"], vec!["bench", &task]];
    let results = commands.each_ref().map(|command| test_env.run_json(command, 0));
    for output in commands.iter().map(|command| test_env.run(command)).chain([first]) {
        assert!(!(output.stdout + &output.stderr).contains(['\u{1b}', '\u{202e}']));
    }
    let pages = results.iter().map(Some).chain([None]).map(|run| render_page(&test_env, run)).collect();
    (test_env, pages)
}

#[test]
fn hostile_text_is_escaped_and_secrets_are_redacted() {
    for page in render_hostile_pages().1 {
        assert_contains_all(&page, &["&lt;script&gt;document.title", "{{ 7 * 7 }}", "\\u{202e}"]);
        for forbidden_text in [
            "<script",
            "<img",
            "<link rel=stylesheet",
            "<!--",
            "\u{1b}",
            "\u{202e}",
            SECRET,
            "never-shown",
            "http:",
            "https:",
        ] {
            assert!(!page.contains(forbidden_text), "{forbidden_text:?} is in the page");
        }
    }
}

/// Loads the page in a 340 px frame, expands every `details` element, and reports the resulting DOM state.
const PROBE: &str = r#"<pre id="found"></pre><iframe src="page.html" width="340" onload="
  const page = this.contentDocument;
  page.querySelectorAll('details').forEach(details => details.open = true);
  const all = [...page.querySelectorAll('*')];
  found.textContent = JSON.stringify({
    foreign: page.querySelectorAll('script, img, link[rel=stylesheet]').length,
    handlers: all.filter(it => it.getAttributeNames().some(name => name.startsWith('on'))).length,
    requests: this.contentWindow.performance.getEntriesByType('resource').length,
    shown: page.body.innerText.includes('<script>document.title'),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    dark: parseInt(getComputedStyle(page.body).backgroundColor.slice(4)) < 128,
  });
"></iframe>"#;

#[test]
#[ignore = "needs Chromium; run by `make test-browser`"]
fn browser_renders_hostile_text_inertly_at_phone_width_in_both_color_schemes() {
    let (test_env, pages) = render_hostile_pages();
    test_env.write("probe.html", PROBE);
    for (page, dark) in pages.iter().zip([false, true, true, false]) {
        test_env.write("page.html", page);
        let mut chromium = Command::new("chromium");
        chromium.args([
            "--headless",
            "--no-sandbox",
            "--disable-gpu",
            "--allow-file-access-from-files",
            "--dump-dom",
        ]);
        chromium.args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]);
        chromium.arg(format!("--blink-settings=preferredColorScheme={}", u8::from(!dark)));
        chromium
            .arg(test_env.path("probe.html"))
            .env("HOME", test_env.path("home"))
            .env("TMPDIR", test_env.path("tmp"));
        let dom = String::from_utf8(chromium.output().unwrap().stdout).unwrap();
        let probe_result = dom.split(r#"id="found">"#).nth(1).and_then(|rest| rest.split("</pre>").next());
        assert_eq!(
            probe_result.and_then(|probe_result| serde_json::from_str(probe_result).ok()),
            Some(
                json!({"foreign": 0, "handlers": 0, "requests": 0, "shown": true, "overflows": false, "dark": dark})
            ),
            "{dom}"
        );
    }
}
