//! The C functions for the process itself, and those that the toolbox cannot offer.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use system::errno;

use crate::{errors, is_live};

#[unsafe(no_mangle)]
extern "C" fn __wrap_exit(status: c_int) -> ! {
    system::finish(status)
}

#[unsafe(no_mangle)]
extern "C" fn __wrap__exit(status: c_int) -> ! {
    system::finish(status)
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_abort() -> ! {
    const SIGABRT: c_int = 6;
    system::finish(128 + SIGABRT)
}

/// Ends the process if the program has put SIGPIPE back to its default.
pub fn signal_broken_pipe() {
    const SIGPIPE: c_int = 13;
    const DEFAULT: usize = 0;
    unsafe extern "C" {
        fn signal(number: c_int, handler: usize) -> usize;
    }
    // SAFETY: the handler is put back as it was.
    match unsafe { signal(SIGPIPE, DEFAULT) } {
        DEFAULT => system::finish(128 + SIGPIPE),
        handler => unsafe { signal(SIGPIPE, handler) },
    };
}

// With these three CPython learns the stack's extent, and raises RecursionError before it overflows.

#[unsafe(no_mangle)]
extern "C" fn __wrap_pthread_getattr_np(_thread: usize, _attributes: usize) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_pthread_attr_getguardsize(_attributes: usize, size: &mut usize) -> c_int {
    *size = 128 << 10;
    0
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_pthread_attr_getstack(
    _attributes: usize,
    bottom: &mut usize,
    size: &mut usize,
) -> c_int {
    unsafe extern "C" {
        static __stack_high: u8;
    }
    (*bottom, *size) = (0, &raw const __stack_high as usize);
    0
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_pthread_create(
    _thread: usize,
    _attributes: usize,
    _start: usize,
    _argument: usize,
) -> c_int {
    system::gap("python3 has no threads");
    libc::EAGAIN
}

#[unsafe(no_mangle)]
extern "C" fn __wrap_socket(_family: c_int, _kind: c_int, _protocol: c_int) -> c_int {
    system::gap("python3 has no sockets");
    errors::set(errno::ENOTSUP);
    -1
}

/// The C library has no time zones.
fn check_time_zone() {
    static CHECKED: AtomicBool = AtomicBool::new(false);
    if !is_live() || CHECKED.swap(true, Relaxed) {
        return;
    }
    let variables = system::environment();
    let zone = variables.iter().find_map(|entry| entry.strip_prefix(b"TZ="));
    if !matches!(zone, None | Some(b"" | b"UTC" | b"UTC0" | b"GMT" | b"Etc/UTC")) {
        system::gap("python3's local time is always UTC, whatever TZ says");
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_localtime_r(time: *const libc::time_t, out: *mut libc::tm) -> *mut libc::tm {
    check_time_zone();
    unsafe { libc::localtime_r(time, out) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_mktime(fields: *mut libc::tm) -> libc::time_t {
    check_time_zone();
    unsafe { libc::mktime(fields) }
}

// The libraries name these, and none of them defines them.

#[unsafe(no_mangle)]
extern "C" fn dlopen(_path: *const c_char, _flags: c_int) -> *mut c_void {
    system::gap("python3 cannot load extension modules");
    null_mut()
}

#[unsafe(no_mangle)]
extern "C" fn dlerror() -> *const c_char {
    c"the WASI sandbox cannot load extension modules".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn dlsym(_library: *mut c_void, _name: *const c_char) -> *mut c_void {
    null_mut()
}

#[unsafe(no_mangle)]
extern "C" fn __main_argc_argv(_count: c_int, _arguments: usize) -> c_int {
    unreachable!("the component starts at `run`")
}

#[unsafe(no_mangle)]
extern "C" fn __main_void() -> c_int {
    unreachable!("the component starts at `run`")
}
