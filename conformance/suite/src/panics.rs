//! Keeping quiet about panics that are caught and reported as findings.
//!
//! Shrinking repeats one panic hundreds of times, and libFuzzer's hook would end the process at the
//! first.

use std::cell::Cell;
use std::panic;
use std::sync::Once;

thread_local! {
    static HUSHED: Cell<bool> = const { Cell::new(false) };
}

struct Restore(bool);

impl Drop for Restore {
    fn drop(&mut self) {
        HUSHED.set(self.0);
    }
}

/// Runs `work` with this thread's panics going to the simulator's log instead of the panic hook.
pub(crate) fn hushed<T>(work: impl FnOnce() -> T) -> T {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match panic.location() {
            Some(site) if HUSHED.get() => {
                warpcall_sim::note(format_args!("panics ({}:{})", site.file(), site.line()));
            }
            _ => earlier(panic),
        }));
    });
    let _restore = Restore(HUSHED.replace(true));
    work()
}
