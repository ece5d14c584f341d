//! The thread pool for processes. Creating a thread costs about as much as running a short command.

use std::io;
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Thread};

use crate::wasi::compile::WASM_STACK_BYTES;
use crate::wasi::lock;

/// The guest's stack, plus 1 MiB for host calls.
const STACK_BYTES: usize = WASM_STACK_BYTES + (1 << 20);
const MAX_IDLE: usize = 16;

type Task = Box<dyn FnOnce() + Send>;

static IDLE: Mutex<Vec<Sender<Task>>> = Mutex::new(Vec::new());

pub fn run(task: Task) -> io::Result<()> {
    let idle = lock(&IDLE).pop();
    let sender = idle.map_or_else(spawn_worker, Ok)?;
    sender.send(task).map_err(|_| io::Error::other("the thread has ended"))
}

fn spawn_worker() -> io::Result<Sender<Task>> {
    let (sender, receiver) = mpsc::channel::<Task>();
    let idle_sender = sender.clone();
    thread::Builder::new().name("guest".into()).stack_size(STACK_BYTES).spawn(move || {
        for task in receiver {
            task();
            let mut idle = lock(&IDLE);
            if idle.len() >= MAX_IDLE {
                return;
            }
            idle.push(idle_sender.clone());
        }
    })?;
    Ok(sender)
}

/// Threads that are parked until a state changes.
#[derive(Default)]
pub struct Waiters(Vec<Thread>);

impl Waiters {
    pub fn add_current(&mut self) {
        let current = thread::current();
        if self.0.iter().all(|waiter| waiter.id() != current.id()) {
            self.0.push(current);
        }
    }

    pub fn wake(&mut self) {
        self.0.drain(..).for_each(|waiter| waiter.unpark());
    }
}
