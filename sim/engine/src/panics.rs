//! Keeping quiet about panics that are caught and reported as findings.
//!
//! Shrinking repeats one panic hundreds of times, and libFuzzer's hook would end the process at the
//! first.

use std::cell::{Cell, RefCell};
use std::panic;
use std::sync::Once;

thread_local! {
    static HUSHED: Cell<bool> = const { Cell::new(false) };
    static LATEST_LINE: RefCell<Option<String>> = const { RefCell::new(None) };
}

struct Restore(bool);

impl Drop for Restore {
    fn drop(&mut self) {
        HUSHED.set(self.0);
    }
}

/// Runs `work` with this thread's panics going to the simulator's log instead of the panic hook.
pub fn hushed<T>(work: impl FnOnce() -> T) -> T {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| match panic.location() {
            Some(site) if HUSHED.get() => {
                let line = format!("{}:{}", site.file(), site.line());
                crate::note(format_args!("panics ({line})"));
                LATEST_LINE.set(Some(line));
            }
            _ => earlier(panic),
        }));
    });
    let _restore = Restore(HUSHED.replace(true));
    work()
}

/// Where the panic that has just been caught came from, if it was hushed.
pub(crate) fn take_line() -> Option<String> {
    LATEST_LINE.take().filter(|_| HUSHED.get())
}
