//! The SKILL.md file: YAML frontmatter, then a Markdown body.

use serde_yaml::{Mapping, Value};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SkillDocument {
    pub frontmatter: Mapping,
    pub body: String,
}

#[derive(Debug, thiserror::Error)]
pub enum FrontmatterError {
    #[error("its frontmatter has no closing `---`")]
    Unclosed,
    #[error("its frontmatter is not YAML: {0}")]
    InvalidYaml(#[from] serde_yaml::Error),
}

impl std::str::FromStr for SkillDocument {
    type Err = FrontmatterError;

    /// Parses decoded text as leniently as Hermes does.
    fn from_str(text: &str) -> Result<Self, FrontmatterError> {
        let mut lines = text.trim_start().split_inclusive('\n');
        let is_fence = |line: &&str| line.trim_end() == "---";
        if !lines.next().as_ref().is_some_and(is_fence) {
            return Ok(Self { frontmatter: Mapping::new(), body: text.trim().to_owned() });
        }
        if !lines.clone().any(|line| is_fence(&line)) {
            return Err(FrontmatterError::Unclosed);
        }
        let yaml: String = lines.by_ref().take_while(|line| !is_fence(line)).collect();
        let frontmatter = match forge_util::yaml::parse::<Option<Mapping>>(&yaml) {
            Ok(frontmatter) => frontmatter.unwrap_or_default(),
            Err(error) => parse_entries_separately(&yaml).ok_or(error)?,
        };
        Ok(Self { frontmatter, body: lines.collect::<String>().trim().to_owned() })
    }
}

impl SkillDocument {
    /// Parses `text`. The error is a message for a model.
    pub fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|error: FrontmatterError| error.to_string())
    }

    /// Returns the top-level scalar at `key`, unless it is missing or blank.
    pub fn field(&self, key: &str) -> Option<String> {
        let text = match self.frontmatter.get(key)? {
            Value::String(text) => text.trim().to_owned(),
            Value::Number(number) => number.to_string(),
            Value::Bool(flag) => flag.to_string(),
            Value::Null | Value::Sequence(_) | Value::Mapping(_) | Value::Tagged(_) => return None,
        };
        (!text.is_empty()).then_some(text)
    }

    /// Renders a SKILL.md that both Hermes and the reference validator accept.
    pub fn render(name: &str, description: &str, body: &str) -> String {
        // The validator ends the frontmatter at any `---`, even inside quotes.
        let mut description = forge_util::text::to_single_line(description);
        while description.contains("---") {
            description = description.replace("---", "--");
        }
        // JSON strings are YAML scalars, and quoting stops Hermes reading a name like `off` as false.
        let [name, description] = [name, &description].map(serde_json::Value::from);
        format!("---\nname: {name}\ndescription: {description}\n---\n\n{}\n", body.trim())
    }
}

/// Parses each top-level entry separately, so that a syntax error, such as an unquoted colon, affects only one.
fn parse_entries_separately(yaml: &str) -> Option<Mapping> {
    let mut entries: Vec<String> = Vec::new();
    for line in yaml.split_inclusive('\n').filter(|line| !line.starts_with('#')) {
        let is_continuation = line.starts_with([' ', '\t', '-']) || !line.contains(':');
        match entries.last_mut() {
            Some(entry) if is_continuation => entry.push_str(line),
            _ => entries.push(line.to_owned()),
        }
    }
    let mut pairs = Mapping::new();
    for entry in &entries {
        // Each entry would get its own alias expansion budget, so one with an anchor is read as plain text.
        if !entry.contains('&')
            && let Ok(parsed) = forge_util::yaml::parse::<Mapping>(entry)
        {
            pairs.extend(parsed);
        } else if let Some((key, value)) = entry.split_once(':') {
            let value = value.split_whitespace().collect::<Vec<_>>().join(" ");
            pairs.insert(key.trim().into(), value.trim_matches(['"', '\'']).into());
        }
    }
    (pairs.contains_key("name") || pairs.contains_key("description")).then_some(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_characters_round_trip() {
        let text = SkillDocument::render("off", "Use when: a \"sum\" ---- is\nwanted", "Body\n---\nmore");
        let document = SkillDocument::parse(&text).unwrap();
        assert_eq!(document.field("name").as_deref(), Some("off"));
        assert_eq!(document.field("description").as_deref(), Some("Use when: a \"sum\" -- is wanted"));
        assert_eq!(document.body, "Body\n---\nmore");
    }

    #[test]
    fn an_unquoted_colon_is_accepted() {
        let document = SkillDocument::parse("---\nname: a\ndescription: Use when: asked\n---\nBody").unwrap();
        assert_eq!(document.field("description").as_deref(), Some("Use when: asked"));
    }

    #[test]
    fn an_invalid_entry_does_not_affect_the_others() {
        let text =
            "---\nname: a\nname: b\ndescription: Use when:\n  asked: twice\nplatforms:\n- macos\n---\n";
        let document = SkillDocument::parse(text).unwrap();
        assert_eq!(document.field("name").as_deref(), Some("b"));
        assert_eq!(document.field("description").as_deref(), Some("Use when: asked: twice"));
        assert_eq!(document.frontmatter["platforms"], Value::from(vec!["macos"]));
    }

    #[test]
    fn unclosed_frontmatter_is_an_error() {
        assert!(SkillDocument::parse("---\nname: a\nBody").unwrap_err().contains("closing"));
    }
}
