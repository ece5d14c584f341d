//! Starts CPython once, in an interpreter, and keeps its memory.
//!
//! No clock, file or random source of the build machine is visible, so every build gives the same snapshot.

use anyhow::{Context, Result, ensure};
use wasmi::{Caller, Config, Engine, Error, Extern, ExternType, Linker, Module, Store, Val};

use crate::sources::Files;

/// `initialisers` are names that `wasm` exports, besides `malloc`, `bundle_file` and `prepare`.
pub fn take(wasm: &[u8], initialisers: &[String], files: &Files) -> Result<Vec<u8>> {
    let engine =
        Engine::new(Config::default().set_max_recursion_depth(100_000).set_max_stack_height(64 << 20));
    let module = Module::new(&engine, wasm)?;
    let mut linker = Linker::new(&engine);
    for import in module.imports() {
        if let ExternType::Func(ty) = import.ty() {
            let name = format!("{}#{}", import.module(), import.name());
            linker.func_new(
                import.module(),
                import.name(),
                ty.clone(),
                move |caller, arguments, results| answer(&name, caller, arguments, results),
            )?;
        }
    }
    let mut store = Store::new(&engine, ());
    let instance = linker.instantiate_and_start(&mut store, &module)?;
    let memory = instance.get_memory(&store, "memory").context("no memory")?;
    for name in initialisers {
        instance.get_typed_func::<(), ()>(&store, name)?.call(&mut store, ())?;
    }

    let malloc = instance.get_typed_func::<u32, u32>(&store, "malloc")?;
    let bundle_file = instance.get_typed_func::<(u32, u32, u32), ()>(&store, "bundle_file")?;
    for (path, contents) in files {
        let entry = [path.as_bytes(), contents].concat();
        let address = malloc.call(&mut store, entry.len() as u32)?;
        memory.data_mut(&mut store)[address as usize..][..entry.len()].copy_from_slice(&entry);
        bundle_file.call(&mut store, (address, path.len() as u32, contents.len() as u32))?;
    }
    let status = instance.get_typed_func::<(), i32>(&store, "prepare")?.call(&mut store, ())?;
    ensure!(status == 0, "CPython did not start");
    Ok(memory.data(&store).to_vec())
}

/// The host as the snapshot sees it: no environment, zeros for time and chance, and a way to print errors.
fn answer(name: &str, mut caller: Caller<()>, arguments: &[Val], results: &mut [Val]) -> Result<(), Error> {
    let export = |name| caller.get_export(name).expect("`take` has found it");
    let (Extern::Memory(memory), Extern::Func(malloc)) = (export("memory"), export("malloc")) else {
        return Err(Error::new("the module has the wrong exports"));
    };
    let argument = |index: usize| arguments[index].i32().unwrap_or_default() as usize;
    if name == "wasi:random/random@0.2.0#get-random-bytes" {
        let length = arguments[0].i64().unwrap_or_default() as u32;
        let address = malloc.typed::<u32, u32>(&caller)?.call(&mut caller, length)?;
        let memory = memory.data_mut(&mut caller);
        memory[address as usize..][..length as usize].fill(0);
        memory[argument(1)..][..8].copy_from_slice([address, length].map(u32::to_le_bytes).as_flattened());
        return Ok(());
    }
    let memory = memory.data_mut(&mut caller);
    match name {
        "wasi:cli/environment@0.2.0#get-environment" => memory[argument(0)..][..8].fill(0),
        "wasi:clocks/wall-clock@0.2.0#now" => memory[argument(0)..][..12].fill(0),
        "wasi:clocks/monotonic-clock@0.2.0#now" => results[0] = Val::I64(0),
        "skill-forge:toolbox/system@0.1.0#write" => {
            eprint!("{}", String::from_utf8_lossy(&memory[argument(1)..][..argument(2)]));
            memory[argument(3)] = 0;
        }
        _ => return Err(Error::new(format!("{name} was called before the snapshot"))),
    }
    Ok(())
}
