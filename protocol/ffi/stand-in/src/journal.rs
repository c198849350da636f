//! This process's plan, and what it tells `warpcall storage`.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Once};

use warpcall_cufile_kit::{Plan, Record};

use crate::failure::Failure;

const DEEDS_MAX: usize = 10_000;
const COMPLAINTS_MAX: usize = 100;

/// The plan, if there is one. Asking for it counts as a call of the program's.
pub(crate) fn plan() -> Option<&'static Plan> {
    static PLAN: LazyLock<Option<Plan>> =
        LazyLock::new(|| Plan::inherited().inspect(|plan| _ = plan.record(&Record::Called)));
    PLAN.as_ref()
}

fn record(record: &Record) {
    if let Some(Err(error)) = plan().map(|plan| plan.record(record))
        && let Record::Finding(finding) = record
    {
        // It must not pass for want of a descriptor.
        _ = writeln!(io::stderr(), "warpcall: {finding} (the journal failed: {error})");
        std::process::abort();
    }
}

fn count(counter: &AtomicUsize) -> usize {
    // Relaxed: it guards no other memory.
    counter.fetch_add(1, Ordering::Relaxed)
}

pub(crate) fn note_transfer() {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| record(&Record::Transferred));
}

pub(crate) fn deed(deed: impl Display) {
    static DEEDS: AtomicUsize = AtomicUsize::new(0);
    match count(&DEEDS) {
        ..DEEDS_MAX => record(&Record::Deed(deed.to_string())),
        DEEDS_MAX => record(&Record::Deed(format!("(only the first {DEEDS_MAX} were kept)"))),
        _ => {}
    }
}

pub(crate) fn finding(finding: impl Display) {
    static FINDINGS: AtomicUsize = AtomicUsize::new(0);
    if count(&FINDINGS) < COMPLAINTS_MAX {
        record(&Record::Finding(finding.to_string()));
    }
}

/// Few programs check a launch's result, so standard error is told too.
pub(crate) fn refuse(reason: impl Display) -> Failure {
    static REFUSALS: AtomicUsize = AtomicUsize::new(0);
    if count(&REFUSALS) < COMPLAINTS_MAX {
        _ = writeln!(io::stderr(), "warpcall: {reason}");
        record(&Record::Refusal(reason.to_string()));
    }
    Failure::NOT_SUPPORTED
}
