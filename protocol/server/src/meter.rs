//! Bounds the stream bytes that all port calls hold at once, by making large calls take turns.

use crate::budget::Reservation;
use crate::{Awaiting, Context};

/// This much of each call is not counted, so that ordinary calls never wait for others' sake. The
/// port count bounds its total.
const UNMETERED_BYTES: usize = 64 << 10;

/// The bytes that one call holds. Dropping it gives them back.
#[derive(Default)]
pub(crate) struct Meter {
    held: usize,
    /// Boxed, since every call moves its meter about and few need these.
    reservation: Option<Box<Reservation>>,
    /// Calls that hold some and wait for more could deadlock, so one at a time goes over instead.
    overdraft: Option<Box<Reservation>>,
}

impl Meter {
    /// How much more this call could ever take.
    pub(crate) fn room(&self, context: &Context) -> usize {
        context.limits().port_buffer_bytes_max.saturating_add(UNMETERED_BYTES) - self.held
    }

    /// Waits for `bytes` more. It fails if the call has no room for them, or a drain gives up.
    pub(crate) async fn take(&mut self, context: &Context, bytes: usize) -> Option<()> {
        self.room(context).checked_sub(bytes)?;
        let (shared, counted) =
            (context.shared(), (self.held + bytes).saturating_sub(UNMETERED_BYTES));
        match &mut self.reservation {
            _ if counted == 0 || self.overdraft.is_some() => {}
            None => {
                let reservation =
                    context.wait(Awaiting::Buffers, shared.port_buffers.reserve(counted));
                self.reservation = Some(Box::new(reservation.await.ok()?));
            }
            Some(reservation) => {
                if !reservation.try_resize(counted) {
                    let overdraft =
                        context.wait(Awaiting::Buffers, shared.port_overdraft.reserve(1));
                    self.overdraft = Some(Box::new(overdraft.await.ok()?));
                }
            }
        }
        self.held += bytes;
        Some(())
    }

    pub(crate) fn give_back(&mut self, bytes: usize) {
        self.held -= bytes;
        match (self.held.saturating_sub(UNMETERED_BYTES), &mut self.reservation) {
            (0, _) => (self.reservation, self.overdraft) = (None, None),
            (counted, Some(reservation)) if counted < reservation.amount() => {
                _ = reservation.try_resize(counted)
            }
            _ => {}
        }
    }
}
