//! What a case's simulated lanes run, with the Rust client.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use warpcall_sim::{Grid, Kernel, SimLane, launch};
use warpcall_world::Lane;

use super::Clients;
use super::stopper::Stopper;
use crate::case::{Plan, Protocol};
use crate::script::improviser::{self, Talks};
use crate::script::interpreter::{self, Client};

/// What the lanes share.
pub(super) struct Program {
    client: Client,
    plan: Arc<Plan>,
    memories: Vec<RefCell<Vec<u8>>>,
    talks: RefCell<Talks>,
    lanes_left: Cell<usize>,
    stopper: Option<Rc<Stopper>>,
}

impl Program {
    pub(super) fn new(client: Client, plan: Arc<Plan>, stopper: Option<Rc<Stopper>>) -> Rc<Self> {
        let memories =
            plan.warps.iter().map(|warp| RefCell::new(warp.script.memory.clone())).collect();
        let lanes_left = Cell::new(plan.warps.len() * plan.lanes as usize);
        Rc::new(Self { client, plan, memories, talks: RefCell::default(), lanes_left, stopper })
    }

    pub(super) fn launch(self: Rc<Self>) -> Kernel {
        let grid = Grid::new(self.plan.warps.len() as u32, self.plan.lanes);
        launch(grid.warps_per_block(Plan::WARPS_PER_BLOCK), move |lane| self.clone().run(lane))
    }

    async fn play(&self, lane: &SimLane) {
        let (warp, memory) =
            (&self.plan.warps[lane.warp() as usize], &self.memories[lane.warp() as usize]);
        match (&self.client, &self.plan.protocol) {
            (Client::Ports(client), Protocol::Ports(layout)) if self.plan.is_improvised() => {
                let ports = (client, layout.release());
                Box::pin(improviser::run(lane, ports, &warp.steps, &self.talks)).await;
            }
            _ => interpreter::run(lane, &self.client, &warp.script.code, memory).await,
        }
    }

    /// What few lanes need is boxed, or it would add to the size of every lane of a full GPU.
    async fn run(self: Rc<Self>, lane: SimLane) {
        match self.stopper.as_ref().filter(|stopper| stopper.stops(lane.warp())) {
            Some(stopper) => Box::pin(stopper.run(&lane, self.play(&lane))).await,
            None => self.play(&lane).await,
        }
        self.lanes_left.update(|left| left - 1);
    }
}

impl Clients for Program {
    fn has_ended(&self) -> bool {
        self.lanes_left.get() == 0
    }

    fn take_results(&self) -> (Vec<Vec<u8>>, Talks) {
        match self.has_ended() {
            true => (self.memories.iter().map(RefCell::take).collect(), self.talks.take()),
            false => Default::default(),
        }
    }
}
