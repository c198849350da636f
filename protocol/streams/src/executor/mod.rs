//! Posting a list of descriptors, to a stream or on the CPU.

mod cpu;
mod plan;
mod stream;

use std::fmt;
use std::sync::Arc;

use warpcall_world::{Stream, Threads};

use self::plan::{Plan, Target};
use crate::descriptor::Kind;
use crate::send_queue::Released;
use crate::{CompletionQueue, Descriptor, Error, Message, QueuePair, Refused};

/// What runs descriptor lists: a stream, or the calling thread.
#[derive(Clone)]
pub struct Executor(Runner);

#[derive(Clone)]
enum Runner {
    Stream(Arc<dyn Stream>),
    Cpu(Arc<dyn Threads>),
}

/// Makes sure that no request is posted twice, even by two threads at once.
fn claim(descriptor: &Descriptor) -> Result<Option<Released>, Error> {
    match descriptor.0 {
        Kind::Send(request) => request.claim(),
        Kind::Wait(request) => request.claim().map(|()| None),
        _ => Ok(None),
    }
}

/// Gives back the requests from `refused` on, so that they can be posted, rolled back or aborted.
fn unclaim(list: &[Descriptor], claims: Vec<Option<Released>>, refused: usize) {
    for (descriptor, claim) in list.iter().zip(claims).skip(refused).rev() {
        match (&descriptor.0, claim) {
            (Kind::Send(request), Some(released)) => request.unclaim(released),
            (Kind::Wait(request), _) => request.unclaim(),
            _ => {}
        }
    }
}

impl Executor {
    /// Enqueues each list on `stream` and returns.
    pub fn stream(stream: Arc<dyn Stream>) -> Self {
        Self(Runner::Stream(stream))
    }

    /// Runs each list on the calling thread, which spins through its waits. It reaches pinned
    /// memory only, and cannot flush.
    pub fn cpu(threads: Arc<dyn Threads>) -> Self {
        Self(Runner::Cpu(threads))
    }

    /// Runs a list in order. If an entry is bad, none runs.
    ///
    /// Only [one thread at a time](QueuePair::prepare_send) may post a queue pair's sends.
    pub fn post(&self, list: &[Descriptor]) -> Result<(), Refused> {
        let target = match &self.0 {
            Runner::Stream(stream) => Target::Stream(&**stream, stream.capabilities()),
            Runner::Cpu(_) => Target::Cpu,
        };
        let (mut plan, mut claims) = (Plan::new(list, target), Vec::new());
        for (index, descriptor) in list.iter().enumerate() {
            match plan.add(index).and_then(|()| claim(descriptor)) {
                Ok(claim) => claims.push(claim),
                Err(error) => {
                    unclaim(list, claims, 0);
                    return Err(Refused { index, error });
                }
            }
        }
        match &self.0 {
            Runner::Stream(stream) => {
                stream::enqueue(&**stream, &plan.steps).map_err(|(refused, begun)| {
                    unclaim(list, claims, begun);
                    refused
                })
            }
            Runner::Cpu(threads) => {
                cpu::run(&**threads, &plan.steps);
                Ok(())
            }
        }
    }

    /// The same with the `flags` of libgdsync's list calls, of which none is defined.
    pub fn post_with_flags(&self, list: &[Descriptor], flags: u32) -> Result<(), Refused> {
        if flags != 0 {
            return Err(Refused { index: 0, error: Error::ForeignFlag });
        }
        self.post(list)
    }

    /// Prepares a chain of messages and posts it. If that fails, the ring is as it was, unless the
    /// doorbell is [partly enqueued](Refused).
    ///
    /// Several threads may call it for one queue pair, all on one stream or all on the CPU.
    pub fn send(&self, queue_pair: &QueuePair, chain: &[Message]) -> Result<(), Refused> {
        // This list has no wait, and whoever is kept out has a later doorbell, so it cannot deadlock.
        queue_pair.posting.with(|()| {
            let request = queue_pair.prepare_send(chain)?;
            let posted = self.post(&[Descriptor::send(&request)]);
            if posted.is_err() {
                // This fails only if the request is spent, and then there is nothing to take back.
                _ = request.roll_back();
            }
            posted
        })
    }

    /// Prepares a wait and posts it. If that fails, the cursor is where it was.
    pub fn wait(&self, queue: &CompletionQueue) -> Result<(), Error> {
        let request = queue.prepare_wait()?;
        let posted = self.post(&[Descriptor::wait(&request)]);
        if posted.is_err() {
            request.withdraw();
        }
        posted.map_err(|refused| refused.error)
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Runner::Stream(stream) => write!(f, "executor on stream {}", stream.id()),
            Runner::Cpu(_) => f.write_str("executor on the CPU"),
        }
    }
}
