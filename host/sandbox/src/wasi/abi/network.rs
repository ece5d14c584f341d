//! Stubs for `wasi:sockets` and `wasi:http`, which language runtimes import even if unused. There is no network access.

use std::borrow::Cow;

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Linker, LinkerInstance, Resource, ResourceType, Val};
use wasmtime::{Result, bail};

use super::Guest;

/// Resources of `wasi:io` that the network interfaces re-export.
const IO_RESOURCES: [&str; 5] = ["pollable", "input-stream", "output-stream", "error", "io-error"];

/// The type of every network resource. Only a `network` is ever created, and it grants no access.
struct Stub;

/// Returns `linker` with a stub for each network function and resource that `component` imports.
pub fn link_stubs<'a>(linker: &'a Linker<Guest>, component: &Component) -> Result<Cow<'a, Linker<Guest>>> {
    let (mut linker, engine, ty) = (Cow::Borrowed(linker), component.engine(), component.component_type());
    let is_network = |name: &str| name.starts_with("wasi:sockets/") || name.starts_with("wasi:http/");
    for (name, import) in ty.imports(engine).filter(|(name, _)| is_network(name)) {
        let ComponentItem::ComponentInstance(import) = import.ty else { continue };
        let mut interface = linker.to_mut().instance(name)?;
        for (name, item) in import.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) if !IO_RESOURCES.contains(&name) => {
                    interface.resource(name, ResourceType::host::<Stub>(), |_, _| Ok(()))?;
                }
                ComponentItem::ComponentFunc(_) => link_function(&mut interface, name)?,
                _ => {}
            }
        }
    }
    Ok(linker)
}

fn link_function(interface: &mut LinkerInstance<Guest>, name: &str) -> Result<()> {
    match name {
        "instance-network" => interface.func_wrap(name, |_, ()| Ok((Resource::<Stub>::new_own(0),))),
        "create-tcp-socket" | "create-udp-socket" | "resolve-addresses" => {
            interface.func_new(name, |_, _, _, results| {
                results.fill(Val::Result(Err(Some(Box::new(Val::Enum("access-denied".into()))))));
                Ok(())
            })
        }
        _ => interface.func_new(name, |_, _, _, _| bail!("the sandbox has no network")),
    }
}
