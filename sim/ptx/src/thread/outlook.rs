//! Proving that a spin cannot end while memory stays as it is.
//!
//! The thread is run ahead on a copy, as in constant propagation. Where two paths meet, whatever they
//! disagree on becomes *unknown*, as is the clock, and a branch on an unknown goes both ways. If no
//! path ends the thread or changes memory, it is stuck. So a counter that only paces a spin is seen
//! through, and one that bounds it is not.

use std::collections::BTreeMap;

use warpcall_sim::{Core, Outlook};
use warpcall_world::LaneMask;

use super::meeting::{Met, mask_of};
use super::memory::extend;
use super::place::{Place, Width, generic_of, locate, space_of};
use super::stack::{Stack, number};
use super::{State, callee_at};
use crate::code::{Address, Callee, Collective, Meeting, Operation, Register, Source};
use crate::machine::Context;

/// A proof is given up after this many operations, or after copying this many bytes.
const OPERATIONS_MAX: usize = 1 << 16;
const BYTES_MAX: usize = 1 << 24;

#[derive(Clone)]
struct Path {
    values: Stack,
    /// The same shape, and not 0 wherever a value is unknown.
    unknown: Stack,
    /// The last address that it polled. Paths that differ in this are kept apart, so that a spin
    /// over several words keeps its index.
    polled: u64,
}

impl Path {
    fn get(&self, source: Source) -> Option<u64> {
        (self.unknown.get(Source::of(source.register)) == 0).then(|| self.values.get(source))
    }

    fn all<const N: usize>(&self, sources: [Source; N]) -> Option<[u64; N]> {
        self.knows(&sources).then(|| sources.map(|source| self.values.get(source)))
    }

    fn knows(&self, sources: &[Source]) -> bool {
        sources.iter().all(|&source| self.get(source).is_some())
    }

    fn set(&mut self, register: Register, value: Option<u64>) {
        self.values.set(register, value.unwrap_or(0));
        self.unknown.set(register, if value.is_some() { 0 } else { u64::MAX });
    }

    fn go_to(&mut self, step: usize) {
        (self.values.next, self.unknown.next) = (step, step);
    }

    /// Makes this cover `other` too. Returns whether it did not already.
    fn absorb(&mut self, other: &Self) -> bool {
        fn absorb<T: Copy + PartialEq + Default>(
            unknown: &mut [T],
            all: T,
            [ours, theirs, their_unknown]: [&[T]; 3],
        ) -> bool {
            let mut has_grown = false;
            for (index, unknown) in unknown.iter_mut().enumerate() {
                if *unknown == T::default()
                    && (their_unknown[index] != T::default() || ours[index] != theirs[index])
                {
                    (*unknown, has_grown) = (all, true);
                }
            }
            has_grown
        }
        let registers =
            [&self.values.registers[..], &other.values.registers, &other.unknown.registers];
        let bytes = [&self.values.bytes[..], &other.values.bytes, &other.unknown.bytes];
        absorb(&mut self.unknown.registers, u64::MAX, registers)
            | absorb(&mut self.unknown.bytes, u8::MAX, bytes)
    }
}

struct Proof<'a, 'c> {
    thread: &'a State,
    context: &'a Context,
    core: &'a Core<'c>,
    seen: BTreeMap<(Vec<usize>, u64), Path>,
    unexplored: Vec<Path>,
    bytes_left: usize,
    meets_lanes: LaneMask,
    meets_block: bool,
}

/// `None` if nothing could be proved.
pub(super) fn of(thread: &State, context: &Context, core: &Core) -> Option<Outlook> {
    let mut unknown = thread.stack.clone();
    unknown.registers.fill(0);
    unknown.bytes.fill(0);
    let mut proof = Proof {
        thread,
        context,
        core,
        seen: BTreeMap::new(),
        unexplored: vec![Path { values: thread.stack.clone(), unknown, polled: 0 }],
        bytes_left: BYTES_MAX,
        meets_lanes: LaneMask::EMPTY,
        meets_block: false,
    };
    for _ in 0..OPERATIONS_MAX {
        let Some(path) = proof.unexplored.pop() else {
            return Some(Outlook::Stuck {
                meets_lanes: proof.meets_lanes,
                meets_block: proof.meets_block,
            });
        };
        proof.advance(path)?;
    }
    None
}

impl Proof<'_, '_> {
    fn advance(&mut self, mut path: Path) -> Option<()> {
        let (program, step) = (&self.context.program, path.values.next);
        path.go_to(step + 1);
        match program.steps[step].operation {
            Operation::Copy { to, from } => path.set(to, path.get(from)),
            Operation::Compute2 { formula, to, sources } => {
                path.set(to, path.all(sources).map(|[a, b]| formula.apply([a, b, 0, 0])));
            }
            Operation::Compute4 { formula, to, sources } => {
                path.set(to, path.all(sources).map(|it| formula.apply(it)))
            }
            Operation::Special { to, special } => {
                path.set(to, Some(self.thread.identity.special(special, self.context)))
            }
            Operation::Argument { to, element, offset } => {
                path.set(to, Some(self.context.argument(element, offset)))
            }
            Operation::LocalAddress { to, index } => {
                path.set(to, Some(path.values.local_address(index)))
            }
            Operation::Nanoseconds { to } => path.set(to, None),
            Operation::IsInSpace { to, address, space } => {
                path.set(
                    to,
                    path.get(address).map(|it| (space_of(it, self.context) == space).into()),
                );
            }
            Operation::Branch { when, to } => {
                let targets = [step + 1, to as usize];
                return match path.get(when) {
                    Some(is_taken) => self.jump(&path, &[targets[usize::from(is_taken != 0)]]),
                    None => self.jump(&path, &targets),
                };
            }
            Operation::Switch { index, ref targets } => {
                return self
                    .jump(&path, &[*targets.get(path.get(index)? as u32 as usize)? as usize]);
            }
            Operation::Read { to, element, address }
            | Operation::Glance { to, element, address } => {
                let bytes = self.read(&path, address, element.bytes() as usize)?;
                path.set(to, bytes.map(|bytes| extend(number(&bytes), element)));
            }
            Operation::Write { from, element, address } => {
                let (bytes, is_known) = (path.values.get(from).to_le_bytes(), path.knows(&[from]));
                self.write(&mut path, address, &bytes[..element.bytes() as usize], is_known)?;
            }
            Operation::Load(ref transfer) | Operation::Update(ref transfer, _) => {
                let old = self.read(&path, transfer.address, transfer.bytes())?;
                if let Operation::Update(_, change) = program.steps[step].operation {
                    let (old, place) =
                        (old.as_deref()?, self.place(&path, transfer.address, transfer.bytes())?);
                    let (new, is_known) = (
                        transfer.updated(change, place, old, &path.values),
                        path.knows(&transfer.sources),
                    );
                    self.write(&mut path, transfer.address, &new[..old.len()], is_known)?;
                }
                if transfer.ordering.is_some() {
                    path.polled = generic_of(transfer.address, &path.values);
                }
                transfer.results.iter().for_each(|&to| path.set(to, old.as_ref().map(|_| 0)));
                old.iter().for_each(|old| transfer.scatter(old, &mut path.values));
            }
            Operation::Store(ref transfer) => {
                let (bytes, is_known) =
                    (transfer.gather(&path.values), path.knows(&transfer.sources));
                self.write(&mut path, transfer.address, &bytes[..transfer.bytes()], is_known)?;
            }
            Operation::Collective(ref collective) => self.meet(&mut path, collective, step)?,
            Operation::Call(ref call) => {
                let (index, Callee::Defined(body)) =
                    callee_at(path.get(call.target)?, self.context)?
                else {
                    return None;
                };
                // Calls only move values, so they move what is unknown in the same way.
                (body.fits(call)
                    && path.values.enter(call, index, body)
                    && path.unknown.enter(call, index, body))
                .then_some(())?;
                self.bytes_left = self.bytes_left.checked_sub(path.values.footprint())?;
            }
            Operation::Return => {
                (path.values.leave(program) && path.unknown.leave(program)).then_some(())?
            }
            Operation::OrderExchanges
            | Operation::OwnUp { .. }
            | Operation::RequireUnwritten { .. }
            | Operation::Fence(_)
            | Operation::TotalFence(_)
            | Operation::Sleep { .. } => {}
            Operation::Exit
            | Operation::Allocate { .. }
            | Operation::SaveStack { .. }
            | Operation::RestoreStack { .. }
            | Operation::Fault(_)
            | Operation::Refuse(_) => return None,
        }
        self.unexplored.push(path);
        Some(())
    }

    fn jump(&mut self, from: &Path, targets: &[usize]) -> Option<()> {
        for &target in targets {
            self.bytes_left = self.bytes_left.checked_sub(from.values.footprint())?;
            let mut path = from.clone();
            path.go_to(target);
            let mut is_new = false;
            let seen = self.seen.entry((path.values.path(), path.polled)).or_insert_with(|| {
                is_new = true;
                path.clone()
            });
            if is_new || seen.absorb(&path) {
                self.unexplored.push(seen.clone());
            }
        }
        Some(())
    }

    fn place(&self, path: &Path, address: Address, bytes: usize) -> Option<Place> {
        if let Address::Computed { base, .. } = address {
            path.get(Source::of(base))?;
        }
        locate(address, Width::of(bytes), &path.values, self.context, self.core).ok()
    }

    /// The inner `None` is a value that is unknown.
    fn read(&self, path: &Path, address: Address, bytes: usize) -> Option<Option<Vec<u8>>> {
        Some(match self.place(path, address, bytes)? {
            Place::Local(at) if path.unknown.bytes[at..][..bytes].iter().any(|&byte| byte != 0) => {
                None
            }
            place => Some(place.peek(bytes, &path.values, self.context, self.core).to_vec()),
        })
    }

    fn write(&self, path: &mut Path, address: Address, bytes: &[u8], is_known: bool) -> Option<()> {
        match self.place(path, address, bytes.len())? {
            Place::Local(at) => {
                path.values.bytes[at..][..bytes.len()].copy_from_slice(bytes);
                path.unknown.bytes[at..][..bytes.len()].fill(if is_known { 0 } else { u8::MAX });
                Some(())
            }
            place => (is_known
                && place.peek(bytes.len(), &path.values, self.context, self.core) == bytes)
                .then_some(()),
        }
    }

    /// A collective comes out as it did the last time, if the same threads bring the same as then. The
    /// others are held to that by their own proofs.
    fn meet(&mut self, path: &mut Path, collective: &Collective, step: usize) -> Option<()> {
        let sources = path.all(collective.sources)?;
        match collective.meeting {
            Meeting::Converge => {}
            Meeting::Barrier { .. } => self.meets_block = true,
            _ => self.meets_lanes.0 |= mask_of(sources[1]).0,
        }
        let results = match collective.meeting {
            Meeting::Converge | Meeting::Sync | Meeting::Barrier { vote: None, .. } => [None; 2],
            _ => {
                let now = (step, sources, self.core.ended_threads());
                let is_repeated = |met: &&Met| (met.step, met.sources, met.ended_threads) == now;
                self.thread.met.iter().find(is_repeated)?.results.map(Some)
            }
        };
        collective.results.iter().zip(results).for_each(|(&to, value)| path.set(to, value));
        Some(())
    }
}
