//! The events that a derivation reports while it runs.

use forge_core::documents::TaskParameter;

#[derive(Debug, Clone, Copy)]
pub enum DeriveProgress<'a> {
    /// The final list, which is reported once.
    Parameters(&'a [TaskParameter]),
    Count {
        label: &'static str,
        done: usize,
        total: usize,
    },
}

impl std::fmt::Display for DeriveProgress<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Parameters([]) => write!(formatter, "Parameters: none"),
            Self::Parameters(parameters) => {
                let pairs =
                    parameters.iter().map(|parameter| format!("{} = {}", parameter.name, parameter.value));
                write!(formatter, "Parameters: {}", Vec::from_iter(pairs).join(", "))
            }
            Self::Count { label, done, total } => write!(formatter, "{label}: {done} of {total}"),
        }
    }
}
