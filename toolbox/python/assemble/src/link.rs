//! Gives every function and symbol of the shared libraries its index or address in one module.
//!
//! Once all addresses are known, the libraries' globals become constants and calls between them become direct.
//! The result also owns its memory and table, so a host can map them in place of filling them.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use wasmparser::{ExternalKind, Import, Operator, OperatorsReader};

use crate::library::Library;

/// The stack comes first, so that an overflow traps and cannot reach the data.
pub const STACK_BYTES: u32 = 2 << 20;
pub const PAGE_BYTES: u32 = 1 << 16;

/// As with `ld --wrap`, this library's calls of `name` go to `__wrap_name` where there is one.
const WRAPPED: &str = "libpython3.14.so";

#[derive(Clone, Copy, Debug)]
pub enum Global {
    StackPointer,
    Constant(u32),
}

/// Where one library ended up. `functions` and `globals` are indexed by the library's own numbering.
#[derive(Default)]
pub struct Placement {
    pub first_type: u32,
    pub functions: Vec<u32>,
    pub globals: Vec<Global>,
    /// The functions that only set globals, which linking has already done.
    pub evaluated: Vec<u32>,
    first_function: u32,
    memory_base: u32,
    table_base: u32,
}

#[derive(Default)]
pub struct Linked<'a> {
    pub placements: Vec<Placement>,
    /// What is left for the host, each with its type.
    pub imports: Vec<(Import<'a>, u32)>,
    /// The table, from slot 1: slot 0 is the null pointer.
    pub table: Vec<u32>,
    pub functions: HashMap<&'a str, u32>,
    /// The relocations and constructors to run first, in order.
    pub initialisers: Vec<u32>,
    pub memory: Vec<u8>,
    addresses: HashMap<&'a str, u32>,
}

/// Of two libraries that define a symbol, the earlier wins.
pub fn link<'a>(libraries: &[Library<'a>]) -> Result<Linked<'a>> {
    let mut linked = Linked::default();
    linked.lay_out(libraries)?;
    for (index, library) in libraries.iter().enumerate() {
        linked.resolve_functions(index, library)?;
    }
    for (index, library) in libraries.iter().enumerate() {
        linked.resolve_globals(index, library).with_context(|| format!("cannot link {}", library.name))?;
    }
    for name in ["__wasm_apply_data_relocs", "_initialize", "__wasm_call_ctors"] {
        for (library, placement) in libraries.iter().zip(&linked.placements) {
            let export = library.exports.iter().find(|export| export.name == name);
            linked.initialisers.extend(export.map(|export| placement.functions[export.index as usize]));
        }
    }
    Ok(linked)
}

impl<'a> Linked<'a> {
    fn lay_out(&mut self, libraries: &[Library<'a>]) -> Result<()> {
        let (mut first_type, mut memory_end, mut table_end) = (0, STACK_BYTES, 1);
        for library in libraries {
            let needs = library.needs.context("not a shared library")?;
            let memory_base = memory_end.next_multiple_of(1 << needs.memory_alignment);
            self.placements.push(Placement {
                first_type,
                memory_base,
                table_base: table_end,
                ..Default::default()
            });
            for &(import, ty) in &library.function_imports {
                if import.module != "env" && self.host_function(&import).is_none() {
                    self.imports.push((import, first_type + ty));
                }
            }
            first_type += library.types.len() as u32;
            memory_end = memory_base + needs.memory_size;
            table_end += library.table.len() as u32;
        }

        let mut first_function = self.imports.len() as u32;
        for (library, placement) in libraries.iter().zip(&mut self.placements) {
            placement.first_function = first_function;
            for export in &library.exports {
                if export.kind == ExternalKind::Func {
                    let own = export.index.checked_sub(library.function_imports.len() as u32);
                    self.functions.entry(export.name).or_insert(first_function + own.context("a re-export")?);
                } else if export.kind == ExternalKind::Global {
                    let global = &library.globals[export.index as usize - library.global_imports.len()];
                    let offset = value_of(global.get_operators_reader(), library, placement)?;
                    self.addresses.entry(export.name).or_insert(placement.memory_base + offset);
                }
            }
            first_function += library.bodies.len() as u32;
        }

        let heap_base = memory_end.next_multiple_of(16);
        let heap_end = heap_base.next_multiple_of(PAGE_BYTES) + PAGE_BYTES;
        self.memory = vec![0; heap_end as usize];
        self.addresses.extend([
            ("__stack_low", 0),
            ("__stack_high", STACK_BYTES),
            ("__heap_base", heap_base),
            ("__heap_end", heap_end),
        ]);
        Ok(())
    }

    fn host_function(&self, import: &Import) -> Option<u32> {
        let same = |(known, _): &(Import, u32)| (known.module, known.name) == (import.module, import.name);
        self.imports.iter().position(same).map(|index| index as u32)
    }

    fn wrapper(&self, library: &Library, name: &str) -> Option<u32> {
        self.functions.get(format!("__wrap_{name}").as_str()).copied().filter(|_| library.name == WRAPPED)
    }

    fn function(&self, library: &Library, name: &str) -> Result<u32> {
        let found = self.wrapper(library, name).or_else(|| self.functions.get(name).copied());
        found.with_context(|| format!("{} needs {name}, which no library defines", library.name))
    }

    fn resolve_functions(&mut self, index: usize, library: &Library) -> Result<()> {
        let mut functions = Vec::new();
        for (import, _) in &library.function_imports {
            functions
                .push(self.host_function(import).map_or_else(|| self.function(library, import.name), Ok)?);
        }
        let first = self.placements[index].first_function;
        functions.extend(first..first + library.bodies.len() as u32);
        for export in &library.exports {
            if let Some(wrapper) = self.wrapper(library, export.name) {
                functions[export.index as usize] = wrapper;
            }
        }
        self.table.extend(library.table.iter().map(|&function| functions[function as usize]));
        self.placements[index].functions = functions;
        Ok(())
    }

    fn resolve_globals(&mut self, index: usize, library: &Library) -> Result<()> {
        for import in &library.global_imports {
            let global = match (import.module, import.name) {
                ("env", "__stack_pointer") => Global::StackPointer,
                ("env", "__memory_base") => Global::Constant(self.placements[index].memory_base),
                ("env", "__table_base") => Global::Constant(self.placements[index].table_base),
                ("GOT.func", name) => Global::Constant(self.slot(self.function(library, name)?)),
                ("GOT.mem", name) if self.addresses.contains_key(name) => {
                    Global::Constant(self.addresses[name])
                }
                (module, name) => bail!("no library defines {module}.{name}"),
            };
            self.placements[index].globals.push(global);
        }
        let placement = &mut self.placements[index];
        for global in &library.globals {
            let value = value_of(global.get_operators_reader(), library, placement)?;
            placement.globals.push(Global::Constant(value));
        }
        if let Some(start) = library.start {
            evaluate_function(start, library, placement)?;
        }
        for (offset, bytes) in &library.data {
            let address = value_of(offset.get_operators_reader(), library, placement)? as usize;
            self.memory[address..address + bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }

    /// A function has one slot, because C compares function pointers.
    fn slot(&mut self, function: u32) -> u32 {
        let position = self.table.iter().position(|&known| known == function).unwrap_or_else(|| {
            self.table.push(function);
            self.table.len() - 1
        });
        position as u32 + 1
    }
}

fn value_of(code: OperatorsReader, library: &Library, placement: &mut Placement) -> Result<u32> {
    evaluate(code, library, placement)?.context("an expression has no value")
}

fn evaluate_function(function: u32, library: &Library, placement: &mut Placement) -> Result<()> {
    placement.evaluated.push(function);
    evaluate(library.body(function)?.get_operators_reader()?, library, placement).map(drop)
}

/// Runs the address arithmetic that LLVM puts in initial values and start functions.
fn evaluate(code: OperatorsReader, library: &Library, placement: &mut Placement) -> Result<Option<u32>> {
    let mut stack = Vec::new();
    for operator in code {
        match (operator?, &stack[..]) {
            (Operator::I32Const { value }, _) => stack.push(value as u32),
            (Operator::GlobalGet { global_index }, _) => match placement.globals[global_index as usize] {
                Global::Constant(value) => stack.push(value),
                Global::StackPointer => bail!("the stack pointer is not a constant"),
            },
            (Operator::GlobalSet { global_index }, &[value]) => {
                placement.globals[global_index as usize] = Global::Constant(value);
                stack.clear();
            }
            (Operator::I32Add, &[.., left, right]) => {
                stack.truncate(stack.len() - 2);
                stack.push(left.wrapping_add(right));
            }
            // Memory starts as zeros.
            (Operator::MemoryFill { .. }, &[_, 0, _]) => stack.clear(),
            (Operator::Call { function_index }, &[]) => {
                evaluate_function(function_index, library, placement)?
            }
            (Operator::End, _) => {}
            (other, _) => bail!("cannot evaluate {other:?} while linking"),
        }
    }
    Ok(stack.pop())
}
