//! Turns a session's tool calls into one bash script, and minimizes it.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use forge_core::documents::{Call, Trace};
use forge_sandbox::{Episode, SandboxOutput};
use forge_util::Result;
use forge_util::text::shell_quote;
use regex::Regex;

use super::tools::build_cd_command;
use super::tools::patch::{self, Change, Edit};

/// `cat > FILE <<'END'` or `cat <<'END' > FILE`, where the quoted delimiter disables expansion.
static HERE_DOCUMENT_WRITE: LazyLock<Regex> = LazyLock::new(|| {
    let (file, word) = (r#"['"]?([\w./-]+)['"]?"#, r#"<< *['"](\w+)['"]"#);
    Regex::new(&format!(r"^cat *(?:> *{file} *{word}|{word} *> *{file}) *$")).expect("the pattern is valid")
});

/// The text of each file that the session has written so far, by path.
type WrittenFiles = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Command(String),
    /// The session wrote this file whole.
    File {
        path: String,
        text: String,
    },
}

impl Step {
    pub fn to_bash(&self) -> String {
        let (path, text) = match self {
            Self::Command(command) => return command.clone(),
            Self::File { path, text } => (path, text),
        };
        let mkdir = match path.rsplit_once('/') {
            None | Some(("" | "." | "/tmp", _)) => String::new(),
            Some((directory, _)) => format!("mkdir -p {}\n", shell_quote(directory)),
        };
        match text.ends_with('\n') {
            true => format!("{mkdir}cat > {} {}", shell_quote(path), quote_here_document(text)),
            false => format!("{mkdir}printf %s {} > {}", shell_quote(text), shell_quote(path)),
        }
    }
}

/// Returns a function that makes the paths in a text relative, if they are in `cwd` or in the workspace.
pub fn make_path_relativizer(cwd: Option<&str>) -> impl Fn(&str) -> String + use<> {
    static HOME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("^(?:/home/[^/]+|/Users/[^/]+|/root)").unwrap());
    let cwd = cwd.map(|cwd| cwd.trim_end_matches('/')).filter(|cwd| !cwd.is_empty());
    let below_home = cwd.and_then(|cwd| Some(regex::escape(&cwd[HOME.find(cwd)?.end()..])));
    let roots = cwd.into_iter().chain([forge_sandbox::WORKSPACE]).map(regex::escape);
    let directories = Vec::from_iter(roots).join("|");
    let pattern = match below_home.as_deref() {
        None => format!(r"(?:{directories})(/|[^\w.-]|$)"),
        // By itself, `~` is also an operator.
        Some("") => format!(r"(?:{directories}|\$HOME)(/|[^\w.-]|$)|~(/)"),
        Some(rest) => format!(r"(?:{directories}|~{rest}|\$HOME{rest})(/|[^\w.-]|$)"),
    };
    // Lazy, because compiling it costs more than everything else that `suggest` does with a session.
    let in_directory = LazyLock::new(move || Regex::new(&format!(r"(^|[^\w./-])(?:{pattern})")).ok());
    let prefixes: Vec<_> =
        cwd.into_iter().chain([forge_sandbox::WORKSPACE, "~", "$HOME"]).map(str::to_owned).collect();
    move |text| {
        let may_match = prefixes.iter().any(|prefix| text.contains(prefix));
        let in_directory = may_match.then(|| in_directory.as_ref()).flatten();
        in_directory.map_or(text.into(), |regex| regex.replace_all(text, "$1.$2$3").into_owned())
    }
}

/// Returns the calls that could have changed a file or printed a result. Paths in `trace.cwd` become relative.
pub fn extract_steps(trace: &Trace) -> Vec<Step> {
    let relative = make_path_relativizer(trace.cwd.as_deref());
    let (mut steps, mut written) = (Vec::new(), BTreeMap::new());
    for call in trace.calls.iter().filter(|call| !call.was_blocked()) {
        for step in convert_call(call, &written, &relative) {
            if let Step::File { path, text } = &step {
                written.insert(path.clone(), text.clone());
            }
            steps.push(step);
        }
    }
    steps
}

fn convert_call(call: &Call, written: &WrittenFiles, relative: &impl Fn(&str) -> String) -> Vec<Step> {
    let arg = |name| call.arg(name).map(relative);
    let path = |path: &str| relative(path).trim_start_matches("./").to_owned();
    match call.tool.as_str() {
        "terminal" => {
            let directory = arg("workdir").filter(|directory| !["", ".", "./"].contains(&directory.as_str()));
            let cd_step = directory.map(|directory| Step::Command(build_cd_command(&directory)));
            cd_step.into_iter().chain(split_off_files(&arg("command").unwrap_or_default())).collect()
        }
        "execute_code" => Vec::from_iter(arg("code").map(|code| build_python_step(&code))),
        "write_file" => {
            let file = call.arg("path").map(path).zip(arg("content"));
            Vec::from_iter(file.map(|(path, text)| Step::File { path, text }))
        }
        "patch" => {
            let edits =
                call.args.as_object().and_then(|args| patch::parse_edits(args).ok()).unwrap_or_default();
            edits.iter().flat_map(|edit| convert_edit(edit, path, written)).collect()
        }
        _ => Vec::new(),
    }
}

/// A file that the session wrote is written again, as patched. Any other is edited when the script runs.
fn convert_edit(edit: &Edit, resolve: impl Fn(&str) -> String, written: &WrittenFiles) -> Vec<Step> {
    let (path, change) = (&resolve(&edit.path), &edit.change);
    let moved_to = edit.moved_to.as_deref().map(resolve);
    let known = written.get(path).map(String::as_str).or(change.is_creation().then_some(""));
    let to_file = |text| Step::File { path: path.into(), text };
    let step = match (change, known) {
        (Change::Delete, _) => Some(Step::Command(format!("rm -f -- {}", shell_quote(path)))),
        (_, Some(text)) => change.apply(text).ok().flatten().map(to_file),
        (_, None) => {
            // JSON strings and lists are Python literals too.
            let [path, pairs] = [serde_json::json!(path), serde_json::json!(change.to_replacements())];
            Some(build_python_step(&format!(
                "text = open({path}, newline='').read()\nfor old, new, count in {pairs}:\n    \
                 text = text.replace(old, new, count) if old else text + new\nopen({path}, 'w', newline='').write(text)\n"
            )))
        }
    };
    let rename =
        moved_to.map(|to| Step::Command(format!("mv -- {} {}", shell_quote(path), shell_quote(&to))));
    step.into_iter().chain(rename).collect()
}

/// Splits off the here-documents at the start of `command`, so that those files can be patched or shipped.
fn split_off_files(mut command: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    while let Some((first, rest)) = command.trim_start().split_once('\n')
        && let Some(captures) = HERE_DOCUMENT_WRITE.captures(first)
        && let Some((path, word)) =
            captures.get(1).zip(captures.get(2)).or(captures.get(4).zip(captures.get(3)))
        && rest.lines().any(|line| line == word.as_str())
    {
        let lines = rest.split_inclusive('\n');
        let text: String = lines.take_while(|line| line.trim_end_matches('\n') != word.as_str()).collect();
        command = &rest[text.len() + word.len()..];
        steps.push(Step::File { path: path.as_str().trim_start_matches("./").into(), text });
    }
    steps.extend((!command.trim().is_empty()).then(|| Step::Command(command.trim().into())));
    steps
}

fn build_python_step(code: &str) -> Step {
    Step::Command(format!("python3 - {}", quote_here_document(&format!("{}\n", code.trim_end()))))
}

/// `text` must end with a line break.
fn quote_here_document(text: &str) -> String {
    let mut word = String::from("EOF");
    while text.lines().any(|line| line == word) {
        word.push('_');
    }
    format!("<<'{word}'\n{text}{word}")
}

pub fn to_bash(steps: &[Step]) -> String {
    steps.iter().map(|step| step.to_bash() + "\n").collect()
}

/// Runs each step as a command of its own, so that an `exit` or a syntax error ends only that step.
pub fn replay_steps(
    episode: &mut dyn Episode,
    steps: &[Step],
    timeout: Duration,
) -> Result<Vec<SandboxOutput>> {
    steps.iter().map(|step| episode.run(&step.to_bash(), timeout)).collect()
}

/// Drops every step whose absence does not lower `score`, and returns the rest with its score.
///
/// Earlier steps are dropped first, so that the later of two equivalent attempts stays.
pub fn minimize_steps<S: Clone, N: PartialOrd>(
    mut steps: Vec<S>,
    mut score: impl FnMut(&[S]) -> Result<N>,
) -> Result<(Vec<S>, N)> {
    let mut best = score(&steps)?;
    // A long session is mostly exploration, so whole chunks are dropped before single steps.
    let mut chunk_size = (steps.len() / 4).max(1);
    loop {
        let (mut index, before) = (0, steps.len());
        while index < steps.len() {
            let candidate = [&steps[..index], &steps[(index + chunk_size).min(steps.len())..]].concat();
            match score(&candidate)? {
                scored if scored >= best => (steps, best) = (candidate, scored),
                _ => index += chunk_size,
            }
        }
        if chunk_size == 1 && (steps.len() == before || steps.len() == 1) {
            return Ok((steps, best));
        }
        chunk_size = (chunk_size / 2).max(1);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn written_and_patched_files_become_steps_of_their_own() {
        let call = |tool: &str, args| Call { tool: tool.into(), args, ..Call::default() };
        let command = "cat > s.py <<'EOF'\nprint(1)\nEOF\npython3 /srv/p/s.py /srv/p2";
        let calls = vec![
            call("read_file", json!({"path": "a.csv"})),
            call("terminal", json!({"command": command})),
            call("patch", json!({"path": "/srv/p/s.py", "old_string": "1", "new_string": "2"})),
        ];
        let file = |text: &str| Step::File { path: "s.py".into(), text: text.into() };
        assert_eq!(
            extract_steps(&Trace { calls, cwd: Some("/srv/p".into()), ..Trace::default() }),
            [file("print(1)\n"), Step::Command("python3 ./s.py /srv/p2".into()), file("print(2)\n")]
        );
    }

    #[test]
    fn minimization_keeps_only_the_required_steps() {
        let score = |steps: &[u32]| Ok(steps.contains(&7) && steps.contains(&30) && !steps.contains(&99));
        assert_eq!(minimize_steps((0..40).collect(), score).unwrap(), (vec![7, 30], true));
    }
}
