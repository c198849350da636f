//! A server at work, on its own threads or on the caller's.

use std::io;
use std::sync::Arc;

use warpcall_world::{Host, Joiner, Threads};

use crate::Builder;
use crate::context::Shared;
use crate::driver::{Activity, Driver, DriverPlan};
use crate::tasks::Doorbell;

/// A server on threads of its own. Dropping it shuts it down.
#[must_use = "dropping a server shuts it down"]
pub struct Server {
    shared: Arc<Shared>,
    drivers: Vec<(Arc<Doorbell>, Joiner)>,
    workers: Vec<Joiner>,
}

impl Server {
    /// Begins to configure a server that acts on `host`.
    pub fn builder(host: Arc<dyn Host>, threads: Arc<dyn Threads>) -> Builder {
        Builder::new(host, threads)
    }

    pub(crate) fn spawn(
        shared: Arc<Shared>,
        plans: Vec<DriverPlan>,
        workers: usize,
    ) -> io::Result<Self> {
        let threads = shared.threads.clone();
        // Built first, so that a failure half-way stops the threads that did start.
        let mut server = Self { shared, drivers: Vec::new(), workers: Vec::new() };
        for worker in 0..workers {
            let (shared, parker) = (server.shared.clone(), threads.parker());
            let work = Box::new(move || shared.pool.work(&parker));
            server.workers.push(threads.spawn(&format!("worker {worker}"), work)?);
        }
        for DriverPlan { name, doorbell, build } in plans {
            let joiner = threads.spawn(&name, Box::new(move || build().run(workers == 0)))?;
            server.drivers.push((doorbell, joiner));
        }
        Ok(server)
    }

    /// Serves whatever has been published by now, then stops. It does not wait for a client in
    /// mid-exchange or for standard input, but it does wait for output to be taken.
    pub fn shutdown(self) {}
}

impl Drop for Server {
    fn drop(&mut self) {
        for (doorbell, _) in &self.drivers {
            doorbell.ring(|mail| mail.stop = true);
        }
        self.drivers.drain(..).for_each(|(_, join)| join());
        self.shared.pool.close();
        self.workers.drain(..).for_each(|join| join());
    }
}

/// A server without threads: it moves only while its owner calls it.
pub struct ManualServer {
    shared: Arc<Shared>,
    drivers: Vec<(Arc<Doorbell>, Driver)>,
}

impl ManualServer {
    pub(crate) fn new(shared: Arc<Shared>, plans: Vec<DriverPlan>) -> Self {
        let drivers = plans.into_iter().map(|plan| (plan.doorbell, (plan.build)())).collect();
        Self { shared, drivers }
    }

    /// Looks at the ring and every port once, without blocking. Returns whether there was work.
    pub fn poll(&mut self) -> bool {
        let activities = self.drivers.iter_mut().map(|(_, driver)| driver.poll());
        activities.filter(|&activity| activity == Activity::Busy).count() > 0
    }

    /// Runs one blocking job. Returns whether there was one.
    pub fn run_job(&self) -> bool {
        self.shared.pool.run_one()
    }

    /// As [`Server::shutdown`].
    pub fn shutdown(self) {
        for (doorbell, _) in &self.drivers {
            doorbell.ring(|mail| mail.stop = true);
        }
        for (_, mut driver) in self.drivers {
            driver.run(true);
        }
    }
}
