//! Writes the linked libraries as one module.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{
    BlockType, CodeSection, ConstExpr, CustomSection, DataSection, ElementSection, Elements, Encode,
    EntityType, ExportKind, ExportSection, FunctionSection, GlobalSection, GlobalType, ImportSection,
    Instruction, MemorySection, MemoryType, Module, RefType, TableSection, TableType, TypeSection, ValType,
};
use wasmparser::{FunctionBody, Operator};

use crate::library::Library;
use crate::link::{Global, Linked, PAGE_BYTES, Placement, STACK_BYTES};

/// All functions, renumbered.
pub fn code(libraries: &[Library], linked: &Linked) -> Result<CodeSection> {
    let mut code = CodeSection::new();
    for (library, placement) in libraries.iter().zip(&linked.placements) {
        for (index, body) in (library.function_imports.len() as u32..).zip(&library.bodies) {
            if placement.evaluated.contains(&index) {
                const NO_LOCALS_AND_END: [u8; 2] = [0x00, 0x0b];
                code.raw(&NO_LOCALS_AND_END);
            } else {
                code.raw(&relocate(body, placement)?);
            }
        }
    }
    Ok(code)
}

/// Copies a function, writing anew only the instructions that hold an index.
fn relocate(body: &FunctionBody, placement: &Placement) -> Result<Vec<u8>> {
    let (bytes, origin) = (body.as_bytes(), body.range().start);
    let block = |ty| BlockType::FunctionType(placement.first_type + ty);
    let mut operators = body.get_operators_reader()?;
    let mut output = Vec::with_capacity(bytes.len());
    let mut copied = 0;
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        let replacement = match operator {
            Operator::Call { function_index } => {
                Instruction::Call(placement.functions[function_index as usize])
            }
            Operator::CallIndirect { type_index, .. } => {
                Instruction::CallIndirect { type_index: placement.first_type + type_index, table_index: 0 }
            }
            Operator::GlobalGet { global_index } => match placement.globals[global_index as usize] {
                Global::StackPointer => Instruction::GlobalGet(0),
                Global::Constant(value) => Instruction::I32Const(value as i32),
            },
            Operator::GlobalSet { global_index } => {
                let global = placement.globals[global_index as usize];
                ensure!(
                    matches!(global, Global::StackPointer),
                    "a global other than the stack pointer changes"
                );
                Instruction::GlobalSet(0)
            }
            Operator::Block { blockty: wasmparser::BlockType::FuncType(ty) } => Instruction::Block(block(ty)),
            Operator::Loop { blockty: wasmparser::BlockType::FuncType(ty) } => Instruction::Loop(block(ty)),
            Operator::If { blockty: wasmparser::BlockType::FuncType(ty) } => Instruction::If(block(ty)),
            _ => continue,
        };
        output.extend_from_slice(&bytes[copied..(offset - origin) as usize]);
        replacement.encode(&mut output);
        copied = (operators.original_position() - origin) as usize;
    }
    output.extend_from_slice(&bytes[copied..]);
    Ok(output)
}

/// A module that starts with `linked.memory`, and exports it along with `functions`.
pub fn module(
    libraries: &[Library],
    linked: &Linked,
    code: &CodeSection,
    functions: &[(&str, u32)],
) -> Result<Vec<u8>> {
    let mut module = Module::new();

    let mut types = TypeSection::new();
    for ty in libraries.iter().flat_map(|library| &library.types) {
        types.ty().func_type(&RoundtripReencoder.func_type(ty.clone())?);
    }
    module.section(&types);

    let mut imports = ImportSection::new();
    for (import, ty) in &linked.imports {
        imports.import(import.module, import.name, EntityType::Function(*ty));
    }
    module.section(&imports);

    let mut signatures = FunctionSection::new();
    for (library, placement) in libraries.iter().zip(&linked.placements) {
        for ty in &library.function_types {
            signatures.function(placement.first_type + ty);
        }
    }
    module.section(&signatures);

    let slots = linked.table.len() as u64 + 1;
    module.section(TableSection::new().table(TableType {
        element_type: RefType::FUNCREF,
        table64: false,
        minimum: slots,
        maximum: Some(slots),
        shared: false,
    }));
    module.section(MemorySection::new().memory(MemoryType {
        minimum: linked.memory.len() as u64 / u64::from(PAGE_BYTES),
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    }));
    let stack_top = ConstExpr::i32_const(STACK_BYTES as i32);
    let stack_pointer = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
    module.section(GlobalSection::new().global(stack_pointer, &stack_top));

    let mut exports = ExportSection::new();
    exports.export("memory", ExportKind::Memory, 0);
    for &(name, function) in functions {
        exports.export(name, ExportKind::Func, function);
    }
    module.section(&exports);

    let table = Elements::Functions(Cow::Borrowed(&linked.table));
    module.section(ElementSection::new().active(None, &ConstExpr::i32_const(1), table));
    module.section(code);
    // One dense segment, which the host can map copy-on-write.
    let data = linked.memory[STACK_BYTES as usize..].iter().copied();
    module.section(DataSection::new().active(0, &stack_top, data));
    for &(name, data) in libraries.iter().flat_map(|library| &library.interfaces) {
        module.section(&CustomSection { name: name.into(), data: data.into() });
    }
    Ok(module.finish())
}
