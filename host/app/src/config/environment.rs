//! A copy of the process's environment, which the front end passes in.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use forge_util::Result;

use super::error::{BoxedError, ConfigError};

#[derive(Debug, Clone, Default)]
pub struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    pub user_home: Option<PathBuf>,
}

impl Environment {
    /// Returns the variable, unless it is unset or blank.
    pub fn get(&self, name: &str) -> Option<String> {
        self.get_path(name)?.into_os_string().into_string().ok().filter(|value| !value.trim().is_empty())
    }

    pub fn get_path(&self, name: &str) -> Option<PathBuf> {
        self.variables.get(&OsString::from(name)).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub fn parse<T: FromStr<Err: Into<BoxedError>>>(&self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.get(name) else { return Ok(None) };
        let parsed = value.trim().parse::<T>().map(Some).map_err(Into::into);
        parsed.map_err(|source| ConfigError::InvalidVariable { name: name.into(), value, source }.into())
    }
}
