//! Times every command on a new installation with one task and one skill.

use std::time::Duration;

use crate::support::{MockResponse, ScriptedModel, TestEnvironment, sums};
use crate::{compute_median, format_duration, format_session, servers, time_baseline, time_command};

const ROUND_COUNT: usize = 3;

/// Command lines in execution order, with expected exit codes. The skill `idle` has no effect, so it remains
/// a pending draft.
const COMMANDS: &[(&str, i32)] = &[
    ("--version", 0),
    ("completions bash", 0),
    ("schema gate", 0),
    ("doctor", 0),
    ("demo", 0),
    ("exec --dir before -c true", 0),
    ("check --task task --case c01 --workspace before", 1),
    ("task new fresh", 0),
    ("task test task", 0),
    ("trace session.jsonl", 0),
    ("task derive --offline --trace session.jsonl --before before --after after --out derived", 0),
    ("forge idle --task task", 1),
    ("reject idle", 0),
    ("forge totals --task task", 0),
    ("gate adder --task task", 0),
    ("audit totals", 0),
    ("bench task", 0),
    ("rollout problems --task task", 0),
    ("rollout score --task task adder", 0),
    ("status", 0),
    ("show totals", 0),
    ("report totals --out page.html", 0),
    ("publish totals --to ./site --yes", 0),
    ("lint totals", 0),
    ("accept ./adder", 0),
    ("retire adder", 0),
    ("rollback adder", 0),
    ("add other", 0),
    ("rebuild", 0),
    ("compose numbers --turn first", 0),
    ("feedback first --outcome success", 0),
    ("info", 0),
    ("suggest session.jsonl", 0),
    ("snapshot before", 0),
    ("gc", 0),
    ("install hermes", 0),
    ("uninstall hermes", 0),
];

pub fn print_report() {
    let model = ScriptedModel::start(|request| match request.has_tools() {
        true if request.contains("/skills/idle") => {
            MockResponse::from_steps(request, &sums::BASELINE_COMMANDS)
        }
        true => sums::respond_as_agent(request),
        false => MockResponse::from_text("Nothing to add."),
    });
    let environments = [(); ROUND_COUNT].map(|()| create_environment(&model));
    assert_all_commands_covered(&environments[0]);
    let baseline_time = compute_median((0..21).map(|_| time_baseline(&environments[0], "git --version")));
    println!(
        "| Command | Time | As a multiple of `git --version`, {} |\n|---|--:|--:|",
        format_duration(baseline_time)
    );
    let print_row = |name: &str, time: Duration| {
        println!("| {name} | {} | {:.1} |", format_duration(time), time.div_duration_f64(baseline_time));
    };
    for (line, code) in COMMANDS {
        let name = line.split(" -").next().unwrap_or(line);
        print_row(
            &format!("`{name}`"),
            compute_median(environments.iter().map(|test_env| time_command(test_env, line, *code))),
        );
    }
    servers::time_requests(&environments[0]).into_iter().for_each(|(name, time)| print_row(name, time));
}

fn create_environment(model: &ScriptedModel) -> TestEnvironment {
    let test_env = TestEnvironment::with_model(model);
    sums::write_task(&test_env, "task", 48);
    sums::write_skill(&test_env, "adder", sums::CORRECT_COMMAND);
    test_env.write("other/SKILL.md", "---\nname: other\ndescription: Water the plants.\n---\nDo it.\n");
    test_env.write("session.jsonl", format_session(0, sums::PROMPT)).write("after/sum.txt", "108\n");
    test_env.write("before/numbers.txt", "1\n100\n7\n").write("after/numbers.txt", "1\n100\n7\n");
    test_env
}

fn assert_all_commands_covered(test_env: &TestEnvironment) {
    let help = test_env.run(&["--help"]).stdout;
    let command_lines =
        help.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    let names = command_lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for name in names.filter(|name| !["", "help", "serve", "mcp"].contains(name)) {
        assert!(
            COMMANDS.iter().any(|(line, _)| line.split(' ').next() == Some(name)),
            "COMMANDS has no entry for {name}"
        );
    }
}
