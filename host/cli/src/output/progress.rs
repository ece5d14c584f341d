//! Progress on stderr: a line for each step and case and, on a terminal, a spinner with the spending.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use forge_app::Progress;
use forge_core::documents::PairRecord;
use forge_model::Model;
use forge_util::{lock, text};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::verdict::{format_episode, format_spending};

const COUNT_INTERVAL: Duration = Duration::from_secs(5);

static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);
/// The number of cases in the current trial so far.
static CASE_COUNT: AtomicUsize = AtomicUsize::new(0);
static IS_READING_INPUT: AtomicBool = AtomicBool::new(false);

/// Shows the spinner until it is dropped.
pub struct Spinner;

impl Spinner {
    pub fn start(model: Model) -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {elapsed}  {prefix}{msg}").expect("valid template");
        let spinner = ProgressBar::new_spinner().with_style(style);
        SPINNER.lock().into_iter().for_each(|mut active| *active = Some(spinner.clone()));
        // Drawing must not lock `model`: a thread may log, and so redraw, while it holds that lock.
        std::thread::spawn(move || {
            while !spinner.is_finished() {
                spinner.set_message(format_spending(&model.spending()));
                spinner.tick();
                std::thread::sleep(Duration::from_millis(120));
            }
        });
        Self
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        SPINNER.lock().ok().and_then(|mut active| active.take()).inspect(ProgressBar::finish_and_clear);
    }
}

pub fn print_progress(progress: Progress<'_>) {
    match progress {
        Progress::Note(text) | Progress::Estimate(text) | Progress::Finding(text) => {
            CASE_COUNT.store(0, Ordering::Relaxed);
            get_spinner().inspect(|spinner| spinner.set_prefix(""));
            print_note(text);
        }
        Progress::Count { label, done, total } => {
            print_count(&format!("{label}: {done} of {total}"), done == total)
        }
        Progress::Pair(pair) => print_pair(pair, CASE_COUNT.fetch_add(1, Ordering::Relaxed) + 1),
    }
}

/// A terminal shows every count beside the spinner. A log gets the last, and one for each `COUNT_INTERVAL`.
fn print_count(line: &str, is_last: bool) {
    static LAST_PRINTED: LazyLock<Mutex<Instant>> = LazyLock::new(|| Mutex::new(Instant::now()));
    let spinner = get_spinner().filter(|spinner| !spinner.is_hidden());
    spinner.iter().for_each(|spinner| spinner.set_prefix(format!("{line}  ")));
    let mut last_printed = lock(&LAST_PRINTED);
    if is_last || (spinner.is_none() && last_printed.elapsed() >= COUNT_INTERVAL) {
        *last_printed = Instant::now();
        print_note(line);
    }
}

fn print_pair(pair: &PairRecord, number: usize) {
    let (baseline, skill) = (format_episode(pair.baseline.as_ref()), format_episode(pair.skill.as_ref()));
    let preference = pair.comparison.as_ref().map(|judgment| format!("; {}", judgment.preference.label()));
    let result = match &pair.voided {
        Some(reason) => format!("not scored: {}", text::to_single_line(reason)),
        None => format!("without: {baseline:17} with: {skill}{}", preference.unwrap_or_default()),
    };
    let (case, kind) = (text::to_single_line(&pair.case), pair.kind.name());
    print_note(&format!("  {number:>2}  {case:12} {kind:6} {result}"));
}

/// Prints `text` to stderr above the spinner, with control characters escaped.
pub fn print_note(text: &str) {
    suspend_spinner(|| drop(writeln!(std::io::stderr(), "{}", text::escape_control_characters(text))));
}

/// Hides the spinner while `operation` uses the terminal.
pub fn suspend_spinner<T>(operation: impl FnOnce() -> T) -> T {
    match get_spinner() {
        Some(spinner) => spinner.suspend(operation),
        None => operation(),
    }
}

/// Reads a line from stdin. Unlike [`suspend_spinner`], it does not block other threads' output while it waits.
pub fn read_line() -> Option<String> {
    let spinner = get_spinner();
    spinner.iter().for_each(|spinner| spinner.set_draw_target(ProgressDrawTarget::hidden()));
    IS_READING_INPUT.store(true, Ordering::Relaxed);
    let line = std::io::stdin().lines().next().and_then(Result::ok);
    IS_READING_INPUT.store(false, Ordering::Relaxed);
    spinner.iter().for_each(|spinner| spinner.set_draw_target(ProgressDrawTarget::stderr()));
    line
}

pub fn is_reading_input() -> bool {
    IS_READING_INPUT.load(Ordering::Relaxed)
}

fn get_spinner() -> Option<ProgressBar> {
    lock(&SPINNER).clone()
}
