//! A server at work, on its own threads or on the caller's.

use std::io;
use std::sync::Arc;

use warpcall_wire::ring::program::{self, Rerun};
use warpcall_world::{Host, Joiner, Lock, Threads};

use crate::driver::{self, Activity, Driver, DriverPlan};
use crate::orders::{Answers, Order};
use crate::shared::Shared;
use crate::{Builder, Context, Survey, interrupts};

/// How a server's run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// That of the first EXIT or ABORT, or else the one in the ring's header, if there is one.
    pub exit_code: Option<i32>,
    /// How many files, sockets, pipes and libraries the device left open.
    pub open_handles: usize,
}

impl Summary {
    fn of(shared: &Shared) -> Self {
        let in_header = || program::exit_code(&*shared.settings.ring.as_ref()?.1.ring);
        let exit_code = shared.exit_code.with(|code| *code).or_else(in_header);
        Self { exit_code, open_handles: shared.handles.count() }
    }
}

fn order_stop(shared: &Shared) {
    shared.doorbells.iter().for_each(|doorbell| doorbell.ring(|mail| mail.stop = true));
}

/// A server on threads of its own. Dropping it shuts it down.
///
/// Its methods wait for the drivers, so they must not be called from a handler or for an event.
#[must_use = "dropping a server shuts it down"]
pub struct Server {
    shared: Arc<Shared>,
    /// Behind a lock, so that a server can be shared between threads.
    threads: Lock<Joiners>,
}

#[derive(Default)]
struct Joiners {
    drivers: Vec<Joiner>,
    workers: Vec<Joiner>,
}

impl Server {
    /// Begins to configure a server that acts on `host`.
    pub fn builder(host: Host, threads: Arc<dyn Threads>) -> Builder {
        Builder::new(host, threads)
    }

    pub(crate) fn spawn(shared: Arc<Shared>, plans: Vec<DriverPlan>) -> io::Result<Self> {
        let (threads, workers) = (&*shared.threads, shared.settings.workers);
        // Built first, so that a failure half-way stops the threads that did start.
        let joiners = Lock::new(threads, Joiners::default());
        let server = Self { shared: shared.clone(), threads: joiners };
        for worker in 0..workers {
            let (shared, parker) = (shared.clone(), threads.parker());
            let joiner = threads
                .spawn(&format!("worker {worker}"), Box::new(move || shared.pool.work(&parker)))?;
            server.threads.with(|joiners| joiners.workers.push(joiner));
        }
        for (plan, doorbell) in plans.into_iter().zip(shared.doorbells.clone()) {
            let (name, shared) = (plan.name.clone(), shared.clone());
            let drive = move || {
                driver::run(vec![Driver::new(Context::new(shared, doorbell), plan)], workers == 0)
            };
            let joiner = threads.spawn(&name, Box::new(drive))?;
            server.threads.with(|joiners| joiners.drivers.push(joiner));
        }
        if let Some((_, source)) = shared.settings.doorbell.clone() {
            let shared = shared.clone();
            let relay = move || interrupts::relay(&*source, &shared);
            let joiner = threads.spawn("interrupt relay", Box::new(relay))?;
            server.threads.with(|joiners| joiners.workers.push(joiner));
        }
        Ok(server)
    }

    /// Lists each port and slot that is in use, with its owner, opcode, step and age.
    pub fn status(&self) -> Survey {
        Survey::of(Answers::ask(&self.shared, &self.shared.doorbells, Order::Survey).wait())
    }

    /// The code of the first EXIT or ABORT, counting all that has been published by now.
    pub fn exit_code(&self) -> Option<i32> {
        Answers::ask(&self.shared, &self.shared.doorbells, Order::Sweep).wait();
        self.shared.exit_code.with(|code| *code)
    }

    fn order_ring(&self, order: Order) {
        let drivers = &self.shared.doorbells[..self.shared.settings.ring_drivers];
        Answers::ask(&self.shared, drivers, order).wait();
    }

    /// Drains the ring as a shutdown would, and puts its ticket counter back. Handles and the
    /// working folder survive. No kernel may be running, and the next one needs zeroed lap counters.
    pub fn reset(&self) {
        self.order_ring(Order::Reset);
    }

    /// Calls `launch`, which runs a kernel to its end, and again for as long as the program asks
    /// for that in the ring's header and has not exited. Requests stay pending in between.
    pub fn rerun<E>(&self, mut launch: impl FnMut() -> Result<(), E>) -> Result<(), E> {
        let Some((_, memory)) = &self.shared.settings.ring else { return launch() };
        program::take_rerun(&*memory.ring);
        loop {
            launch()?;
            program::count_run(&*memory.ring);
            match program::take_rerun(&*memory.ring) {
                Rerun::No => return Ok(()),
                // So that an EXIT which nobody waited for counts.
                Rerun::Now => self.order_ring(Order::Sweep),
                Rerun::OnIo => self.order_ring(Order::AwaitMove),
            }
            if self.shared.exit_code.with(|code| code.is_some()) {
                return Ok(());
            }
        }
    }

    fn stop(&self) {
        let Joiners { drivers, workers } = self.threads.with(std::mem::take);
        if drivers.len() + workers.len() > 0 {
            order_stop(&self.shared);
            drivers.into_iter().for_each(|join| join());
            self.shared.pool.close();
            self.shared.settings.doorbell.iter().for_each(|(_, interrupts)| interrupts.close());
            workers.into_iter().for_each(|join| join());
        }
    }

    /// Serves whatever has been published by now, then stops. [`Awaiting`](crate::Awaiting) says
    /// which waits it sits out. It does not wait for a client in mid-exchange.
    pub fn shutdown(self) -> Summary {
        self.stop();
        Summary::of(&self.shared)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A server without threads: it moves only while its owner calls it.
pub struct ManualServer {
    shared: Arc<Shared>,
    drivers: Vec<Driver>,
}

impl ManualServer {
    pub(crate) fn new(shared: Arc<Shared>, plans: Vec<DriverPlan>) -> Self {
        let contexts =
            shared.doorbells.iter().map(|doorbell| Context::new(shared.clone(), doorbell.clone()));
        let drivers =
            contexts.zip(plans).map(|(context, plan)| Driver::new(context, plan)).collect();
        Self { shared, drivers }
    }

    /// Looks at the ring and every port once, without blocking. Returns whether there was work.
    pub fn poll(&mut self) -> bool {
        let activities = self.drivers.iter_mut().map(Driver::poll);
        activities.filter(|&activity| activity == Activity::Busy).count() > 0
    }

    /// Runs one blocking job. Returns whether there was one.
    pub fn run_job(&self) -> bool {
        self.shared.pool.run_one()
    }

    /// As [`Server::status`], after one poll.
    pub fn status(&mut self) -> Survey {
        let answers = Answers::ask(&self.shared, &self.shared.doorbells, Order::Survey);
        self.poll();
        Survey::of(answers.wait())
    }

    /// As [`Server::shutdown`].
    pub fn shutdown(self) -> Summary {
        order_stop(&self.shared);
        driver::run(self.drivers, true);
        Summary::of(&self.shared)
    }
}
