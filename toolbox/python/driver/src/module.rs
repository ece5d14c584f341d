//! The `_system` module, through which `_toolbox` reaches the host. `_system.pyi` gives its types.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{null, null_mut};

use crate::errors::{self, Result};
use crate::python::*;
use crate::{descriptors, paths};

/// A `bytes` argument without NUL.
type Text = *const c_char;

trait ToPython {
    unsafe fn to_python(self) -> *mut Object;
}

macro_rules! to_python {
    ($($value:ident: $type:ty => $format:literal $(, $part:expr)*;)*) => {$(
        impl ToPython for $type {
            unsafe fn to_python(self) -> *mut Object {
                let $value = self;
                unsafe { Py_BuildValue($format.as_ptr() $(, $part)*) }
            }
        }
    )*};
}

to_python! {
    _nothing: () => c"";
    number: c_int => c"i", number;
    pair: (c_int, c_int) => c"ii", pair.0, pair.1;
    bytes: Vec<u8> => c"y#", bytes.as_ptr(), bytes.len();
}

impl<T: ToPython> ToPython for Result<T> {
    unsafe fn to_python(self) -> *mut Object {
        match self {
            Ok(value) => unsafe { value.to_python() },
            Err(error) => {
                errors::set(error);
                unsafe { PyErr_SetFromErrno(PyExc_OSError) }
            }
        }
    }
}

impl ToPython for *mut Object {
    unsafe fn to_python(self) -> *mut Object {
        self
    }
}

/// Each function has its name, its parameters, their format for `PyArg_ParseTuple`, and its body.
macro_rules! functions {
    ($($name:literal($($parameter:ident: $type:ty),*) $format:literal => $body:expr;)*) => {
        vec![$({
            unsafe extern "C" fn call(_module: *mut Object, arguments: *mut Object) -> *mut Object {
                unsafe {
                    $(let mut $parameter: $type = std::mem::zeroed();)*
                    if PyArg_ParseTuple(arguments, $format.as_ptr() $(, &raw mut $parameter)*) == 0 {
                        return null_mut();
                    }
                    $body.to_python()
                }
            }
            MethodDef { name: $name.as_ptr(), function: Some(call), flags: METH_VARARGS, doc: null() }
        }),*]
    };
}

pub unsafe fn register() {
    let mut functions = functions! {
        c"arguments"() c"" => join(system::arguments());
        c"environment"() c"" => join(system::environment());
        c"gap"(what: Text) c"s" => system::gap(&CStr::from_ptr(what).to_string_lossy());
        c"exit"(status: c_int) c"i" => system::exit(status as u8);
        c"configure"(name: Text, value: *mut Object) c"sO" =>
            if PyConfig_Set(name, value) == 0 { ().to_python() } else { null_mut() };

        c"set_current_directory"(path: Text) c"y" => paths::set_current_directory(bytes(path));
        c"set_mode"(path: Text, mode: u32) c"yI" => system::set_mode(bytes(path), mode & 0o7777);
        c"umask"(mask: u32) c"I" => system::umask(Some(mask & 0o777)) as c_int;

        c"pipe"() c"" => descriptors::pipe();
        c"duplicate"(fd: c_int, target: c_int) c"ii" => descriptors::duplicate(fd, (target >= 0).then_some(target));
        c"path_of"(fd: c_int) c"i" => descriptors::path(fd);
        c"any_writable"() c"" => c_int::from(descriptors::any_writable());

        c"locate"(program: Text, path: Text, directory: Text) c"yyy" =>
            system::locate(bytes(program), bytes(path), bytes(directory)).ok_or(system::errno::ENOENT);
        c"spawn"(
            program: Text, directory: Text, argv: *const u8, argv_length: usize, env: *const u8, env_length: usize,
            fds: *const u8, fds_length: usize
        ) c"yyy#y#y#" => {
            use std::slice::from_raw_parts;
            let (argv, env) = (split(from_raw_parts(argv, argv_length)), split(from_raw_parts(env, env_length)));
            spawn(bytes(program), bytes(directory), argv, env, from_raw_parts(fds, fds_length))
        };
        c"wait"(pid: u32, block: c_int) c"Ip" =>
            system::wait(pid, block != 0).map(|status| status.map_or(-1, c_int::from));
        c"kill"(pid: u32, signal: u8) c"Ib" => system::kill(pid, signal);
    };
    functions.push(MethodDef { name: null(), function: None, flags: 0, doc: null() });
    unsafe { PyModule_AddFunctions(PyImport_AddModule(c"_system".as_ptr()), functions.leak().as_mut_ptr()) };
}

unsafe fn bytes<'a>(text: Text) -> &'a [u8] {
    unsafe { CStr::from_ptr(text) }.to_bytes()
}

/// A list crosses as one `bytes`, with a NUL after each item.
fn join(items: Vec<Vec<u8>>) -> Vec<u8> {
    items.into_iter().flat_map(|item| item.into_iter().chain([0])).collect()
}

fn split(joined: &[u8]) -> Vec<Vec<u8>> {
    joined.split_inclusive(|&byte| byte == 0).map(|item| item[..item.len() - 1].to_vec()).collect()
}

/// `fds` holds pairs of 16-bit numbers: the child's descriptor, then ours.
fn spawn(
    program: &[u8],
    directory: &[u8],
    argv: Vec<Vec<u8>>,
    env: Vec<Vec<u8>>,
    fds: &[u8],
) -> Result<c_int> {
    let pair = |&[a, b, c, d]: &[u8; 4]| {
        let ours = descriptors::host(u16::from_le_bytes([c, d]).into()).ok()?;
        Some((u16::from_le_bytes([a, b]).into(), ours))
    };
    let fds = fds.as_chunks().0.iter().filter_map(pair).collect();
    let command = system::Command {
        program: program.to_vec(),
        argv,
        env,
        cwd: directory.to_vec(),
        fds,
        timeout_ms: None,
    };
    system::spawn(&command).map(|pid| pid as c_int)
}
