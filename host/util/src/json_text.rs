//! Lenient JSON access: extracts an object from a model's reply, and reads values of uncertain type.

use serde_json::{Map, Value};

/// The number of opening braces to try, so that a reply full of braces does not take quadratic time.
const MAX_CANDIDATES: usize = 32;

/// Returns the string, or an empty one for any other type.
pub fn as_str(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Returns the items, or none for any other type.
pub fn as_slice(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns the first complete JSON object in `text`. A truncated object is never completed.
pub fn extract_first_object(text: &str) -> Option<Map<String, Value>> {
    let mut rest = text;
    for _ in 0..MAX_CANDIDATES {
        rest = &rest[rest.find('{')?..];
        if !rest[1..].trim_start().starts_with(['"', '}']) {
            rest = &rest[1..];
            continue;
        }
        // An object nested in an invalid one is only a fragment, so the search skips both.
        let (repaired, length) = repair_object(rest)?;
        if let Ok(object) = serde_json::from_str(&repaired) {
            return Some(object);
        }
        rest = &rest[length..];
    }
    None
}

/// Returns the repaired object at the start of `text`, and its original length. Repairs control characters and invalid
/// escapes in strings, and trailing commas.
fn repair_object(text: &str) -> Option<(String, usize)> {
    let (mut repaired, mut depth, mut in_string) = (String::new(), 0usize, false);
    let mut chars = text.char_indices().peekable();
    while let Some((index, c)) = chars.next() {
        match (in_string, c) {
            (true, '\\') => match chars.next_if(|(_, next)| "\"\\/bfnrtu".contains(*next)) {
                Some((_, escaped)) => repaired.extend(['\\', escaped]),
                None => repaired.push_str("\\\\"),
            },
            (true, '\0'..='\x1f') => repaired.push_str(&format!("\\u{:04x}", c as u32)),
            (false, '}' | ']') => {
                let trimmed_length = repaired.trim_end().trim_end_matches(',').len();
                repaired.truncate(trimmed_length);
                repaired.push(c);
                depth -= 1;
                if depth == 0 {
                    return Some((repaired, index + 1));
                }
            }
            _ => {
                depth += usize::from(!in_string && matches!(c, '{' | '['));
                in_string ^= c == '"';
                repaired.push(c);
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn extract_value(text: &str) -> Option<Value> {
        extract_first_object(text).map(Value::Object)
    }

    #[test]
    fn unambiguous_syntax_errors_are_repaired() {
        let fenced = "Sure {x}:\n```json\n{\"a\": \"1\n2\",\n}\n```";
        assert_eq!(extract_value(fenced), Some(json!({"a": "1\n2"})));
        let escaped = r#"{"a": "grep '\d\.' \"x\"", "b": [1,]}"#;
        assert_eq!(extract_value(escaped), Some(json!({"a": r#"grep '\d\.' "x""#, "b": [1]})));
    }

    #[test]
    fn a_truncated_object_is_not_completed() {
        assert_eq!(extract_value(r#"{"command": "rm -r build/"#), None);
        assert_eq!(extract_value(r#"{"name": "x", "arguments": {"a": 1}, "b": "#), None);
    }
}
