//! A taken slot, and how its answer is put together.

use std::cell::{Cell, RefCell};

use warpcall_wire::ring::{Data, Data2, Record, Reply, RingOpcode, ServedSlot, Status};

use crate::Place;

/// What a handler has said of its answer, beside the bytes that it delivered.
#[derive(Default)]
pub(super) struct Outputs {
    pub(super) payload_used: Cell<usize>,
    pub(super) offset: Cell<i64>,
    pub(super) count: Cell<Option<usize>>,
    /// A code, or a socket's handle.
    pub(super) code: Cell<i32>,
}

pub(super) struct InFlight {
    pub(super) served: RefCell<ServedSlot>,
    pub(super) opcode: Option<&'static RingOpcode>,
    pub(super) outputs: Outputs,
}

static UNKNOWN: RingOpcode = RingOpcode::new("an unknown opcode", 0);

impl InFlight {
    pub(super) fn new(served: ServedSlot, opcode: Option<&'static RingOpcode>) -> Self {
        Self { served: RefCell::new(served), opcode, outputs: Outputs::default() }
    }

    pub(super) fn place(&self) -> Place {
        Place::Slot(self.served.borrow().slot())
    }

    pub(super) fn declaration(&self) -> &'static RingOpcode {
        self.opcode.unwrap_or(&UNKNOWN)
    }

    /// A failure looks like an empty result, or a code of -1, to a client that ignores the status.
    pub(super) fn answer(&self, succeeded: bool) -> Record {
        let (served, opcode, outputs) = (self.served.borrow(), self.declaration(), &self.outputs);
        let mut answer = *served.request();
        answer.status = if succeeded { Status::COMPLETE } else { Status::ERROR };
        let (length, length2, code) = match opcode.data {
            _ if !succeeded => (0, 0, -1),
            Data::Payload => (outputs.payload_used.get(), served.delivered2(), outputs.code.get()),
            _ => (served.delivered(), served.delivered2(), outputs.code.get()),
        };
        // A non-zero length lies in a validated range, whose end fits.
        let [start, end] = answer.data;
        answer.data = match (opcode.reply, opcode.data) {
            (Reply::Code, _) => [code, 0],
            (Reply::Socket, _) => [code, Record::SOCKET],
            (Reply::Done, _) if succeeded => [start, 0],
            (_, Data::Fixed(_)) if succeeded && length == 0 => [start, 0],
            (_, Data::None) if succeeded && end != Record::NO_RESULT => [start, end],
            _ => [start, start + length as i32],
        };
        if answer.data[1] == Record::NO_RESULT {
            answer.data = [0, 0];
        }
        if opcode.data2 != Data2::None {
            answer.data2[1] = answer.data2[0] + length2 as i32;
        }
        if opcode.offset.is_output() {
            answer.offset = if succeeded { outputs.offset.get() } else { 0 };
        }
        if opcode.count.is_output() {
            answer.count = outputs.count.get().filter(|_| succeeded).unwrap_or(length) as i64;
        }
        answer
    }
}
