//! The interfaces that guests import, and the entry points that the host calls.
//!
//! WASI is implemented over the kernel, because wasmtime-wasi has no quotas, modes or pipes.

mod basics;
mod filesystem;
mod names;
mod network;
pub mod preview1;
mod streams;
mod system;

use std::sync::OnceLock;
use std::sync::mpsc::Sender;

use wasmtime::component::{
    Component, ComponentNamedList, InstancePre, Lift, Linker, LinkerInstance, Lower, Resource, ResourceTable,
    ResourceType,
};
use wasmtime::{Engine, Module, ResourceLimiter, Result, Store, UpdateDeadline, bail, format_err};

use self::names::NameCodec;
use super::kernel::Process;
use crate::{CheckerAttempt, CheckerVerdict};

/// The linker matches by semver, so a guest built for any 0.2 release links if it imports only these functions.
const WASI_VERSION: &str = "0.2.12";
/// The exit status of a program that traps, as for SIGABRT.
const CRASHED: u8 = 134;
const MAX_RESOURCES: usize = 20_000;

/// The state of one instance.
pub struct Guest {
    process: Process,
    table: ResourceTable,
    names: NameCodec,
    preview1: preview1::Preview1State,
}

/// A program that is compiled and linked.
#[derive(Clone)]
pub enum Image {
    Module(wasmtime::InstancePre<Guest>),
    Component(InstancePre<Guest>),
}

pub enum EntryPoint {
    Command,
    Check(CheckerAttempt, Sender<Result<CheckerVerdict, String>>),
}

#[derive(Default)]
pub struct Linkers(OnceLock<Linker<Guest>>);

impl Linkers {
    pub fn link_module(&self, module: &Module) -> Result<Image> {
        preview1::create_linker(module.engine())?.instantiate_pre(module).map(Image::Module)
    }

    pub fn link_component(&self, component: &Component) -> Result<Image> {
        let create = || create_linker(component.engine()).expect("each name is defined once");
        let linker = network::link_stubs(self.0.get_or_init(create), component)?;
        linker.instantiate_pre(component).map(Image::Component)
    }
}

fn create_linker(engine: &Engine) -> Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    basics::link_cli(&mut linker)?;
    basics::link_clocks(&mut linker)?;
    basics::link_random(&mut linker)?;
    streams::link(&mut linker)?;
    filesystem::link(&mut linker)?;
    system::link(&mut linker)?;
    Ok(linker)
}

/// Runs `process` until it exits. Called on the process's own thread.
pub fn run(mut process: Process, entry: EntryPoint) {
    let Some(program) = process.load_program() else { return process.end(CRASHED) };
    let mut table = ResourceTable::new();
    table.set_max_capacity(MAX_RESOURCES);
    let guest = Guest { process, table, names: NameCodec::default(), preview1: Default::default() };
    let mut store = Store::new(&program.engine, guest);
    store.limiter(|guest| guest);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| match store.data().process.tick() {
        Ok(()) => Ok(UpdateDeadline::Continue(1)),
        Err(_) => bail!("stopped"),
    });
    let result = store.data().check_running().and_then(|()| enter(&mut store, &program.image, entry));
    let guest = store.data_mut();
    guest.names.flush(&guest.process);
    let status = guest.process.exit_status();
    let status = status.unwrap_or_else(|| result.unwrap_or_else(|error| guest.report_crash(&error)));
    guest.table = ResourceTable::new();
    // Ends the process before `store` is dropped, so that no waiter is delayed by unmapping its memory.
    guest.process.end(status);
}

fn enter(store: &mut Store<Guest>, image: &Image, entry: EntryPoint) -> Result<u8> {
    let instance_pre = match image {
        Image::Module(instance_pre) => return preview1::enter(store, instance_pre),
        Image::Component(instance_pre) => instance_pre,
    };
    let instance = instance_pre.instantiate(&mut *store)?;
    match entry {
        EntryPoint::Command => {
            let name = format!("wasi:cli/run@{WASI_VERSION}");
            let interface = instance.get_export_index(&mut *store, None, &name);
            let run = instance.get_export_index(&mut *store, interface.as_ref(), "run");
            let run = run.ok_or_else(|| format_err!("it does not export wasi:cli/run"))?;
            let run = instance.get_typed_func::<(), (Result<(), ()>,)>(&mut *store, run)?;
            Ok(run.call(store, ())?.0.is_err().into())
        }
        EntryPoint::Check(attempt, sender) => {
            let check = instance.get_typed_func(&mut *store, "check")?;
            let (result,) = check.call(store, (attempt,))?;
            sender.send(result)?;
            Ok(0)
        }
    }
}

impl Guest {
    /// Traps if the guest has exited or been killed. Every host call ends with this check.
    fn check_running(&self) -> Result<()> {
        if self.process.exit_status().is_some() { bail!("stopped") } else { Ok(()) }
    }

    fn report_crash(&self, error: &wasmtime::Error) -> u8 {
        let name = String::from_utf8_lossy(self.process.arguments.first().map_or(&[], Vec::as_slice));
        let message = format!("{name} crashed: {}", error.root_cause());
        self.process.kernel.report_gap(&message);
        if let Ok(stderr) = self.process.stream(2) {
            let _ = stderr.write(&self.process, format!("{message}\n").as_bytes());
        }
        CRASHED
    }

    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        // An embedded program's initial memory is free: it is an untouched stack, and data that instances share.
        if current > 0 || !self.process.program.0.embedded {
            let _ = self.process.reserve_memory((desired - current).saturating_mul(unit) as u64);
        }
        self.check_running().map(|()| true)
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
    }

    fn instances(&self) -> usize {
        256
    }

    fn tables(&self) -> usize {
        32
    }

    fn memories(&self) -> usize {
        8
    }
}

/// A builder for one WASI interface.
struct Interface<'a>(LinkerInstance<'a, Guest>);

impl<'a> Interface<'a> {
    fn new(linker: &'a mut Linker<Guest>, name: &str) -> Result<Self> {
        linker.instance(&format!("wasi:{name}@{WASI_VERSION}")).map(Self)
    }

    fn define<P, R>(&mut self, name: &str, call: fn(&mut Guest, P) -> Result<R>) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: Lower + 'static,
    {
        self.0.func_wrap(name, move |mut store, parameters| {
            let result = call(store.data_mut(), parameters)?;
            store.data().check_running().map(|()| (result,))
        })
    }

    /// Defines a function that has no result.
    fn define_void<P>(&mut self, name: &str, call: fn(&mut Guest, P) -> Result<()>) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
    {
        self.0.func_wrap(name, move |mut store, parameters| {
            call(store.data_mut(), parameters)?;
            store.data().check_running()
        })
    }

    fn resource<T: Send + 'static>(&mut self, name: &str) -> Result<()> {
        self.0.resource(name, ResourceType::host::<T>(), |mut store, index| {
            store.data_mut().table.delete(Resource::<T>::new_own(index))?;
            Ok(())
        })
    }
}
