//! The order of a stream's work. Each piece is an agent that waits for the one before it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use warpcall_sim::{Event, spawn_queued};

use super::or_refuse;

/// A real launch queue is about as deep.
const PIECES_MAX: usize = 1024;

#[derive(Clone)]
pub(super) struct Piece {
    pub(super) end: Event,
    /// As in "`serve` on stream 1".
    pub(super) what: Rc<str>,
}

pub(super) struct Queue {
    name: String,
    pieces: RefCell<VecDeque<Piece>>,
}

impl Queue {
    pub(super) fn new(number: usize) -> Self {
        Self { name: format!("stream {number}"), pieces: RefCell::default() }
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

    #[track_caller]
    pub(super) fn push(&self, what: &str, work: impl FnOnce() + 'static) {
        self.drop_ended();
        let blocker = self.pieces.borrow().iter().nth_back(PIECES_MAX - 1).cloned();
        if let Some(Piece { end, what }) = blocker {
            end.outlast(&format!("finds its stream full, and so waits for {what}"));
        }
        let piece =
            Piece { end: Event::pending(), what: format!("{what} on {}", self.name).into() };
        let (before, end, what) = (self.last(), piece.end, what.to_owned());
        self.pieces.borrow_mut().push_back(piece);
        let run = move || {
            if let Some(before) = before {
                before.end.wait(&format!("cannot start {what} until {} has ended", before.what));
            }
            work();
            end.set();
        };
        or_refuse(spawn_queued(&self.name, run), "enqueue more work");
    }
}
