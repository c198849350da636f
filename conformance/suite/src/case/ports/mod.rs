//! Describing a port case.

mod compile;
mod talk;

use warpcall_wire::ports::{Packet, PortLayout, PortOpcode, Release};
use warpcall_world::LaneMask;

use self::compile::Compiler;
pub use self::talk::Talk;
use super::cut::Acting;
use super::{Fields, LanePlan, Plan, Protocol, Readout, Scenario, WarpPlan};
use crate::script::{Instruction, Op, put};

/// Register 0 is for copies.
const GROUP: u8 = 1;
const ROUNDS_LEFT: u8 = 2;

/// The ports of a [`Scenario`].
pub struct Ports {
    release: Release,
    ports: u32,
    lanes: u32,
}

/// How a server with a doorbell learns of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wakeup {
    /// It sleeps until an interrupt.
    Interrupt,
    /// The doorbell has a counter and no mailbox, so it still polls.
    Polling,
}

impl Default for Ports {
    fn default() -> Self {
        Self { release: Release::Llvm23, ports: 4, lanes: 32 }
    }
}

impl Scenario<Ports> {
    /// Sets the layout: LLVM 23's, with 4 ports of 32 lanes, by default. Call it before any warp.
    pub fn layout(&mut self, release: Release, ports: u32, lanes: u32) {
        self.protocol = Ports { release, ports, lanes };
    }

    /// Turns on release 23's doorbell, over a bus that makes both sides' updates atomic. Only the
    /// Rust client rings it.
    pub fn doorbell(&mut self, wakeup: Wakeup) {
        self.scene.doorbell = Some(wakeup);
    }

    /// Adds a warp.
    pub fn warp(&mut self, describe: impl FnOnce(&mut PortWarp)) {
        self.describe_warp(Box::new(describe));
    }

    fn describe_warp(&mut self, describe: Box<dyn FnOnce(&mut PortWarp) + '_>) {
        let Some(plan) = self.begin_warp() else { return };
        let mut warp = PortWarp { release: self.protocol.release, plan };
        describe(&mut warp);
        self.add_warp(warp.plan);
    }

    /// Adds `count` warps. `describe` is told which of them it describes.
    pub fn warps(&mut self, count: u32, mut describe: impl FnMut(u32, &mut PortWarp)) {
        (0..count).for_each(|index| self.warp(|warp| describe(index, warp)));
    }

    pub(super) fn into_port_plan(self) -> Result<Plan, String> {
        self.into_plan(|Ports { release, ports, lanes }| {
            PortLayout::new(release, ports, lanes)
                .map(Protocol::Ports)
                .map_err(|error| error.to_string())
        })
    }
}

/// One warp of a port case. Lanes go through the steps that include them, so steps with no lane
/// in common run side by side.
pub struct PortWarp {
    release: Release,
    plan: WarpPlan,
}

impl PortWarp {
    /// Begins to describe a call that `lanes` make as one group.
    pub fn call(&mut self, opcode: &'static PortOpcode, lanes: LaneMask) -> PortCall<'_> {
        PortCall {
            warp: self,
            opcode,
            lanes,
            converged: false,
            rounds: None,
            feed: None,
            abandoned_after: None,
        }
    }

    /// Lane 0 makes a call.
    #[track_caller]
    pub fn call_one(&mut self, opcode: &'static PortOpcode, talk: Talk) {
        self.call(opcode, LaneMask::only(0)).each(|_| talk.clone());
    }

    /// `lanes` open a port with any `opcode`, all send `packet` and close it, whatever the
    /// opcode's exchange is.
    #[track_caller]
    pub fn send_raw(&mut self, opcode: u32, lanes: LaneMask, packet: Packet) {
        let Some(lanes) = self.plan.sieve.admit(lanes, Acting::Together) else { return };
        let title = format!("opcode {opcode:#x} with the packet {:#x}", packet.word(0));
        self.plan.step(title, lanes, |warp| {
            let script = &mut warp.script;
            let cell = script.array(lanes, Packet::BYTES);
            lanes.lanes().for_each(|lane| put(&mut script.memory, cell.of(lane), &packet.0));
            script.emit(Instruction::new(Op::Set).register(GROUP).immediate(lanes.0));
            script.emit(Instruction::new(Op::Open).register(GROUP).operand(opcode));
            script.emit_on(Op::Send, cell);
            script.emit(Instruction::new(Op::Close));
            Vec::new()
        });
    }

    /// Each lane of `sent` makes a call whose course is left to the server.
    pub(crate) fn improvise(
        &mut self,
        opcode: &'static PortOpcode,
        converged: bool,
        makes: &'static str,
        sent: Vec<(u32, Fields)>,
    ) {
        if opcode.number.in_release(self.release).is_none() {
            return self.plan.note_mistake(format!("{} has no {}", self.release, opcode.name));
        }
        let lanes = sent.iter().map(|(lane, _)| *lane).collect();
        let plan = |(lane, sent)| {
            let readout = Readout::Improvised { opcode, converged, makes };
            LanePlan { lane, sent, expected: Fields::new(), readout }
        };
        self.plan.step(opcode.name.to_owned(), lanes, |_| sent.into_iter().map(plan).collect());
    }

    /// A barrier for `lanes`.
    #[track_caller]
    pub fn sync(&mut self, lanes: LaneMask) {
        self.plan.sync(lanes);
    }

    /// Gives all of `lanes` the handle that the lowest of them holds under `name`.
    #[track_caller]
    pub fn share(&mut self, name: &'static str, lanes: LaneMask) {
        self.plan.share(name, lanes);
    }
}

/// A call that is being described. [`each`](Self::each) adds it to its warp.
#[must_use = "the call is added by `each`"]
pub struct PortCall<'a> {
    warp: &'a mut PortWarp,
    opcode: &'static PortOpcode,
    lanes: LaneMask,
    converged: bool,
    /// By the lane's number.
    rounds: Option<Vec<u32>>,
    feed: Option<(&'static str, &'static str)>,
    abandoned_after: Option<usize>,
}

impl PortCall<'_> {
    /// Lets lanes open ports in whatever groups they happen to be converged in, as LLVM's client
    /// does. Each lane's results must then not depend on its group.
    pub fn converged(self) -> Self {
        Self { converged: true, ..self }
    }

    /// Makes the call several times, at least once, and checks the last. Lanes drop out as they
    /// finish their rounds.
    pub fn rounds(self, rounds: impl Fn(u32) -> u32) -> Self {
        let count = |lane| if self.lanes.contains(lane) { rounds(lane).max(1) } else { 0 };
        Self { rounds: Some((0..64).map(count).collect()), ..self }
    }

    /// After each round, sends the server's field `from` back as the client's field `to`.
    pub fn feeding(self, from: &'static str, to: &'static str) -> Self {
        Self { feed: Some((from, to)), ..self }
    }

    /// Stops after this many messages, and never closes the port.
    pub fn abandoned_after(self, messages: usize) -> Self {
        Self { abandoned_after: Some(messages), ..self }
    }

    /// Adds the call, with what each lane sends and expects.
    #[track_caller]
    pub fn each(self, mut each: impl FnMut(u32) -> Talk) {
        self.compile(&mut each);
    }

    #[track_caller]
    fn compile(self, each: &mut dyn FnMut(u32) -> Talk) {
        let mut title = self.opcode.name.to_owned();
        title.extend(self.converged.then_some(", as lanes converge"));
        title.extend(self.feed.map(|(from, to)| format!(", feeding {from} to {to}")));
        title.extend(
            self.abandoned_after.map(|messages| format!(", abandoned after message {messages}")),
        );
        let Self { warp, opcode, lanes, converged, rounds, feed, abandoned_after } = self;
        let Some(number) = opcode.number.in_release(warp.release) else {
            return warp.plan.note_mistake(format!("{} has no {}", warp.release, opcode.name));
        };
        let acting = if converged { Acting::Alone } else { Acting::Together };
        let Some(lanes) = warp.plan.sieve.admit(lanes, acting) else { return };
        warp.plan.step(title, lanes, |warp| {
            let call = |warp: &mut WarpPlan| {
                warp.script.emit(Instruction::new(Op::Open).register(GROUP).operand(number));
                let mut compiler = Compiler::new(warp, lanes, each);
                let compiled = compiler
                    .exchange(opcode, abandoned_after.unwrap_or(usize::MAX))
                    .and_then(|()| feed.map_or(Ok(()), |(from, to)| compiler.feed(from, to)));
                let results = compiler.finish(opcode);
                compiled.unwrap_or_else(|mistake| {
                    warp.note_mistake(format!("{}: {mistake}", opcode.name))
                });
                if abandoned_after.is_none() {
                    warp.script.emit(Instruction::new(Op::Close));
                }
                results
            };
            let group = if converged { LaneMask::EMPTY } else { lanes };
            warp.script.emit(Instruction::new(Op::Set).register(GROUP).immediate(group.0));
            match rounds {
                None => call(warp),
                Some(rounds) => repeat(warp, lanes, converged, &rounds, call),
            }
        });
    }
}

/// Loops over `call`. Unless lanes group as they converge, a ballot makes each round's group.
fn repeat(
    warp: &mut WarpPlan,
    lanes: LaneMask,
    converged: bool,
    rounds: &[u32],
    call: impl FnOnce(&mut WarpPlan) -> Vec<LanePlan>,
) -> Vec<LanePlan> {
    let script = &mut warp.script;
    let cell = script.array(lanes, 8);
    for lane in lanes.lanes() {
        put(&mut script.memory, cell.of(lane), &rounds[lane as usize].to_le_bytes());
    }
    let top = script.here();
    script.emit(Instruction::new(Op::Load).register(ROUNDS_LEFT).cell(cell));
    if !converged {
        script.emit(Instruction::new(Op::Load).register(GROUP).cell(cell));
        script.emit(Instruction::new(Op::Ballot).register(GROUP).immediate(lanes.0));
    }
    let anyone_left = if converged { ROUNDS_LEFT } else { GROUP };
    let exit = script.jump_forward(Instruction::new(Op::JumpIfZero).register(anyone_left));
    let sit_out = script.jump_forward(Instruction::new(Op::JumpIfZero).register(ROUNDS_LEFT));
    let mut results = call(warp);

    let script = &mut warp.script;
    script.emit(Instruction::new(Op::Add).register(ROUNDS_LEFT).immediate(u64::MAX));
    script.emit(Instruction::new(Op::Store).register(ROUNDS_LEFT).cell(cell));
    script.land(sit_out);
    script.emit(Instruction::new(Op::Jump).operand(top));
    script.land(exit);
    for result in &mut results {
        result.sent.push(("rounds", rounds[result.lane as usize].into()));
    }
    results
}
