//! One thread of a kernel: the loop that runs its code.

mod identity;
mod meeting;
mod memory;
mod outlook;
mod place;
mod rehearsal;
mod sprint;
mod stack;

use std::cell::RefCell;
use std::rc::Rc;

use warpcall_sim::{Arrival, Core, Outlook, Processor, Site, Stop, Turn};

pub(crate) use self::identity::Identity;
pub use self::identity::MULTIPROCESSORS;
use self::meeting::Met;
pub(crate) use self::memory::Port;
pub(crate) use self::rehearsal::Rehearsals;
use self::rehearsal::Stage;
use self::stack::Stack;
use crate::address::FUNCTIONS;
use crate::code::{Call, Callee, Operation, Source};
use crate::machine::Context;
use crate::origin::demangled;
use crate::shortcut::Kind;

/// How many instructions a thread runs before another gets a chance.
const QUANTUM: u32 = 2048;
/// For the registers and stacks of all live threads.
const THREAD_BYTES_MAX: usize = 4 << 30;
/// A thread that has ended is kept for another, unless its stack has grown beyond this.
const SPARE_BYTES_MAX: usize = 4 << 10;

// What every turn touches lies together, since thousands of threads compete for the cache.
#[repr(C)]
pub(crate) struct Thread {
    /// `None` while it is a spare.
    context: Option<Rc<Context>>,
    state: State,
}

#[derive(Default)]
#[repr(C)]
struct State {
    identity: Identity,
    pending: Pending,
    /// The act of its warp's script that its next turn may begin with.
    next_act: Option<u8>,
    /// How many of the block's threads had ended as it entered.
    ended_threads: u32,
    turns: u32,
    stack: Stack,
    /// What its latest collectives came to, for its outlook.
    met: Vec<Met>,
    stage: Option<Rc<RefCell<Stage>>>,
    /// What it has added to the device's `thread_bytes`.
    charged_bytes: usize,
}

/// What a thread has to do before it goes on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Pending {
    #[default]
    Start,
    Nothing,
    /// The next step is a collective that it has entered, and has only to finish.
    Meeting,
    /// The same, for one that has no result.
    Barrier,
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
    pub(crate) fn new(context: Rc<Context>, identity: Identity) -> Box<Self> {
        let spare = context.device.spare_threads.borrow_mut().pop();
        let mut thread =
            spare.unwrap_or_else(|| Box::new(Self { context: None, state: State::default() }));
        (thread.context, thread.state.identity) = (Some(context), identity);
        thread
    }

    /// Gives up its launch, its stage, and its share of the device's `thread_bytes`.
    #[inline]
    fn leave(&mut self) -> Option<Rc<Context>> {
        let (context, charged) =
            (self.context.take()?, std::mem::take(&mut self.state.charged_bytes));
        context.device.thread_bytes.update(|bytes| bytes - charged);
        self.state.leave_stage(&context);
        Some(context)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Processor for Thread {
    fn run(&mut self, core: &mut Core) -> Turn {
        let (context, mut instructions) =
            (self.context.as_deref().expect("a spare does not run"), 0);
        let (stop, at) =
            self.state.run(context, core, &mut instructions).unwrap_or((Stop::Ended, 0));
        context.device.instructions.update(|total| total + u64::from(instructions));
        Turn { stop, instructions, site: context.listing.site(at as u32) }
    }

    fn outlook(&self, core: &Core) -> Outlook {
        let proof =
            self.context.as_ref().and_then(|context| outlook::of(&self.state, context, core));
        proof.unwrap_or(Outlook::Open)
    }

    fn retire(mut self: Box<Self>) {
        if self.state.charged_bytes <= SPARE_BYTES_MAX
            && let Some(context) = self.leave()
        {
            self.state.clear();
            context.device.spare_threads.borrow_mut().push(self);
        }
    }
}

impl State {
    /// Makes it as new, but for its identity and the room that it has.
    fn clear(&mut self) {
        let Self {
            identity: _,
            pending,
            next_act,
            ended_threads,
            turns,
            stack,
            met,
            stage: _,
            charged_bytes: _,
        } = self;
        (*pending, *next_act, *ended_threads, *turns) = (Pending::Start, None, 0, 0);
        stack.clear();
        met.clear();
    }

    /// Returns why it stopped, and at which step.
    #[inline(always)]
    fn run(
        &mut self,
        context: &Context,
        core: &mut Core,
        instructions: &mut u32,
    ) -> Option<(Stop, usize)> {
        self.turns = self.turns.saturating_add(1);
        let pending = std::mem::replace(&mut self.pending, Pending::Nothing);
        if pending == Pending::Start {
            self.start(context, core)?;
        } else if pending == Pending::Meeting {
            self.finish_meeting(context, core)?;
        }
        let mut next =
            self.stack.next + usize::from(matches!(pending, Pending::Meeting | Pending::Barrier));
        if let Some(act) = self.next_act.take() {
            next = self.perform((act, next), context, core, instructions)?;
        }
        loop {
            let (shortcut, at) = self.sprint(next, context, core, instructions)?;
            self.stack.next = at;
            if *instructions >= QUANTUM {
                return Some((Stop::Preempted, at));
            }
            *instructions += u32::from(shortcut.instructions);
            let flow = match shortcut.kind {
                Kind::Barrier => {
                    core.reach_barrier(Arrival {
                        barrier: shortcut.c,
                        warps: None,
                        waits: true,
                        vote: false,
                        site: context.listing.site(at as u32),
                        is_aligned: shortcut.b != 0,
                    });
                    self.pending = Pending::Barrier;
                    if shortcut.a != 0 && !core.is_watched() {
                        self.offer_for_rehearsal(at + 1, context);
                    }
                    return Some((Stop::Switch, at));
                }
                Kind::Return if self.stack.is_outermost() => Flow::End,
                _ => self.step(context, core)?,
            };
            match flow {
                Flow::Next => next = self.stack.next,
                Flow::Switch => return Some((Stop::Switch, at)),
                Flow::Meet => {
                    (self.stack.next, self.pending) = (at, Pending::Meeting);
                    return Some((Stop::Switch, at));
                }
                Flow::End => return Some((Stop::Ended, at)),
            }
        }
    }

    /// Runs the next step, which has no shortcut.
    #[inline(always)]
    fn step(&mut self, context: &Context, core: &mut Core) -> Option<Flow> {
        let at = self.stack.next;
        let site = context.listing.site(at as u32);
        self.stack.next = at + 1;
        match &context.program.steps[at].operation {
            Operation::Collective(collective) => self.begin_meeting(collective, core, site),
            operation => self.execute(operation, context, core, site),
        }
    }

    #[inline(always)]
    fn start(&mut self, context: &Context, core: &mut Core) -> Option<()> {
        let Callee::Kernel(body) = &context.program.functions[context.entry.function] else {
            return None;
        };
        self.stack.open_frame(context.entry.function, body);
        if context.starts_with_long_stretch && !core.is_watched() {
            self.join_rehearsal(context);
        }
        self.charge(context, core, context.listing.site(body.start))
    }

    /// Accounts for the stack's growth, so that a kernel cannot exhaust the host's memory.
    #[inline(always)]
    fn charge(&mut self, context: &Context, core: &mut Core, site: Site) -> Option<()> {
        let (total, bytes) = (&context.device.thread_bytes, self.stack.footprint());
        total.set(total.get() - std::mem::replace(&mut self.charged_bytes, bytes) + bytes);
        if total.get() > THREAD_BYTES_MAX {
            refuse_for_memory(core, site);
            return None;
        }
        Some(())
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
            Operation::Read { to, element, address } => {
                let value = port.read_number(address, element.bytes())?;
                self.stack.set(to, memory::extend(value, element));
            }
            Operation::Glance { to, element, address } => {
                let value = port.glance(address, element.bytes() as usize)?;
                self.stack.set(to, memory::extend(value, element));
            }
            Operation::OwnUp { marks, among, element, address } => {
                if port.stack.get(Source::of(marks)) & u64::from(among) != 0 {
                    port.read_number(address, element.bytes())?;
                    self.stack.set(marks, 0);
                }
            }
            Operation::RequireUnwritten { address, bytes } => {
                port.require_unwritten(address, bytes as usize)?
            }
            Operation::Write { from, element, address } => {
                port.write_number(address, element.bytes(), port.stack.get(from))?
            }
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
            _ => unreachable!("the others have shortcuts"),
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

#[cold]
fn refuse_for_memory(core: &mut Core, site: Site) {
    let limit = THREAD_BYTES_MAX >> 30;
    core.refuse(
        &format!("takes the running threads' registers and stacks beyond {limit} GiB"),
        site,
    );
}

fn callee_at(address: u64, context: &Context) -> Option<(usize, &Callee)> {
    let (index, 0) = FUNCTIONS.find(address)? else { return None };
    Some((index, context.program.functions.get(index)?))
}
