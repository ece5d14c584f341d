//! Distinguishes real secrets from placeholders and identifiers in code, documents and data.

/// `sk-xxxxxxxx` and `ghp_your_token_here`.
pub fn is_masked(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    ["xxxxxxxx", "your_", "your-", "...", "***"].iter().any(|marker| lower.contains(marker))
        && !value.starts_with("-----")
}

/// Returns true for a variable, a template or a placeholder word.
pub fn is_placeholder(value: &str) -> bool {
    const WORDS: &str = "password passwd pass pwd token none null nil true false string str required optional \
        undefined placeholder xxx xxxx redacted";
    let lower = value.to_ascii_lowercase();
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    });
    value.len() < 3
        || is_variable
        || value.starts_with(['{', '<', '[', '-'])
        || (value.starts_with('%') && value.ends_with(['%', 's', '}']))
        || lower.starts_with("your")
        || is_masked(value)
        || WORDS.split(' ').any(|word| word == lower)
}

/// Returns true if `value` mixes letters with digits, or upper with lower case, and is not a placeholder.
pub fn is_token(value: &str) -> bool {
    let count = |class: fn(&u8) -> bool| value.bytes().filter(class).count();
    let (digits, upper, lower) =
        (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
    let is_mixed_case = upper * 4 > value.len() && lower * 4 > value.len();
    !is_placeholder(value) && !value.contains(' ') && ((digits > 0 && upper + lower > 0) || is_mixed_case)
}

/// Returns true if `value` has at least 5 transitions between digits, upper case and lower case.
pub fn is_random(value: &str) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes =
        |run: &str| run.as_bytes().windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
    let runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    !is_masked(value) && runs.map(changes).sum::<usize>() >= 5
}

/// `name` is the text from the key up to `value`, including any opening quote.
pub fn is_assigned_password(name: &str, value: &str) -> bool {
    if is_placeholder(value) || is_path(value) || value.starts_with('=') {
        return false;
    }
    if name.ends_with(['"', '\'']) {
        // A label, a message or the gap between two strings, as in `"password": "Enter a password"`.
        let is_prose = value.contains(' ') && !name.to_ascii_lowercase().contains("phrase");
        return !is_prose && (is_token(value) || name.to_ascii_lowercase().contains("passw"));
    }
    if is_code(value) || value.bytes().all(|byte| byte.is_ascii_digit()) && value.len() < 6 {
        return false;
    }
    // A bare word is a password in `PASSWORD=word`, and a variable or a type in most other places.
    let is_setting = name.ends_with("PASSWORD=") || name.ends_with("PASSWORD: ") || name.ends_with("PWD=");
    let is_name = value.chars().all(|c| c.is_alphabetic() || "_.:?-)".contains(c));
    !is_name || is_token(value) || (is_setting && !value.contains('_'))
}

pub fn is_assigned_token(name: &str, value: &str) -> bool {
    // Names with these words hold cursors, sort keys or tokenizer symbols, not credentials.
    const NON_SECRET_WORDS: &str =
        "page next continuation sync idempotency public cache primary sort bos_ eos_ pad_";
    let lower = name.to_ascii_lowercase();
    let is_bare_code = !name.ends_with(['"', '\'']) && is_code(value);
    value.len() >= 10
        && is_token(value)
        && (is_random(value)
            || !lower.starts_with("token") && !lower.contains("_key=")
            || lower.contains("api"))
        && !is_bare_code
        && !is_path(value)
        && !NON_SECRET_WORDS.split(' ').any(|word| lower.contains(word))
}

fn is_path(value: &str) -> bool {
    let prefixes = ["./", "../", "~/", "/etc/", "/run/", "/var/", "/home/", "/tmp/", "/path/", "arn:"];
    value.contains("://") || prefixes.iter().any(|prefix| value.starts_with(prefix))
}

/// A call, an index or a field: `getpass()`, `env[`, `self.password1`.
fn is_code(value: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "_:!".contains(c))
            && !(part.len() > 12 && is_random(part) && part.bytes().any(|byte| byte.is_ascii_digit()))
    };
    let head = value.split(['(', '[']).next().unwrap_or(value);
    (head.len() < value.len() || head.contains('.')) && head.split('.').all(is_name)
}
