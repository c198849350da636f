//! What sets a stream apart from a host thread: its stores need barriers, it sees remote writes only
//! after a flush, and its waits must end. `model/passage.rs` has the rule for barriers.

use std::ops::Range;

use warpcall_world::{Bus, Condition, Scope, StreamWork};

use crate::FindingKind;
use crate::agent::AgentId;
use crate::engine::{Engine, switch, with_engine};
use crate::model::{Access, Clock};
use crate::slab::Slab;

/// A write to device memory from outside the GPU.
struct RemoteWrite {
    region: usize,
    range: Range<usize>,
    by: Access,
    /// The agents that have flushed it, and in which epochs.
    flushes: Vec<(AgentId, u32)>,
}

#[derive(Default)]
pub(crate) struct Streams {
    /// For each piece of work that has not begun, what had happened before it was enqueued.
    submitted: Slab<Clock>,
    /// A run goes on until these batches have ended, or are known never to.
    pub(crate) batches_with_waits: usize,
    remote_writes: Vec<RemoteWrite>,
    /// The agent whose next write is remote. No switch comes before that write.
    remote_writer: Option<AgentId>,
}

impl Engine {
    /// Flushes the remote writes that happen before the current agent.
    pub(crate) fn flush(&mut self) {
        let view = &self.agents[self.current].view;
        for write in &mut self.streams.remote_writes {
            let is_flushed = write.flushes.iter().any(|&(agent, epoch)| view.knows(agent, epoch));
            if !is_flushed && view.knows(write.by.agent, write.by.epoch) {
                write.flushes.push(view.stamp());
            }
        }
    }

    /// Forgets the remote writes that this one replaces, and remembers it if it is one.
    pub(crate) fn note_write(&mut self, region: usize, range: Range<usize>, by: Access) {
        let Streams { remote_writes, remote_writer, .. } = &mut self.streams;
        remote_writes.retain(|old| {
            old.region != region || old.range.start < range.start || range.end < old.range.end
        });
        if remote_writer.take() == Some(by.agent) {
            remote_writes.push(RemoteWrite { region, range, by, flushes: Vec::new() });
        }
    }

    /// Passes on a payload access, unless the device makes it to bytes that await a flush.
    pub(crate) fn check_flushed(
        &mut self,
        region: usize,
        range: &Range<usize>,
        access: Access,
    ) -> Option<Access> {
        let agent = &self.agents[self.current];
        if self.tolerates_races || agent.lane.is_none() && !agent.view.is_stream {
            return Some(access);
        }
        let is_known = |&(by, epoch): &(AgentId, u32)| {
            agent.view.knows(by, epoch)
                || self.roster.passages.after((by, epoch), &agent.view).is_some()
        };
        let unflushed = self.streams.remote_writes.iter().find(|write| {
            write.region == region
                && write.range.start.max(range.start) < write.range.end.min(range.end)
                && !write.flushes.iter().any(is_known)
        });
        let Some(RemoteWrite { range: written, by, .. }) = unflushed else { return Some(access) };
        let (at, by) = (written.start.max(range.start), *by);
        let message = format!(
            "race on {}: a flush is missing, so the device may not see this remote write yet\n{}\n{}",
            self.name(region, at),
            by.describe(&self.roster),
            access.describe(&self.roster),
        );
        self.log_access((region, at), crate::Touch::Race, access.site);
        self.report(FindingKind::Race, message, &[by.agent, access.agent]);
        None
    }

    /// As in CUDA, enqueuing work makes visible to it all that the caller has done or seen.
    fn submit(&mut self, has_wait: bool) -> usize {
        self.flush();
        self.streams.batches_with_waits += usize::from(has_wait);
        let mut before = Clock::default();
        self.agent().view.publish_into(&mut before);
        self.streams.submitted.insert(before)
    }

    fn begin_work(&mut self, submission: usize) {
        let view = &mut self.agents[self.current].view;
        if !std::mem::replace(&mut view.is_stream, true) {
            self.roster.make_stream(view.id);
        }
        view.pass_on(&self.streams.submitted.remove(submission));
    }
}

pub(crate) struct SimBus;

impl Bus for SimBus {
    fn submit(&self, work: StreamWork, has_wait: bool) -> StreamWork {
        let submission = with_engine(|engine| engine.submit(has_wait));
        Box::new(move || {
            with_engine(|engine| engine.begin_work(submission));
            let result = work();
            with_engine(|engine| engine.streams.batches_with_waits -= usize::from(has_wait));
            result
        })
    }

    fn wait(&self, until: Option<(Condition, u32)>) {
        with_engine(|engine| {
            let agent = engine.agent();
            agent.awaits = until;
            agent.watch.clear();
        });
    }

    fn barrier(&self) {
        with_engine(|engine| engine.agent().view.release_fence(Scope::System));
        switch();
    }

    fn flush(&self) {
        crate::note("flushes remote writes");
        with_engine(Engine::flush);
    }

    fn write_remotely(&self, write: &dyn Fn()) {
        with_engine(|engine| engine.streams.remote_writer = Some(engine.agent().view.id));
        write();
    }
}
