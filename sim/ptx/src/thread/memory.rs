//! A thread's loads, stores and updates.

use std::rc::Rc;

use warpcall_sim::{AtomicAccess, Core, Site};

use super::Flow;
use super::place::{Miss, Object, Place, Width, generic_of, locate};
use super::stack::{Stack, number};
use crate::address::{LOCAL_WINDOW, SHARED_WINDOW};
use crate::arithmetic::{Combination, Formula};
use crate::code::{Address, Change, Ordering, Register, SINK, Transfer};
use crate::lower::ACCESS_BYTES_MAX;
use crate::machine::Context;
use crate::module::DYNAMIC_SHARED;
use crate::origin::demangled;
use crate::types::Type;

const UPDATES_PRIVATE_MEMORY: &str =
    "makes an atomic update to memory that is neither global nor shared";

type Buffer = [u8; ACCESS_BYTES_MAX as usize];

/// A value that has only the bits of `element`, as a register holds it.
#[inline]
pub(super) fn extend(value: u64, element: Type) -> u64 {
    let spare = 64 - element.bits();
    if element.is_signed() { ((value << spare) as i64 >> spare) as u64 } else { value }
}

/// Fills up to 8 bytes with a value's low ones.
#[inline]
fn put(value: u64, into: &mut [u8]) {
    match into.len() {
        4 => into.copy_from_slice(&value.to_le_bytes()[..4]),
        length => into.copy_from_slice(&value.to_le_bytes()[..length]),
    }
}

impl Place {
    fn formula(self, combination: Combination) -> Formula {
        if matches!(self, Self::Shared(..)) { combination.in_shared } else { combination.in_global }
    }
}

impl Transfer {
    /// What a store stores.
    pub(super) fn gather(&self, stack: &Stack) -> Buffer {
        let mut buffer = Buffer::default();
        for (part, &source) in buffer.chunks_mut(self.element.bytes() as usize).zip(&self.sources) {
            put(stack.get(source), part);
        }
        buffer
    }

    /// Puts what was loaded in the registers.
    #[inline]
    pub(super) fn scatter(&self, bytes: &[u8], stack: &mut Stack) {
        for (part, &to) in bytes.chunks(self.element.bytes() as usize).zip(&self.results) {
            stack.set(to, extend(number(part), self.element));
        }
    }

    #[inline]
    fn operand(&self, index: usize, stack: &Stack) -> u64 {
        self.sources.get(index).map_or(0, |&source| stack.get(source))
    }

    /// What an update makes of the `old` bytes.
    #[inline]
    pub(super) fn updated(
        &self,
        change: Change,
        place: Place,
        old: &[u8],
        stack: &Stack,
    ) -> Buffer {
        let (mut new, count) = (Buffer::default(), self.results.len());
        let width = self.element.bytes() as usize;
        let operand = |index: usize| self.operand(index, stack);
        for (index, (new, own)) in new.chunks_mut(width).zip(old.chunks(width)).enumerate() {
            let value = match change {
                Change::WideSwap
                    if [number(&old[..8]), number(&old[8..])] == [operand(0), operand(1)] =>
                {
                    operand(count + index)
                }
                Change::WideSwap => number(own),
                Change::Elementwise(combination) => place.formula(combination).apply([
                    extend(number(own), self.element),
                    operand(index),
                    operand(count + index),
                    0,
                ]),
            };
            put(value, new);
        }
        new
    }
}

/// A thread's way to memory, for one instruction.
pub(crate) struct Port<'a, 'c> {
    pub(crate) context: &'a Context,
    pub(crate) core: &'a mut Core<'c>,
    pub(super) stack: &'a mut Stack,
    pub(crate) site: Site,
}

impl Port<'_, '_> {
    pub(crate) fn fault<T>(&mut self, did: &str) -> Option<T> {
        self.core.fault(did, self.site);
        None
    }

    #[inline(always)]
    fn find(&mut self, address: Address, width: Width, verb: &str) -> Option<Place> {
        match locate(address, width, self.stack, self.context, self.core) {
            Ok(place) => Some(place),
            Err(miss) => self.recover(miss, address, width, verb),
        }
    }

    #[cold]
    fn recover(&mut self, miss: Miss, address: Address, width: Width, verb: &str) -> Option<Place> {
        let bytes = width.bytes;
        let (program, generic) = (&self.context.program, generic_of(address, self.stack));
        let problem = match miss {
            Miss::Unmade(index) if index < program.shared.len() => {
                let size = match index {
                    DYNAMIC_SHARED => self.context.launch.dynamic_shared_bytes as usize,
                    _ => program.shared[index].bytes,
                };
                let program = program.clone();
                self.core.make_shared(
                    index,
                    size,
                    Rc::new(move |at| format!("byte {at} of {}", program.shared_name(index))),
                );
                return self.find(address, width, verb);
            }
            Miss::Nothing | Miss::Unmade(_) => match generic & !0xFFFF_FFFF {
                SHARED_WINDOW => {
                    format!("at shared address {:#x}, where no variable is", generic as u32)
                }
                LOCAL_WINDOW => {
                    format!("at local address {:#x}, where no live variable is", generic as u32)
                }
                _ => format!("at {generic:#x}, where nothing is allocated"),
            },
            Miss::Outside(object, size, offset) => {
                format!(
                    "at offset {offset} from {}, outside its {size} bytes",
                    self.start_of(object)
                )
            }
            Miss::Misaligned(object, offset) => {
                format!("at offset {offset} from {}, which is misaligned", self.start_of(object))
            }
            Miss::Freed => "of a block of the heap that has been freed".to_owned(),
            Miss::Unmapped(memory) => {
                format!("of {}, which has been freed", self.start_of(Object::Allocation(memory)))
            }
            Miss::OtherSpace(actual) => {
                format!("of {} memory, with an instruction for another space", actual.name())
            }
        };
        self.fault(&format!(
            "{verb} {bytes} {} {problem}",
            if bytes == 1 { "byte" } else { "bytes" }
        ))
    }

    fn start_of(&self, object: Object) -> String {
        match object {
            Object::Allocation(memory) => {
                let first = self.core.name(memory, 0);
                first.strip_prefix("byte 0 of ").unwrap_or(&first).to_owned()
            }
            Object::Shared(index) => self.context.program.shared_name(index),
            Object::Local => "a function's local variables".to_owned(),
            Object::Argument(index) => {
                format!("`{}`", demangled(&self.context.entry.parameters[index].name))
            }
        }
    }

    #[inline(always)]
    fn read(&mut self, place: Place, into: &mut [u8]) -> Option<()> {
        match place.tracked() {
            Some((memory, at)) => self.core.read(memory, at, into, self.site)?,
            None => {
                into.copy_from_slice(place.peek(into.len(), self.stack, self.context, self.core))
            }
        }
        Some(())
    }

    #[inline(always)]
    fn write(&mut self, place: Place, bytes: &[u8]) -> Option<()> {
        match place {
            Place::Global(memory, at) | Place::Shared(memory, at) => {
                self.core.write(memory, at, bytes, self.site)?
            }
            Place::Local(at) => self.stack.bytes[at..][..bytes.len()].copy_from_slice(bytes),
            Place::Constant(..) => return self.fault("writes to constant memory"),
            Place::Argument(_) => return self.fault("writes to a parameter of its kernel"),
        }
        Some(())
    }

    /// A weak read of 1, 2, 4 or 8 bytes. Each length has code of its own, which needs no call to copy.
    #[inline]
    pub(crate) fn read_number(&mut self, address: Address, bytes: u32) -> Option<u64> {
        match bytes {
            1 => self.read_fixed::<1>(address),
            2 => self.read_fixed::<2>(address),
            4 => self.read_fixed::<4>(address),
            _ => self.read_fixed::<8>(address),
        }
    }

    #[inline(never)]
    fn read_fixed<const BYTES: usize>(&mut self, address: Address) -> Option<u64> {
        let place = self.find(address, Width::of(BYTES), "reads")?;
        match place.tracked() {
            Some((memory, at)) => self.core.read_number::<BYTES>(memory, at, self.site),
            None => Some(number(place.peek(BYTES, self.stack, self.context, self.core))),
        }
    }

    pub(super) fn glance(&mut self, address: Address, bytes: usize) -> Option<u64> {
        let place = self.find(address, Width::of(bytes), "reads")?;
        Some(number(place.peek(bytes, self.stack, self.context, self.core)))
    }

    pub(super) fn require_unwritten(&mut self, address: Address, bytes: usize) -> Option<()> {
        match self.find(address, Width::of(bytes), "reads")? {
            Place::Global(memory, at) => {
                self.core.require_unwritten((memory, at, bytes), self.site)
            }
            _ => Some(()),
        }
    }

    #[inline]
    pub(super) fn write_number(&mut self, address: Address, bytes: u32, value: u64) -> Option<()> {
        match bytes {
            1 => self.write_fixed::<1>(address, value),
            2 => self.write_fixed::<2>(address, value),
            4 => self.write_fixed::<4>(address, value),
            _ => self.write_fixed::<8>(address, value),
        }
    }

    #[inline(never)]
    fn write_fixed<const BYTES: usize>(&mut self, address: Address, value: u64) -> Option<()> {
        let place = self.find(address, Width::of(BYTES), "writes")?;
        self.write(place, &value.to_le_bytes()[..BYTES])
    }

    /// The atomic words of a strong access to memory that others can write. A vector is one word,
    /// or several in one step: PTX does not promise that, but hardware does it, and CUB relies on it.
    fn words(
        &self,
        transfer: &Transfer,
        place: Place,
    ) -> Option<impl Iterator<Item = AtomicAccess> + use<>> {
        let (Ordering { order, scope }, (memory, at)) = (transfer.ordering?, place.tracked()?);
        let (total, site) = (transfer.bytes(), self.site);
        let word = move |at| AtomicAccess { memory, at, bytes: total.min(8), order, scope, site };
        Some((at..at + total).step_by(8).map(word))
    }

    pub(super) fn load(&mut self, transfer: &Transfer) -> Option<Flow> {
        let (bytes, mut buffer) = (transfer.bytes(), Buffer::default());
        let place = self.find(transfer.address, transfer.width(), "reads")?;
        let flow = match self.words(transfer, place) {
            Some(words) => {
                for (part, word) in buffer.chunks_mut(8).zip(words) {
                    part.copy_from_slice(&self.core.load(word, bytes <= 8)?.to_le_bytes());
                }
                Flow::Switch
            }
            None if transfer.results.contains(&SINK) => {
                self.read_parts(transfer, place, &mut buffer)?
            }
            None => self.read(place, &mut buffer[..bytes]).map(|()| Flow::Next)?,
        };
        transfer.scatter(&buffer, self.stack);
        Some(flow)
    }

    /// A weak load, without the elements that go to the sink.
    fn read_parts(&mut self, transfer: &Transfer, place: Place, into: &mut Buffer) -> Option<Flow> {
        let width = transfer.element.bytes() as usize;
        for (index, _) in transfer.results.iter().enumerate().filter(|&(_, &to)| to != SINK) {
            self.read(place.plus(index * width), &mut into[index * width..][..width])?;
        }
        Some(Flow::Next)
    }

    pub(super) fn store(&mut self, transfer: &Transfer) -> Option<Flow> {
        let (buffer, bytes) = (transfer.gather(self.stack), transfer.bytes());
        let place = self.find(transfer.address, transfer.width(), "writes")?;
        let Some(words) = self.words(transfer, place) else {
            return self.write(place, &buffer[..bytes]).map(|()| Flow::Next);
        };
        for (part, word) in buffer.chunks(8).zip(words) {
            self.core.store(word, number(part), bytes <= 8)?;
        }
        Some(Flow::Switch)
    }

    pub(super) fn update(&mut self, transfer: &Transfer, change: Change) -> Option<Flow> {
        match (&transfer.results[..], transfer.element.bytes(), change) {
            (&[to], 4, Change::Elementwise(by)) => self.update_number::<4>(transfer, by, to),
            (&[to], 8, Change::Elementwise(by)) => self.update_number::<8>(transfer, by, to),
            _ => self.update_bytes(transfer, change),
        }
    }

    /// The commonest updates, which need no buffer.
    fn update_number<const BYTES: usize>(
        &mut self,
        transfer: &Transfer,
        by: Combination,
        to: Register,
    ) -> Option<Flow> {
        let place = self.find(transfer.address, transfer.width(), "updates")?;
        let (Some(Ordering { order, scope }), Some((memory, at))) =
            (transfer.ordering, place.tracked())
        else {
            return self.fault(UPDATES_PRIVATE_MEMORY);
        };
        let old = number(&self.core.peek(memory)[at..][..BYTES]);
        let (own, operand) =
            (extend(old, transfer.element), |index| transfer.operand(index, self.stack));
        let new = place.formula(by).apply([own, operand(0), operand(1), 0]);
        let access = AtomicAccess { memory, at, bytes: BYTES, order, scope, site: self.site };
        self.core.update(access, old, number(&new.to_le_bytes()[..BYTES]))?;
        self.stack.set(to, own);
        Some(Flow::Switch)
    }

    fn update_bytes(&mut self, transfer: &Transfer, change: Change) -> Option<Flow> {
        let (bytes, mut old) = (transfer.bytes(), Buffer::default());
        let place = self.find(transfer.address, transfer.width(), "updates")?;
        let Some(words) = self.words(transfer, place) else {
            return self.fault(UPDATES_PRIVATE_MEMORY);
        };
        old[..bytes].copy_from_slice(place.peek(bytes, self.stack, self.context, self.core));
        let new = transfer.updated(change, place, &old[..bytes], self.stack);
        for ((old, new), word) in old.chunks(8).zip(new.chunks(8)).zip(words) {
            self.core.update(word, number(old), number(new))?;
        }
        transfer.scatter(&old, self.stack);
        Some(Flow::Switch)
    }
}

impl Context {
    #[inline]
    pub(super) fn argument(&self, element: Type, offset: u32) -> u64 {
        extend(number(&self.arguments[offset as usize..][..element.bytes() as usize]), element)
    }
}
