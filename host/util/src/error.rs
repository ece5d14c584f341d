//! The error type that crosses crate boundaries, and the macro that declares the typed errors it wraps.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use crate::Hint;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Error category. The CLI maps `Input` to exit code 2 and `Unavailable` to 4.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The user's input is invalid.
    Input,
    /// The machine, the provider or this program failed.
    Unavailable,
}

/// A typed error with a category and a next step. [`define_error!`](crate::define_error) implements it.
pub trait Diagnostic: std::error::Error + Any + Send + Sync {
    fn diagnose(&self) -> (ErrorKind, Hint);
}

/// Any [`Diagnostic`]. Its message is one line, in lower case, with no full stop.
#[derive(Debug, Clone)]
pub struct Error(Arc<dyn Diagnostic>);

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.0.diagnose().0
    }

    pub fn hint(&self) -> Hint {
        self.0.diagnose().1
    }

    /// Returns the typed error, if it is a `T`.
    pub fn downcast_ref<T: Diagnostic>(&self) -> Option<&T> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// Prefixes the message with the operation that failed. The category and the hint stay.
    pub fn context(self, operation: impl Into<String>) -> Self {
        Wrapper::Context { operation: operation.into(), source: self }.into()
    }

    /// Passes the message through `redact`, and drops the source, which holds the same secrets.
    pub fn redact(&self, redact: impl Fn(&str) -> String) -> Self {
        Wrapper::Redacted { message: redact(&self.to_string()), kind: self.kind(), hint: self.hint() }.into()
    }
}

crate::define_error! {
    enum Wrapper {
        #[error("{operation}: {source}")]
        Context { operation: String, source: Error } => { source.0.diagnose() },
        #[error("{message}")]
        Redacted { message: String, kind: ErrorKind, hint: Hint } => { (*kind, hint.clone()) },
    }
}

impl<T: Diagnostic> From<T> for Error {
    fn from(error: T) -> Self {
        Self(Arc::new(error))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source()
    }
}

/// Declares a `thiserror` enum and implements [`Diagnostic`] for it.
///
/// Each variant ends in `=> Kind("hint", Parameter, ...)`, where the hint is a format string over the variant's
/// fields, or in `=> { (kind, hint) }` to compute both from the fields.
#[macro_export]
macro_rules! define_error {
    ($(#[$attribute:meta])* $visibility:vis enum $name:ident {$(
        $(#[$($variant_attribute:tt)*])*
        $variant:ident $({ $($field:ident: $type:ty),* $(,)? })?
            => $($kind:ident($hint:literal $(, $parameter:ident)*))? $({ $($computed:tt)* })?
    ),* $(,)?}) => {
        $(#[$attribute])*
        #[derive(Debug, thiserror::Error)]
        $visibility enum $name {
            $($(#[$($variant_attribute)*])* $variant $({ $($field: $type),* })?),*
        }

        impl $crate::Diagnostic for $name {
            #[allow(unused_variables)]
            fn diagnose(&self) -> ($crate::ErrorKind, $crate::Hint) {
                match self {$(
                    Self::$variant $({ $($field),* })? => {
                        $(($crate::ErrorKind::$kind, $crate::Hint::new(format!($hint), &[$($crate::Parameter::$parameter),*])))?
                        $($($computed)*)?
                    }
                )*}
            }
        }
    };
}

define_error! {
    pub enum FileError {
        #[error("cannot read {path}: {source}")]
        Read { path: PathBuf, source: io::Error } => {
            let is_denied = source.kind() == io::ErrorKind::PermissionDenied;
            (ErrorKind::Input, if is_denied { "Make it readable, then try again." } else { "Check the path, then try again." }.into())
        },
        #[error("cannot write {path}: {source}")]
        Write { path: PathBuf, source: io::Error }
            => Unavailable("Check that the directory is writable and the disk has free space, then try again."),
        #[error("{path} is over the limit of {} MiB", max_bytes.div_ceil(crate::limits::MIB))]
        TooLarge { path: PathBuf, max_bytes: u64 } => Input("Check that the path is correct, or make it smaller."),
        #[error("{path} holds over {} files", crate::limits::TREE_ENTRIES)]
        TooManyEntries { path: PathBuf } => Input("Check that the path is correct."),
        #[error("{path} is not UTF-8 text")]
        NotUtf8 { path: PathBuf } => Input("Save it as UTF-8, then try again."),
        #[error("{path}: {source}")]
        InvalidYaml { path: PathBuf, source: serde_yaml::Error, hint: &'static str } => Input("{hint}"),
    }
}

/// Converts an I/O error into a [`FileError`] that names the path.
pub trait IoContext<T> {
    /// For a path that the user gave.
    fn reading(self, path: &Path) -> Result<T>;
    /// For a path that this program writes or manages.
    fn writing(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn reading(self, path: &Path) -> Result<T> {
        self.map_err(|source| FileError::Read { path: path.into(), source }.into())
    }

    fn writing(self, path: &Path) -> Result<T> {
        self.map_err(|source| FileError::Write { path: path.into(), source }.into())
    }
}
