//! What sets a stream apart from a host thread: its stores need barriers, it sees remote writes only
//! after a flush, and its waits must end. `model/passage.rs` has the rule for barriers.

use std::ops::Range;
use std::sync::Arc;

use warpcall_world::{Bus, Condition, Fault, Injector, Scope, StreamWork};

use crate::FindingKind;
use crate::agent::AgentId;
use crate::engine::{Engine, switch, with_engine};
use crate::model::{Access, Clock, Kind};
use crate::slab::Slab;

/// A write to device memory from outside the GPU.
struct RemoteWrite {
    region: usize,
    range: Range<usize>,
    by: Access,
    /// The streams and launches that have flushed it, and in which epochs. Never a host thread:
    /// older work could hear of its epoch through any flag.
    flushes: Vec<(AgentId, u32)>,
}

impl RemoteWrite {
    /// Whether one who `knows` these epochs has heard of it, and of no flush of it.
    fn awaits_flush(&self, knows: impl Fn((AgentId, u32)) -> bool) -> bool {
        knows((self.by.agent, self.by.epoch)) && !self.flushes.iter().copied().any(knows)
    }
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

impl Streams {
    /// Whether any awaits a flush, or is being made.
    #[inline(always)]
    pub(crate) fn has_remote_writes(&self) -> bool {
        !self.remote_writes.is_empty() || self.remote_writer.is_some()
    }
}

impl Engine {
    /// Flushes the remote writes that happen before the current stream.
    fn flush(&mut self) {
        let view = &self.agents[self.current].view;
        for write in &mut self.streams.remote_writes {
            if write.awaits_flush(|(agent, epoch)| view.knows(agent, epoch)) {
                write.flushes.push(view.stamp());
            }
        }
    }

    /// Flushes the remote writes in `before`, for the lanes that start from it. The flush gets an
    /// identity of its own, so that the launching thread knows of it only through them.
    pub(crate) fn flush_for_launch(&mut self, before: &mut Clock) {
        let mut flusher = None;
        for write in &mut self.streams.remote_writes {
            if write.awaits_flush(|stamp| before.knows(stamp)) {
                let id = *flusher.get_or_insert_with(|| self.roster.add_thread("launch"));
                write.flushes.push((id, 1));
            }
        }
        if let Some(id) = flusher {
            before.publish(id, 1);
        }
    }

    /// Forgets the remote writes that this one replaces, and remembers it if it is one.
    #[inline(always)]
    pub(crate) fn note_write(&mut self, region: usize, range: Range<usize>, by: Access) {
        if self.streams.has_remote_writes() {
            self.replace_remote_writes(region, range, by);
        }
    }

    fn replace_remote_writes(&mut self, region: usize, range: Range<usize>, by: Access) {
        let Streams { remote_writes, remote_writer, .. } = &mut self.streams;
        remote_writes.retain(|old| {
            old.region != region || old.range.start < range.start || range.end < old.range.end
        });
        if remote_writer.take() == Some(by.agent) {
            remote_writes.push(RemoteWrite { region, range, by, flushes: Vec::new() });
        }
    }

    /// Passes on an access, unless the device makes it to bytes that await a flush.
    #[inline]
    pub(crate) fn check_flushed(
        &mut self,
        region: usize,
        range: &Range<usize>,
        access: Access,
    ) -> Option<Access> {
        if self.streams.remote_writes.is_empty() {
            return Some(access);
        }
        self.check_remote_writes(region, range, access)
    }

    fn check_remote_writes(
        &mut self,
        region: usize,
        range: &Range<usize>,
        access: Access,
    ) -> Option<Access> {
        let agent = &self.agents[self.current];
        if self.tolerates_races || agent.lane().is_none() && !agent.view.is_stream {
            return Some(access);
        }
        let is_known = |&(by, epoch): &(AgentId, u32)| {
            agent.view.knows(by, epoch)
                || self.roster.passages.after((by, epoch), &agent.view).is_some()
        };
        // A wait is how a stream learns of a write, and a one-word write can be polled by anyone.
        let is_polled = |write: &RemoteWrite| {
            access.kind == Kind::Load && (agent.awaits.is_some() || write.by.kind == Kind::Store)
        };
        let unflushed = self.streams.remote_writes.iter().find(|write| {
            write.region == region
                && write.range.start.max(range.start) < write.range.end.min(range.end)
                && !is_polled(write)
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

    fn submit(&mut self, has_wait: bool) -> usize {
        self.streams.batches_with_waits += usize::from(has_wait);
        let mut before = Clock::default();
        self.agent().view.publish_into(&mut before);
        self.streams.submitted.insert(before)
    }

    /// As in CUDA, work sees all that its submitter had done or seen, remote writes included.
    fn begin_work(&mut self, submission: usize) {
        let view = &mut self.agents[self.current].view;
        if !std::mem::replace(&mut view.is_stream, true) {
            self.roster.make_stream(view.id);
        }
        let before = self.streams.submitted.remove(submission);
        view.pass_on(&before);
        for write in &mut self.streams.remote_writes {
            if before.knows((write.by.agent, write.by.epoch))
                && write.awaits_flush(|(agent, epoch)| view.knows(agent, epoch))
            {
                write.flushes.push(view.stamp());
            }
        }
    }
}

/// With an injector, a stream may stall before a piece of work or after a wait, and a NIC before a write.
#[derive(Clone)]
pub(crate) struct SimBus(pub(crate) Option<Arc<dyn Injector>>);

impl SimBus {
    fn may_stall(&self) {
        self.0.iter().for_each(|injector| _ = injector.inject(&[Fault::Slow]));
    }
}

impl Bus for SimBus {
    fn submit(&self, work: StreamWork, has_wait: bool) -> StreamWork {
        let submission = with_engine(|engine| engine.submit(has_wait));
        let bus = self.clone();
        Box::new(move || {
            with_engine(|engine| engine.begin_work(submission));
            bus.may_stall();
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
        if until.is_none() {
            self.may_stall();
        }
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
        self.may_stall();
        with_engine(|engine| engine.streams.remote_writer = Some(engine.agent().view.id));
        write();
    }
}
