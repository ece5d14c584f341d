//! Installs third-party skills from a directory or a git repository, without running any of their code.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use forge_core::documents::{AddResult, AddStatus, SourceProblem, Standing};
use forge_core::skill::{Skill, spec};
use forge_util::{IoContext, Result, files, text};
use tempfile::TempDir;

use crate::SkillIndex;
use crate::sources::{SkillContent, SourceError, directory_name, find_skill_files};

/// Relative to the skills directory.
const DIRECTORY: &str = "community";
const CLONE_TIMEOUT: Duration = Duration::from_secs(300);

/// The skills that a source holds.
pub struct CommunitySource {
    root: PathBuf,
    /// Each skill's SKILL.md.
    documents: Vec<PathBuf>,
    problems: Vec<SourceProblem>,
    _clone: Option<TempDir>,
}

impl CommunitySource {
    /// `source` is a directory, or anything that `git clone` accepts.
    pub fn fetch(source: &str) -> Result<Self> {
        let path = Path::new(source);
        let is_bare_repository = path.join("HEAD").is_file() && path.join("objects").is_dir();
        let is_remote = !path.exists() && source.contains(':');
        let clone = (is_remote || is_bare_repository).then(|| clone_repository(source)).transpose()?;
        let root = clone.as_ref().map_or(path.into(), |clone| clone.path().join(repository_name(source)));
        let root = root.canonicalize().reading(&root)?;
        root.read_dir().reading(&root)?;

        let (files, problems) = find_skill_files(std::slice::from_ref(&root), Some(&root));
        if files.is_empty() && problems.is_empty() {
            return Err(SourceError::NoSkills.into());
        }
        let documents = files.into_iter().map(|file| file.path).collect();
        Ok(Self { root, documents, problems, _clone: clone })
    }

    /// Copies each skill for which `screen` returns no problem into `skills/community`. A non-empty `only`
    /// selects skills by name.
    pub fn install(
        &self,
        only: &[String],
        skills: &Path,
        installed: &SkillIndex,
        screen: impl Fn(&Skill) -> Vec<String>,
    ) -> Result<Vec<AddResult>> {
        let mut outcomes = Vec::new();
        for document in &self.documents {
            let loaded = self.load(document);
            let name = loaded.as_ref().map_or(directory_name(document), |(skill, _)| skill.name.clone());
            if !only.is_empty() && !only.contains(&name) {
                continue;
            }
            let status = match loaded {
                Err(error) => AddStatus::Refused { reason: self.strip_root(&error.to_string()) },
                Ok((skill, _)) if installed.has_name(&skill.name)? => AddStatus::Exists,
                Ok((_, declared)) if installed.has_name(&declared)? => AddStatus::Exists,
                Ok((skill, _)) => match screen(&skill) {
                    problems if problems.is_empty() => copy_skill(&skill, &skills.join(DIRECTORY))?,
                    problems => AddStatus::Refused { reason: problems.join("; ") },
                },
            };
            outcomes.push(AddResult { name, status });
        }
        outcomes.extend(self.problems.iter().filter(|_| only.is_empty()).map(|problem| AddResult {
            name: directory_name(Path::new(&problem.path)),
            status: AddStatus::Refused { reason: self.strip_root(&problem.cause) },
        }));
        let missing = only.iter().filter(|name| outcomes.iter().all(|outcome| outcome.name != **name));
        let status = AddStatus::Refused { reason: "the source has no skill of this name".into() };
        let missing = missing.map(|name| AddResult { name: name.clone(), status: status.clone() }).collect();
        Ok([outcomes, missing].concat())
    }

    /// Returns the skill, and the unnormalized name from its frontmatter.
    fn load(&self, document: &Path) -> Result<(Skill, String)> {
        if !document.canonicalize().reading(document)?.starts_with(&self.root) {
            return Err(SourceError::ExternalLink.into());
        }
        let declared = SkillContent::read(document)?.fields.name;
        let directory = document.parent().unwrap_or(&self.root);
        // A nested skill is screened and installed separately.
        let inner = self.documents.iter().filter_map(|other| other.parent()?.strip_prefix(directory).ok());
        Ok((Skill::load(directory, &inner.map(Path::to_owned).collect::<Vec<_>>())?, declared))
    }

    fn strip_root(&self, cause: &str) -> String {
        cause.replace(&format!("{}/", self.root.display()), "")
    }
}

/// Creating the directory reserves the name. SKILL.md is written last, so that no agent loads a partial
/// skill.
fn copy_skill(skill: &Skill, community: &Path) -> Result<AddStatus> {
    let path = community.join(&skill.name);
    fs::create_dir_all(community).writing(community)?;
    match fs::create_dir(&path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(AddStatus::Exists),
        result => result.writing(&path)?,
    }
    let mut rest = skill.files.clone();
    rest.0.remove(Path::new("SKILL.md"));
    let document = skill.files.file("SKILL.md").unwrap_or_default();
    let written = rest.write(&path).and_then(|()| files::write_atomic(&path.join("SKILL.md"), document));
    if written.is_err() {
        fs::remove_dir_all(&path).writing(&path)?;
    }
    written.map(|()| AddStatus::Added { path, standing: Standing::Unproven })
}

/// Returns the default name for a skill at the root of the repository.
fn repository_name(source: &str) -> String {
    let last = source.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next();
    let name = spec::slugify(last.unwrap_or_default());
    if name.is_empty() { "skill".into() } else { name }
}

fn clone_repository(source: &str) -> Result<TempDir> {
    let scratch = files::create_scratch_dir()?;
    let log = scratch.path().join(".stderr");
    let _span = tracing::info_span!("clone").entered();
    let mut git = Command::new("git")
        .args(["-c", "core.hooksPath=/dev/null", "clone", "--quiet", "--depth=1", "--", source])
        .arg(scratch.path().join(repository_name(source)))
        .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh")])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log).writing(&log)?)
        .spawn()
        .map_err(|source| SourceError::GitIo { source })?;
    let start = Instant::now();
    while start.elapsed() < CLONE_TIMEOUT {
        match git.try_wait().map_err(|source| SourceError::GitIo { source })? {
            Some(status) if status.success() => return Ok(scratch),
            Some(_) => {
                let stderr = String::from_utf8_lossy_owned(fs::read(&log).reading(&log)?);
                let stderr = text::to_single_line(&text::truncate_middle(&stderr, 400));
                return Err(SourceError::CloneFailed { stderr }.into());
            }
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    }
    git.kill().and_then(|()| git.wait()).map_err(|source| SourceError::GitIo { source })?;
    Err(SourceError::CloneTimeout { timeout_seconds: CLONE_TIMEOUT.as_secs() }.into())
}
