//! Reads one shared library, as the WebAssembly dynamic-linking convention lays it out.

use anyhow::{Context, Result, bail};
use wasmparser::{
    ConstExpr, DataKind, Dylink0Subsection, ElementItems, ElementKind, Export, FuncType, FunctionBody,
    Import, KnownCustom, MemInfo, Parser, Payload, TypeRef,
};

#[derive(Default)]
pub struct Library<'a> {
    pub name: &'a str,
    pub needs: Option<MemInfo>,
    pub types: Vec<FuncType>,
    /// Each with its type.
    pub function_imports: Vec<(Import<'a>, u32)>,
    pub global_imports: Vec<Import<'a>>,
    pub function_types: Vec<u32>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub globals: Vec<ConstExpr<'a>>,
    pub exports: Vec<Export<'a>>,
    pub start: Option<u32>,
    /// The functions that fill this library's part of the table.
    pub table: Vec<u32>,
    pub data: Vec<(ConstExpr<'a>, &'a [u8])>,
    /// The custom sections that describe its WIT imports and exports.
    pub interfaces: Vec<(&'a str, &'a [u8])>,
}

impl<'a> Library<'a> {
    pub fn parse(name: &'a str, wasm: &'a [u8]) -> Result<Self> {
        let mut library = Library { name, ..Default::default() };
        for payload in Parser::new(0).parse_all(wasm) {
            library.add(payload?).with_context(|| format!("cannot read {name}"))?;
        }
        Ok(library)
    }

    /// The body of one of its own functions, by the library's numbering.
    pub fn body(&self, function: u32) -> Result<&FunctionBody<'a>> {
        let own = (function as usize).checked_sub(self.function_imports.len());
        own.and_then(|index| self.bodies.get(index)).context("an imported function has no body")
    }

    fn add(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                self.types = types.into_iter_err_on_gc_types().collect::<Result<_, _>>()?;
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    match import.ty {
                        TypeRef::Func(ty) => self.function_imports.push((import, ty)),
                        TypeRef::Global(_) => self.global_imports.push(import),
                        TypeRef::Memory(_) | TypeRef::Table(_) => {}
                        other => bail!("unexpected import {other:?}"),
                    }
                }
            }
            Payload::FunctionSection(types) => {
                self.function_types = types.into_iter().collect::<Result<_, _>>()?;
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    self.globals.push(global?.init_expr);
                }
            }
            Payload::ExportSection(exports) => {
                self.exports = exports.into_iter().collect::<Result<_, _>>()?
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(elements) => {
                for element in elements {
                    let element = element?;
                    match (element.kind, element.items) {
                        (ElementKind::Active { .. }, ElementItems::Functions(items))
                            if self.table.is_empty() =>
                        {
                            self.table = items.into_iter().collect::<Result<_, _>>()?;
                        }
                        _ => bail!("expected a single list of functions for the table"),
                    }
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let DataKind::Active { offset_expr, .. } = segment.kind else {
                        bail!("unexpected passive data");
                    };
                    self.data.push((offset_expr, segment.data));
                }
            }
            Payload::CodeSectionEntry(body) => self.bodies.push(body),
            Payload::CustomSection(section) => {
                if section.name().starts_with("component-type") {
                    self.interfaces.push((section.name(), section.data()));
                } else if let KnownCustom::Dylink0(parts) = section.as_known() {
                    for part in parts {
                        if let Dylink0Subsection::MemInfo(needs) = part? {
                            self.needs = Some(needs);
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}
