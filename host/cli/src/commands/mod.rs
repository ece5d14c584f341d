//! A file for each command. A command and its inverse share a file.

/// Declares an enum of subcommands, and a `run` that dispatches to the variant. Help keeps the variants' order.
macro_rules! define_commands {
    ($(#[$attribute:meta])* pub enum $name:ident { $($(#[$option:meta])* $variant:ident($args:ty),)* }) => {
        #[derive(clap::Subcommand)]
        $(#[$attribute])*
        pub enum $name { $($(#[$option])* $variant($args),)* }

        impl $name {
            pub fn run(self, context: &crate::Context) -> forge_util::Result<crate::Report> {
                match self { $(Self::$variant(args) => args.run(context),)* }
            }
        }
    };
}

mod accept;
mod add;
mod audit;
mod bench;
mod check;
mod completions;
mod compose;
mod demo;
mod doctor;
mod exec;
mod feedback;
mod forge;
mod gate;
mod gc;
mod info;
mod install;
mod lint;
mod mcp;
pub mod publish;
mod rebuild;
mod report;
mod retire;
mod rollout;
mod schema;
mod serve;
mod show;
mod snapshot;
mod status;
mod suggest;
mod task;
mod trace;

define_commands! {
    pub enum Command {
        Demo(demo::DemoArgs),
        Forge(forge::ForgeArgs),
        Gate(gate::GateArgs),
        Status(status::StatusArgs),
        Show(show::ShowArgs),
        Audit(audit::AuditArgs),
        Suggest(suggest::SuggestArgs),
        Lint(lint::LintArgs),
        Accept(accept::AcceptArgs),
        Reject(accept::RejectArgs),
        Rollback(retire::RollbackArgs),
        Retire(retire::RetireArgs),
        Report(report::ReportArgs),
        Bench(bench::BenchArgs),
        Compose(compose::ComposeArgs),
        Rebuild(rebuild::RebuildArgs),
        Info(info::InfoArgs),
        Add(add::AddArgs),
        Feedback(feedback::FeedbackArgs),
        Trace(trace::TraceArgs),
        #[command(subcommand)]
        Task(task::TaskCommand),
        Snapshot(snapshot::SnapshotArgs),
        Gc(gc::GcArgs),
        Publish(publish::PublishArgs),
        #[command(subcommand)]
        Rollout(rollout::RolloutCommand),
        Check(check::CheckArgs),
        Exec(exec::ExecArgs),
        Install(install::InstallArgs),
        Uninstall(install::UninstallArgs),
        Mcp(mcp::McpArgs),
        Serve(serve::ServeArgs),
        Doctor(doctor::DoctorArgs),
        Schema(schema::SchemaArgs),
        Completions(completions::CompletionsArgs),
    }
}
