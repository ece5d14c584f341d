//! Pathname expansion.

use system::Kind;

use super::pattern::{Pattern, Rules};
use crate::state::{Opt, Shell};
use crate::text::{Bytes, join};

fn unescaped(pattern: &[u8]) -> Bytes {
    let mut bytes = pattern.iter().copied();
    std::iter::from_fn(|| {
        bytes.next().map(|byte| if byte == b'\\' { bytes.next().unwrap_or(byte) } else { byte })
    })
    .collect()
}

impl Shell {
    /// The sorted paths that match, or none if `pattern` turns out to be plain text.
    pub fn glob(&self, pattern: &[u8]) -> Option<Vec<Bytes>> {
        let rules = Rules {
            extended: self.options.has(Opt::EXTGLOB),
            ignore_case: self.options.has(Opt::NOCASEGLOB),
            utf8: self.utf8(),
        };
        let components = pattern.split(|&byte| byte == b'/');
        let components: Vec<_> = components.map(|source| (source, Pattern::new(source, rules))).collect();
        if components.iter().all(|component| component.1.is_literal()) {
            return None;
        }
        // Until the last component, each path is empty or ends with a slash.
        let mut paths = vec![Vec::new()];
        for (index, (source, pattern)) in components.iter().enumerate() {
            let last = index + 1 == components.len();
            let slash = if last { "" } else { "/" };
            let mut found = Vec::new();
            for path in paths {
                if *source == b"**" && self.options.has(Opt::GLOBSTAR) {
                    found.extend(Some(path.clone()).filter(|path| !last || self.is_directory(path)));
                    let ends_here = components[index + 1..].iter().all(|component| component.0.is_empty());
                    self.descend(&path, last, ends_here, &mut found);
                } else if pattern.is_literal() {
                    let path = join!(path, unescaped(source), slash);
                    found.extend(Some(path).filter(|path| !last || self.stat(path, false).is_ok()));
                } else {
                    for (name, kind) in self.entries(&path, pattern.starts_with_dot()) {
                        let leads_on = || kind == Kind::Directory || self.is_directory(&join!(path, name));
                        if pattern.matches(&name) && (last || leads_on()) {
                            found.push(join!(path, name, slash));
                        }
                    }
                }
            }
            paths = found;
        }
        paths.sort_unstable();
        Some(paths)
    }

    fn entries(&self, directory: &[u8], hidden_too: bool) -> Vec<(Bytes, Kind)> {
        let mut entries = system::list_folder(&self.absolute(&join!(directory, "."))).unwrap_or_default();
        if !hidden_too && !self.options.has(Opt::DOTGLOB) {
            entries.retain(|entry| !entry.0.starts_with(b"."));
        } else if self.dash {
            entries.extend([(join!("."), Kind::Directory), (join!(".."), Kind::Directory)]);
        }
        entries
    }

    /// Adds everything below `directory`, or only the directories, each with its slash.
    /// Links are not entered, but one to a directory counts if the pattern `ends_here`.
    fn descend(&self, directory: &[u8], files_too: bool, ends_here: bool, found: &mut Vec<Bytes>) {
        for (name, kind) in self.entries(directory, false) {
            let path = join!(directory, name);
            if kind == Kind::Directory {
                let inner = join!(path, "/");
                self.descend(&inner, files_too, ends_here, found);
                found.push(if files_too { path } else { inner });
            } else if files_too {
                found.push(path);
            } else if ends_here && kind == Kind::Link && self.is_directory(&path) {
                found.push(join!(path, "/"));
            }
        }
    }
}
