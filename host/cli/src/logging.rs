//! Writes `tracing` events and span times to stderr, redacted.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{PoisonError, RwLock};

use forge_app::App;
use forge_model::Settings;
use forge_model::settings::SettingsLayer;
use forge_trace::Redactor;
use secrecy::ExposeSecret;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::output;

/// `None` while logging is off.
static REDACTOR: RwLock<Option<Redactor>> = RwLock::new(None);

/// Does nothing if `verbosity` is 0 and `RUST_LOG` is unset. For its own targets, `verbosity` overrides `RUST_LOG`.
pub fn init_logging(app: &App, verbosity: u8, key_file: Option<&PathBuf>) {
    // `RUST_LOG` may be meant for another program, so an invalid value does not fail the command.
    let filter = app.environment.parse::<Targets>("RUST_LOG");
    let filter = filter.inspect_err(|error| output::print_note(&format!("warning: {error}"))).ok().flatten();
    let targets = [("forge_", Level::DEBUG), ("skill_forge", Level::DEBUG)];
    let filter = match (verbosity, filter) {
        (0, None) => return,
        (0, Some(filter)) => filter,
        (1, filter) => filter.unwrap_or_default().with_targets(targets),
        (_, filter) => filter.unwrap_or_default().with_targets(targets).with_default(Level::DEBUG),
    };
    // A pipe can be read only once, so its key comes from `redact_model_key`.
    let api_key_file = key_file.filter(|path| path.is_file()).cloned();
    let flags = SettingsLayer { api_key_file, ..SettingsLayer::default() };
    let key = flags.read_api_key().ok().flatten().map(|key| key.expose_secret().to_owned());
    set_redactor(app.build_redactor(key.as_slice()));
    let layer = fmt::layer().with_timer(fmt::time::uptime()).with_span_events(FmtSpan::CLOSE);
    tracing_subscriber::registry().with(filter).with(layer.with_writer(|| LogWriter)).init();
}

/// Removes the key in `settings` from all later log lines.
pub fn redact_model_key(app: &App, settings: &Settings) {
    if REDACTOR.read().is_ok_and(|redactor| redactor.is_some()) {
        set_redactor(app.build_model_redactor(Some(settings)));
    }
}

fn set_redactor(redactor: Redactor) {
    *REDACTOR.write().unwrap_or_else(PoisonError::into_inner) = Some(redactor);
}

/// Each `write` receives one whole event, so no secret spans two calls.
struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        if let Ok(Some(redactor)) = REDACTOR.read().as_deref() {
            output::print_note(redactor.redact_text(&String::from_utf8_lossy(event)).trim_end());
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
