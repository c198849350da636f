//! What a processor needs to build a kind of barrier that the GPU does not have.

use crate::Core;
use crate::agent::{Sleeper, Wait};
use crate::model::Clock;

/// All that came before some point of a thread.
pub struct Past(Clock);

/// A thread that waits to be [unparked](Core::unpark).
pub struct Parked(Sleeper);

impl Core<'_> {
    /// All that this thread has done and learned, as an arrival at a barrier passes it on.
    pub fn past(&mut self) -> Past {
        let mut clock = Clock::default();
        self.engine.agent().view.contribute_to(&mut clock);
        self.engine.note_effect();
        Past(clock)
    }

    /// Orders `past` before what this thread does next.
    pub fn come_after(&mut self, past: &Past) {
        self.engine.agent().view.learn(&past.0);
    }

    /// Blocks this thread. The turn must end.
    pub fn park(&mut self) -> Parked {
        Parked(self.engine.block(Wait::Event))
    }

    /// Lets that thread go on, which orders nothing.
    pub fn unpark(&mut self, thread: Parked) {
        self.engine.wake(thread.0);
    }
}
