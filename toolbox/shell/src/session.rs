//! What the top shell of an episode leaves for the next command, as a terminal would keep it.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::state::{Function, Options, Scope, Shell};
use crate::text::Bytes;

/// It never outlives the episode, so only this build reads it.
#[derive(Serialize, Deserialize)]
struct Session {
    globals: Scope,
    functions: Rc<BTreeMap<Bytes, Function>>,
    aliases: Rc<BTreeMap<Bytes, Bytes>>,
    options: Options,
    pushed_directories: Vec<Bytes>,
    umask: u32,
    last_job: Option<u32>,
    pid: u32,
}

impl Shell {
    /// False if there is none: in a child, or in an episode's first command.
    pub fn restore_session(&mut self) -> bool {
        let Ok(session) = postcard::from_bytes::<Session>(&system::session()) else { return false };
        self.scopes = vec![session.globals];
        self.functions = session.functions;
        self.aliases = session.aliases;
        self.options = session.options;
        self.pushed_directories = session.pushed_directories;
        self.umask = session.umask;
        self.last_job = session.last_job;
        self.pid = session.pid;
        system::umask(Some(self.umask));
        true
    }

    /// The host ignores this from any shell but the top one.
    pub fn save_session(mut self) {
        let session = Session {
            globals: self.scopes.swap_remove(0),
            functions: self.functions,
            aliases: self.aliases,
            options: self.options.lasting(),
            pushed_directories: self.pushed_directories,
            umask: self.umask,
            last_job: self.last_job,
            pid: self.pid,
        };
        system::save_session(&self.directory, &postcard::to_vec(&session).expect("plain data"));
    }
}
