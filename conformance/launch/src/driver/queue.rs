//! The order of a stream's work. Each piece is an agent that waits for the one before it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::panic::Location;
use std::rc::Rc;

use warpcall_sim::{Event, spawn_queued};

use super::or_refuse;

/// A real launch queue is about as deep.
const PIECES_MAX: usize = 1024;
/// Each agent takes a stack. The running piece has one, and the next, so that a hang can name it.
const AGENTS_MAX: usize = 2;

#[derive(Clone)]
pub(super) struct Piece {
    pub(super) end: Event,
    /// As in "`serve` on stream 1".
    pub(super) what: Rc<str>,
}

type Unstarted = (&'static Location<'static>, Box<dyn FnOnce()>);

pub(super) struct Queue {
    name: String,
    pieces: RefCell<VecDeque<Piece>>,
    /// The last pieces, which have no agent yet.
    unstarted: RefCell<VecDeque<Unstarted>>,
}

impl Queue {
    pub(super) fn new(number: usize) -> Self {
        let (pieces, unstarted) = Default::default();
        Self { name: format!("stream {number}"), pieces, unstarted }
    }

    /// Those that have not ended, after the last that has, which stands for all before it.
    pub(super) fn pieces(&self) -> Vec<Piece> {
        self.drop_ended();
        self.pieces.borrow().iter().cloned().collect()
    }

    pub(super) fn last(&self) -> Option<Piece> {
        self.pieces.borrow().back().cloned()
    }

    fn drop_ended(&self) {
        let mut pieces = self.pieces.borrow_mut();
        while pieces.get(1).is_some_and(|second| second.end.is_set()) {
            pieces.pop_front();
        }
    }

    /// The piece that lies `places` before a new one, unless it has ended.
    fn ahead_by(&self, places: usize) -> Option<Piece> {
        self.pieces.borrow().iter().nth_back(places - 1).filter(|it| !it.end.is_set()).cloned()
    }

    #[track_caller]
    pub(super) fn push(self: &Rc<Self>, what: &str, work: impl FnOnce() + 'static) {
        self.drop_ended();
        if let Some(Piece { end, what }) = self.ahead_by(PIECES_MAX) {
            end.outlast(&format!("finds its stream full, and so waits for {what}"));
        }
        let (before, has_room) = (self.last(), self.ahead_by(AGENTS_MAX).is_none());
        let (enqueued, end) = (Event::pending(), Event::pending());
        enqueued.set();
        self.pieces
            .borrow_mut()
            .push_back(Piece { end, what: format!("{what} on {}", self.name).into() });
        let (queue, what) = (Rc::downgrade(self), what.to_owned());
        let run = move || {
            enqueued.wait("");
            if let Some(before) = before {
                before.end.wait(&format!("cannot start {what} until {} has ended", before.what));
            }
            work();
            end.set();
            queue.upgrade().inspect(|queue| queue.start_next());
        };
        self.unstarted.borrow_mut().push_back((Location::caller(), Box::new(run)));
        if has_room {
            self.start_next();
        }
    }

    fn start_next(&self) {
        let next = self.unstarted.borrow_mut().pop_front();
        if let Some((caller, run)) = next {
            or_refuse(spawn_queued(&self.name, caller, run), "enqueue more work");
        }
    }
}
