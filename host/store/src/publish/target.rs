//! The destination of a published skill.

use std::fmt;
use std::path::{Path, PathBuf};

use forge_util::{IoContext, Result};

use super::PublishError;

#[derive(Debug, Clone, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum PublishTarget {
    /// A git repository, by its URL or absolute path.
    Tap(String),
    /// The root of a static web site.
    Site(PathBuf),
}

/// An entry of `publish` in the config file.
#[derive(Debug, Clone, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedTarget {
    pub to: String,
    /// Publishes each skill as soon as it is kept and saved.
    #[serde(default)]
    pub automatic: bool,
    #[serde(default)]
    pub with_task: bool,
}

impl PublishTarget {
    /// A URL, `host:path`, a name that ends in `.git` and a bare repository are taps. Any other directory is
    /// a site. A relative path is resolved against `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        if text.trim().is_empty() || text.starts_with('-') {
            return Err(PublishError::InvalidTarget { target: text.into() }.into());
        }
        let path = std::path::absolute(base.join(text)).reading(Path::new(text))?;
        let is_remote = text.split('/').next().is_some_and(|start| start.contains(':')) && !path.exists();
        let is_bare = path.join("HEAD").is_file() && path.join("objects").is_dir();
        if is_remote {
            Ok(Self::Tap(text.to_owned()))
        } else if is_bare || text.trim_end_matches('/').ends_with(".git") {
            Ok(Self::Tap(path.display().to_string()))
        } else if path.is_file() {
            Err(PublishError::TargetIsFile { target: text.into() }.into())
        } else {
            Ok(Self::Site(path))
        }
    }

    pub fn kind(&self) -> &'static str {
        self.into()
    }
}

/// Omits the password or token of a URL.
impl fmt::Display for PublishTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tap(url) => f.write_str(&without_credentials(url)),
            Self::Site(root) => root.display().fmt(f),
        }
    }
}

pub(crate) fn without_credentials(text: &str) -> String {
    regex::regex!(r"(https?://)[^/\s]*@").replace_all(text, "$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_infers_the_target_kind() {
        let parse = |text| PublishTarget::parse(text, Path::new("/nowhere")).unwrap();
        for url in ["git@example.com:a/b", "https://example.com/a/b", "file:///srv/tap", "/srv/tap.git"] {
            assert_eq!(parse(url), PublishTarget::Tap(url.into()));
        }
        assert_eq!(parse("public/a:b"), PublishTarget::Site("/nowhere/public/a:b".into()));
        assert_eq!(parse("https://me:token@example.com/a").to_string(), "https://example.com/a");
    }
}
