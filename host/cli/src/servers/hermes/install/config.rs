//! Edits the plugin lists in Hermes's config, and preserves every other byte.
//!
//! YAML libraries drop comments, so this generates small text edits and applies the first that parses to the
//! expected settings.

use std::io::Write;
use std::path::{Path, PathBuf};

use forge_util::{IoContext, Result, files, limits, yaml};
use serde_yaml::{Mapping, Value};

use super::HermesError;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("it is not UTF-8")]
    NotUtf8(#[from] std::str::Utf8Error),
    #[error(transparent)]
    InvalidYaml(#[from] serde_yaml::Error),
    #[error("`plugins` is not a mapping")]
    NotAMapping(#[source] serde_yaml::Error),
    #[error("`plugins.{0}` is not a list")]
    NotAList(&'static str, #[source] serde_yaml::Error),
    #[error("`plugins.{0}` is written in a way that cannot be edited safely")]
    NotEditable(&'static str),
}

pub struct ConfigEdit {
    path: PathBuf,
    text: String,
    pub is_modified: bool,
}

impl ConfigEdit {
    /// `lists` has the key of each list to edit, and whether that list must contain `plugin`.
    pub fn new(hermes_home: &Path, plugin: &str, lists: &[(&'static str, bool)]) -> Result<Self> {
        let path = hermes_home.join("config.yaml");
        // The config may be a symlink into the user's dotfiles.
        let path = path.canonicalize().unwrap_or(path);
        let bytes = if path.exists() { files::read(&path, limits::SETTINGS_BYTES)? } else { Vec::new() };
        let edited = str::from_utf8(&bytes).map_err(ConfigError::from).and_then(|text| {
            let (bom, body) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
            let edit = |body: String, &(list, is_listed)| set_listed(&body, list, plugin, is_listed);
            Ok(bom.to_owned() + &lists.iter().try_fold(body.to_owned(), edit)?)
        });
        let text = edited.map_err(|source| HermesError::InvalidConfig { path: path.clone(), source })?;
        Ok(Self { path, is_modified: text.as_bytes() != bytes, text })
    }

    /// Replaces the file atomically, and preserves its permissions.
    pub fn save(&self) -> Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(Path::new(".")))?;
            file.write_all(self.text.as_bytes())?;
            if let Ok(metadata) = self.path.metadata() {
                file.as_file().set_permissions(metadata.permissions())?;
            }
            file.as_file().sync_data()?;
            file.persist(&self.path).map(drop).map_err(|failure| failure.error)
        };
        if self.is_modified { write().writing(&self.path) } else { Ok(()) }
    }
}

/// Returns `text` with `plugin` added to or removed from `plugins.<list>`.
fn set_listed(text: &str, list: &'static str, plugin: &str, is_listed: bool) -> Result<String, ConfigError> {
    let (rest, mut names) = parse_config(text, list)?;
    if names.iter().any(|name| name == plugin) == is_listed {
        return Ok(text.into());
    }
    names.retain(|name| name != plugin);
    names.extend(is_listed.then(|| plugin.into()));
    let expected = (rest, names);
    let list_splices = if is_listed { list_insertions } else { list_removals };
    let apply = |(start, length, new): Splice| [&text[..start], &new, &text[start + length..]].concat();
    let is_expected = |edited: &String| parse_config(edited, list).is_ok_and(|actual| actual == expected);
    let mut candidates = list_splices(text, list, plugin).into_iter().map(apply);
    candidates.find(is_expected).ok_or(ConfigError::NotEditable(list))
}

/// Returns the config without `plugins.<list>`, and that list. A missing value equals an empty one.
fn parse_config(text: &str, list: &'static str) -> Result<(Mapping, Vec<Value>), ConfigError> {
    let mut rest = yaml::parse::<Option<Mapping>>(text)?.unwrap_or_default();
    let plugins = serde_yaml::from_value::<Option<Mapping>>(rest.remove("plugins").unwrap_or_default());
    let mut plugins = plugins.map_err(ConfigError::NotAMapping)?.unwrap_or_default();
    let names = serde_yaml::from_value::<Option<Vec<Value>>>(plugins.remove(list).unwrap_or_default());
    let names = names.map_err(|source| ConfigError::NotAList(list, source))?.unwrap_or_default();
    rest.insert("plugins".into(), plugins.into());
    Ok((rest, names))
}

/// A byte offset, the number of bytes to remove, and the text to insert.
type Splice = (usize, usize, String);

/// Returns the lines of the top-level `plugins` entry, each with its byte offset.
fn find_plugins_entry(text: &str) -> Vec<(usize, &str)> {
    let is_key = |key: &str| key.trim_end().trim_matches(['"', '\'']) == "plugins";
    let lines = text.split_inclusive('\n').map(|line| (line.as_ptr().addr() - text.as_ptr().addr(), line));
    let mut lines = lines.skip_while(|(_, line)| !line.split(':').next().is_some_and(is_key));
    let key_line = lines.next();
    let children = lines.take_while(|(_, line)| line.starts_with([' ', '#', '\r', '\n', '}']));
    key_line.into_iter().chain(children).collect()
}

fn list_insertions(text: &str, list: &str, plugin: &str) -> Vec<Splice> {
    let eol = if text.contains("\r\n") { "\r\n" } else { "\n" };
    // After an unterminated last line the line break goes first, so that a removal restores the file.
    let insert_lines = |offset: usize, lines: String| {
        let is_line_start = offset == 0 || text[..offset].ends_with('\n');
        (offset, 0, if is_line_start { lines + eol } else { format!("{eol}{lines}") })
    };
    let get_indent = |line: &str| " ".repeat(line.len() - line.trim_start_matches(' ').len());
    let (lines, mut splices) = (find_plugins_entry(text), Vec::new());
    for (start, line) in &lines {
        splices.push(insert_lines(start + line.len(), format!("{}- {plugin}", get_indent(line))));
        for (column, bracket) in line.match_indices([']', '}']) {
            let item = if bracket == "]" { plugin.to_owned() } else { format!("{list}: [{plugin}]") };
            splices.extend([(start + column, 0, item.clone()), (start + column, 0, format!(", {item}"))]);
        }
        for null in ["null", "~"] {
            let Some(column) = line.find(null) else { continue };
            let values = [format!("[{plugin}]"), format!("{{{list}: [{plugin}]}}")];
            splices.extend(values.map(|value| (start + column, null.len(), value)));
        }
    }
    if let Some(((start, key), children)) = lines.split_first() {
        let child = children.iter().find(|(_, line)| line.starts_with(' ') && !line.trim().starts_with('#'));
        let indent = child.map_or("  ".into(), |(_, line)| get_indent(line));
        splices.push(insert_lines(start + key.len(), format!("{indent}{list}:{eol}{indent}  - {plugin}")));
    }
    splices.push(insert_lines(text.len(), format!("plugins:{eol}  {list}:{eol}    - {plugin}")));
    splices
}

fn list_removals(text: &str, list: &str, plugin: &str) -> Vec<Splice> {
    let (lines, mut splices) = (find_plugins_entry(text), Vec::new());
    for (index, (offset, line)) in lines.iter().enumerate().filter(|(_, (_, line))| line.contains(plugin)) {
        // Also removes the parent keys, if they are exactly as `list_insertions` writes them.
        let indent = line.len() - line.trim_start().len();
        let keys = [format!("{}{list}:", " ".repeat(indent.saturating_sub(2))), "plugins:".into()];
        let preceding = lines[..index].iter().rev().zip(&keys);
        let parent_count = preceding.take_while(|((_, line), key)| line.trim_end() == *key).count();
        let is_block_item = line.trim_start().starts_with('-');
        for &(start, _) in lines[index - parent_count..=index].iter().filter(|_| is_block_item) {
            let previous_end = text[..start].trim_end_matches('\n').trim_end_matches('\r').len();
            let start = if line.ends_with('\n') { start } else { previous_end };
            splices.push((start, offset + line.len() - start, String::new()));
        }
        let items = ["", "\"", "'"].map(|quote| format!("{quote}{plugin}{quote}"));
        for item in [format!("{list}: [{plugin}]")].iter().filter(|_| line.contains('{')).chain(&items) {
            for (prefix, suffix) in [(", ", ""), (",", ""), ("", ", "), ("", ","), ("", "")] {
                let pattern = format!("{prefix}{item}{suffix}");
                let matches = line.match_indices(&pattern);
                splices.extend(matches.map(|(column, _)| (offset + column, pattern.len(), String::new())));
            }
        }
    }
    splices
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set_enabled(text: &str, is_enabled: bool) -> String {
        set_listed(text, "enabled", "skill-forge", is_enabled).expect(text)
    }

    #[test]
    fn enabling_then_disabling_restores_every_byte() {
        for text in [
            "",
            "# mine\nmodel: a # why\n",
            "model: a",
            "model: a\r\n\r\nplugins:\r\n  enabled:\r\n  - other # keep\r\nz: 1\r\n",
            "plugins:\n    # which\n    enabled:\n        - other\n\n    disabled: [x]\n",
            "plugins:\n  enabled:\n    - other",
            "plugins:\n  disabled:\n    - x\n",
            "plugins:\n  enabled: []\n",
            "plugins:\n  enabled: [a, 'b']  # two\n",
            "plugins:\n  enabled:\nz: 1\n",
            "plugins: {}\n",
            "plugins: {enabled: [skill-forge-2]}\n",
            "plugins_dir: x\nplugins:\n  enabled: [a]\n",
            "note: |\n  plugins:\n    enabled: []\n",
        ] {
            let edited = set_enabled(text, true);
            assert!(parse_config(&edited, "enabled").unwrap().1.contains(&"skill-forge".into()), "{edited}");
            assert_eq!(set_enabled(&edited, true), edited);
            assert_eq!(set_enabled(&edited, false), text, "{edited}");
        }
    }

    #[test]
    fn lists_rewritten_by_hermes_or_the_user_are_edited() {
        let block_list = "plugins:\n  enabled:\n  - skill-forge\n  - z\n";
        assert_eq!(set_enabled(block_list, false), "plugins:\n  enabled:\n  - z\n");
        assert_eq!(set_enabled("plugins: {enabled: [\"skill-forge\", z]}", false), "plugins: {enabled: [z]}");
        assert_eq!(set_enabled("plugins: null\n", true), "plugins: {enabled: [skill-forge]}\n");
        assert!(set_listed("plugins: [a]", "enabled", "skill-forge", true).is_err());
    }
}
