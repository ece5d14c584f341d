//! Distinguishes the user's name as an account from the same word as a value. Rewriting a value would change what a
//! script does.

use regex::regex;

/// The longest path or line prefix that is examined.
const MAX_CONTEXT_BYTES: usize = 256;

/// Returns true if a name that follows `text` is the owner in a long file listing, or is in an absolute path under a
/// system directory. A path under `cwd` is the task's data.
pub fn precedes_account(text: &str, cwd: Option<&str>) -> bool {
    let context = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_CONTEXT_BYTES))..];
    let listing = regex!(r"(?-u)[-dlbcps](?:[-r][-w][-xsStT]){3}[.+@]? +\d+ +(?:[\w.-]+ +)?$");
    let system_path = regex!(
        r"(?:^|[^\w./~}-])((?:/(?:home|Users|Volumes|private|etc|media|mnt|opt|run|srv|tmp|usr|var)/|[A-Z]:\\)[\w.@+/\\-]*)$"
    );
    let is_in_cwd =
        |path: &str| cwd.is_some_and(|cwd| path.starts_with(&format!("{}/", cwd.trim_end_matches('/'))));
    listing.is_match(context) || system_path.captures(context).is_some_and(|groups| !is_in_cwd(&groups[1]))
}
