//! The part of CPython's C API that the driver uses.

use std::ffi::{c_char, c_int, c_void};

pub type Object = c_void;
pub type Config = c_void;
pub type Function = unsafe extern "C" fn(module: *mut Object, arguments: *mut Object) -> *mut Object;

pub const METH_VARARGS: c_int = 1;

#[repr(C)]
pub struct MethodDef {
    pub name: *const c_char,
    pub function: Option<Function>,
    pub flags: c_int,
    pub doc: *const c_char,
}

unsafe extern "C" {
    pub static PyExc_OSError: *mut Object;

    pub fn PyInitConfig_Create() -> *mut Config;
    pub fn PyInitConfig_SetInt(config: *mut Config, name: *const c_char, value: i64) -> c_int;
    pub fn PyInitConfig_SetStr(config: *mut Config, name: *const c_char, value: *const c_char) -> c_int;
    pub fn PyInitConfig_SetStrList(
        config: *mut Config,
        name: *const c_char,
        length: usize,
        items: *const *const c_char,
    ) -> c_int;
    pub fn PyInitConfig_GetError(config: *mut Config, message: *mut *const c_char) -> c_int;
    pub fn Py_InitializeFromInitConfig(config: *mut Config) -> c_int;
    pub fn PyConfig_Set(name: *const c_char, value: *mut Object) -> c_int;

    pub fn PyImport_AddModule(name: *const c_char) -> *mut Object;
    pub fn PyImport_ImportModule(name: *const c_char) -> *mut Object;
    pub fn PyModule_AddFunctions(module: *mut Object, functions: *mut MethodDef) -> c_int;

    pub fn PyObject_GetAttrString(object: *mut Object, name: *const c_char) -> *mut Object;
    pub fn PyObject_CallNoArgs(callable: *mut Object) -> *mut Object;
    pub fn PyObject_CallOneArg(callable: *mut Object, argument: *mut Object) -> *mut Object;
    pub fn Py_DecRef(object: *mut Object);
    pub fn PyArg_ParseTuple(arguments: *mut Object, format: *const c_char, ...) -> c_int;
    pub fn Py_BuildValue(format: *const c_char, ...) -> *mut Object;

    pub fn PyErr_Print();
    pub fn PyErr_GetRaisedException() -> *mut Object;
    pub fn PyErr_SetFromErrno(class: *mut Object) -> *mut Object;
    pub fn PyErr_SetFromErrnoWithFilenameObjects(
        class: *mut Object,
        first: *mut Object,
        second: *mut Object,
    ) -> *mut Object;
}
