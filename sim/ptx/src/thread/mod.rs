//! One thread of a kernel: the loop that runs its code.

mod identity;
mod meeting;
mod memory;
mod outlook;
mod place;
mod stack;

use std::rc::Rc;

use warpcall_sim::{Core, Outlook, Processor, Site, Stop, Turn};

pub(crate) use self::identity::{Identity, MULTIPROCESSORS};
use self::meeting::Met;
pub(crate) use self::memory::Port;
use self::stack::Stack;
use crate::address::FUNCTIONS;
use crate::code::{Call, Callee, Operation};
use crate::machine::Context;
use crate::origin::demangled;

/// How many instructions a thread runs before another gets a chance.
const QUANTUM: u32 = 2048;
/// For the registers and stacks of all live threads.
const THREAD_BYTES_MAX: usize = 4 << 30;

pub(crate) struct Thread {
    context: Rc<Context>,
    state: State,
}

struct State {
    identity: Identity,
    stack: Stack,
    /// The next step is a collective that it has entered, and has only to finish.
    is_meeting: bool,
    /// How many of the block's threads had ended as it entered.
    ended_threads: u32,
    turns: u32,
    /// What its latest collectives came to, for its outlook.
    met: Vec<Met>,
    /// What it has added to the device's `thread_bytes`.
    charged_bytes: usize,
}

/// What follows an operation. `None` in its place is a finding.
enum Flow {
    Next,
    Switch,
    /// The same, and the operation is finished in the next turn.
    Meet,
    End,
}

impl Thread {
    #[inline]
    pub(crate) fn new(context: Rc<Context>, identity: Identity) -> Self {
        let (stack, met) = (Stack::default(), Vec::new());
        Self {
            context,
            state: State {
                identity,
                stack,
                is_meeting: false,
                ended_threads: 0,
                turns: 0,
                met,
                charged_bytes: 0,
            },
        }
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.context.device.thread_bytes.update(|bytes| bytes - self.state.charged_bytes);
    }
}

impl Processor for Thread {
    fn run(&mut self, core: &mut Core) -> Turn {
        let (context, mut instructions) = (&*self.context, 0);
        let (stop, at) =
            self.state.run(context, core, &mut instructions).unwrap_or((Stop::Ended, 0));
        context.device.instructions.update(|total| total + u64::from(instructions));
        Turn { stop, instructions, site: context.listing.site(at as u32) }
    }

    fn outlook(&self, core: &Core) -> Outlook {
        outlook::of(&self.state, &self.context, core).unwrap_or(Outlook::Open)
    }
}

impl State {
    /// Returns why it stopped, and at which step.
    fn run(
        &mut self,
        context: &Context,
        core: &mut Core,
        instructions: &mut u32,
    ) -> Option<(Stop, usize)> {
        let steps = &context.program.steps[..];
        if self.turns == 0 {
            self.start(context, core)?;
        }
        self.turns = self.turns.saturating_add(1);
        if std::mem::take(&mut self.is_meeting)
            && let Operation::Collective(collective) = &steps[self.stack.next].operation
        {
            self.finish_meeting(collective, core)?;
            self.stack.next += 1;
        }
        loop {
            let at = self.compute(context, instructions);
            if *instructions >= QUANTUM {
                self.stack.next = at;
                return Some((Stop::Preempted, at));
            }
            self.stack.next = at + 1;
            *instructions += steps[at].instructions;
            let site = context.listing.site(at as u32);
            let mut port = Port { context, core, stack: &mut self.stack, site };
            let flow = match steps[at].operation {
                Operation::Read { to, element, address } => {
                    let value = port.read_number(address, element.bytes())?;
                    self.stack.set(to, memory::extend(value, element));
                    continue;
                }
                Operation::Write { from, element, address } => {
                    port.write_number(address, element.bytes(), port.stack.get(from))?;
                    continue;
                }
                Operation::Collective(ref collective) => {
                    self.begin_meeting(collective, core, site)?
                }
                ref operation => self.execute(operation, context, core, site)?,
            };
            match flow {
                Flow::Next => {}
                Flow::Switch => return Some((Stop::Switch, at)),
                Flow::Meet => {
                    (self.stack.next, self.is_meeting) = (at, true);
                    return Some((Stop::Switch, at));
                }
                Flow::End => return Some((Stop::Ended, at)),
            }
        }
    }

    fn start(&mut self, context: &Context, core: &mut Core) -> Option<()> {
        let Callee::Kernel(body) = &context.program.functions[context.entry.function] else {
            return None;
        };
        self.stack.open_frame(context.entry.function, body);
        self.charge(context, core, context.listing.site(body.start))
    }

    /// Accounts for the stack's growth, so that a kernel cannot exhaust the host's memory.
    fn charge(&mut self, context: &Context, core: &mut Core, site: Site) -> Option<()> {
        let (total, bytes) = (&context.device.thread_bytes, self.stack.footprint());
        total.set(total.get() - std::mem::replace(&mut self.charged_bytes, bytes) + bytes);
        if total.get() > THREAD_BYTES_MAX {
            let limit = THREAD_BYTES_MAX >> 30;
            core.refuse(
                &format!("takes the running threads' registers and stacks beyond {limit} GiB"),
                site,
            );
            return None;
        }
        Some(())
    }

    /// Runs the operations that touch only registers. Returns the first step that it has not run.
    #[inline]
    fn compute(&mut self, context: &Context, instructions: &mut u32) -> usize {
        let (steps, mut at, mut count) =
            (&context.program.steps[..], self.stack.next, *instructions);
        let registers = self.stack.registers_mut();
        loop {
            let step = &steps[at];
            match step.operation {
                Operation::Copy { to, from } => registers[to as usize] = from.get(registers),
                Operation::Compute2 { formula, to, sources: [a, b] } => {
                    registers[to as usize] =
                        formula.apply([a.get(registers), b.get(registers), 0, 0]);
                }
                Operation::Compute4 { formula, to, sources: [a, b, c, d] } => {
                    let values =
                        [a.get(registers), b.get(registers), c.get(registers), d.get(registers)];
                    registers[to as usize] = formula.apply(values);
                }
                Operation::Special { to, special } => {
                    registers[to as usize] = self.identity.special(special, context)
                }
                Operation::Argument { to, element, offset } => {
                    registers[to as usize] = context.argument(element, offset)
                }
                Operation::Branch { when, to } if count < QUANTUM => {
                    count += step.instructions;
                    at = if when.get(registers) != 0 { to as usize } else { at + 1 };
                    continue;
                }
                _ => break,
            }
            count += step.instructions;
            at += 1;
        }
        *instructions = count;
        at
    }

    /// Runs any of the rarer operations.
    #[inline(never)]
    fn execute(
        &mut self,
        operation: &Operation,
        context: &Context,
        core: &mut Core,
        site: Site,
    ) -> Option<Flow> {
        let mut port = Port { context, core, stack: &mut self.stack, site };
        match *operation {
            Operation::LocalAddress { to, index } => {
                self.stack.set(to, self.stack.local_address(index))
            }
            Operation::SaveStack { to } => self.stack.set(to, self.stack.mark()),
            Operation::Load(ref transfer) => return port.load(transfer),
            Operation::Store(ref transfer) => return port.store(transfer),
            Operation::Update(ref transfer, change) => return port.update(transfer, change),
            Operation::OrderExchanges => core.order_exchanges(),
            Operation::Fence(ordering) => core.fence(ordering.order, ordering.scope, site),
            Operation::TotalFence(scope) => {
                core.total_fence(scope, site);
                return Some(Flow::Switch);
            }
            Operation::Switch { index, ref targets } => {
                let Some(&target) = targets.get(port.stack.get(index) as u32 as usize) else {
                    return port.fault("jumps past the end of a table");
                };
                self.stack.next = target as usize;
            }
            Operation::Call(ref call) => return self.call(call, context, core, site),
            Operation::Return => {
                return Some(if self.stack.leave(&context.program) {
                    Flow::Next
                } else {
                    Flow::End
                });
            }
            Operation::Exit => return Some(Flow::End),
            Operation::Nanoseconds { to } => {
                self.stack.set(to, core.nanoseconds(site));
                return Some(Flow::Switch);
            }
            // PTX lets a sleep last 1 ms at most.
            Operation::Sleep { nanoseconds } => {
                core.sleep((self.stack.get(nanoseconds) as u32).min(1_000_000).into())
            }
            Operation::IsInSpace { to, address, space } => {
                let is_in = place::space_of(self.stack.get(address), context) == space;
                self.stack.set(to, is_in.into());
            }
            Operation::Allocate { to, bytes } => {
                let Some(address) = port.stack.allocate(port.stack.get(bytes)) else {
                    return port.fault(stack::OVERFLOWS);
                };
                self.stack.set(to, address);
                self.charge(context, core, site)?;
            }
            Operation::RestoreStack { mark } => {
                if !port.stack.restore(port.stack.get(mark)) {
                    return port.fault("restores a stack that it has not saved");
                }
            }
            Operation::Fault(did) => return port.fault(did),
            Operation::Refuse(ref did) => {
                core.refuse(did, site);
                return None;
            }
            _ => unreachable!("`run` has run the others"),
        }
        Some(Flow::Next)
    }

    fn call(
        &mut self,
        call: &Call,
        context: &Context,
        core: &mut Core,
        site: Site,
    ) -> Option<Flow> {
        let address = self.stack.get(call.target);
        let mut port = Port { context, core, stack: &mut self.stack, site };
        match callee_at(address, context) {
            Some((index, Callee::Defined(body))) if body.fits(call) => {
                if !port.stack.enter(call, index, body) {
                    return port.fault(stack::OVERFLOWS);
                }
                self.charge(context, core, site)?;
                Some(Flow::Next)
            }
            Some((_, Callee::Builtin(builtin))) if builtin.fits(call) => {
                let arguments: Vec<_> =
                    call.arguments.iter().map(|&it| port.stack.value_of(it)).collect();
                let result = builtin.run(&arguments, &mut port)?;
                call.results.iter().for_each(|&piece| self.stack.assign(piece, result));
                Some(Flow::Next)
            }
            Some((_, Callee::Missing(name))) => {
                core.refuse(
                    &format!("calls `{}`, which its module does not define", demangled(name)),
                    site,
                );
                None
            }
            Some((_, Callee::Kernel(_))) => port.fault("calls a kernel as a function"),
            Some(_) => port.fault("calls a function with the wrong number of arguments or results"),
            None => port.fault(&format!("calls {address:#x}, which is not a function")),
        }
    }
}

fn callee_at(address: u64, context: &Context) -> Option<(usize, &Callee)> {
    let (index, 0) = FUNCTIONS.find(address)? else { return None };
    Some((index, context.program.functions.get(index)?))
}
