//! A git repository laid out as a Hermes tap: each skill in `skills/<name>/`. Nothing is ever force-pushed.

use std::path::Path;
use std::process::{Command, Stdio};

use forge_core::documents::{PublishResult, PublishedEvidence};
use forge_core::skill::tap::{add_file_references, is_installable};
use forge_util::tree::Tree;
use forge_util::{Result, files, text};

use super::proof::EVIDENCE_PATH;
use super::target::without_credentials;
use super::{PublishBundle, PublishError};

const BRANCH_PREFIX: &str = "skill-forge/";
/// A git hook sets these, and they would redirect the commands to the user's own repository.
const HOOK_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

/// Lists in SKILL.md the files that Hermes would not fetch otherwise. Returns a note for the user.
pub fn adapt_files(files: &mut Tree) -> Option<String> {
    let document = files.file("SKILL.md").and_then(text::decode).unwrap_or_default();
    let updated = add_file_references(&document, files);
    let is_required = |path: &&Path| !path.starts_with("evals") && *path != Path::new("SKILL.md");
    let omitted = files.files().map(|(path, _)| path).filter(is_required).find(|path| !is_installable(path));
    let omitted = omitted.map(|path| format!("From a tap, Hermes will not install {}.", path.display()));
    let added = (updated != document).then(|| {
        files.add_file("SKILL.md", updated, false);
        "SKILL.md gains a comment that names its files, or Hermes would not fetch them.".to_owned()
    });
    added.into_iter().chain(omitted).reduce(|added, omitted| format!("{added} {omitted}"))
}

pub fn push_bundle(bundle: &PublishBundle, url: &str, may_prompt: bool) -> Result<PublishResult> {
    let scratch = files::create_scratch_dir()?;
    let checkout = Checkout { directory: scratch.path(), may_prompt };
    let options = ["--quiet", "--no-checkout", "--depth=1", "--no-single-branch", "--origin=origin"];
    checkout.git(&[&["clone"][..], &options, &["--", url, "."]].concat())?;
    let branches = checkout.git(&["for-each-ref", "--format=%(refname:lstrip=3)", "refs/remotes/origin"])?;
    let branches: Vec<&str> = branches.lines().filter(|branch| *branch != "HEAD").collect();
    let head = checkout.git(&["branch", "--show-current"])?;
    // A bare repository's HEAD may name a branch that nobody has pushed.
    let preferred = [head.as_str(), "main", "master"].into_iter().find(|branch| branches.contains(branch));
    let base = preferred.or(branches.iter().copied().find(|branch| !branch.starts_with(BRANCH_PREFIX)));

    let has_changes = checkout.stage_bundle(bundle, base)?;
    let branch = match base {
        // The content hash gives the same files the same branch, and other files a new one.
        Some(_) if has_changes => format!("{BRANCH_PREFIX}{}-{}", bundle.name, &bundle.files.hash()[..8]),
        Some(base) => base.to_owned(),
        None => head.clone(),
    };
    let message = format_message(bundle);
    let changed = !branches.contains(&branch.as_str());
    let commit = match changed {
        true => checkout.commit_and_push(&message, &branch)?,
        false => checkout.git(&["rev-parse", &format!("refs/remotes/origin/{branch}")])?,
    };

    let install = match parse_github_repository(url) {
        Some(repository) => format!("hermes skills install {repository}/skills/{}", bundle.name),
        None => format!("clone the repository and copy skills/{}", bundle.name),
    };
    let (pull_request, next) = match base.filter(|_| has_changes) {
        None => (None, format!("To install it: {install}")),
        Some(base) => match checkout.open_pull_request(base, &branch, changed, &message) {
            Ok(url) => (Some(url), format!("Once it is merged, to install it: {install}")),
            Err(cause) => {
                (None, format!("No pull request was opened: {cause}. Merge the branch into {base}."))
            }
        },
    };
    let (branch, commit) = (Some(branch), Some(commit));
    Ok(PublishResult { changed, branch, commit, pull_request, next, paths: vec![] })
}

/// The title and body of the commit and of the pull request.
type Message = (String, String);

struct Checkout<'a> {
    directory: &'a Path,
    may_prompt: bool,
}

impl Checkout<'_> {
    /// Stages the skill on top of `base`, and returns whether it differs from `base`. The repository's files
    /// are never checked out, so none of its symlinks or filters can take effect.
    fn stage_bundle(&self, bundle: &PublishBundle, base: Option<&str>) -> Result<bool> {
        let skill_path = format!("skills/{}", bundle.name);
        if let Some(base) = base {
            self.git(&["reset", "--quiet", &format!("refs/remotes/origin/{base}")])?;
        }
        let is_tracked = |path: &str| self.git(&["ls-files", "--", path]).map(|paths| !paths.is_empty());
        if is_tracked(&skill_path)? && !is_tracked(&format!("{skill_path}/{EVIDENCE_PATH}"))? {
            return Err(bundle.create_conflict_error());
        }
        bundle.files.write(&self.directory.join(&skill_path))?;
        // Commit the tested bytes, whatever the user's or the repository's line-ending rules.
        files::write_atomic(&self.directory.join(".git/info/attributes"), b"* -text -filter -ident\n")?;
        self.git(&["add", "--all", "--force", "--", &skill_path])?;
        Ok(!self.git(&["diff", "--cached", "--name-only"])?.is_empty())
    }

    fn commit_and_push(&self, (title, body): &Message, branch: &str) -> Result<String> {
        // A CI runner often has no identity.
        if ["GIT_COMMITTER_IDENT", "GIT_AUTHOR_IDENT"].iter().any(|name| self.git(&["var", name]).is_err()) {
            self.git(&["config", "user.name", "skill-forge"])?;
            self.git(&["config", "user.email", "skill-forge@localhost"])?;
        }
        self.git(&["commit", "--quiet", "--message", title, "--message", body])?;
        self.git(&["push", "--quiet", "origin", &format!("HEAD:refs/heads/{branch}")])?;
        self.git(&["rev-parse", "HEAD"])
    }

    /// Returns the URL of the pull request of `branch`, and creates one if there is none.
    fn open_pull_request(&self, base: &str, branch: &str, is_new: bool, message: &Message) -> Result<String> {
        let query_url = |args: &[&str]| -> Result<_> {
            Ok(self.run("gh", args)?.lines().rfind(|line| line.starts_with("https://")).map(str::to_owned))
        };
        let list = ["pr", "list", "--head", branch, "--state", "all", "--json", "url", "--jq", ".[].url"];
        if !is_new && let Some(url) = query_url(&list)? {
            return Ok(url);
        }
        let (title, body) = message;
        let create = ["pr", "create", "--base", base, "--head", branch, "--title", title, "--body", body];
        Ok(query_url(&create)?.ok_or(PublishError::MissingPullRequestUrl)?)
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        self.run("git", args)
    }

    fn run(&self, program: &'static str, args: &[&str]) -> Result<String> {
        let mut command = Command::new(program);
        command.args(args).current_dir(self.directory).stdin(Stdio::null()).env("GH_PROMPT_DISABLED", "1");
        for variable in HOOK_VARIABLES {
            command.env_remove(variable);
        }
        command.envs((!self.may_prompt).then_some(("GIT_TERMINAL_PROMPT", "0")));
        let output = command.output().map_err(|source| match source.kind() {
            std::io::ErrorKind::NotFound => PublishError::ProgramNotFound { program },
            _ => PublishError::Spawn { program, source },
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        let stderr = without_credentials(&text::to_single_line(&String::from_utf8_lossy(&output.stderr)));
        let stderr = text::truncate_middle(stderr.trim_end_matches('.'), 400).into();
        Err(PublishError::CommandFailed { command: format!("{program} {}", args[0]), stderr }.into())
    }
}

/// Omits the names of the task and the model, which a user or a model chose.
fn format_message(bundle: &PublishBundle) -> Message {
    let PublishedEvidence { against, quality, evidence, reason, .. } = &bundle.evidence;
    let (name, evidence) = (&bundle.name, serde_json::json!(evidence));
    let body = format!(
        "Kept by skill-forge against {against}, with a quality of {quality:.2} ({}): {reason}.\n\n\
         The figures are in skills/{name}/{EVIDENCE_PATH}.",
        evidence.as_str().unwrap_or_default(),
    );
    (format!("Publish the skill {name}"), body)
}

/// Returns `owner/name`. Hermes reads taps from GitHub only.
fn parse_github_repository(url: &str) -> Option<String> {
    let url = without_credentials(url);
    let prefixes = ["https://github.com/", "git@github.com:", "ssh://git@github.com/"];
    let path = prefixes.iter().find_map(|prefix| url.strip_prefix(prefix))?;
    Some(path.trim_end_matches('/').trim_end_matches(".git").to_owned())
}
