//! Detects and validates the format of a WebAssembly file without compiling it.

use wasmparser::component_types::{ComponentDefinedType, ComponentEntityType, ComponentValType};
use wasmparser::types::Types;
use wasmparser::{Parser, Payload, Validator};

use super::abi::preview1;
use crate::Format;

const WASI_PACKAGES: [&str; 7] = ["cli", "clocks", "filesystem", "http", "io", "random", "sockets"];
/// The `check` function of `wit/checker`, as [`format_type`] writes it.
const CHECK_SIGNATURE: &str = "({prompt: string, answer: string, case: string, settings: string}) -> \
                     result<{passed: bool, reason: string, score: option<f64>}, string>";

/// Each message completes a sentence that starts with the file's name.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("is not a WebAssembly component or module")]
    NotWasm,
    #[error("is not a valid component: {}", .0.message())]
    Invalid(#[from] wasmparser::BinaryReaderError),
    #[error("is a component that imports {0}, which the sandbox does not provide")]
    ComponentImport(String),
    #[error("is a component whose `check` is not that of skill-forge:checker@0.1")]
    CheckSignature,
    #[error("is a component that exports neither `check` nor wasi:cli/run@0.2")]
    ComponentExport,
    #[error("is a module that imports {0}.{1}, which is not in WASI preview 1")]
    ModuleImport(String, String),
    #[error("is neither a component nor a WASI command: it does not export `_start`")]
    ModuleExport,
}

pub fn detect_format(bytes: &[u8]) -> Result<Format, FormatError> {
    if !bytes.starts_with(b"\0asm") {
        return Err(FormatError::NotWasm);
    }
    let types = Validator::new().validate_all(bytes)?;
    if Parser::is_core_wasm(bytes) {
        return validate_module(&types);
    }
    let (imports, exports) = list_outer_names(bytes)?;
    let is_type = |name: &str| {
        let ty = types.component_item_for_import(name).map(|item| item.ty);
        matches!(ty, Some(ComponentEntityType::Type { .. }))
    };
    if let Some(unknown) = imports.iter().find(|name| !is_type(name) && !is_provided(name)) {
        return Err(FormatError::ComponentImport(unknown.to_string()));
    }
    match types.component_item_for_export("check").map(|item| item.ty) {
        Some(ComponentEntityType::Func(id)) => {
            let parameters = types[id].params.iter().map(|(_, ty)| format_type(&types, Some(*ty)));
            let parameters = parameters.collect::<Vec<_>>().join(", ");
            let signature = format!("({parameters}) -> {}", format_type(&types, types[id].result));
            if signature == CHECK_SIGNATURE { Ok(Format::Checker) } else { Err(FormatError::CheckSignature) }
        }
        _ if exports.iter().any(|name| name.starts_with("wasi:cli/run@0.2.")) => Ok(Format::Command),
        _ => Err(FormatError::ComponentExport),
    }
}

fn validate_module(types: &Types) -> Result<Format, FormatError> {
    let types = types.as_ref();
    let mut imports = types.core_imports().into_iter().flatten();
    if let Some((module, name, _)) = imports.find(|(module, name, _)| !preview1::provides(module, name)) {
        return Err(FormatError::ModuleImport(module.into(), name.into()));
    }
    let has_start = types.core_exports().into_iter().flatten().any(|(name, _)| name == "_start");
    if has_start { Ok(Format::Module) } else { Err(FormatError::ModuleExport) }
}

fn is_provided(import: &str) -> bool {
    let wasi = import.strip_prefix("wasi:").and_then(|rest| rest.split_once('/'));
    wasi.is_some_and(|(package, rest)| WASI_PACKAGES.contains(&package) && rest.contains("@0.2."))
        || import.starts_with("skill-forge:toolbox/system@0.1.")
}

/// The imports and exports of the outermost component.
fn list_outer_names(bytes: &[u8]) -> wasmparser::Result<(Vec<&str>, Vec<&str>)> {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => imports.extend(section),
            Payload::ComponentExportSection(section) if depth == 1 => exports.extend(section),
            _ => {}
        }
    }
    let imports = imports.into_iter().map(|import| Ok(import?.name.name));
    let exports = exports.into_iter().map(|export| Ok(export?.name.name));
    Ok((imports.collect::<wasmparser::Result<_>>()?, exports.collect::<wasmparser::Result<_>>()?))
}

fn format_type(types: &Types, ty: Option<ComponentValType>) -> String {
    let defined = match ty {
        None => return "_".into(),
        Some(ComponentValType::Primitive(primitive)) => return primitive.to_string(),
        Some(ComponentValType::Type(id)) => &types[id],
    };
    match defined {
        ComponentDefinedType::Primitive(primitive) => primitive.to_string(),
        ComponentDefinedType::Record(record) => {
            let fields =
                record.fields.iter().map(|(name, ty)| format!("{name}: {}", format_type(types, Some(*ty))));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        ComponentDefinedType::Option { ty, .. } => format!("option<{}>", format_type(types, Some(*ty))),
        ComponentDefinedType::Result { ok, err, .. } => {
            format!("result<{}, {}>", format_type(types, *ok), format_type(types, *err))
        }
        _ => "?".into(),
    }
}
