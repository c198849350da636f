//! Running seeds on several threads, and taking their results as if there were one.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;

/// Gives `take` each seed's result, lowest first, until it breaks off. Returns what it broke off with.
/// The flag that `run` is given says when its result is no longer wanted.
pub(super) fn in_order<T: Send, B>(
    seeds: RangeInclusive<u64>,
    jobs: NonZeroUsize,
    run: impl Fn(u64, Arc<AtomicBool>) -> T + Sync,
    mut take: impl FnMut(u64, T) -> ControlFlow<B>,
) -> Option<B> {
    let cancelled = Arc::new(AtomicBool::new(false));
    let run = |seed| run(seed, cancelled.clone());
    let unstarted = Mutex::new(seeds.clone());
    let next_seed = || unstarted.lock().unwrap_or_else(PoisonError::into_inner).next();
    thread::scope(|scope| {
        // A worker waits until its result is received, and so stops as soon as nobody listens.
        let (sender, results) = mpsc::sync_channel(0);
        let mut workers = 0;
        for _ in seeds.clone().take(if jobs.get() > 1 { jobs.get() } else { 0 }) {
            let (sender, run, next_seed) = (sender.clone(), &run, &next_seed);
            let work = move || {
                std::iter::from_fn(next_seed).all(|seed| sender.send((seed, run(seed))).is_ok())
            };
            workers += usize::from(thread::Builder::new().spawn_scoped(scope, work).is_ok());
        }
        drop(sender);
        let mut early = BTreeMap::new();
        for seed in seeds {
            while workers > 0 && !early.contains_key(&seed) {
                // If the workers have panicked, the scope passes that on.
                early.extend([results.recv().ok()?]);
            }
            let result = early.remove(&seed).unwrap_or_else(|| run(seed));
            if let ControlFlow::Break(value) = take(seed, result) {
                // Relaxed: the flag publishes nothing.
                cancelled.store(true, Ordering::Relaxed);
                return Some(value);
            }
        }
        None
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn results_come_in_order_and_stop_at_the_break() {
        for jobs in [1, 2, 7].map(|it| NonZeroUsize::new(it).unwrap()) {
            let slow_at_first = |seed, cancelled: Arc<AtomicBool>| {
                thread::sleep(Duration::from_millis(10_u64.saturating_sub(seed)));
                while seed > 9 && !cancelled.load(Ordering::Relaxed) {
                    thread::yield_now();
                }
                seed * 2
            };
            let mut taken = Vec::new();
            let stop = in_order(5..=u64::MAX, jobs, slow_at_first, |seed, double| {
                taken.push(double);
                if seed == 9 { ControlFlow::Break("nine") } else { ControlFlow::Continue(()) }
            });
            assert_eq!((stop, taken), (Some("nine"), vec![10, 12, 14, 16, 18]));
        }
    }
}
