//! Scans the contents and names of the files to publish for secrets and personal data.

use std::sync::LazyLock;

use forge_trace::{Redactor, SensitiveKind};
use forge_util::text;
use forge_util::tree::{Entry, Tree};
use regex::Regex;

/// A label, a pattern with the value as group 1, and a function that rejects false positives.
type Rule = (&'static str, &'static str, fn(&str) -> bool);

const RULES: [Rule; 5] = [
    ("an e-mail address", r"([\w.%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,})", is_real_address),
    ("a home directory", r"(?:^|[^\w.-])((?:/home/|/Users/|[A-Z]:\\+Users\\+)[\w.-]+)", is_personal_home),
    (
        "a phone number",
        r"(?:^|[^\w.+-])(\+[1-9]\d{0,2}(?:[ -]\(?\d{2,5}\)?){2,4}|\+[1-9]\d{9,13}|(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4})(?:$|[^\w-])",
        |value| parse_digits(value).count() >= 10,
    ),
    ("a card number", r"(?:^|[^\w.-])([3-6]\d{3}(?:[ -]?\d{4}){3})(?:$|[^\w-])", passes_luhn),
    ("a social security number", r"(?:^|[^\w-])(\d{3}-\d{2}-\d{4})(?:$|[^\w-])", |_| true),
];

static PATTERNS: LazyLock<[Regex; 5]> =
    LazyLock::new(|| RULES.map(|(_, pattern, _)| Regex::new(pattern).expect("the pattern is valid")));

#[derive(Debug)]
pub struct ScanFinding {
    /// Names the file and line. Quotes personal data, but never a secret.
    pub message: String,
    pub is_personal: bool,
}

pub fn summarize_findings(findings: &[ScanFinding]) -> String {
    const MAX_SHOWN: usize = 5;
    let shown = findings.iter().take(MAX_SHOWN).map(|finding| finding.message.clone());
    let rest = (findings.len() > MAX_SHOWN).then(|| format!("and {} more", findings.len() - MAX_SHOWN));
    shown.chain(rest).collect::<Vec<_>>().join("; ")
}

/// Ignores personal data that contains one of `allowed`, but never a secret.
pub fn scan_files(files: &Tree, redactor: &Redactor, allowed: &[String]) -> Vec<ScanFinding> {
    let mut findings = Vec::new();
    for (path, entry) in files.iter_unpacked() {
        let name = path.to_string_lossy();
        let mut add = |label: String, is_personal| {
            let message = format!("{} {label}", redactor.redact_text(&name));
            findings.push(ScanFinding { message, is_personal })
        };
        let contents = match &*entry {
            Entry::Directory => continue,
            Entry::Link(_) => {
                add("is a link, which installers refuse".into(), false);
                continue;
            }
            Entry::File { .. } if forge_trace::is_secret_file(&path) => {
                add("is a file of keys or passwords".into(), false);
                continue;
            }
            Entry::File { bytes, .. } => {
                if let Some(Err(error)) = forge_util::archive::open(bytes) {
                    add(format!("is an archive that cannot be searched for secrets ({error})"), false);
                }
                text::decode(bytes).unwrap_or_else(|| String::from_utf8_lossy(bytes).into_owned())
            }
        };
        if let Some((_, label, is_personal)) = find_first(&name, redactor, allowed) {
            add(format!("has {label} in its name"), is_personal);
        }
        if let Some((offset, label, is_personal)) = find_first(&contents, redactor, allowed) {
            let line = contents[..offset].matches('\n').count() + 1;
            add(format!("holds {label}, on line {line}"), is_personal);
        }
    }
    findings
}

/// Returns the byte offset, the label, and whether it is personal data. Secrets take precedence.
fn find_first(text: &str, redactor: &Redactor, allowed: &[String]) -> Option<(usize, String, bool)> {
    let findings = redactor.find_matches(text);
    if let Some(secret) = findings.iter().find(|finding| finding.is_secret()) {
        return Some((secret.range.start, format!("a secret ({})", secret.rule), false));
    }
    let describe = |kind| if kind == SensitiveKind::Home { "your home folder" } else { "your user name" };
    let user_data = findings.into_iter().chain(redactor.find_user_names(text));
    let user_data = user_data.map(|finding| (describe(finding.kind), finding.range));
    let others = RULES.iter().zip(PATTERNS.iter()).flat_map(|(&(label, _, is_valid), pattern)| {
        let values = pattern.captures_iter(text).filter_map(|captures| captures.get(1));
        values.filter(move |value| is_valid(value.as_str())).map(move |value| (label, value.range()))
    });
    let is_allowed = |value: &str| allowed.iter().any(|text| !text.is_empty() && value.contains(text));
    let (label, range) = user_data.chain(others).find(|(_, range)| !is_allowed(&text[range.clone()]))?;
    Some((range.start, format!("{label} ({})", &text[range]), true))
}

/// Returns false for a reserved domain, a git remote, or an image such as `logo@2x.png`.
fn is_real_address(address: &str) -> bool {
    const RESERVED_DOMAINS: [&str; 7] =
        ["example.com", "example.org", "example.net", "example", "test", "invalid", "localhost"];
    let dotted = address.to_lowercase().replace('@', ".");
    let mut suffixes = RESERVED_DOMAINS.iter().chain(&["png", "jpg", "svg", "webp"]);
    !address.starts_with("git@") && !suffixes.any(|suffix| dotted.ends_with(&format!(".{suffix}")))
}

fn is_personal_home(home: &str) -> bool {
    let name = home.trim_end_matches('.').rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
    !["", "user", "username", "you", "me", "name", "runner", "shared", "public"].contains(&name.as_str())
}

fn parse_digits(text: &str) -> impl DoubleEndedIterator<Item = u32> {
    text.chars().filter_map(|c| c.to_digit(10))
}

fn passes_luhn(number: &str) -> bool {
    let products =
        parse_digits(number).rev().zip([1, 2].iter().cycle()).map(|(digit, weight)| digit * weight);
    products.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scan_finds_personal_data_without_false_positives() {
        let find_label = |text| find_first(text, &Redactor::default(), &["@ours.io".into()]).map(|hit| hit.1);
        for (text, label) in [
            ("Ask ops@ours.io or a.b@mail.co.uk.", "an e-mail address (a.b@mail.co.uk)"),
            ("cd /Users/kim/work", "a home directory (/Users/kim)"),
            (r"in C:\\Users\\kim\\x", r"a home directory (C:\\Users\\kim)"),
            ("call +44 20 7946 0958.", "a phone number (+44 20 7946 0958)"),
            ("x,(202) 555-0143,y", "a phone number ((202) 555-0143)"),
            ("4111 1111 1111 1111", "a card number (4111 1111 1111 1111)"),
            ("id 078-05-1120\n", "a social security number (078-05-1120)"),
        ] {
            assert_eq!(find_label(text).as_deref(), Some(label));
        }
        for text in [
            "a@example.com git@github.com:a/b logo@2x.png pkg@1.2.3 /home/user/x site.org/home/news",
            "2026-01-02 10:00:00 +0100, +1 23 45, 0.4111111111111111, 4111111111111112",
        ] {
            assert_eq!(find_label(text), None, "{text}");
        }
    }
}
