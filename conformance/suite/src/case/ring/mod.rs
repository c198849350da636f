//! Describing a ring case.

mod compile;
mod heap;
mod request;

use std::collections::BTreeMap;

use warpcall_wire::ring::{RingLayout, RingOpcode};
use warpcall_world::{LaneMask, Order};

use self::compile::Bindings;
use self::heap::Heap;
pub(crate) use self::request::Outputs;
pub use self::request::{Answer, Request};
use super::cut::Acting;
use super::{FILLER, Heaps, LanePlan, Plan, Protocol, Readout, Scenario, WarpPlan};
use crate::script::{Cell, Frame, Instruction, Op};

/// The ring of a [`Scenario`].
pub struct Ring {
    slots: u32,
    first_ticket: u32,
    tickets_pass: bool,
    ends_at_exit_flag: bool,
    up: Heap,
    up_image: Vec<u8>,
    down: Heap,
    opcodes: BTreeMap<u32, &'static RingOpcode>,
}

impl Default for Ring {
    fn default() -> Self {
        let (up, down) = (Heap::default(), Heap::default());
        Self {
            slots: 64,
            first_ticket: 0,
            tickets_pass: false,
            ends_at_exit_flag: false,
            up,
            up_image: Vec::new(),
            down,
            opcodes: BTreeMap::new(),
        }
    }
}

impl Scenario<Ring> {
    /// Sets the number of slots: 64 by default.
    pub fn slots(&mut self, slots: u32) {
        self.protocol.slots = slots;
    }

    /// Starts the ticket counter somewhere other than 0.
    pub fn first_ticket(&mut self, ticket: u32) {
        self.protocol.first_ticket = ticket;
    }

    /// Lets tickets pass the slots of requests that have not been collected yet, as the device
    /// headers' calls do. Call it before any warp, and collect every request.
    pub fn let_tickets_pass(&mut self) {
        if !self.warps.is_empty() {
            self.mistake.get_or_insert("`let_tickets_pass` comes after a warp".to_owned());
        }
        self.protocol.tickets_pass = true;
    }

    /// In the simulator, the host shuts the server down once it sees the header's exit flag,
    /// without waiting for the kernel. Setting the exit code must be the last that any warp does.
    pub fn end_at_the_exit_flag(&mut self) {
        self.protocol.ends_at_exit_flag = true;
    }

    /// Fixes the size of both heaps, which otherwise just fit the case. Call it before any warp.
    pub fn heap_bytes(&mut self, bytes: usize) {
        (self.protocol.up.fixed_bytes, self.protocol.down.fixed_bytes) = (Some(bytes), Some(bytes));
    }

    /// Adds a warp.
    pub fn warp(&mut self, describe: impl FnOnce(&mut RingWarp)) {
        self.describe_warp(Box::new(describe));
    }

    fn describe_warp(&mut self, describe: Box<dyn FnOnce(&mut RingWarp) + '_>) {
        let Some(plan) = self.begin_warp() else { return };
        let mut warp =
            RingWarp { ring: &mut self.protocol, plan, uncollected: 0, start_first: None };
        describe(&mut warp);
        if warp.uncollected > 0 {
            warp.plan.note_mistake("a request was submitted and never collected".to_owned());
        }
        let plan = warp.plan;
        self.add_warp(plan);
    }

    /// Adds `count` warps. `describe` is told which of them it describes.
    pub fn warps(&mut self, count: u32, mut describe: impl FnMut(u32, &mut RingWarp)) {
        (0..count).for_each(|index| self.warp(|warp| describe(index, warp)));
    }

    pub(super) fn into_ring_plan(self) -> Result<Plan, String> {
        let ends_at_exit_flag = self.protocol.ends_at_exit_flag;
        let mut plan = self.into_plan(|mut ring| {
            let layout = RingLayout::new(ring.slots).map_err(|error| error.to_string())?;
            ring.up_image.resize(ring.up.size()?, FILLER);
            let heaps = Heaps { up: ring.up_image, down_bytes: ring.down.size()? };
            Ok(Protocol::Ring {
                layout: layout.starting_at(ring.first_ticket),
                heaps,
                opcodes: ring.opcodes,
            })
        })?;
        // The step that sets the flag may have been cut out.
        plan.scene.ends_at_exit_flag = ends_at_exit_flag && plan.runs(Op::Exit);
        Ok(plan)
    }
}

/// Requests that have been published and not yet waited for.
#[must_use = "a request that is not collected keeps its slot"]
pub struct Pending(Option<Published>);

/// Those of them that are not cut out.
struct Published {
    title: String,
    lanes: LaneMask,
    frames: Cell,
    streamed: bool,
    results: Vec<LanePlan>,
    bindings: Bindings,
}

/// One warp of a ring case. Lanes go through the steps that include them, each at its own pace.
pub struct RingWarp<'a> {
    ring: &'a mut Ring,
    plan: WarpPlan,
    uncollected: usize,
    start_first: Option<Order>,
}

impl RingWarp<'_> {
    /// Each of `lanes` makes a request and waits for its answer.
    #[track_caller]
    pub fn request(
        &mut self,
        opcode: &'static RingOpcode,
        lanes: LaneMask,
        mut each: impl FnMut(u32) -> Request,
    ) {
        let pending = self.publish(Some(opcode), opcode.number, lanes, &mut each);
        self.collect(pending);
    }

    /// Lane 0 makes a request and waits for its answer.
    #[track_caller]
    pub fn request_one(&mut self, opcode: &'static RingOpcode, request: Request) {
        self.request(opcode, LaneMask::only(0), |_| request.clone());
    }

    /// Lane 0 makes a request with an opcode that has no declaration.
    #[track_caller]
    pub fn request_undeclared(&mut self, number: u32, request: Request) {
        let pending = self.publish(None, number, LaneMask::only(0), &mut |_| request.clone());
        self.collect(pending);
    }

    /// Each of `lanes` publishes a request and goes on. Too many at once for the ring's slots
    /// deadlock, since a slot is freed only when its request is collected.
    #[track_caller]
    pub fn submit(
        &mut self,
        opcode: &'static RingOpcode,
        lanes: LaneMask,
        mut each: impl FnMut(u32) -> Request,
    ) -> Pending {
        let pending = self.publish(Some(opcode), opcode.number, lanes, &mut each);
        if let Some(published) = &pending.0 {
            self.plan.step(format!("submit {}", opcode.name), published.lanes, |_| Vec::new());
        }
        pending
    }

    /// Waits for the answers to requests that this warp submitted, and frees their slots.
    #[track_caller]
    pub fn collect(&mut self, pending: Pending) {
        let Some(Published { title, lanes, frames, streamed, results, bindings }) = pending.0
        else {
            return;
        };
        self.uncollected = self.uncollected.wrapping_sub(1);
        let release = if self.ring.tickets_pass { Op::ReleasePassed } else { Op::Release };
        self.plan.step(title, lanes, |warp| {
            warp.script.emit(Instruction::new(Op::Await).cell(frames).immediate(streamed.into()));
            compile::bind(warp, lanes, frames, &bindings);
            warp.script.emit_on(release, frames);
            results
        });
    }

    /// Never waits for requests that this warp submitted. Their answers are judged once the server
    /// has shut down.
    #[track_caller]
    pub fn leave(&mut self, pending: Pending) {
        let Some(Published { title, lanes, mut results, .. }) = pending.0 else { return };
        self.uncollected = self.uncollected.wrapping_sub(1);
        for result in &mut results {
            if let Readout::Ring(request) = &mut result.readout {
                request.collected = false;
            }
        }
        self.plan.step(format!("{title}, left to the shutdown"), lanes, |_| results);
    }

    /// From here on the warp publishes as upstream's client does, with START before the arguments.
    /// With [`Order::Release`] its stores arrive in order, and with [`Order::Relaxed`] they race.
    #[track_caller]
    pub fn store_start_first(&mut self, order: Order) {
        self.start_first = Some(order);
        let how = if order.releases() { "in order" } else { "relaxed" };
        self.plan.step(format!("store START first from now on, {how}"), LaneMask::only(0), |_| {
            Vec::new()
        });
    }

    /// Lane 0 leaves an exit code in the ring's header.
    #[track_caller]
    pub fn set_exit_code(&mut self, code: i32) {
        let Some(lanes) = self.plan.sieve.admit(LaneMask::only(0), Acting::Alone) else { return };
        self.plan.step(format!("set the exit code to {code}"), lanes, |warp| {
            warp.script.emit(Instruction::new(Op::Exit).immediate(code.cast_unsigned().into()));
            Vec::new()
        });
    }

    /// Each of `lanes` takes a ticket and never publishes a request with it.
    #[track_caller]
    pub fn stall(&mut self, lanes: LaneMask) {
        let Some(lanes) = self.plan.sieve.admit(lanes, Acting::Alone) else { return };
        self.plan.step("take a ticket and never use it".to_owned(), lanes, |warp| {
            let frames = warp.script.array(lanes, Frame::BYTES);
            warp.script.emit_on(Op::Claim, frames);
            Vec::new()
        });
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
