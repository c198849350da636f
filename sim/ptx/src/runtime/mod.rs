//! The functions that the driver supplies.

mod printf;

use std::rc::Rc;

use warpcall_world::Memory;

use self::printf::Reader;
use crate::address::Use;
use crate::code::{Address, Call, ZERO};
use crate::thread::Port;

/// As on a GPU whose limit has not been raised.
const HEAP_BYTES: usize = 8 << 20;
const HEAP_GRAIN: usize = 16;
/// What these take, so that the step limit ends a loop of them as soon as any other.
const PRINT_STEPS: usize = 16;
const HEAP_STEPS: usize = 8;
const HEAP_BYTES_PER_STEP: usize = 1024;
/// How much of an assertion's strings is reported.
const TEXT_BYTES_MAX: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Builtin {
    Print,
    Allocate,
    AllocateAligned,
    Free,
    FailAssertion,
}

impl Builtin {
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name {
            "vprintf" => Some(Self::Print),
            "malloc" => Some(Self::Allocate),
            "__cuda_syscall_aligned_malloc" => Some(Self::AllocateAligned),
            "free" => Some(Self::Free),
            "__assertfail" => Some(Self::FailAssertion),
            _ => None,
        }
    }

    pub(crate) fn fits(self, call: &Call) -> bool {
        call.arguments.len()
            == match self {
                Self::Allocate | Self::Free => 1,
                Self::Print | Self::AllocateAligned => 2,
                Self::FailAssertion => 5,
            }
    }

    /// `arguments` are those of a call that fits.
    pub(crate) fn run(self, arguments: &[u64], port: &mut Port) -> Option<u64> {
        match self {
            Self::Print => {
                let (text, result) = printf::vprintf(port, arguments[0], arguments[1])?;
                (port.context.device.print)(&text);
                port.core.spend(PRINT_STEPS + text.len() / 8);
                Some(result as u64)
            }
            Self::Allocate => Some(allocate(arguments[0], port)),
            // Each block lies at a multiple of more than the heap's size.
            Self::AllocateAligned => {
                let is_possible =
                    arguments[1].is_power_of_two() && arguments[1] <= HEAP_BYTES as u64;
                Some(if is_possible { allocate(arguments[0], port) } else { 0 })
            }
            Self::Free => free(arguments[0], port).map(|()| 0),
            Self::FailAssertion => {
                let (condition, file) =
                    (text_at(arguments[0], port)?, text_at(arguments[1], port)?);
                let (line, function) = (arguments[2] as u32, text_at(arguments[3], port)?);
                port.fault(&format!(
                    "fails the assertion `{condition}` at {file}:{line}, in {function}"
                ))
            }
        }
    }
}

impl Reader for Port<'_, '_> {
    fn number(&mut self, address: u64, bytes: u32) -> Option<u64> {
        self.read_number(
            Address::Computed { base: ZERO, offset: address as i64, space: None },
            bytes,
        )
    }

    fn refuse(&mut self, did: &str) {
        self.core.refuse(did, self.site);
    }
}

fn text_at(address: u64, port: &mut Port) -> Option<String> {
    let mut bytes = Vec::new();
    while address != 0 && bytes.len() < TEXT_BYTES_MAX {
        match port.number(address.wrapping_add(bytes.len() as u64), 1)? as u8 {
            0 => break,
            byte => bytes.push(byte),
        }
    }
    Some(String::from_utf8_lossy(&bytes).replace(char::is_control, " "))
}

fn charge_for(size: usize) -> usize {
    size.max(1).next_multiple_of(HEAP_GRAIN)
}

/// Returns null if the heap is full. Each block is an allocation of its own, so overruns are caught.
fn allocate(size: u64, port: &mut Port) -> u64 {
    let (device, size) = (&port.context.device, size.min(HEAP_BYTES as u64 + 1) as usize);
    if device.heap_bytes.get() + charge_for(size) > HEAP_BYTES {
        return 0;
    }
    device.heap_bytes.update(|used| used + charge_for(size));
    port.core.spend(HEAP_STEPS + size / HEAP_BYTES_PER_STEP);
    let memory =
        port.core.allocate(size, Rc::new(|at| format!("byte {at} of a block of the heap")));
    device.allocations.borrow_mut().add(memory, Use::Heap).unwrap_or(0)
}

fn free(address: u64, port: &mut Port) -> Option<()> {
    let device = &port.context.device;
    let found = device.allocations.borrow().find(address);
    match found.map(|(allocation, offset)| (allocation.used_as, offset, allocation.memory)) {
        _ if address == 0 => Some(()),
        Some((Use::Heap, 0, memory)) => {
            device.allocations.borrow_mut().free(address);
            device.heap_bytes.update(|used| used - charge_for(memory.size()));
            port.core.free(memory, port.site)
        }
        Some((Use::Freed, 0, _)) => port.fault("frees a block of the heap for the second time"),
        _ => port.fault(&format!("frees {address:#x}, which `malloc` did not return")),
    }
}
