//! bash 5.2, and dash when called as `sh`, for the replay sandbox. Values are bytes throughout.
//!
//! `syntax` parses, `expand` turns words into arguments, `run` runs commands and `builtins` holds those that
//! the shell answers itself. All of them work on `state::Shell`.

mod builtins;
mod expand;
mod files;
mod run;
mod session;
mod startup;
mod state;
mod syntax;
mod text;

fn main() {
    // A fault of this shell must never be scored against the script that met it.
    std::panic::set_hook(Box::new(|panic| {
        system::gap(&format!("bash: internal error: {panic}"));
        eprintln!("bash: internal error: {panic}");
        system::exit(2);
    }));
    system::exit(startup::run(&system::arguments()));
}
