//! Sessions that are recorded here, each with a mistake or a value that a replay of its commands would get wrong.

use super::model::{Drafter, LESSON, Scenario};
use super::{
    MAX_MODEL_CALLS, SKILL_DIRECTORY, forge_session, read_example_command, run_next_request, run_on_host,
};
use crate::sessions::record_session;
use crate::support::TestEnvironment;

type Files<'a> = &'a [(&'a str, &'a str)];

pub const TICKETS: &str =
    "id,owner,hours\n1,ines,4\n2,tomas,12\n3,ines,7\n4,wen,1\n5,tomas,30\n6,wen,9\n7,ines,15\n8,wen,2\n";
pub const FILTER_COMMAND: &str = r#"awk -F, '$2 == "ines"' tickets.csv > mine.csv"#;

pub fn create_filter_scenario() -> Scenario {
    let solution = "import sys\nrows = [row for row in open(sys.argv[1]) if row.split(',')[1:2] == [sys.argv[2]]]\n\
                    open(sys.argv[3], 'w').writelines(rows)";
    Scenario {
        prompt: "Write the rows of tickets.csv whose owner is ines to mine.csv, without the header.".into(),
        solution: solution.into(),
        patterns: ["rows of (.+?) whose", "owner is (.+?) to", " to (.+?), without"].map(String::from).into(),
    }
}

/// Forges the session with each drafter. The next request must turn `next_files` into those with `changes`.
fn assert_does_next_request(
    scenario: &Scenario,
    (files, commands): (Files<'_>, &[&str]),
    (next_prompt, next_files, changes): (&str, Files<'_>, Files<'_>),
) {
    for (drafter, origin) in [(Drafter::Competent, "model"), (Drafter::Unusable, "session")] {
        let model = scenario.start_model(drafter);
        let test_env = TestEnvironment::with_model(&model);
        record_session(&test_env, &scenario.prompt, files, commands);
        let verdict = forge_session(&test_env, "session.json");
        assert_eq!(verdict["verdict"], "kept", "{drafter:?}: {verdict}");
        assert_eq!(
            verdict["drafts"].as_array().unwrap().last().unwrap()["origin"],
            origin,
            "{}",
            verdict["drafts"]
        );
        assert!(verdict["model_calls"].as_u64().unwrap() <= MAX_MODEL_CALLS, "{}", verdict["model_calls"]);
        let document = test_env.read(&format!("{SKILL_DIRECTORY}/SKILL.md"));
        assert_eq!(document.contains(LESSON), drafter == Drafter::Competent, "{document}");

        for (directory, files) in [("next", next_files), ("expected", next_files), ("expected", changes)] {
            files.iter().for_each(|(path, text)| _ = test_env.write(&format!("{directory}/{path}"), text));
        }
        run_next_request(&test_env, scenario, next_prompt, "next").assert_exit_code(0);
        assert_eq!(test_env.read_tree("next"), test_env.read_tree("expected"), "{drafter:?}");

        test_env.write("unrelated/notes.txt", "notes\n");
        let (example, before) = (read_example_command(&test_env), test_env.read_tree("unrelated"));
        for command in [example.clone(), format!("{example} extra")] {
            let output = run_on_host(&test_env, "unrelated", &command);
            assert!(output.exit_code != 0 && output.stderr.contains("error: "), "{command}: {output:?}");
            assert_eq!(test_env.read_tree("unrelated"), before, "{command}");
        }
    }
}

#[test]
fn filter_takes_other_files_and_another_value() {
    let session =
        (&[("tickets.csv", TICKETS)][..], &["head -3 tickets.csv", FILTER_COMMAND, "wc -l mine.csv"][..]);
    let next_files = [
        ("tickets.csv", TICKETS),
        ("mine.csv", "old\n"),
        ("may.csv", "id,owner,hours\n9,wen,3\n10,ines,5\n"),
    ];
    let next_prompt = "Write the rows of may.csv whose owner is wen to wen.csv, without the header.";
    assert_does_next_request(
        &create_filter_scenario(),
        session,
        (next_prompt, &next_files, &[("wen.csv", "9,wen,3\n")]),
    );
}

#[test]
fn clean_up_of_a_mistake_does_not_delete_earlier_results() {
    let scenario = Scenario {
        prompt: "Add up hours.txt and write the total to totals/march.txt.".into(),
        solution: "import os, sys\nos.makedirs(os.path.dirname(sys.argv[2]) or '.', exist_ok=True)\n\
                   print(sum(map(int, open(sys.argv[1]).read().split())), file=open(sys.argv[2], 'w'))"
            .into(),
        patterns: [r"Add up (.+?) and", r"total to (.+\.txt)"].map(String::from).into(),
    };
    let commands = [
        "mkdir -p totals && wc -l < hours.txt > totals/march.txt",
        "rm totals/*; awk '{ total += $1 } END { print total }' hours.txt > totals/march.txt && cat totals/march.txt",
    ];
    let next_files = [("overtime.txt", "5\n6\n"), ("totals/march.txt", "316\n")];
    let next = (
        "Add up overtime.txt and write the total to totals/april.txt.",
        &next_files[..],
        &[("totals/april.txt", "11\n")][..],
    );
    assert_does_next_request(&scenario, (&[("hours.txt", "11\n240\n7\n58\n")], &commands), next);
}

#[test]
fn value_that_the_session_read_from_the_input_is_read_again() {
    let scenario = Scenario {
        prompt: "Set the project's version to 2.5.0.".into(),
        solution: "import re, sys\ntext = open('project.toml', newline='').read()\n\
                   text = re.sub(r'(?m)^version = \"[^\"]*\"', 'version = \"%s\"' % sys.argv[1], text)\n\
                   open('project.toml', 'w', newline='').write(text)"
            .into(),
        patterns: vec![r"version to (\S+)\.".into()],
    };
    let format_project = |version: &str| {
        format!("[project]\nname = \"kite\"\nversion = \"{version}\"\nneeds = \"rope==2.5.0\"\n")
    };
    let [old, current, new] = ["2.4.1", "2.5.0", "2.5.1"].map(format_project);
    let commands =
        ["grep ^version project.toml", r#"sed -i 's/^version = "2.4.1"/version = "2.5.0"/' project.toml"#];
    let next = (
        "Set the project's version to 2.5.1.",
        &[("project.toml", current.as_str())][..],
        &[("project.toml", new.as_str())][..],
    );
    assert_does_next_request(&scenario, (&[("project.toml", &old)], &commands), next);
}
