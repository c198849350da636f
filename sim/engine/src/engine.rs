//! The state of the run on this thread: who exists, who runs, who waits.

use std::cell::RefCell;
use std::panic::resume_unwind;

use crate::aftermath::Suspended;
use crate::agent::{Agent, AgentId, Home, Roster, Sleeper, Slot, Wait};
use crate::agents::Agents;
use crate::driver::Body;
use crate::explain::Journal;
use crate::gpu::Gpu;
use crate::host::Timeline;
use crate::model::{Polled, Region, View};
use crate::observer::Observer;
use crate::race::RaceFilter;
use crate::scheduler::{Offer, Scheduler};
use crate::spin::Dozing;
use crate::stream::Streams;
use crate::threads::HostState;
use crate::{Finding, FindingKind, LogEntry, Party, Site, Stop, panics, stacks};

thread_local! {
    /// The world's traits need handles that are `Send`, so handles are indices into this.
    pub(crate) static ENGINE: RefCell<Option<Engine>> = const { RefCell::new(None) };
}

pub(crate) struct Engine {
    pub(crate) scheduler: Scheduler,
    pub(crate) roster: Roster,
    pub(crate) agents: Agents,
    pub(crate) current: Slot,
    /// The current agent, until its step has ended.
    pub(crate) stepping: Option<Slot>,
    /// New agents' code, on its way to the run loop. It never runs while the engine is borrowed.
    pub(crate) spawned: Vec<(Slot, Body)>,
    pub(crate) regions: Vec<Region>,
    pub(crate) freed_regions: Vec<usize>,
    /// Those whose word has just changed. It is kept only for its room, as is the next.
    pub(crate) woken: Vec<Sleeper>,
    pub(crate) woken_lanes: Vec<Slot>,
    pub(crate) dozing: Dozing,
    pub(crate) gpu: Gpu,
    pub(crate) host: HostState,
    pub(crate) streams: Streams,
    pub(crate) timeline: Timeline,
    pub(crate) finding: Option<Finding>,
    pub(crate) suspended: Option<Suspended>,
    pub(crate) trace_hash: u64,
    /// What the current turn has [spent](crate::Core::spend).
    pub(crate) spent_steps: u64,
    pub(crate) log: Option<Vec<LogEntry>>,
    pub(crate) observer: Option<Observer>,
    pub(crate) journal: Option<Journal>,
    pub(crate) tolerates_races: bool,
    pub(crate) race_filter: Option<RaceFilter>,
    /// Those that it has passed over.
    pub(crate) races: Vec<Finding>,
    pub(crate) tearing_down: bool,
    /// How many times lanes have been nudged since a spin last had news.
    pub(crate) idle_nudges: u32,
    waits: u64,
}

/// The payload that unwinds a host thread's stack when a run is over.
struct Teardown;

#[inline(always)]
pub(crate) fn with_engine<R>(act: impl FnOnce(&mut Engine) -> R) -> R {
    ENGINE.with_borrow_mut(|engine| {
        act(engine.as_mut().expect("simulated objects work only inside `Simulation::run`"))
    })
}

/// The agent that is running, or `None` outside a simulation.
pub fn current_party() -> Option<Party> {
    ENGINE.with_borrow(|engine| {
        let engine = engine.as_ref()?;
        Some(engine.roster.party(engine.agents.get(engine.current)?.view.id))
    })
}

/// Ends the run at the caller's next switch point, with `message` as its finding. Outside a
/// simulation it does nothing.
pub fn raise(message: impl Into<String>) {
    ENGINE.with_borrow_mut(|engine| {
        if let Some(engine) = engine {
            engine.report(FindingKind::Raised, message.into(), &[]);
        }
    });
}

/// A number below `options`, or 0 if there are none. It is one of the run's decisions, and
/// shrinking tends to make it 0.
pub fn choose(options: usize) -> usize {
    with_engine(|engine| {
        let choice = engine.scheduler.choose(options.clamp(1, u32::MAX as usize));
        engine.trace(choice as u64);
        choice
    })
}

/// Lets another agent run, if the caller is a host thread. A lane does that by returning `Pending`.
///
/// Once the run is over this unwinds the thread instead, and does nothing while that is going on:
/// a destructor must neither yield nor panic.
pub(crate) fn switch() {
    if !stacks::is_inside_fiber() {
        return;
    }
    if !with_engine(|engine| engine.tearing_down) {
        // The panic count belongs to the real thread, and no other agent should see it raised.
        if std::thread::panicking() {
            return with_engine(Engine::give_up_if_blocked);
        }
        stacks::suspend();
    }
    let unwinds = with_engine(|engine| {
        let over = engine.tearing_down;
        let begun = std::mem::replace(&mut engine.agent().unwinding, over);
        over && !(begun && std::thread::panicking())
    });
    if unwinds {
        resume_unwind(Box::new(Teardown));
    }
}

impl Engine {
    pub(crate) fn new(scheduler: Scheduler, resident_blocks: u32) -> Self {
        Self {
            scheduler,
            roster: Roster::default(),
            agents: Agents::default(),
            current: Slot::MAX,
            stepping: None,
            spawned: Vec::new(),
            regions: Vec::new(),
            freed_regions: Vec::new(),
            woken: Vec::new(),
            woken_lanes: Vec::new(),
            dozing: Dozing::default(),
            gpu: Gpu::new(resident_blocks),
            host: HostState::default(),
            streams: Streams::default(),
            timeline: Timeline::default(),
            finding: None,
            suspended: None,
            trace_hash: 0,
            spent_steps: 0,
            log: None,
            observer: None,
            journal: None,
            tolerates_races: false,
            race_filter: None,
            races: Vec::new(),
            tearing_down: false,
            idle_nudges: 0,
            waits: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn agent(&mut self) -> &mut Agent {
        &mut self.agents[self.current]
    }

    /// Folds an event into the trace hash. Nothing machine-dependent may come here.
    #[inline]
    pub(crate) fn trace(&mut self, event: u64) {
        let mixed = (self.trace_hash ^ event).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        self.trace_hash = (mixed ^ mixed >> 29).wrapping_add(1);
    }

    /// Ends the run, unless something else already has.
    pub(crate) fn report(&mut self, kind: FindingKind, message: String, parties: &[AgentId]) {
        self.conclude(self.finding_of(kind, message, parties, &[]));
    }

    pub(crate) fn conclude(&mut self, finding: Finding) {
        if self.finding.is_none() && !self.tearing_down {
            self.finding = Some(self.weigh_against_suspended(finding));
        }
    }

    pub(crate) fn finding_of(
        &self,
        kind: FindingKind,
        message: String,
        parties: &[AgentId],
        sites: &[Site],
    ) -> Finding {
        let parties = parties.iter().map(|&id| self.roster.party(id)).collect();
        let lines = sites.iter().map(|&site| self.roster.sites.line(site)).collect();
        let (polled, waits, is_at_step_limit, has_empty_loop) = Default::default();
        Finding { kind, message, parties, lines, polled, is_at_step_limit, has_empty_loop, waits }
    }

    /// Reports that the current agent did something illegal.
    pub(crate) fn fault(&mut self, did: &str, site: Option<Site>) {
        self.blame(FindingKind::Fault, did, site);
    }

    /// Reports something that the current agent did.
    pub(crate) fn blame(&mut self, kind: FindingKind, did: &str, site: Option<Site>) {
        self.conclude(self.deed_as_finding(kind, did, site));
    }

    pub(crate) fn deed_as_finding(
        &self,
        kind: FindingKind,
        did: &str,
        site: Option<Site>,
    ) -> Finding {
        let Agent { view: View { id, .. }, watch, .. } = &self.agents[self.current];
        let place = site.map(|site| format!(" ({})", self.roster.sites.describe(site)));
        let message = format!("{} {did}{}", self.roster.party(*id), place.unwrap_or_default());
        let polled = watch.latest().iter().map(|it| self.memory_of(it.place().0)).collect();
        Finding { polled, ..self.finding_of(kind, message, &[*id], site.as_slice()) }
    }

    /// Reports that the current agent has panicked.
    pub(crate) fn report_panic(&mut self, text: &str) {
        let (id, line) = (self.agent().view.id, panics::take_line());
        let place =
            line.as_ref().map(|line| format!(" ({line})")).filter(|_| self.journal.is_some());
        let (party, place) = (self.roster.party(id), place.unwrap_or_default());
        let message = format!("{party} panicked{place}: {text}");
        let finding = self.finding_of(FindingKind::Fault, message, &[id], &[]);
        self.suspend_or_conclude(Finding { lines: line.into_iter().collect(), ..finding });
    }

    fn give_up_if_blocked(&mut self) {
        if self.agent().wait.is_some() {
            self.fault("panicked, and waits for another agent while unwinding", None);
            (self.tearing_down, self.agent().unwinding) = (true, true);
        }
    }

    /// Keeps the current agent from being picked again until it is woken.
    #[inline(always)]
    pub(crate) fn block(&mut self, wait: Wait) -> Sleeper {
        self.waits += 1;
        let sleeper = Sleeper { slot: self.current, wait_number: self.waits };
        let agent = self.agent();
        (agent.wait, agent.wait_number) = (Some(wait), sleeper.wait_number);
        sleeper
    }

    /// Returns whether that wait was still going on.
    pub(crate) fn wake(&mut self, sleeper: Sleeper) -> bool {
        let asleep = self.agents.wait_of(sleeper).is_some();
        if asleep {
            self.wake_slot(sleeper.slot);
        }
        asleep
    }

    pub(crate) fn wake_slot(&mut self, slot: Slot) {
        let agent = &mut self.agents[slot];
        // The agent whose step this is goes back to the scheduler when the step ends.
        if agent.end_wait() && self.stepping != Some(slot) {
            if let Some((warp, _)) = agent.lane() {
                self.gpu.warps[warp].runnable += 1;
            }
            self.scheduler.ready(slot, agent.view.home == Home::Host, Offer::Woken);
        }
    }

    /// Ends a turn of a spin loop. The agent sleeps unless the next turn could go differently.
    pub(crate) fn pause(&mut self) -> Option<Sleeper> {
        self.sleep_on_watch(Wait::Flags)
    }

    pub(crate) fn sleep_on_watch(&mut self, wait: Wait) -> Option<Sleeper> {
        let Agent { watch, seat, .. } = &mut self.agents[self.current];
        if watch.is_outdated(&self.regions) {
            watch.clear();
            self.idle_nudges = 0;
            return None;
        }
        if watch.polled().is_empty() && seat.is_some() && wait == Wait::Flags {
            // Another lane polls for this one, which goes on to wait for it in a collective.
            return None;
        }
        let sleeper = self.block(wait);
        for polled in self.agents[self.current].watch.polled() {
            let sleepers = match *polled {
                Polled::Flag { region, word, .. } => &mut self.regions[region].flag(word).sleepers,
                Polled::Scan { region, index, .. } => {
                    &mut self.regions[region].scanned[index].sleepers
                }
            };
            self.agents.enlist(sleeper, sleepers);
        }
        Some(sleeper)
    }

    /// Puts the current agent back after a step.
    #[inline(always)]
    pub(crate) fn end_step(&mut self, slot: Slot, stop: Stop) {
        self.stepping = None;
        let agent = &self.agents[slot];
        let (lane, wait, home) = (agent.lane(), agent.wait, agent.view.home);
        let offer = if stop == Stop::Switch { Offer::GivingWay } else { Offer::Running };
        match (stop, lane) {
            (Stop::Ended, Some((warp, lane))) => self.end_lane(warp, lane),
            (Stop::Ended, None) => self.end_thread(),
            _ if wait.is_none() => self.scheduler.ready(slot, home == Home::Host, offer),
            (_, Some((warp, _))) => self.rest_lane(warp),
            (_, None) => {}
        }
        if stop == Stop::Ended {
            self.agents.discard(slot);
        }
    }
}
