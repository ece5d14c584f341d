//! Help text, shell completions and closed pipes.

use std::process::{Command, Stdio};

use crate::support::{CommandOutput, TestEnvironment, get_repository_root};

/// Returns the name and `--help` text of each leaf command at or under `command`.
pub fn collect_help_pages(test_env: &TestEnvironment, command: &[&str]) -> Vec<(String, String)> {
    let help = test_env.run(&[command, &["--help"]].concat()).assert_exit_code(0).stdout;
    let command_lines =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = command_lines.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let subcommand_help: Vec<_> = names
        .filter(|name| !["", "help"].contains(name))
        .flat_map(|name| collect_help_pages(test_env, &[command, &[name]].concat()))
        .collect();
    if subcommand_help.is_empty() { vec![(command.join(" "), help)] } else { subcommand_help }
}

#[test]
fn every_command_help_has_an_example() {
    let help_pages = collect_help_pages(&TestEnvironment::new(), &[]);
    assert!(help_pages.len() > 10);
    for (command, help) in help_pages {
        let examples = help.split_once("\nExample").unwrap_or_default().1;
        assert!(examples.contains(&format!("skill-forge {command}")), "{command}: {help}");
    }
}

#[test]
fn command_reference_lists_every_command_and_only_existing_flags() {
    let page = std::fs::read_to_string(get_repository_root().join("docs/commands.md")).unwrap();
    let cells = page.lines().filter_map(|line| line.split('|').nth(1));
    let usages: Vec<&str> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    for (command, help) in collect_help_pages(&TestEnvironment::new(), &[]) {
        let usage = usages.iter().find(|usage| format!("{usage} ").starts_with(&format!("{command} ")));
        let usage = usage.unwrap_or_else(|| panic!("docs/commands.md has no row for {command}"));
        for flag in usage.split([' ', '[', ']']).filter(|word| word.starts_with('-')) {
            assert!(help.split([' ', ',', '\n']).any(|word| word == flag), "{command} has no {flag}");
        }
    }
}

#[test]
fn bash_completion_completes_a_subcommand() {
    let test_env = TestEnvironment::new();
    let script = test_env.run(&["completions", "bash"]).assert_exit_code(0).stdout;
    let completion_driver = "COMP_WORDS=(skill-forge doc); COMP_CWORD=1; set -- $(complete -p skill-forge | grep -o -- '-F [^ ]*'); \
               $2 skill-forge doc skill-forge; echo ${COMPREPLY[@]}";
    test_env.write("complete.sh", script + completion_driver);
    let output = Command::new("bash").arg(test_env.path("complete.sh")).output().unwrap();
    assert_eq!(CommandOutput::from(output).stdout, "doctor\n");
}

#[test]
fn closed_stdout_pipe_is_not_an_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let test_env = TestEnvironment::new();
    let output: CommandOutput =
        test_env.create_command(&["status"]).stdout(writer).stderr(Stdio::piped()).output().unwrap().into();
    assert_eq!(output.assert_exit_code(0).stderr, "");
}
