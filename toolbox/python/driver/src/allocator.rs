//! Free lists for small objects. CPython's WASI build leaves its own out, and `malloc` is much slower.

use std::arch::wasm32::memory_grow;
use std::ptr::{copy_nonoverlapping, null_mut, write_bytes};

/// Sizes are rounded up to a multiple of this, and the multiple is their class.
const STEP: usize = 8;
const LARGEST: usize = 512;
/// Memory is handed to one class at a time, in chunks of this size.
const CHUNK: usize = 1 << 14;
const PAGE: usize = 1 << 16;
const PAGES_PER_GROWTH: usize = 16;

/// Addresses that have not been handed out yet.
#[derive(Clone, Copy)]
struct Unused {
    start: usize,
    end: usize,
}

#[derive(Clone, Copy)]
struct Class {
    /// A list through the first word of each free block.
    free: *mut u8,
    unused: Unused,
}

const NOTHING: Unused = Unused { start: 0, end: 0 };

// There is one thread, so nothing can race on these.
static mut CLASSES: [Class; LARGEST / STEP + 1] = [Class { free: null_mut(), unused: NOTHING }; _];
/// The class of each chunk of the address space, or 0 for memory that `malloc` owns.
static mut CLASS_OF_CHUNK: [u8; usize::MAX / CHUNK + 1] = [0; _];
static mut SPARE: Unused = NOTHING;

/// Free blocks lie all over the snapshot, and each page that a run writes to must be copied first.
pub fn forget_free_blocks() {
    // SAFETY: the blocks are only lost.
    unsafe {
        CLASSES = CLASSES.map(|class| Class { free: null_mut(), ..class });
    }
}

#[cold]
unsafe fn add_chunk(class: usize) -> bool {
    unsafe {
        if SPARE.start == SPARE.end {
            let Some(start) = memory_grow(0, PAGES_PER_GROWTH).checked_mul(PAGE) else { return false };
            SPARE = Unused { start, end: start.wrapping_add(PAGES_PER_GROWTH * PAGE) };
        }
        let start = SPARE.start;
        SPARE.start = start.wrapping_add(CHUNK);
        CLASS_OF_CHUNK[start / CHUNK] = class as u8;
        CLASSES[class].unused = Unused { start, end: SPARE.start };
    }
    true
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_malloc(size: usize) -> *mut u8 {
    unsafe {
        if !(1..=LARGEST).contains(&size) {
            return libc::malloc(size).cast();
        }
        let class = size.div_ceil(STEP);
        let block = CLASSES[class].free;
        if !block.is_null() {
            CLASSES[class].free = *block.cast();
            return block;
        }
        let Unused { start, end } = CLASSES[class].unused;
        if end.wrapping_sub(start) < class * STEP && !add_chunk(class) {
            return null_mut();
        }
        let block = CLASSES[class].unused.start;
        CLASSES[class].unused.start = block.wrapping_add(class * STEP);
        block as *mut u8
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_free(block: *mut u8) {
    unsafe {
        match CLASS_OF_CHUNK[block as usize / CHUNK] as usize {
            0 => libc::free(block.cast()),
            class => {
                *block.cast() = CLASSES[class].free;
                CLASSES[class].free = block;
            }
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_calloc(count: usize, each: usize) -> *mut u8 {
    let size = count.saturating_mul(each);
    unsafe {
        if size > LARGEST {
            return libc::calloc(count, each).cast();
        }
        let block = __wrap_malloc(size);
        if !block.is_null() {
            write_bytes(block, 0, size);
        }
        block
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __wrap_realloc(block: *mut u8, size: usize) -> *mut u8 {
    unsafe {
        if block.is_null() {
            return __wrap_malloc(size);
        }
        let old_size = CLASS_OF_CHUNK[block as usize / CHUNK] as usize * STEP;
        if old_size == 0 {
            return libc::realloc(block.cast(), size).cast();
        }
        if size <= old_size && size > old_size / 2 {
            return block;
        }
        let moved = __wrap_malloc(size);
        if !moved.is_null() {
            copy_nonoverlapping(block, moved, size.min(old_size));
            __wrap_free(block);
        }
        moved
    }
}
