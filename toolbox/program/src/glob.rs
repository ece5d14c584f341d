//! Shell wildcards, as `fnmatch` reads them without flags: `*` also matches `/` and a leading dot.

use crate::text;

pub fn matches(pattern: &str, name: &str) -> bool {
    let (mut pattern, mut name) = (pattern, name);
    // Only the last star ever has to take more, so there is no deeper backtracking.
    let mut star: Option<(&str, &str)> = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            star = Some((pattern, name));
            continue;
        }
        let Some(next) = name.chars().next() else { return pattern.is_empty() };
        if let Some(rest) = match_one(pattern, next) {
            (pattern, name) = (rest, &name[next.len_utf8()..]);
        } else if let Some((after_star, taken)) = star {
            (pattern, name) = (after_star, &taken[taken.ceil_char_boundary(1)..]);
            star = Some((pattern, name));
        } else {
            return false;
        }
    }
}

/// The rest of `pattern`, if its first item matches `character`.
fn match_one(pattern: &str, character: char) -> Option<&str> {
    let mut rest = pattern.chars();
    let matched = match rest.next()? {
        '?' => true,
        '\\' => rest.next()? == character,
        '[' => match match_bracket(rest.as_str(), character) {
            Some((matched, rest)) => return matched.then_some(rest),
            None => character == '[',
        },
        literal => literal == character,
    };
    matched.then_some(rest.as_str())
}

fn match_bracket(pattern: &str, character: char) -> Option<(bool, &str)> {
    let body = pattern.strip_prefix(['!', '^']).unwrap_or(pattern);
    let (mut rest, mut matched) = (body.chars(), false);
    loop {
        if let Some((class, after)) =
            rest.as_str().strip_prefix("[:").and_then(|class| class.split_once(":]"))
        {
            matched |= match class {
                "alpha" => character.is_alphabetic(),
                "alnum" => character.is_alphanumeric(),
                "upper" => character.is_uppercase(),
                "lower" => character.is_lowercase(),
                _ => character.is_ascii() && text::in_class(class, character as u8)?,
            };
            rest = after.chars();
            continue;
        }
        let is_first = rest.as_str().len() == body.len();
        let low = match rest.next()? {
            ']' if !is_first => return Some((matched != (body.len() < pattern.len()), rest.as_str())),
            '\\' => rest.next()?,
            low => low,
        };
        let is_range = rest.as_str().starts_with('-') && !rest.as_str().starts_with("-]");
        let high = if is_range { rest.nth(1)? } else { low };
        matched |= (low..=high).contains(&character);
    }
}
