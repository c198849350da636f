//! Turning descriptors into memory operations, for either executor.

use warpcall_world::{Capabilities, DeviceError, Feature, MemoryOp, Place, Stream};

use crate::descriptor::Kind;
use crate::{Descriptor, Error, Flags, WaitRequest};

#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Stream(&'a dyn Stream, Capabilities),
    Cpu,
}

pub(super) enum Action {
    Op(MemoryOp),
    /// A byte at the edge of a copy, for which there is no memory operation.
    Byte(Place, u8),
    /// A barrier beside a copy to this place. The CPU makes its fence through that memory.
    Barrier(Place),
}

pub(super) struct Step {
    /// The descriptor that it belongs to.
    pub(super) index: usize,
    pub(super) action: Action,
}

pub(super) struct Plan<'a> {
    list: &'a [Descriptor<'a>],
    target: Target<'a>,
    /// Whether no send follows the list's last completion wait.
    may_coalesce: bool,
    pub(super) steps: Vec<Step>,
}

fn may_coalesce(list: &[Descriptor]) -> bool {
    let is_network =
        |descriptor: &&Descriptor| matches!(descriptor.0, Kind::Send(_) | Kind::Wait(_));
    let last = list.iter().rfind(is_network);
    matches!(last, Some(Descriptor(Kind::Wait(_))))
}

/// Whole aligned words where there are any, so that a wait can poll them.
fn copy(to: &Place, bytes: &[u8], flags: Flags) -> Vec<Action> {
    let head = (to.address().wrapping_neg() % 4) as usize;
    let (mut actions, mut done) = (Vec::new(), 0);
    if flags.has(Flags::WRITE_MEMORY_PRE_BARRIER_SYS) {
        actions.push(Action::Barrier(to.clone()));
    }
    while done < bytes.len() {
        let word = to.plus(done);
        if let Some(&value) = bytes[done..].first_chunk().filter(|_| done >= head) {
            let value = u32::from_le_bytes(value);
            actions.push(Action::Op(MemoryOp::Write32 { word, value, barrier: false }));
            done += 4;
        } else {
            actions.push(Action::Byte(word, bytes[done]));
            done += 1;
        }
    }
    if flags.has(Flags::WRITE_MEMORY_POST_BARRIER_SYS) {
        actions.push(Action::Barrier(to.clone()));
    }
    actions
}

impl Action {
    pub(super) fn place(&self) -> Option<&Place> {
        match self {
            Self::Op(op) => op.word().map(|(word, _)| word),
            Self::Byte(place, _) | Self::Barrier(place) => Some(place),
        }
    }
}

impl Target<'_> {
    fn capabilities(self) -> Capabilities {
        let Self::Stream(_, capabilities) = self else {
            let mut cpu = Capabilities::FULL;
            (cpu.write64, cpu.flush) = (false, false);
            return cpu;
        };
        capabilities
    }

    fn reach(self, place: &Place) -> Result<(), Error> {
        match self {
            Self::Stream(stream, _) => Ok(stream.require_own(place)?),
            Self::Cpu => place.allocation().shared().map(drop).ok_or(Error::NotHostMemory),
        }
    }

    fn admit(self, action: &Action) -> Result<(), Error> {
        action.place().map_or(Ok(()), |place| self.reach(place))?;
        // The parts of a copy need only what a barrier does: a stream that takes batches.
        let op = if let Action::Op(op) = action { op } else { &MemoryOp::Barrier };
        match self.capabilities().lacks(op) {
            None => Ok(()),
            Some(Feature::Nor) => Err(Error::NoNor),
            Some(Feature::Flush) => Err(Error::NoFlush),
            Some(_) => Err(DeviceError::NotSupported.into()),
        }
    }
}

impl<'a> Plan<'a> {
    pub(super) fn new(list: &'a [Descriptor<'a>], target: Target<'a>) -> Self {
        Self { list, target, may_coalesce: may_coalesce(list), steps: Vec::new() }
    }

    /// A flush is left to the next entry only if that is a completion wait which flushes, and nothing
    /// runs between the two. The CPU sees remote writes without one.
    fn keeps_flush(&self, index: usize, request: &WaitRequest) -> bool {
        let next = self.list.get(index + 1).map(|next| &next.0);
        let next_flushes = matches!(next, Some(Kind::Wait(next)) if next.flushes);
        let is_left_to_next = self.may_coalesce && next_flushes && request.appended.is_empty();
        request.flushes && !is_left_to_next && !matches!(self.target, Target::Cpu)
    }

    /// Adds the list's next entry, unless the target cannot run it.
    pub(super) fn add(&mut self, index: usize) -> Result<(), Error> {
        let (can, as_actions) =
            (self.target.capabilities(), |ops: Vec<_>| ops.into_iter().map(Action::Op).collect());
        let actions = match self.list[index].0.clone() {
            Kind::Send(request) => as_actions(request.ops(can.write64)),
            Kind::Wait(request) => {
                as_actions(request.ops(can.nor, self.keeps_flush(index, request)))
            }
            Kind::WaitValue32 { word, condition, operand, flags } => {
                let flush = flags.has(Flags::WAIT_POST_FLUSH_REMOTE);
                vec![Action::Op(MemoryOp::Wait { word, condition, operand, flush })]
            }
            Kind::WriteValue32 { word, value, flags } => {
                let barrier = flags.has(Flags::WRITE_PRE_BARRIER_SYS);
                vec![Action::Op(MemoryOp::Write32 { word, value, barrier })]
            }
            Kind::WriteMemory { to, bytes, flags } => copy(&to, bytes, flags),
        };
        actions.iter().try_for_each(|action| self.target.admit(action))?;
        self.steps.extend(actions.into_iter().map(|action| Step { index, action }));
        Ok(())
    }
}
