//! The constraints of the agentskills.io specification on a generated skill.

use forge_util::Result;

pub const MAX_NAME_CHARS: usize = 64;
pub const MAX_DESCRIPTION_CHARS: usize = 1024;

forge_util::define_error! {
    enum NameError {
        #[error("{name:?} is not a valid skill name")]
        Invalid { name: String, example: String }
            => Input("Use up to {MAX_NAME_CHARS} lower-case letters, digits and single hyphens, such as `{example}`."),
    }
}

pub fn check_name(name: &str) -> Result<()> {
    if !name.is_empty() && name == slugify(name) {
        return Ok(());
    }
    let example = Some(slugify(name)).filter(|slug| !slug.is_empty()).unwrap_or_else(|| "csv-totals".into());
    Err(NameError::Invalid { name: name.into(), example }.into())
}

/// Converts `text` into a valid skill name, or an empty string.
pub fn slugify(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    slug.truncate(MAX_NAME_CHARS);
    slug.trim_end_matches('-').to_owned()
}
