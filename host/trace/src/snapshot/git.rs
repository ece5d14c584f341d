//! Reads a directory from git history, for sessions that have no snapshot.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use forge_util::files;
use forge_util::tree::Tree;

use super::SnapshotScope;

const MAX_COMMITS: &str = "300";

pub struct Commit {
    pub id: String,
    pub parent: String,
    /// The path and the number of added and removed lines of each changed text file in the directory.
    pub changes: Vec<(PathBuf, usize)>,
}

/// Lists the non-merge commits, latest first. Empty if `directory` is not in a repository.
pub fn list_recent_commits(directory: &Path) -> Vec<Commit> {
    let options =
        ["--no-merges", "--relative", "--numstat", "--no-renames", "--no-textconv", "--no-show-signature"];
    let arguments = ["log", "--format=%x00%H %P", "-n", MAX_COMMITS];
    let log = capture_stdout(create_git_command(directory).args(arguments).args(options));
    let parse_change = |line: &str| {
        let [added, removed, path] = Vec::from_iter(line.splitn(3, '\t')).try_into().ok()?;
        Some((path.into(), added.parse::<usize>().ok()? + removed.parse::<usize>().ok()?))
    };
    let parse_commit = |entry: &str| {
        let (id, parent) = entry.lines().next()?.split_once(' ').filter(|(_, parent)| !parent.is_empty())?;
        let changes = entry.lines().filter_map(parse_change).collect();
        Some(Commit { id: id.into(), parent: parent.into(), changes })
    };
    log.unwrap_or_default().split('\0').filter_map(parse_commit).collect()
}

fn create_git_command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"]);
    command.current_dir(directory).stdin(Stdio::null());
    command
}

fn capture_stdout(command: &mut Command) -> Option<String> {
    String::from_utf8(command.output().ok().filter(|output| output.status.success())?.stdout).ok()
}

/// Returns the files under `directory` at `commit`, or `None` if git fails. The repository is not modified.
pub fn read_committed_tree(directory: &Path, commit: Option<&str>) -> Option<Tree> {
    // `commit` comes from a transcript, so it must not be parsed as an option.
    let commit = commit.filter(|name| name.bytes().all(|byte| byte.is_ascii_hexdigit())).unwrap_or("HEAD");
    let scratch = files::create_scratch_dir().ok()?;
    let copy = scratch.path().join("tree");
    std::fs::create_dir(&copy).ok()?;
    let index = scratch.path().join("index");
    let git = |args: &[&str]| {
        capture_stdout(create_git_command(directory).env("GIT_INDEX_FILE", &index).args(args))
    };
    let prefix = git(&["rev-parse", "--show-prefix"])?;
    git(&["read-tree", commit])?;
    git(&["checkout-index", "--all", &format!("--prefix={}/", copy.to_str()?)])?;
    SnapshotScope::new(&copy.join(prefix.trim_end_matches('\n')), None, &[], None).ok()?.read().ok()
}
