//! Lists, lints, accepts, rolls back and retires installed skills.

use std::path::{Path, PathBuf};

use forge_core::documents::{AuditPlan, InstalledSkill, LintResult, Standing, TestRoute};
use forge_core::skill::lint::{self, LintProblem, Screen};
use forge_core::skill::{Skill, SkillDocument, sanitize_name};
use forge_retrieve::SkillSources;
use forge_store::Store;
use forge_trace::Redactor;
use forge_util::{Result, files, limits};

use super::audit_plan::{AuditResult, AuditSelection, plan_skill};
use super::test_routes::find_tests;

forge_util::define_error! {
    enum SkillError {
        #[error("no installed skill is named {name:?}")]
        NotFound { name: String } => Input("A dry run of `skill-forge audit` lists the installed skills.", DryRun),
        #[error("both {first} and {second} are named {name}")]
        AmbiguousName { name: String, first: PathBuf, second: PathBuf }
            => Input("Give the directory's path instead of the name."),
        #[error("{path} holds {count} skills")]
        SeveralSkills { path: PathBuf, count: usize } => Input("Name one of them."),
        #[error("a skill named {name} is installed at {directory}")]
        NameTaken { name: String, directory: PathBuf } => Input("Use another name."),
        #[error("{name}: {}", problem.message)]
        Unsafe { name: String, problem: LintProblem } => Input("Take that out before installing it."),
        #[error("{obstacle}")]
        Untestable { obstacle: String } => Input("Name a task; docs/tasks.md shows how to write one.", Task),
    }
}

#[derive(Clone, Copy)]
pub struct SkillManager<'a> {
    pub store: &'a Store,
    pub sources: &'a SkillSources,
    pub redactor: &'a Redactor,
}

pub struct Retirement {
    pub skill: Skill,
    pub directory: PathBuf,
    /// Only an unedited forged skill is removed from the skills directory.
    pub removed: bool,
}

impl SkillManager<'_> {
    /// Returns every skill that the agent has, sorted by name. `model` is the one in use, if that is known.
    pub fn list_skills(&self, model: Option<&str>) -> Result<Vec<InstalledSkill>> {
        let mut skills = self.read_skills(self.list_directories().collect(), model)?;
        skills.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(skills)
    }

    /// Returns the skills whose proof is out of date. Reads only the name of a skill that was never judged.
    pub fn list_stale(&self, model: Option<&str>) -> Result<Vec<InstalledSkill>> {
        let library = self.store.read_library()?;
        let may_be_judged = |path: &PathBuf| {
            read_declared_name(path).is_none_or(|name| !library.get_versions(&name).is_empty())
        };
        let mut skills = self.read_skills(self.list_directories().filter(may_be_judged).collect(), model)?;
        skills.sort_by(|a, b| a.name.cmp(&b.name));
        skills.retain(|skill| skill.is_stale() && skill.standing != Standing::Retired);
        Ok(skills)
    }

    fn read_skills(&self, paths: Vec<PathBuf>, model: Option<&str>) -> Result<Vec<InstalledSkill>> {
        let library = self.store.read_library()?;
        Ok(paths.iter().map(|path| InstalledSkill::read(path, &library, model)).collect())
    }

    /// Returns the directory of the installed skill `name`.
    pub fn find_directory(&self, name: &str) -> Result<PathBuf> {
        let (mut matches, name) = (self.find_by_name(name), name.to_owned());
        match (matches.next(), matches.next()) {
            (Some(directory), None) => Ok(directory),
            (Some(first), Some(second)) => Err(SkillError::AmbiguousName { name, first, second }.into()),
            (None, _) => Err(SkillError::NotFound { name }.into()),
        }
    }

    /// Returns the directory of the installed skill of this name, or those of the skills at or below this path.
    pub fn locate_skills(&self, name_or_path: &str) -> Result<Vec<PathBuf>> {
        let path = Path::new(name_or_path);
        let is_installed =
            !name_or_path.contains(['/', '.']) && self.find_by_name(name_or_path).next().is_some();
        if is_installed || !path.exists() {
            return Ok(vec![self.find_directory(name_or_path)?]);
        }
        let directory = if path.is_file() { path.with_file_name(".") } else { path.to_owned() };
        match forge_retrieve::find_skill_directories(&directory).0 {
            directories if directories.is_empty() => {
                Skill::find_document(&directory).map(|_| vec![directory])
            }
            directories => Ok(directories),
        }
    }

    pub fn locate_skill(&self, name_or_path: &str) -> Result<PathBuf> {
        let mut directories = self.locate_skills(name_or_path)?;
        match directories.len() {
            1 => Ok(directories.remove(0)),
            count => Err(SkillError::SeveralSkills { path: name_or_path.into(), count }.into()),
        }
    }

    /// Returns the version that a new skill `name` would replace. Fails if a foreign skill has that name, because
    /// Hermes can load neither of two skills that share one.
    pub fn check_name_available(&self, name: &str) -> Result<Option<Skill>> {
        let ours = self.store.forged_directory().join(name).canonicalize().ok();
        match self.find_by_name(name).find(|directory| directory.canonicalize().ok() != ours) {
            Some(directory) => Err(SkillError::NameTaken { name: name.into(), directory }.into()),
            None => self.store.find_replaceable(name),
        }
    }

    /// Installs the waiting draft of this name, without a trial.
    pub fn accept_draft(&self, name: &str) -> Result<PathBuf> {
        self.install_skill(&self.store.read_draft(name)?)
    }

    /// Installs `skill` without a trial. It is marked unproven, unless a trial has kept this version.
    pub fn install_skill(&self, skill: &Skill) -> Result<PathBuf> {
        self.check_safety(skill)?;
        self.check_name_available(&skill.name)?;
        self.store.accept_skill(skill)
    }

    /// Restores the version before the installed one, or undoes `retire`.
    pub fn roll_back(&self, name: &str) -> Result<Skill> {
        if let Some(directory) = self.find_by_name(name).next()
            && let Ok(skill) = Skill::load(&directory, &[])
            && self.store.reinstate_skill(&skill)?
        {
            return Ok(skill);
        }
        self.check_name_available(name)?;
        self.store.roll_back(name)
    }

    /// Stops a skill, given by its name or directory, from being offered.
    pub fn retire(&self, name_or_path: &str) -> Result<Retirement> {
        let directory = self.locate_skill(name_or_path)?;
        let skill = Skill::load(&directory, &[])?;
        Ok(Retirement { removed: self.store.retire_skill(&skill)?, skill, directory })
    }

    /// `skills` are names or directories. If it is empty, every installed skill is checked.
    pub fn lint(&self, skills: &[String]) -> Result<Vec<LintResult>> {
        let mut directories =
            if skills.is_empty() { self.list_directories().collect() } else { self.locate_all(skills)? };
        directories.sort();
        directories.dedup();
        Ok(directories.into_iter().map(|directory| lint_directory(directory, self.redactor)).collect())
    }

    /// `model` is the one that the audit would use, if that is known.
    pub fn plan_audit(&self, selection: &AuditSelection, model: Option<&str>) -> Result<Vec<AuditPlan>> {
        let mut skills = self.read_skills(self.locate_all(&selection.skills)?, model)?;
        if selection.skills.is_empty() {
            skills = self.list_skills(model)?;
            skills.retain(|skill| skill.standing != Standing::Retired);
        }
        let is_requested = selection.all || !selection.skills.is_empty();
        Ok(skills.into_iter().map(|skill| plan_skill(self.store, skill, is_requested)).collect())
    }

    /// Returns the audit result of a skill without running a trial.
    pub fn get_last_audit(&self, plan: AuditPlan) -> AuditResult {
        AuditResult::without_trial(self.store, plan)
    }

    /// Returns the task file for the skill in `directory`, or `None` if a model must write one.
    pub fn find_task_file(&self, directory: &Path) -> Result<Option<PathBuf>> {
        let tests = find_tests(self.store, directory)?;
        match tests.obstacle {
            Some(obstacle) => Err(SkillError::Untestable { obstacle }.into()),
            None => Ok(tests.task.filter(|_| tests.route != TestRoute::Generated)),
        }
    }

    pub(crate) fn check_safety(&self, skill: &Skill) -> Result<()> {
        match lint::lint(skill, self.redactor).into_iter().find(LintProblem::is_dangerous) {
            Some(problem) => Err(SkillError::Unsafe { name: skill.name.clone(), problem }.into()),
            None => Ok(()),
        }
    }

    fn locate_all(&self, skills: &[String]) -> Result<Vec<PathBuf>> {
        Ok(skills.iter().map(|skill| self.locate_skills(skill)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn list_directories(&self) -> impl Iterator<Item = PathBuf> {
        self.sources.agent_directories.iter().flat_map(|root| forge_retrieve::find_skill_directories(root).0)
    }

    /// Hermes finds a skill by its declared name and by its directory's.
    fn find_by_name(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.list_directories().filter(move |directory| {
            directory.file_name().unwrap_or_default() == name
                || read_declared_name(directory).as_deref() == Some(name)
        })
    }
}

fn read_declared_name(directory: &Path) -> Option<String> {
    let text = files::read_text(&directory.join("SKILL.md"), limits::SKILL_MD_BYTES).ok()?;
    SkillDocument::parse(&text).ok()?.field("name").map(sanitize_name).filter(|name| !name.is_empty())
}

fn lint_directory(directory: PathBuf, redactor: &Redactor) -> LintResult {
    let skill = match Skill::load(&directory, &[]) {
        Ok(skill) => skill,
        Err(error) => {
            let errors = vec![LintProblem { screen: Screen::Format, message: error.to_string() }];
            return LintResult { directory, errors, warnings: Vec::new() };
        }
    };
    let is_error = |problem: &LintProblem| !matches!(problem.screen, Screen::Cost | Screen::Portability);
    let (errors, mut warnings): (Vec<_>, _) = lint::lint(&skill, redactor).into_iter().partition(is_error);
    warnings.extend(lint::list_warnings(&skill));
    if !directory.canonicalize().is_ok_and(|directory| directory.ends_with(&skill.name)) {
        let message = format!("its directory should be named {}, as the skill is", skill.name);
        warnings.push(LintProblem { screen: Screen::Portability, message });
    }
    LintResult { directory, errors, warnings }
}
