//! The host of the Hermes plugin. `docs/hermes.md` describes it for users.

mod budget;
mod commands;
mod drafts;
mod error;
mod events;
mod forges;
pub mod install;
mod intent;
mod library;
mod listener;
mod notifier;
mod offers;
mod recorder;
mod recurrence;
mod relay;
mod rpc;
mod sessions;
mod state;
mod status;

use std::io::{BufRead, Write};

use budget::BudgetReservation;
use drafts::{DraftService, DraftStore, WriteInterceptor};
use error::HermesError;
use events::{AgentModel, Command, Role, ToolCall, Turn, TurnEnd, TurnStart};
use forge_app::jobs::Jobs;
use forge_app::{App, TrialSettings};
use forges::ForgeService;
use library::LibraryService;
use notifier::Notifier;
use offers::OfferService;
use rpc::{Peer, Request};
use sessions::{SessionServices, SessionWorkers};
pub use state::{StateDirectory, remove_older_files};

use super::leak;

/// Constructs the services and dispatches the plugin's requests to them until `input` ends. Returns after
/// every event that was read has been processed.
pub fn serve(app: App, settings: TrialSettings, input: impl BufRead, output: impl Write + Send + 'static) {
    let app = leak(App { format_hint: error::format_chat_hint, ..app });
    let (store, state) = (&app.store, leak(StateDirectory::new(&app.store.home)));
    let plugin = leak(Peer::new(output));
    let jobs = leak(Jobs::new(app, settings));
    let notifier = leak(Notifier { plugin, state });
    let offers = leak(OfferService::new(app));
    let library = leak(LibraryService { app, plugin, offers, redactor: app.build_key_redactor() });
    let draft_store = leak(DraftStore { store, state });
    let interceptor = leak(WriteInterceptor { app, state, notifier, offers, library, draft_store });
    let drafts = leak(DraftService { store, state, plugin, library, draft_store, interceptor });
    let forges = ForgeService { app, state, plugin, jobs, notifier, library, draft_store, drafts };
    let recurrence = leak(recurrence::RecurrenceDetector { app, state, notifier, offers });
    let status = status::StatusReporter { app, library, draft_store };
    let commands = commands::CommandHandler { notifier, drafts, forges, status };
    let services = SessionServices { app, state, plugin, notifier, offers, interceptor, forges, recurrence };
    let workers = SessionWorkers::default();

    std::thread::scope(|scope| {
        plugin.listen(input, |request| match request.method.as_str() {
            // Answered on the reader thread, so that the plugin can distinguish a busy host from a hung one.
            "ping" => plugin.reply(&request.id, Ok(serde_json::json!({}))),
            "command" => drop(scope.spawn(|| plugin.handle(request, |command| commands.run(&command)))),
            "turn.begin" | "tool.before" | "tool.after" | "turn.end" => {
                workers.dispatch(scope, services, request)
            }
            _ => plugin.reject_method(&request),
        });
        workers.close();
    });
    jobs.stop_all();
}
