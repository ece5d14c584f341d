//! Errors in creating or testing a task.

forge_util::define_error! {
    pub enum AuthoringError {
        #[error("{path} exists already")]
        PathExists { path: std::path::PathBuf } => Input("Name another directory."),
        #[error("task {task} is judged by a model, and this calls none")]
        ModelJudged { task: String } => Input("Give it a checker, in its file or for this run.", Checker),
        #[error("task {task} has no reference solution")]
        NoSolution { task: String } => Input("Put a solution.sh or solution.py beside task.yaml."),
        #[error("task {task} tolerates {name:?}, which is not a known flaw")]
        UnknownFlaw { task: String, name: String } => Input("Use changed, cut or missing."),
        #[error("task {task} has no cases")]
        NoCases { task: String } => Input("Add directories to cases/, or name a `generator`."),
    }
}
