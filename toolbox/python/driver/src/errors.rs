//! CPython's C code knows WASI's error numbers. Python programs see Linux's.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::io;

use system::{Errno, errno};

use crate::python::{Object, PyErr_SetFromErrnoWithFilenameObjects};

pub type Result<T> = std::result::Result<T, Errno>;

unsafe extern "C" {
    #[link_name = "errno"]
    static mut ERRNO: c_int;
}

pub fn set(error: Errno) {
    set_wasi(errno::to_io(error).raw_os_error().unwrap_or(libc::EIO));
}

pub fn set_wasi(error: c_int) {
    // SAFETY: there is one thread.
    unsafe { ERRNO = error };
}

/// The Linux number of the C library's last error.
pub fn last() -> Errno {
    // SAFETY: there is one thread.
    errno::from_io(&io::Error::from_raw_os_error(unsafe { ERRNO })).unwrap_or(errno::EINVAL)
}

/// Runs `call` and reports as C does: with -1 and `errno`.
pub fn as_c<T: From<i8>>(call: impl FnOnce() -> Result<T>) -> T {
    call().unwrap_or_else(|error| {
        set(error);
        T::from(-1)
    })
}

/// Every `OSError` that C code raises passes through here.
#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_PyErr_SetFromErrnoWithFilenameObjects(
    class: *mut Object,
    first: *mut Object,
    second: *mut Object,
) -> *mut Object {
    // CPython would take EFBIG for WASI's EINTR, which has its number, and try again for ever.
    let linux = Some(last()).filter(|&error| error != errno::EFBIG).unwrap_or(errno::ENOSPC);
    // SAFETY: there is one thread, and the arguments are passed on.
    unsafe {
        let wasi = ERRNO;
        ERRNO = linux.into();
        let result = PyErr_SetFromErrnoWithFilenameObjects(class, first, second);
        ERRNO = wasi;
        result
    }
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_strerror(linux: c_int) -> *const c_char {
    thread_local!(static TEXT: RefCell<CString> = RefCell::default());
    TEXT.with_borrow_mut(|text| {
        *text = CString::new(errno::text(linux as Errno)).unwrap_or_default();
        text.as_ptr()
    })
}
