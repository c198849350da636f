//! Shows loom every access, so that it finds the races, and puts what it finds into words.
//!
//! The ring uses some words both plainly and atomically, so each word has a cell and an atomic:
//!
//! | Access | Cell | Atomic | So it races with |
//! |---|---|---|---|
//! | plain write | written | | everything |
//! | plain read | read | `unsync_load` | plain writes, atomic stores |
//! | atomic store | read | stored | plain accesses |
//! | atomic load | read | loaded | plain writes |

use std::ops::Range;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::rc::Rc;

use loom::cell::UnsafeCell;
use loom::sync::atomic::AtomicUsize;
use warpcall_world::panic_message;

use super::Checker;
use super::execution::{self, Execution, Stop, switching, with};
use super::memory::Word;
use crate::Reason;

/// How loom's report of a race starts.
const LOOM_RACE: &str = "Causality violation";

pub(super) type Site = &'static Location<'static>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    Write,
    Load,
    Store,
}

impl Kind {
    fn conflicts_with(self, other: Self) -> bool {
        matches!(
            (self, other),
            (Self::Write, _)
                | (_, Self::Write)
                | (Self::Read, Self::Store)
                | (Self::Store, Self::Read)
        )
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Load => "atomic load",
            Self::Store => "atomic store",
        }
    }
}

/// loom's objects for one word.
pub(super) struct Guards {
    /// One for the word, or one for each of its bytes.
    cells: Vec<UnsafeCell<()>>,
    atomic: Rc<AtomicUsize>,
    /// Who made each, oldest first.
    accesses: Vec<(usize, Kind, Site)>,
}

impl Execution {
    fn guards(&mut self, word: Word) -> Option<&mut Guards> {
        let region = &self.regions[word.region];
        if !region.guards.contains_key(&word.at) {
            let cells = if region.allocation.shares_words { 4 } else { 1 };
            let cells = (0..cells).map(|_| self.spare_cell()).collect::<Option<_>>()?;
            let guards = Guards { cells, atomic: self.spare_atomic()?, accesses: Vec::new() };
            self.regions[word.region].guards.insert(word.at, guards);
        }
        self.regions[word.region].guards.get_mut(&word.at)
    }

    fn report_race(&mut self, word: Word, kind: Kind, site: Site) {
        let (place, name) = (self.describe(word), self.name());
        let mut message = format!("on {place}, {name}'s {} at {site}", kind.noun());
        let mut accesses = self.regions[word.region].guards[&word.at].accesses.iter();
        // loom does not say which access it was, and the latest that conflicts is the likeliest.
        message +=
            &match accesses.rfind(|seen| seen.0 != self.running && seen.1.conflicts_with(kind)) {
                Some(&(thread, kind, site)) => {
                    let name = &self.threads[thread].name;
                    format!(" is not ordered with {name}'s {} at {site}", kind.noun())
                }
                None => " is not ordered with an earlier access".to_owned(),
            };
        self.stop(Stop::Failed(Reason::Race, message));
    }
}

/// Runs one of loom's operations on `word`, and rejects the execution if loom finds a race in it.
pub(super) fn reporting(word: Word, kind: Kind, site: Site, operation: impl FnOnce()) {
    match switching(|_| catch_unwind(AssertUnwindSafe(operation))) {
        Ok(()) => {}
        Err(panic) if panic_message(&*panic).trim_start().starts_with(LOOM_RACE) => {
            with(|execution| execution.report_race(word, kind, site));
            execution::unwind();
        }
        Err(panic) => resume_unwind(panic),
    }
}

/// The atomic of a word that has been [`check`]ed.
pub(super) fn atomic(word: Word) -> Option<Rc<AtomicUsize>> {
    with(|execution| Some(execution.regions[word.region].guards.get(&word.at)?.atomic.clone()))
}

/// Shows loom an access to `range`. The atomic's own part of an atomic access is left to the caller.
pub(super) fn check(region: usize, range: Range<usize>, kind: Kind, site: Site) {
    if range.is_empty() || with(|execution| execution.checker != Checker::Loom) {
        return;
    }
    for at in (range.start / 4 * 4..range.end).step_by(4) {
        let word = Word { region, at };
        let bytes = range.start.saturating_sub(at)..(range.end - at).min(4);
        reporting(word, kind, site, || with(|execution| touch(execution, word, bytes, kind, site)));
        execution::count_word();
    }
}

fn touch(execution: &mut Execution, word: Word, bytes: Range<usize>, kind: Kind, site: Site) {
    let thread = execution.running;
    let Some(guards) = execution.guards(word) else { return };
    guards.accesses.push((thread, kind, site));
    // Unlike `unsync_load`, a cell advances the thread's clock. Without that, an access just after a
    // release would count as released.
    for cell in guards.cells.get(bytes).filter(|_| guards.cells.len() > 1).unwrap_or(&guards.cells)
    {
        match kind {
            Kind::Write => cell.with_mut(|_| ()),
            _ => cell.with(|_| ()),
        }
    }
    if kind == Kind::Read {
        // SAFETY: a read that races is what this looks for. loom touches no memory for it, and
        // panics instead.
        #[allow(unsafe_code)]
        unsafe {
            guards.atomic.unsync_load();
        }
    }
}
