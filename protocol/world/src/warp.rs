//! Runs a warp's lanes on the calling thread, for clients on a CPU.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::ops::ControlFlow;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use crate::{Collective, Lane, LaneMask, Rendezvous, WarpMisuse};

/// What one pass over a warp's lanes achieved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Round {
    /// Some lane moved on.
    Advanced,
    /// Every lane is waiting, so the thread may as well yield.
    Waiting,
}

struct Warp {
    index: u32,
    rendezvous: RefCell<Rendezvous>,
    advanced: Cell<bool>,
    misuse: Cell<Option<WarpMisuse>>,
}

/// A lane that [`run_warp`] runs.
pub struct WarpLane {
    index: u32,
    warp: Rc<Warp>,
}

impl WarpLane {
    fn result(&self) -> impl Future<Output = u64> {
        poll_fn(|_| {
            let Some(result) = self.warp.rendezvous.borrow().result(self.index) else {
                return Poll::Pending;
            };
            self.warp.advanced.set(true);
            Poll::Ready(result)
        })
    }
}

impl Lane for WarpLane {
    fn index(&self) -> u32 {
        self.index
    }

    fn warp(&self) -> u32 {
        self.warp.index
    }

    async fn step(&self) {}

    fn pause(&self) -> impl Future<Output = ()> {
        let mut paused = false;
        poll_fn(move |_| match std::mem::replace(&mut paused, true) {
            false => Poll::Pending,
            true => Poll::Ready(()),
        })
    }

    async fn converged(&self, key: u128) -> LaneMask {
        self.warp.rendezvous.borrow_mut().gather(self.index, key);
        self.warp.advanced.set(true);
        LaneMask(self.result().await)
    }

    async fn collective(&self, mask: LaneMask, operation: Collective) -> u64 {
        let arrival = self.warp.rendezvous.borrow_mut().arrive(self.index, mask, operation);
        self.warp.advanced.set(true);
        if let Err(misuse) = arrival {
            self.warp.misuse.set(Some(misuse));
            return std::future::pending().await;
        }
        self.result().await
    }
}

/// Runs `program` once for each lane of `lanes`, in turns, until all have ended.
///
/// `between_rounds` is the place to yield the thread, and its `Break` is the way out of a hang.
/// Returns the lanes that had not ended by then.
pub fn run_warp<F: Future<Output = ()>>(
    warp: u32,
    lanes: LaneMask,
    mut program: impl FnMut(WarpLane) -> F,
    mut between_rounds: impl FnMut(Round) -> ControlFlow<()>,
) -> Result<LaneMask, WarpMisuse> {
    let warp = Rc::new(Warp {
        index: warp,
        rendezvous: RefCell::new(Rendezvous::new(lanes)),
        advanced: Cell::new(false),
        misuse: Cell::new(None),
    });
    let mut running: Vec<_> = lanes
        .lanes()
        .map(|index| (index, Box::pin(program(WarpLane { index, warp: warp.clone() }))))
        .collect();
    let mut context = Context::from_waker(Waker::noop());
    loop {
        running.retain_mut(|(index, lane)| {
            let ended = lane.as_mut().poll(&mut context).is_ready();
            if ended {
                warp.advanced.set(true);
                if let Err(misuse) = warp.rendezvous.borrow_mut().exit(*index) {
                    warp.misuse.set(Some(misuse));
                }
            }
            !ended
        });
        if let Some(misuse) = warp.misuse.get() {
            return Err(misuse);
        }
        // Lanes that arrived in the same round count as converged.
        let mut rendezvous = warp.rendezvous.borrow_mut();
        while !rendezvous.gathering().is_empty() {
            let gathering = rendezvous.gathering();
            rendezvous.form_group(gathering.leader(), gathering);
        }
        let round = if warp.advanced.take() { Round::Advanced } else { Round::Waiting };
        if running.is_empty() || between_rounds(round).is_break() {
            return Ok(running.iter().map(|(index, _)| *index).collect());
        }
    }
}
