//! Decides whether a turn continues the task before it, from the user's wording and from what the agent then did.

use std::collections::HashSet;

use forge_core::documents::Call;
use regex::regex;

use super::session::Turn;

/// A reply made only of these words adds nothing to the request.
const CONFIRMATION_WORDS: &[&str] = &[
    "yes", "y", "yep", "yeah", "sure", "ok", "okay", "please", "go", "ahead", "on", "continue", "proceed",
    "do", "it", "try", "again", "retry", "thanks",
];

/// Comma-separated opening phrases of a correction to the previous turn.
const CORRECTION_PREFIXES: &str = "no,nope,not,wrong,actually,but,wait,oops,sorry,instead,almost,still,also,yes,\
    that's not,that's wrong,that is not,that is wrong,that doesn't,that didn't,that looks wrong,this is wrong,\
    it should,it still,it doesn't,you forgot,you missed,you didn't,i meant,i said,fix it,fix that,try again,redo,\
    shorter,too long,too formal,make it";

/// A shorter answer to "No, that is all" is a closing remark, not a revision of the work.
const MIN_REWRITE_BYTES: usize = 120;
/// The fraction of a text that must occur in another for it to be a version of that one.
const MIN_OVERLAP: f64 = 0.5;
const SCRIPT_SUFFIXES: [&str; 7] = [".py", ".sh", ".awk", ".sed", ".jq", ".js", ".sql"];

/// Returns the index of the first turn of each task.
pub fn find_task_starts(turns: &[Turn]) -> Vec<usize> {
    let [first, rest @ ..] = turns else { return Vec::new() };
    let mut starts = vec![0];
    if rest.is_empty() {
        return starts;
    }
    let mut task =
        TaskContext { request: &first.prompt, last_turn: first, files: FileUsage::from_turn(first) };
    for (turn, index) in rest.iter().zip(1..) {
        let files = FileUsage::from_turn(turn);
        if task.is_continued_by(turn) || task.is_revised_by(turn, &files) {
            task.last_turn = turn;
            task.files.merge(files);
        } else {
            starts.push(index);
            task = TaskContext { request: &turn.prompt, last_turn: turn, files };
        }
    }
    starts
}

/// The turns of a task so far, and the files that they used.
struct TaskContext<'a> {
    request: &'a str,
    last_turn: &'a Turn,
    files: FileUsage<'a>,
}

impl TaskContext<'_> {
    fn is_continued_by(&self, turn: &Turn) -> bool {
        let Turn { prompt, calls, answer, .. } = self.last_turn;
        // The answer to a greeting may be a question too, but it does not clarify a request.
        let is_clarification = answer.ends_with('?') && get_first_words(prompt).len() > 2;
        (calls.is_empty() && (answer.is_empty() || is_clarification))
            || is_confirmation(&turn.prompt)
            || has_correction_prefix(&turn.prompt)
    }

    /// Works in any language. The same request with other values, or a request about another input, is a new task even
    /// if it overwrites the same output.
    fn is_revised_by(&self, turn: &Turn, files: &FileUsage<'_>) -> bool {
        let (earlier, prompt) = (&self.files, turn.prompt.as_str());
        let is_repetition = overlaps(prompt, self.request) && overlaps(self.request, prompt);
        let is_new_input = |name: &&str| !earlier.is_known(name) && !files.written.contains(name);
        let has_new_input = files.requested.intersection(&files.accessed).any(is_new_input);
        let uses_same_files = !earlier.requested.is_empty() && earlier.requested.is_subset(&files.accessed);
        if is_repetition || (has_new_input && !uses_same_files) {
            return false;
        }
        if turn.calls.is_empty() {
            return is_long_answer(turn) && overlaps(&turn.answer, &self.last_turn.answer);
        }
        if files.written.iter().any(|name| earlier.is_new_output(name)) {
            // An unrelated task may reuse the name of a helper script.
            return files
                .replaced
                .iter()
                .any(|name| earlier.written.contains(name) && earlier.is_output(name));
        }
        let edits_own_text =
            |old: &&str| earlier.inserted_texts.iter().any(|new| new.contains(*old) || old.contains(new));
        // A message that names no file cannot stand alone if the work that it causes is on the request's files.
        let is_dependent = uses_same_files
            && files.requested.is_empty()
            && files.removed_texts.is_empty()
            && !prompt.ends_with(['?', '？']);
        !files.replaced.is_disjoint(&earlier.written)
            || files.removed_texts.iter().any(edits_own_text)
            || is_dependent
    }
}

/// Files are identified by their last path component, because calls mix absolute and relative paths.
#[derive(Default)]
struct FileUsage<'a> {
    /// Named in the user's messages.
    requested: HashSet<&'a str>,
    /// Named in a call's path, command or script.
    accessed: HashSet<&'a str>,
    /// Created, overwritten or edited by a command.
    written: HashSet<&'a str>,
    /// Overwritten or edited in any way but an append.
    replaced: HashSet<&'a str>,
    /// The `old_string` of each patch.
    removed_texts: Vec<&'a str>,
    /// The `new_string` of each patch.
    inserted_texts: Vec<&'a str>,
}

impl<'a> FileUsage<'a> {
    fn from_turn(turn: &'a Turn) -> Self {
        let mut usage = Self { requested: extract_file_names(&turn.prompt).collect(), ..Self::default() };
        turn.calls.iter().filter(|call| !call.was_blocked()).for_each(|call| usage.add_call(call));
        usage
    }

    fn add_call(&mut self, call: &'a Call) {
        // A redirection or option, a script's write call, an in-place edit, and a file header in a patch.
        let write = regex!(
            r#"(?mx) (?: [^>=-]> | (?<append>>>) | \btee\s | \s(?:-o|--output)[\s=] ) \s* ["']? ([\w./~$-]+)
               | \b(?:to_\w+|save\w*|writeFile\w*) \( \s* ["'] ([^"'\n]+)
               | ["'] ([^"'\n]+) ["'] (?: ,\s*["']w | \)\.write_ )
               | \b(?:sed|perl) \s -\w*i [^\n]*? ["']\s+ ([\w./~-]+) \s* (?:$|[;&])
               | ^\*\*\*\ (?:Add|Update)\ File:\ (.+)$"#
        );
        let path = call.arg("path").and_then(get_file_name);
        let script = call.arg("content").filter(|_| path.is_some_and(is_script));
        let code = call.code().or(call.arg("patch")).or(script).unwrap_or_default();
        self.accessed.extend(extract_file_names(code).chain(path));
        for groups in write.captures_iter(code) {
            let name = groups.iter().skip(2).flatten().find_map(|path| get_file_name(path.as_str()));
            self.written.extend(name);
            self.replaced.extend(name.filter(|_| groups.name("append").is_none()));
        }
        // Patches to an existing file are compared by their text, because many tasks edit the same source files.
        let get_text = |name| call.arg(name).map(str::trim).filter(|text| !text.is_empty());
        self.removed_texts.extend(get_text("old_string"));
        self.inserted_texts.extend(get_text("new_string"));
        self.written.extend(path.filter(|_| call.tool == "write_file"));
        self.replaced.extend(path.filter(|_| matches!(call.tool.as_str(), "write_file" | "patch")));
    }

    fn merge(&mut self, other: Self) {
        self.accessed.extend(other.accessed);
        self.written.extend(other.written);
        self.inserted_texts.extend(other.inserted_texts);
    }

    /// A script is an output only if the user named it.
    fn is_output(&self, name: &str) -> bool {
        !is_script(name) || self.requested.contains(name)
    }

    fn is_new_output(&self, name: &str) -> bool {
        !is_script(name) && !self.is_known(name)
    }

    fn is_known(&self, name: &str) -> bool {
        self.requested.contains(name) || self.accessed.contains(name)
    }
}

/// Returns the names with an extension, and the directories with a trailing slash.
fn extract_file_names(text: &str) -> impl Iterator<Item = &str> {
    let names =
        regex!(r"(?-u)([\w-]{2,}(?:\.[\w-]+)*\.[A-Za-z]\w*|[\w-]\.[a-z]{2,}\w*)|([\w-]+)/(?:[\s*'\x22$]|$)");
    names.captures_iter(text).filter_map(|groups| Some(groups.get(1).or(groups.get(2))?.as_str()))
}

/// Returns `None` for a temporary data file, whose name unrelated tasks share.
fn get_file_name(path: &str) -> Option<&str> {
    let is_temporary = path.strip_prefix("/tmp/").is_some_and(|name| !name.contains('/') && !is_script(name));
    extract_file_names(path).last().filter(|_| !is_temporary)
}

fn is_script(name: &str) -> bool {
    SCRIPT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Returns true if `MIN_OVERLAP` of the 5-character substrings of `text` occur in `other`.
fn overlaps(text: &str, other: &str) -> bool {
    let [text, other] = [text, other].map(|text| Vec::from_iter(text.to_lowercase().chars()));
    let [substrings, other] = [&text, &other].map(|chars| chars.windows(5).collect::<HashSet<_>>());
    substrings.intersection(&other).count() as f64 > MIN_OVERLAP * substrings.len() as f64
}

pub fn is_long_answer(turn: &Turn) -> bool {
    turn.answer.len() >= MIN_REWRITE_BYTES
}

fn has_correction_prefix(prompt: &str) -> bool {
    let opening = get_first_words(prompt).join(" ") + " ";
    let mut remainders = CORRECTION_PREFIXES.split(',').filter_map(|prefix| opening.strip_prefix(prefix));
    remainders.any(|rest| rest.starts_with(' '))
}

pub fn is_confirmation(prompt: &str) -> bool {
    get_first_words(prompt).iter().all(|word| CONFIRMATION_WORDS.contains(&word.as_str()))
}

/// Returns the first 8 words of `prompt`, in lower case.
fn get_first_words(prompt: &str) -> Vec<String> {
    let words = prompt.split(|c: char| !c.is_alphanumeric() && c != '\'' && c != '’');
    words.filter(|word| !word.is_empty()).take(8).map(|word| word.to_lowercase().replace('’', "'")).collect()
}
