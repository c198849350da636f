//! The host's main thread in a simulated run: it loads the image, and launches its kernels.

use std::cell::RefCell;
use std::rc::Rc;

use warpcall_ptx::{Launch, Loaded, Machine};
use warpcall_sim::{Kernel, Placement, SimMemory};

use super::Console;
use super::server::{Exit, SimServer};
use crate::target::{Interruption, Target};
use crate::value::{Allocator, Buffer, Placed};
use crate::{Ending, Error, Plan};

/// Allocates `bytes` on `machine`, and gives their address.
pub(super) fn map(
    machine: &Machine,
    bytes: Vec<u8>,
    placement: Placement,
    describe: impl Fn(usize) -> String + 'static,
) -> Result<(u64, SimMemory), Error> {
    let memory = SimMemory::new(bytes, placement, describe);
    Ok((machine.map(memory).map_err(Error::new)?, memory))
}

/// The pinned buffers among a run's arguments.
pub(super) type Pinned = Rc<RefCell<Vec<SimMemory>>>;

impl Allocator for (Machine, Pinned) {
    type Allocation = SimMemory;

    fn allocate(&mut self, buffer: &Buffer, start: &[u8]) -> Result<(u64, SimMemory), Error> {
        let (mut bytes, name) = (vec![0; buffer.size], buffer.name.clone());
        bytes[..start.len()].copy_from_slice(start);
        let mapped =
            map(&self.0, bytes, buffer.placement, move |at| format!("byte {at} of {name}"))?;
        self.1.borrow_mut().extend((buffer.placement == Placement::Pinned).then_some(mapped.1));
        Ok(mapped)
    }

    fn read(&self, memory: &SimMemory, size: usize) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; size];
        memory.peek(0, &mut bytes);
        Ok(bytes)
    }
}

struct Job<'a> {
    machine: Machine,
    loaded: Loaded,
    placed: Placed<(Machine, Pinned)>,
    server: Option<SimServer>,
    console: &'a Console,
}

impl Job<'_> {
    fn locate(&self, address: u64, length: usize) -> Result<(SimMemory, usize), Error> {
        (self.machine.locate(address, length))
            .ok_or_else(|| Error(format!("the image has no {length} bytes at {address:#x}")))
    }

    fn start_hosts(&self, plan: &Plan, launch: &Launch) -> Result<Vec<Kernel>, Error> {
        let (hosts, mut threads) = (&plan.kernel.hosts, Vec::new());
        for (index, host) in hosts.iter().enumerate() {
            let name = match hosts[..index].iter().filter(|it| it.name == host.name).count() {
                0 => host.name.clone(),
                earlier => format!("{} {}", host.name, earlier + 1),
            };
            let arguments = &launch.arguments[..host.slots.len()];
            let thread = self.loaded.run_on_host(&host.entry.name, &name, arguments);
            threads.push(thread.map_err(Error::new)?);
        }
        Ok(threads)
    }
}

impl Target for Job<'_> {
    fn variable(&self, name: &str) -> Result<u64, Error> {
        let found = self.loaded.variable(name).map(|(address, _)| address);
        found.ok_or_else(|| Error(format!("cannot find `{name}`")))
    }

    fn allocate(&mut self, name: &str, bytes: &[u8]) -> Result<u64, Error> {
        self.placed.add(name, bytes)
    }

    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Error> {
        self.locate(address, into.len()).map(|(memory, at)| memory.peek(at, into))
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.locate(address, bytes.len()).map(|(memory, at)| memory.poke(at, bytes))
    }

    fn launch(&self, kernel: &str, launch: &Launch) -> Result<(), Interruption> {
        let launch_and_wait = || {
            self.loaded.launch(kernel, launch).map_err(Error::new)?.wait();
            self.console.flush();
            Ok(())
        };
        match &self.server {
            Some(server) => server.serve(launch_and_wait),
            None => Ok(launch_and_wait()?),
        }
    }

    fn expect_polls_by_llvm(&self, address: u64) {
        self.machine.locate(address, 0).inspect(|(memory, _)| memory.order_by_dependency());
    }
}

pub(super) fn main_thread(
    plan: &Plan,
    console: &Rc<Console>,
    exit: Exit,
    pinned: Pinned,
) -> Result<Ending, Error> {
    let printer = console.clone();
    let machine = Machine::new(move |text| printer.print(text));
    let loaded = machine.load(&plan.image.ptx()?.module).map_err(Error::new)?;
    pinned.borrow_mut().extend(loaded.managed());
    let server =
        plan.needs_server().then(|| SimServer::start(plan, &machine, console, exit)).transpose()?;
    let clients = server.as_ref().map(SimServer::clients).unwrap_or_default();
    let (placed, launch) = plan.place((machine.clone(), pinned), clients)?;
    let mut job = Job { machine, loaded, placed, server, console };
    let hosts = job.start_hosts(plan, &launch)?;
    let outcome = plan.carry_out(&mut job, clients, launch);
    let exit_code = job.server.and_then(SimServer::finish);
    Interruption::conclude(outcome.map(|returned| exit_code.unwrap_or(returned)), || {
        hosts.into_iter().for_each(Kernel::wait);
        console.flush();
        job.placed.outputs()
    })
}
