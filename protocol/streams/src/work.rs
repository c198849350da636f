//! What goes into a queue pair, and what comes out.

use warpcall_world::Place;

use crate::descriptor::check_range;
use crate::rings::Entry;
use crate::{Error, Nic};

/// The longest message, and the longest receive buffer.
pub const MESSAGE_BYTES_MAX: usize = 1 << 30;
/// The longest message that travels in its ring entry.
pub const INLINE_BYTES_MAX: usize = 40;

/// A message to send.
#[derive(Clone, Debug)]
pub struct Message {
    id: u64,
    payload: Payload,
}

#[derive(Clone, Debug)]
enum Payload {
    Registered(Place, usize),
    Inline(Vec<u8>),
}

/// A buffer for one incoming message.
#[derive(Clone, Debug)]
pub struct Receive {
    id: u64,
    to: Place,
    length: usize,
}

fn entry_for(nic: &Nic, id: u64, place: &Place, length: usize) -> Result<Entry, Error> {
    check_range(place, length, MESSAGE_BYTES_MAX)?;
    Ok(Entry { id, address: nic.address_of(place), length, inline: None })
}

impl Message {
    /// Registered bytes, which the NIC reads only after the doorbell. Its completion carries `id`.
    pub fn new(id: u64, from: Place, length: usize) -> Self {
        Self { id, payload: Payload::Registered(from, length) }
    }

    /// Bytes that are copied into the ring, and need no registration.
    pub fn inline(id: u64, bytes: &[u8]) -> Self {
        Self { id, payload: Payload::Inline(bytes.to_vec()) }
    }

    pub(crate) fn entry(&self, nic: &Nic) -> Result<Entry, Error> {
        match &self.payload {
            Payload::Registered(from, length) => entry_for(nic, self.id, from, *length),
            Payload::Inline(bytes) => {
                let (length, mut inline) = (bytes.len(), [0; INLINE_BYTES_MAX]);
                let room = inline.get_mut(..length).ok_or(Error::TooLong(length, INLINE_BYTES_MAX));
                room?.copy_from_slice(bytes);
                Ok(Entry { id: self.id, address: 0, length, inline: Some(inline) })
            }
        }
    }
}

impl Receive {
    /// Room for `length` bytes of registered memory. Its completion carries `id`.
    pub fn new(id: u64, to: Place, length: usize) -> Self {
        Self { id, to, length }
    }

    pub(crate) fn entry(&self, nic: &Nic) -> Result<Entry, Error> {
        entry_for(nic, self.id, &self.to, self.length)
    }
}

/// How a send or a receive ended. A failure leaves its queue pair usable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The message was delivered.
    Success,
    /// The peer had posted no receive, and the queue pair does not wait for one.
    NoReceive,
    /// The message is longer than the receive buffer, of which nothing was written.
    TooLong,
    /// This side's buffer is not in registered memory.
    NotRegistered,
    /// The peer's receive failed, for a reason that its own completion gives.
    PeerFailed,
    /// The peer has been dropped.
    NoPeer,
    /// The device failed to copy the bytes.
    DeviceFailed,
    /// Something has overwritten the ring's entry.
    Malformed,
}

impl Status {
    pub(crate) fn from_code(code: u32) -> Self {
        use Status::*;
        let known = [Success, NoReceive, TooLong, NotRegistered, PeerFailed, NoPeer, DeviceFailed];
        known.into_iter().find(|&status| status as u32 == code).unwrap_or(Malformed)
    }
}

/// The end of one send or receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Completion {
    /// What its [`Message`] or [`Receive`] was given.
    pub id: u64,
    /// How it ended.
    pub status: Status,
    /// The message's length, or 0 after a failure.
    pub bytes: usize,
}
