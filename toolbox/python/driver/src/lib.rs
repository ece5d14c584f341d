//! The Rust half of python3. `prepare` runs at build time, before the snapshot, and `run` for each command.
//!
//! CPython's calls of a C function go to the `__wrap_` function of that name here, where there is one.
//! Those have the contract of the function that they replace.

mod allocator;
mod bundle;
mod descriptors;
mod errors;
mod module;
mod paths;
mod platform;
mod python;

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};

use crate::python::*;

wit_bindgen::generate!({
    inline: "package wasi:cli@0.2.0; interface run { run: func() -> result; } world python { export run; }",
});

static LIVE: AtomicBool = AtomicBool::new(false);
static START: AtomicPtr<Object> = AtomicPtr::new(null_mut());
static FINISH: AtomicPtr<Object> = AtomicPtr::new(null_mut());

/// False before the snapshot, when there is no host to call.
fn is_live() -> bool {
    LIVE.load(Relaxed)
}

const NUMBERS: [(&CStr, i64); 10] = [
    (c"isolated", 0),
    (c"safe_path", 0),
    (c"utf8_mode", 1),
    // A recorded session is replayed against the order of sets, so it must never change.
    (c"use_hash_seed", 1),
    (c"hash_seed", 0),
    (c"write_bytecode", 0),
    (c"module_search_paths_set", 1),
    (c"pathconfig_warnings", 0),
    // `_toolbox` imports `site` once it has set the platform.
    (c"site_import", 0),
    (c"install_signal_handlers", 0),
];
const TEXTS: [(&CStr, &CStr); 2] = [(c"executable", c"/usr/bin/python3"), (c"home", c"/usr")];

/// Starts the interpreter and imports `_toolbox`. Returns 0 on success.
#[unsafe(no_mangle)]
unsafe extern "C" fn prepare() -> i32 {
    descriptors::adopt([0, 1, 2]);
    // SAFETY: this follows CPython's embedding API, with static strings.
    unsafe {
        let config = PyInitConfig_Create();
        let mut failed = 0;
        for (name, value) in NUMBERS {
            failed |= PyInitConfig_SetInt(config, name.as_ptr(), value);
        }
        for (name, value) in TEXTS {
            failed |= PyInitConfig_SetStr(config, name.as_ptr(), value.as_ptr());
        }
        let library = c"/usr/lib/python3.14".as_ptr();
        failed |= PyInitConfig_SetStrList(config, c"module_search_paths".as_ptr(), 1, &library);
        if failed != 0 || Py_InitializeFromInitConfig(config) != 0 {
            let mut reason = c"".as_ptr();
            PyInitConfig_GetError(config, &mut reason);
            let _ = system::write(2, CStr::from_ptr(reason).to_bytes());
            return 1;
        }
        module::register();
        let toolbox = PyImport_ImportModule(c"_toolbox".as_ptr());
        if toolbox.is_null() {
            PyErr_Print();
            return 1;
        }
        START.store(PyObject_GetAttrString(toolbox, c"start".as_ptr()), Relaxed);
        FINISH.store(PyObject_GetAttrString(toolbox, c"finish".as_ptr()), Relaxed);
    }
    allocator::forget_free_blocks();
    0
}

struct Python;
export!(Python);

impl exports::wasi::cli::run::Guest for Python {
    /// The program is called from here, so that none of our frames is on its stack.
    fn run() -> Result<(), ()> {
        LIVE.store(true, Relaxed);
        descriptors::adopt(system::descriptors());
        // SAFETY: `prepare` has set both functions, and a null result is never called.
        unsafe {
            let program = PyObject_CallNoArgs(START.load(Relaxed));
            if !program.is_null() {
                PyObject_CallNoArgs(program);
                Py_DecRef(program);
            }
            let error = PyErr_GetRaisedException();
            // `finish` takes the error out of the list, so that it can free the program's frames.
            let errors = if error.is_null() {
                Py_BuildValue(c"[]".as_ptr())
            } else {
                Py_BuildValue(c"[N]".as_ptr(), error)
            };
            PyObject_CallOneArg(FINISH.load(Relaxed), errors);
            PyErr_Print();
        }
        Err(())
    }
}
