mod request;
mod solver;
mod vote;

pub use request::RequestAnalysis;
pub use solver::{Solution, Solver, SolverResult};
pub use vote::{IndependentSolution, SolutionCluster, Vote};
