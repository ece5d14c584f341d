//! Finds the values that commands took from the input as literals, and how to read them again.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use forge_util::text::shell_quote;
use forge_util::tree::Tree;
use regex::Regex;

use crate::derive::lift::binding::{Binding, Position, format_failure};
use crate::derive::lift::render::StatementLifter;
use crate::derive::search::{get_file_name, get_stem, has_extension, has_token, is_recording, is_script};
use crate::derive::vary::{Columns, iter_named_columns};

/// With fewer values, a command that lists them all is more likely a rule, such as debit or credit.
const MIN_ENUMERATED_VALUES: usize = 3;

/// Returns the versions, ISO dates and integers in `commands` that may have come from the input.
pub fn list_literals(commands: &str) -> BTreeSet<String> {
    static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[0-9]+(?:\.[0-9]+){2,}|(?:19|20)[0-9]{2}-[01][0-9](?:-[0-3][0-9])?|[0-9]{3,}").unwrap()
    });
    let text = commands.replace(r"\.", ".");
    let is_value = |literal: &&str| match literal.parse::<u64>() {
        // A round number is a constant, even if a setting has the same value.
        Ok(number) => !number.is_multiple_of(100) && !number.is_power_of_two() && has_token(&text, literal),
        Err(_) => literal.matches('.').count() < 3,
    };
    LITERAL.find_iter(&text).map(|literal| literal.as_str()).filter(is_value).map(str::to_owned).collect()
}

/// Returns the bindings that read `literal` from a labelled line of `input`. Files that `transcript` names earlier are
/// preferred, because the session read the value there. `paths` lifts the file's path.
pub fn bind_to_input(
    literal: &str,
    input: &Tree,
    transcript: &str,
    paths: &[Binding],
    number: usize,
) -> Vec<Binding> {
    static DIGITS: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").unwrap());
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^[ \t]*[A-Za-z_" .-]*?([A-Za-z][A-Za-z_]*)"? *[:=] *["']?v?$"#).unwrap()
    });
    let settings = input.files().filter(|(path, _)| !is_recording(path)).filter_map(|(path, bytes)| {
        let (path, text) = (path.to_str()?, str::from_utf8(bytes).ok()?);
        let mut prefixes = text
            .lines()
            .filter(|line| has_token(line, literal))
            .filter_map(|line| Some(line.split_once(literal)?.0));
        let is_unique = |prefix: &str| text.lines().filter(|line| line.starts_with(prefix)).count() == 1;
        let prefix = prefixes.find(|prefix| SETTING.is_match(prefix) && is_unique(prefix))?;
        let position =
            transcript.find(path).or((!literal.chars().all(char::is_numeric)).then_some(usize::MAX))?;
        Some((position, path, prefix))
    });
    let Some((_, path, prefix)) = settings.min() else { return Vec::new() };
    let key =
        SETTING.captures(prefix).map(|groups| groups[1].trim_matches('_').to_lowercase()).unwrap_or_default();
    let variable =
        if number == 0 { format!("current_{key}") } else { format!("current_{key}_{}", number + 1) };
    let pattern = DIGITS.replace_all(&literal.replace('.', "[.]"), "[0-9][0-9]*").into_owned();
    let expression = shell_quote(&format!(r"s/^{prefix}\({pattern}\).*/\1/p")).into_owned();
    let mut lifter = StatementLifter::new(paths);
    let file = lifter.lift_statement(&shell_quote(path));
    let mut binding = Binding::new(literal, Position::Anywhere, format!("${{{variable}}}"));
    binding.definitions = Vec::from_iter(lifter.iter_used().flat_map(|used| used.definitions.clone()));
    binding.definitions.push(format!("{variable}=$(sed -n {expression} {file} | head -n 1)"));
    binding.definitions.push(format!(
        "[ -n \"${variable}\" ] || {}",
        format_failure(&format!("cannot read the current {key}"))
    ));
    vec![binding.clone(), binding.derive_pattern(&variable)]
}

/// Returns the input's file names that `commands` spell out although the next input has others: dated or numbered
/// files, several files of one kind, and data files in a directory that `request` names.
pub fn list_fixed_file_names(commands: &str, request: &str, input: &Tree) -> Vec<String> {
    let paths = input.files().map(|(path, _)| path).filter(|path| !is_recording(path) && !is_script(path));
    let is_unrequested = |path: &&Path| {
        let name = get_file_name(path.to_str().unwrap_or_default());
        name.contains('.')
            && has_token(commands, name)
            && !request.to_lowercase().contains(&get_stem(name).to_lowercase())
    };
    let named = Vec::from_iter(paths.filter(is_unrequested));
    let has_sibling = |path: &Path| {
        let is_alike = |other: &&Path| {
            *other != path && other.parent() == path.parent() && other.extension() == path.extension()
        };
        named.iter().any(is_alike) && path.file_stem().is_some_and(|stem| stem != stem.to_ascii_uppercase())
    };
    let is_in_named_directory = |path: &Path| {
        let directory = path.parent().and_then(Path::to_str).unwrap_or_default();
        has_extension(path, "csv|tsv|log|jsonl|xlsx")
            && has_token(request, &format!("{directory}/"))
            && !directory.is_empty()
    };
    let names = named.iter().filter_map(|path| {
        Some((path.file_name()?.to_str()?, has_sibling(path) || is_in_named_directory(path)))
    });
    names
        .filter(|(name, is_one_of_many)| *is_one_of_many || get_stem(name).contains(char::is_numeric))
        .map(|(name, _)| name.into())
        .collect()
}

/// Returns the values of each column that `commands` list completely, and that `request` does not name.
pub fn list_enumerated_values(commands: &str, request: &str, columns: &Columns) -> Vec<String> {
    let request = request.to_lowercase();
    let is_listed =
        |value: &String| value.len() > 2 && value.contains(char::is_alphabetic) && has_token(commands, value);
    let listed = iter_named_columns(columns).map(|column| &column.distinct);
    let listed =
        listed.filter(|values| values.len() >= MIN_ENUMERATED_VALUES && values.iter().all(is_listed));
    listed.flatten().filter(|value| !request.contains(&value.to_lowercase())).cloned().collect()
}
