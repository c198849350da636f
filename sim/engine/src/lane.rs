//! Lanes whose code is Rust: each is a future.

use std::future::poll_fn;
use std::panic::Location;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

use warpcall_world::{Collective, Lane, LaneMask};

use crate::agent::Wait;
use crate::engine::{Engine, with_engine};
use crate::gpu::{Program, start};
use crate::{Grid, Kernel, Origin};

pub(crate) type LaneFuture = Pin<Box<dyn Future<Output = ()>>>;

/// Launches `program` on every lane of `grid`. Blocks start in order, as there is room for them.
/// Everything that the calling thread has done happens before the kernel.
pub fn launch<F>(grid: Grid, program: impl Fn(SimLane) -> F + 'static) -> Kernel
where
    F: Future<Output = ()> + 'static,
{
    start(grid, Program::Lanes(Rc::new(move |lane| Box::pin(program(lane)))), &Origin::Kernel(None))
}

/// One lane of a simulated kernel.
#[derive(Clone, Debug)]
pub struct SimLane {
    pub(crate) warp_number: u32,
    pub(crate) index: u32,
}

/// Gives way to the scheduler once.
fn switch_lane() -> impl Future<Output = ()> {
    let mut resumed = false;
    poll_fn(
        move |_| {
            if std::mem::replace(&mut resumed, true) { Poll::Ready(()) } else { Poll::Pending }
        },
    )
}

impl SimLane {
    /// Stops this lane for good, wherever it is. It has not ended, so its kernel never does.
    pub async fn halt(&self) {
        with_engine(|engine| engine.block(Wait::Halted));
        std::future::pending().await
    }
}

impl Lane for SimLane {
    fn index(&self) -> u32 {
        self.index
    }

    fn warp(&self) -> u32 {
        self.warp_number
    }

    fn step(&self) -> impl Future<Output = ()> {
        switch_lane()
    }

    async fn pause(&self) {
        with_engine(Engine::pause);
        switch_lane().await;
    }

    async fn converged(&self, key: u128) -> LaneMask {
        with_engine(|engine| engine.gather(key));
        switch_lane().await;
        with_engine(Engine::converge)
    }

    fn collective(&self, mask: LaneMask, operation: Collective) -> impl Future<Output = u64> {
        let caller = Location::caller();
        async move {
            with_engine(|engine| {
                let site = engine.roster.sites.of_caller(caller);
                engine.arrive(mask, operation, site);
            });
            switch_lane().await;
            with_engine(|engine| {
                let (warp, lane) = engine.seat();
                engine.gpu.warps[warp].rendezvous.result(lane)
            })
            .expect("a lane is resumed only once its collective is over")
        }
    }
}
