//! Runs blocking jobs concurrently.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, panic, thread};

/// Maps `items` on up to `concurrency` threads, and returns the results in the items' order.
///
/// These jobs wait on a model or on compilation, so they get dedicated threads. Jobs start in the items' order,
/// which a recording needs, and a rayon pool would not guarantee.
pub fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    concurrency: usize,
    job: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let (next_index, span) = (AtomicUsize::new(0), tracing::Span::current());
    let run_next = || {
        let index = next_index.fetch_add(1, Ordering::Relaxed);
        items.get(index).map(|item| (index, span.in_scope(|| job(item))))
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let spawn_worker = |_| scope.spawn(|| Vec::from_iter(iter::from_fn(run_next)));
        let workers: Vec<_> = (0..concurrency.max(1).min(items.len())).map(spawn_worker).collect();
        let joined = workers.into_iter().map(|worker| worker.join());
        joined.flat_map(|results| results.unwrap_or_else(|payload| panic::resume_unwind(payload))).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
