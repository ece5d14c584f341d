//! Redacts secrets, the home directory path and the user name.

mod account;
mod contents;
mod output;
mod rules;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use forge_core::documents::Trace;
use forge_util::limits;
use forge_util::tree::Tree;
use regex::regex;
use serde_json::Value;

/// The sandbox's home directory, so that a redacted command still runs there.
const HOME: &str = "/home/user";
/// Generic account names, which identify no person and are common words.
const COMMON_USERS: &str = "user root admin ubuntu debian runner test tester dev developer app node guest nobody \
    agent build builder docker vscode default home work data hermes git www sandbox workspace";
/// The prefix of the placeholder that replaces a secret.
pub const PLACEHOLDER: &str = "[REDACTED";
/// A shorter secret would match ordinary text by chance.
const MIN_SECRET_BYTES: usize = 8;
/// A shorter secret gets no hash tag, because the tag would allow a brute-force search.
const MIN_TAGGED_SECRET_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SensitiveKind {
    Secret,
    Home,
    User,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SensitiveMatch {
    pub rule: &'static str,
    pub kind: SensitiveKind,
    /// The byte range in the searched text.
    pub range: Range<usize>,
}

impl SensitiveMatch {
    pub fn is_secret(&self) -> bool {
        self.kind == SensitiveKind::Secret
    }
}

#[derive(Clone, Default)]
pub struct Redactor {
    homes: BTreeSet<String>,
    users: BTreeSet<String>,
    /// The session's working directory.
    cwd: Option<String>,
    known_secrets: BTreeSet<String>,
    known_secret_matcher: Option<AhoCorasick>,
}

impl forge_core::skill::lint::SecretScanner for Redactor {
    fn is_key_file(&self, path: &Path) -> bool {
        is_secret_file(path)
    }

    fn find_private_value(&self, text: &str) -> Option<(usize, String)> {
        let SensitiveMatch { rule, kind, range } =
            self.find_matches(text).into_iter().find(|finding| finding.kind != SensitiveKind::User)?;
        let description = match kind {
            SensitiveKind::Secret => format!("a secret ({rule})"),
            SensitiveKind::Home | SensitiveKind::User => "your home folder's path".into(),
        };
        Some((range.start, description))
    }
}

impl Redactor {
    pub fn new(home: Option<&Path>, user: Option<&str>, secrets: &[String]) -> Self {
        let mut redactor = Self::default();
        redactor.add_identity(home.and_then(Path::to_str), user);
        redactor.add_secrets(secrets.iter().map(|secret| secret.trim().to_owned()));
        redactor
    }

    pub fn with_user(&self, user: Option<&str>) -> Self {
        let mut redactor = self.clone();
        redactor.add_identity(None, user);
        redactor
    }

    /// Adds the home directory and user name of `trace`, which may be from another machine, and its secrets, which are
    /// then matched in any context.
    pub fn with_secrets_from(&self, trace: &Trace) -> Self {
        let mut redactor = self.clone();
        redactor.cwd = trace.cwd.clone().or(redactor.cwd);
        let cwd = trace.cwd.as_deref().unwrap_or_default();
        for homes in ["/home/", "/Users/", "C:\\Users\\"] {
            if let Some(user) = cwd.strip_prefix(homes).and_then(|rest| rest.split(['/', '\\']).next()) {
                redactor.add_identity(Some(&format!("{homes}{user}")), Some(user));
            }
        }
        let printed = trace.calls.iter().flat_map(|call| output::extract_secrets(&call.args, &call.result));
        let mut secrets = Vec::from_iter(printed);
        visit_strings(&mut trace.clone(), &mut |key, text| secrets.extend(self.extract_secrets(key, text)));
        redactor.add_secrets(secrets);
        redactor
    }

    /// Adds the secrets in the text files of `tree`, which a command may print without their labels.
    pub fn with_secrets_from_files(&self, tree: &Tree) -> Self {
        let mut redactor = self.clone();
        let texts = tree.files().filter_map(|(_, bytes)| str::from_utf8(bytes).ok());
        // In source code, the value assigned to `password` may be an identifier that the program needs.
        let secrets = texts.flat_map(|text| self.extract_secrets("", text));
        redactor.add_secrets(secrets.filter(|secret| values::is_random(secret)));
        redactor
    }

    /// Adds the keys in `result`, if the call with `args` printed a key file.
    pub fn with_secrets_from_call(&self, args: &Value, result: &str) -> Cow<'_, Self> {
        let (mut redactor, secrets) = (Cow::Borrowed(self), output::extract_secrets(args, result));
        if !secrets.is_empty() {
            redactor.to_mut().add_secrets(secrets);
        }
        redactor
    }

    /// Returns the secrets in `text` that are distinctive enough to be matched in other contexts.
    fn extract_secrets(&self, key: &str, text: &str) -> Vec<String> {
        let findings = self.find_in_field(key, text).into_iter().filter(SensitiveMatch::is_secret);
        let secrets = findings.map(|finding| text[finding.range].to_owned());
        let is_phrase =
            |secret: &str| secret.len() >= MIN_TAGGED_SECRET_BYTES && !secret.to_lowercase().contains("pass");
        secrets.filter(|secret| values::is_token(secret) || is_phrase(secret)).collect()
    }

    pub fn redact_text(&self, text: &str) -> String {
        replace_findings(text, &self.find_matches(text))
    }

    pub fn redact_trace(&self, mut trace: Trace) -> Trace {
        let _span = tracing::debug_span!("redact", call_count = trace.calls.len()).entered();
        let redactor = self.with_secrets_from(&trace);
        let mut redact =
            |key: &str, text: &mut String| *text = replace_findings(text, &redactor.find_in_field(key, text));
        visit_strings(&mut trace, &mut redact);
        trace
    }

    /// Returns the ranges of `text` to redact, sorted and without overlaps.
    pub fn find_matches(&self, text: &str) -> Vec<SensitiveMatch> {
        let unescaped = blank_escapes(text);
        let known = self.known_secret_matcher.iter().flat_map(|matcher| matcher.find_iter(text));
        let secrets =
            rules::find_matches(&unescaped).into_iter().chain(known.map(|hit| ("known-secret", hit.range())));
        let mut findings: Vec<_> = secrets
            .map(|(rule, range)| SensitiveMatch { rule, kind: SensitiveKind::Secret, range })
            .collect();
        findings.extend(self.find_in_utf16(text));
        let homes = self.homes.iter().flat_map(|home| find_whole_words(text, &unescaped, home, "-"));
        findings.extend(homes.map(|range| SensitiveMatch {
            rule: "home-path",
            kind: SensitiveKind::Home,
            range,
        }));
        let is_account = |name: &SensitiveMatch| {
            account::precedes_account(&unescaped[..name.range.start], self.cwd.as_deref())
        };
        findings.extend(self.find_user_names(text).into_iter().filter(is_account));
        findings.sort_by_key(|finding| (finding.range.start, std::cmp::Reverse(finding.range.end)));
        findings.dedup_by(|next, previous| {
            let overlaps = next.range.start < previous.range.end;
            if overlaps {
                previous.range.end = previous.range.end.max(next.range.end);
            }
            overlaps
        });
        findings
    }

    /// Returns every occurrence of the user's name. [`Self::find_matches`] omits those in a script or in data.
    pub fn find_user_names(&self, text: &str) -> Vec<SensitiveMatch> {
        let names = self.users.iter().filter(|name| text.contains(*name));
        let ranges = names.flat_map(|name| find_whole_words(text, &blank_escapes(text), name, ""));
        ranges.map(|range| SensitiveMatch { rule: "user-name", kind: SensitiveKind::User, range }).collect()
    }

    /// Searches ASCII runs with a NUL byte after each character, which is how `cat` prints a UTF-16 file.
    fn find_in_utf16(&self, text: &str) -> Vec<SensitiveMatch> {
        if !text.contains('\0') {
            return Vec::new();
        }
        let mut findings = Vec::new();
        for run in regex!(r"(?:[\x01-\x7f]\x00){8,}[\x01-\x7f]?").find_iter(text) {
            for finding in self.find_matches(&run.as_str().replace('\0', "")) {
                let range = run.start() + 2 * finding.range.start..run.start() + 2 * finding.range.end - 1;
                findings.push(SensitiveMatch { range, ..finding });
            }
        }
        findings
    }

    /// Searches `text`, the value of the field `key`. The key alone can mark the value as a secret.
    fn find_in_field(&self, key: &str, text: &str) -> Vec<SensitiveMatch> {
        if !key.is_empty() && text.len() <= 256 {
            let label = format!("{key}=\"");
            let whole = label.len()..label.len() + text.len();
            let matches = rules::find_matches(&format!("{label}{text}\""));
            if let Some((rule, _)) = matches.iter().find(|(_, range)| *range == whole) {
                return vec![SensitiveMatch { rule, kind: SensitiveKind::Secret, range: 0..text.len() }];
            }
        }
        self.find_matches(text)
    }

    fn add_identity(&mut self, home: Option<&str>, user: Option<&str>) {
        // `/root` identifies no person, and is also a tag and a path in ordinary data.
        let home = home.map(|home| home.trim_end_matches('/'));
        let is_personal = |home: &&str| home.matches(['/', '\\']).count() > 1 && *home != HOME;
        self.homes.extend(home.filter(is_personal).map(str::to_owned));
        let is_distinctive =
            |user: &&str| user.len() > 2 && !COMMON_USERS.split(' ').any(|name| name == *user);
        self.users.extend(user.filter(is_distinctive).map(str::to_owned));
    }

    fn add_secrets(&mut self, secrets: impl IntoIterator<Item = String>) {
        self.known_secrets.extend(secrets.into_iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES));
        if !self.known_secrets.is_empty() {
            let matcher =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.known_secrets);
            self.known_secret_matcher = Some(matcher.expect("the secrets fit in memory"));
        }
    }
}

/// Visits each string in `trace`, with its argument name or an empty key.
fn visit_strings(trace: &mut Trace, visit: &mut dyn FnMut(&str, &mut String)) {
    fn visit_value(key: &str, value: &mut Value, visit: &mut dyn FnMut(&str, &mut String)) {
        match value {
            Value::String(text) => visit(key, text),
            Value::Array(items) => items.iter_mut().for_each(|item| visit_value(key, item, visit)),
            Value::Object(map) => map.iter_mut().for_each(|(key, field)| visit_value(key, field, visit)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    [&mut trace.prompt, &mut trace.answer].into_iter().chain(&mut trace.cwd).for_each(|text| visit("", text));
    trace.corrections.iter_mut().for_each(|correction| visit("", &mut correction.text));
    for call in &mut trace.calls {
        visit_value("", &mut call.args, visit);
        [&mut call.result].into_iter().chain(&mut call.remark).for_each(|text| visit("", text));
    }
}

fn replace_findings(text: &str, findings: &[SensitiveMatch]) -> String {
    let mut redacted = String::with_capacity(text.len());
    let mut offset = 0;
    for SensitiveMatch { kind, range, .. } in findings {
        redacted.push_str(&text[offset..range.start]);
        match kind {
            SensitiveKind::Home => redacted.push_str(HOME),
            SensitiveKind::User => redacted.push_str("user"),
            SensitiveKind::Secret if range.len() < MIN_TAGGED_SECRET_BYTES => {
                redacted.extend([PLACEHOLDER, "]"])
            }
            SensitiveKind::Secret => {
                // A multi-line key gets the same tag whether or not its line breaks are escaped.
                let secret: String = blank_escapes(&text[range.clone()]).split_whitespace().collect();
                let hash = blake3::hash(secret.as_bytes()).to_hex();
                redacted.extend([PLACEHOLDER, "-", &hash[..6], "]"]);
            }
        }
        offset = range.end;
    }
    redacted + &text[offset..]
}

/// Replaces JSON escapes, which hide word boundaries and quotes in tool results. Byte offsets are preserved.
fn blank_escapes(text: &str) -> String {
    let mut unescaped = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(index) = rest.find('\\') {
        let replacement = match rest.as_bytes().get(index + 1) {
            Some(b'n' | b'r') => "\n\n",
            Some(b't') => "  ",
            Some(b'"') => "\"\"",
            Some(b'\\') => "\\\\",
            _ => "\\",
        };
        unescaped.extend([&rest[..index], replacement]);
        rest = &rest[index + replacement.len()..];
    }
    unescaped + rest
}

/// Returns the whole-word matches of `name` in `text`. `word_chars` are additional word characters.
fn find_whole_words(text: &str, unescaped: &str, name: &str, word_chars: &str) -> Vec<Range<usize>> {
    let is_word_char = move |c: char| c.is_alphanumeric() || c == '_' || word_chars.contains(c);
    let is_path = name.starts_with('/');
    let ranges = text.match_indices(name).map(|(index, _)| index..index + name.len());
    let ranges = ranges.filter(|range| is_path || !unescaped[..range.start].ends_with(is_word_char));
    ranges.filter(|range| !unescaped[range.end..].starts_with(is_word_char)).collect()
}

/// Reads `directory`, excluding the files that hold keys or passwords.
pub fn read_without_secret_files(directory: &Path) -> forge_util::Result<Tree> {
    Tree::read(directory, limits::SNAPSHOT_BYTES, |path| !is_secret_file(path))
}

/// Returns true if `path` is a conventional name for a file of keys or passwords. Such files are never copied.
pub fn is_secret_file(path: &Path) -> bool {
    static NAMES: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
        let names = ".env .envrc .netrc _netrc .npmrc .pypirc .pgpass .htpasswd .git-credentials .my.cnf .s3cfg \
            .vault-token credentials credentials.json .credentials.json credentials.toml auth.json secrets.json \
            secrets.yaml secrets.yml secrets.toml kubeconfig";
        names.split(' ').collect()
    });
    const SUFFIXES: &[&str] =
        &[".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".jks", ".keystore", ".ppk", ".kdbx", ".tfstate"];
    const PREFIXES: &[&str] =
        &[".env.", ".env-", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "client_secret", "service-account"];
    const DIRECTORIES: &[&str] = &[".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store"];
    const TEMPLATE_SUFFIXES: &[&str] = &[".example", ".sample", ".template", ".dist", ".pub"];

    let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let by_name = NAMES.contains(name.as_str())
        || SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    let by_directory = path.iter().any(|part| DIRECTORIES.iter().any(|directory| part == *directory));
    by_directory || (by_name && !TEMPLATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)))
}
