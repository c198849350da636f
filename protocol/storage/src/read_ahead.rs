//! A worker reads a transfer's next piece while the caller reads this one.
//!
//! One core copies from the page cache at a small part of the rate of the bus. The worker touches only
//! a staging buffer. The caller makes every copy, in order, so nothing lands beyond a short piece.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use warpcall_world::{Lock, Parker, Staging};

use crate::driver::{Shared, State};
use crate::transfer::Piece;
use crate::workers::Workers;
use crate::{Error, Transfer};

/// With fewer cores for each large read, the callers keep the driver busy by themselves, and halving
/// its copies only slows them.
const CORES_FOR_EACH: usize = 4;

/// A piece that has been read, and whether all of it was there.
type Filled = (Box<dyn Staging>, Piece, Result<bool, Error>);

struct Reply {
    filled: Lock<Option<Filled>>,
    caller: Arc<dyn Parker>,
}

impl Reply {
    fn wait(&self) -> Filled {
        loop {
            match self.filled.with(Option::take) {
                Some(filled) => return filled,
                None => self.caller.park(),
            }
        }
    }
}

/// A piece that nobody has begun to read.
pub(crate) struct Offer {
    transfer: Transfer,
    piece: Piece,
    staging: Box<dyn Staging>,
    reply: Arc<Reply>,
}

impl Offer {
    fn fill(self) -> Filled {
        let Self { transfer, mut piece, mut staging, .. } = self;
        let read = || transfer.read_piece(&mut piece, staging.bytes()?);
        // Even then the caller must get its answer.
        let result = catch_unwind(AssertUnwindSafe(read)).unwrap_or(Err(Error::Internal));
        (staging, piece, result)
    }

    /// A worker's part.
    pub(crate) fn accept(self) {
        let (reply, filled) = (self.reply.clone(), self.fill());
        reply.filled.with(|slot| *slot = Some(filled));
        reply.caller.unpark();
    }
}

/// The caller's claim on an [`Offer`].
#[must_use]
struct ReadAhead {
    reply: Arc<Reply>,
}

impl ReadAhead {
    fn offer(
        shared: &Shared,
        transfer: &Transfer,
        (piece, staging): (Piece, Box<dyn Staging>),
    ) -> Self {
        let (filled, caller) = (Lock::new(&*shared.threads, None), shared.lingering_parker());
        let reply = Arc::new(Reply { filled, caller });
        let offer = Offer { transfer: transfer.clone(), piece, staging, reply: reply.clone() };
        let woken = shared.state.with(|State { workers, .. }| {
            workers.offers.push_back(offer);
            workers.take_idle(1)
        });
        woken.iter().for_each(|worker| worker.unpark());
        Self { reply }
    }

    /// Waits for the worker. If none has begun, since all may be stalled, this thread reads instead.
    fn finish(self, shared: &Shared) -> Filled {
        let Self { reply } = self;
        let take_back = |State { workers: Workers { offers, .. }, .. }: &mut State| {
            offers.remove(offers.iter().position(|offer| Arc::ptr_eq(&offer.reply, &reply))?)
        };
        shared.state.with(take_back).map_or_else(|| reply.wait(), Offer::fill)
    }
}

impl Transfer {
    pub(crate) fn read_large(&self, shared: &Shared) -> Result<usize, Error> {
        let under_way = shared.state.with(|State { workers, .. }| {
            workers.large_reads += 1;
            workers.large_reads
        });
        let result = match CORES_FOR_EACH * under_way <= shared.cores {
            true => Self { is_shared: true, ..self.clone() }.read_in_pairs(shared),
            false => self.read_alone(),
        };
        shared.state.with(|state| state.workers.large_reads -= 1);
        result
    }

    fn read_in_pairs(&self, shared: &Shared) -> Result<usize, Error> {
        let (mut own, mut lent, mut done) = (self.buffer()?, self.buffer()?, 0);
        while let Some(mut piece) = self.piece_after(done) {
            let next = self.piece_after(done + piece.staged.len());
            let mut read_own = || {
                let has_more = self.read_piece(&mut piece, own.bytes()?)?;
                done += piece.staged.len();
                own.upload(piece.staged.clone(), &piece.memory)?;
                Ok::<_, Error>(has_more)
            };
            let Some(next) = next else {
                read_own()?;
                break;
            };
            let ahead = ReadAhead::offer(shared, self, (next, lent));
            // Whatever becomes of this piece, no worker may use the file after the call.
            let (has_more, (staging, next, is_whole)) = (read_own(), ahead.finish(shared));
            lent = staging;
            if !has_more? {
                break;
            }
            let has_more = is_whole?;
            done += next.staged.len();
            lent.upload(next.staged, &next.memory)?;
            if !has_more {
                break;
            }
        }
        own.bytes()?;
        lent.bytes()?;
        Ok(done)
    }
}
