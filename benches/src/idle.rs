//! What an idle server costs, and how soon it answers.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::ensure;
use rustix::time::{ClockId, clock_gettime};
use warpcall_server::Server;
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_wire::ring::{RingLayout, RingMemory};
use warpcall_world::{Host, Memory, OsThreads, SharedMemory};

use crate::CpuClient;

const PORT_DRIVERS: u32 = 8;
/// Longer than any driver goes on spinning.
const REST: Duration = Duration::from_millis(20);
const WATCHED: Duration = Duration::from_secs(2);
const NAP: Duration = Duration::from_micros(100);
const CALLS: u32 = 100;

/// A server with a ring and eight port drivers, and no work.
pub struct Idle {
    share_of_a_core: f64,
    /// That of a thread which only sleeps, as often as a server must in order to answer in time.
    share_of_a_sleeper: f64,
    /// From a call to its answer, shortest first.
    waits: Vec<Duration>,
}

fn share_of_a_core(nap: Duration) -> anyhow::Result<f64> {
    let used = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime));
    let (before, started) = (used()?, Instant::now());
    while started.elapsed() < WATCHED {
        thread::sleep(nap);
    }
    Ok((used()? - before).div_duration_f64(started.elapsed()))
}

impl Idle {
    /// Nothing else in the process may be at work.
    pub fn measure() -> anyhow::Result<Self> {
        let share_of_a_sleeper = share_of_a_core(NAP)?;
        let zeroed = |bytes| Arc::new(SharedMemory::zeroed(bytes)) as Arc<dyn Memory>;
        let (ring, ports) = (RingLayout::new(1 << 14)?, PortLayout::new(Release::Llvm23, 1024, 1)?);
        let (region, up, down) = (zeroed(ports.region_bytes()), zeroed(0), zeroed(0));
        let _server = Server::builder(Host::os(".")?, Arc::new(OsThreads))
            .ring(ring, RingMemory { ring: zeroed(ring.ring_bytes()), up, down })
            .ports(ports, region.clone())
            .port_drivers(PORT_DRIVERS)
            .start()?;
        let client = CpuClient::new(ports, region)?;
        thread::sleep(10 * REST);
        let share_of_a_core = share_of_a_core(WATCHED)?;
        let mut waits = Vec::new();
        for call in 0..CALLS {
            thread::sleep(REST);
            let started = Instant::now();
            ensure!(client.increment(call * 131 % ports.ports(), 1), "an increment is wrong");
            waits.push(started.elapsed());
        }
        waits.sort();
        Ok(Self { share_of_a_core, share_of_a_sleeper, waits })
    }
}

impl fmt::Display for Idle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [half, most] =
            [50, 95].map(|share| self.waits[self.waits.len() * share / 100].as_micros());
        let [ours, sleeper] = [self.share_of_a_core, self.share_of_a_sleeper].map(|it| 100.0 * it);
        write!(f, "idle: {ours:.1}% of a core, where a bare loop of sleeps takes {sleeper:.1}%. ")?;
        write!(f, "Half of the calls are answered within {half} us, and 95% within {most} us")
    }
}
