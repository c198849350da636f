//! Showing processors' accesses to a checker, which cannot wrap their memory as it can a lane's.

use std::rc::Rc;

use crate::engine::with_engine;
use crate::{AtomicAccess, Core, FindingKind, Party, SimMemory};

pub(crate) type Observer = Rc<dyn Fn(&mut Core, Sighting)>;

/// An access that a processor is about to make. It lies within its memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Sighting<'a> {
    pub memory: SimMemory,
    pub at: usize,
    pub bytes: usize,
    /// What it writes. An update that changes nothing is a read.
    pub written: Option<&'a [u8]>,
    pub is_atomic: bool,
}

/// Has `observer` see each access of every processor from now on. It runs within the processor's
/// turn, so it must use nothing simulated but the [`Core`], and that only to look and to report.
pub fn observe_processors(observer: impl Fn(&mut Core, Sighting) + 'static) {
    let earlier = with_engine(|engine| engine.observer.replace(Rc::new(observer)));
    // Its destructor must not run inside the engine.
    drop(earlier);
}

impl Core<'_> {
    /// Whose turn it is.
    pub fn party(&self) -> Party {
        self.engine.roster.party(self.engine.agents[self.engine.current].view.id)
    }

    /// [`raise`](crate::raise), from within a turn.
    pub fn raise(&mut self, message: impl Into<String>) {
        self.engine.report(FindingKind::Raised, message.into(), &[]);
    }

    #[inline]
    pub(crate) fn show_payload(
        &mut self,
        (memory, at, bytes): (SimMemory, usize, usize),
        written: Option<&[u8]>,
    ) {
        if self.engine.observer.is_some() {
            self.show(Sighting { memory, at, bytes, written, is_atomic: false });
        }
    }

    #[inline]
    pub(crate) fn show_atomic(&mut self, access: AtomicAccess, written: Option<u64>) {
        if self.engine.observer.is_some() {
            let AtomicAccess { memory, at, bytes, .. } = access;
            let written = written.map(u64::to_le_bytes);
            let written = written.as_ref().map(|written| &written[..bytes]);
            self.show(Sighting { memory, at, bytes, written, is_atomic: true });
        }
    }

    #[inline(never)]
    fn show(&mut self, sighting: Sighting) {
        let end = sighting.at.checked_add(sighting.bytes);
        // One that is out of bounds is the model's to report.
        if end.is_some_and(|end| end <= self.peek(sighting.memory).len())
            && let Some(observer) = self.engine.observer.clone()
        {
            observer(self, sighting);
        }
    }
}
