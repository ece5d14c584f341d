//! Reuses the memories of the toolbox's programs.
//!
//! A new linear memory takes one page fault for each written page, which dominates the time of a short Python script. A
//! pooled one has its dirty pages restored, and starts without faults.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use wasmtime::{Enabled, PoolingAllocationConfig};

/// When all slots are in use, a process gets an on-demand memory.
const SLOTS: u32 = 24;
const RESIDENT_BYTES: usize = 8 << 20;
/// Creating the pool takes several milliseconds, so it is used only after this many process starts.
const MIN_STARTS: u32 = 200;

#[derive(Default)]
pub struct Pool {
    starts: AtomicU32,
    permits: Arc<()>,
}

/// A permit to use one slot, released on drop.
pub struct PoolPermit(#[expect(dead_code, reason = "only its reference count is read")] Arc<()>);

impl Pool {
    pub fn try_acquire(&self) -> Option<PoolPermit> {
        let increment = |starts| (starts < MIN_STARTS).then_some(starts + 1);
        let is_enabled = self.starts.try_update(Ordering::Relaxed, Ordering::Relaxed, increment).is_err();
        let permit = PoolPermit(self.permits.clone());
        (is_enabled && Arc::strong_count(&self.permits) <= SLOTS as usize + 1).then_some(permit)
    }
}

/// Returns `None` if the kernel cannot report dirty pages (`PAGEMAP_SCAN`, from Linux 6.7).
pub fn build_config() -> Option<PoolingAllocationConfig> {
    let mut config = PoolingAllocationConfig::new();
    // A component of the toolbox has one memory, and a few small modules beside its main one.
    config
        .total_component_instances(SLOTS)
        .total_memories(SLOTS)
        .total_tables(4 * SLOTS)
        .max_tables_per_component(4)
        .total_core_instances(8 * SLOTS)
        .max_core_instances_per_component(8)
        .linear_memory_keep_resident(RESIDENT_BYTES)
        .table_keep_resident(RESIDENT_BYTES)
        .pagemap_scan(Enabled::Yes);
    PoolingAllocationConfig::is_pagemap_scan_available().then_some(config)
}
