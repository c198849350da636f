//! The models of warpcall's own protocols and server, each with the twins that must be rejected.

mod calls;
mod doorbell;
#[cfg(test)]
mod orderings;
mod port_sharing;
mod ports;
mod ring;
mod ring_results;
mod server;

use std::sync::Arc;

use crate::defect::{Defect, Harm, Operation};
use crate::explore::{self, PCT_DEPTH, Strategy};
use crate::stage::{Size, Stage};
use crate::world::Sandbox;
use crate::{Depth, Explored, Reason, Rejected};

/// Several times the largest model, so that a defect which multiplies executions cannot run for ever.
const EXECUTIONS_MAX: u64 = 200_000;

#[derive(Clone)]
pub(crate) struct Scenario {
    pub(crate) name: String,
    size: Size,
    pub(crate) method: Method,
    play: fn(&Stage),
    /// Only tests of the report give it one.
    defect: Option<Defect>,
    pub(crate) twins: Vec<Twin>,
}

#[derive(Clone, Copy)]
pub(crate) enum Method {
    Loom(Depth),
    Shuttle { strategy: Strategy, seed: u64, iterations: usize },
}

/// The same scenario with a defect, and how it has to be rejected.
#[derive(Clone)]
pub(crate) struct Twin {
    pub(crate) what: &'static str,
    defect: Defect,
    reason: Reason,
    /// Part of the rejection's message.
    words: &'static str,
}

impl Twin {
    fn new(what: &'static str, defect: Defect, reason: Reason, words: &'static str) -> Self {
        Self { what, defect, reason, words }
    }

    /// `operation` on `flag` orders nothing, so there is a race on `payload`.
    fn relaxing(
        what: &'static str,
        operation: Operation,
        flag: &'static str,
        payload: &'static str,
    ) -> Self {
        Self::new(what, Defect::on(operation, flag, Harm::Relaxed), Reason::Race, payload)
    }

    /// The same, for the stores of one `value`.
    fn relaxing_store(
        what: &'static str,
        flag: &'static str,
        value: u32,
        payload: &'static str,
    ) -> Self {
        let defect = Defect::Memory(Arc::new(move |access| {
            (access.place.starts_with(flag) && access.stored == Some(value))
                .then_some(Harm::Relaxed)
        }));
        Self::new(what, defect, Reason::Race, payload)
    }
}

pub(crate) fn loom() -> Vec<Scenario> {
    [
        ports::scenarios(),
        port_sharing::scenarios(),
        doorbell::scenarios(),
        ring::scenarios(),
        ring_results::scenarios(),
    ]
    .concat()
}

pub(crate) fn shuttle(seed: u64, iterations: usize) -> Vec<Scenario> {
    let both_ways = |(name, size, play, twin): server::Entry| {
        [("random", Strategy::Random), ("pct", Strategy::Pct)].map(|(suffix, strategy)| Scenario {
            name: format!("{name}/{suffix}"),
            method: Method::Shuttle { strategy, seed, iterations },
            twins: vec![twin.clone()],
            size,
            play,
            defect: None,
        })
    };
    server::entries().into_iter().flat_map(both_ways).collect()
}

fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Scenario {
    fn loom(
        name: &str,
        size: Size,
        depth: Depth,
        play: fn(&Stage),
        twins: impl Into<Vec<Twin>>,
    ) -> Self {
        let method = Method::Loom(depth);
        Self { name: name.to_owned(), size, method, play, defect: None, twins: twins.into() }
    }

    pub(crate) fn bounds(&self) -> String {
        let Size { warps, lanes, calls, ports, port_drivers, slots, workers } = self.size;
        let drivers = port_drivers + slots.min(1);
        let mut bounds = vec![
            counted(warps + drivers + workers, "thread"),
            format!("{} of {}", counted(warps, "warp"), counted(lanes, "lane")),
        ];
        let parts = [
            (drivers, "driver"),
            (workers, "worker"),
            (ports, "port"),
            (slots, "slot"),
            (calls, "call"),
        ];
        bounds.extend(parts.iter().filter(|part| part.0 > 0).map(|part| counted(part.0, part.1)));
        bounds.push(match self.method {
            Method::Loom(depth) => depth.to_string(),
            Method::Shuttle { strategy: Strategy::Random, seed, .. } => format!("seed {seed}"),
            Method::Shuttle { seed, .. } => format!("seed {seed}, depth {PCT_DEPTH}"),
        });
        bounds.join(", ")
    }

    pub(crate) fn explore(&self) -> Result<Explored, Rejected> {
        self.explore_with(self.method, self.defect.clone())
    }

    /// Its first twin, as if that were the model.
    #[cfg(test)]
    pub(crate) fn into_twin(self) -> Self {
        Self { defect: Some(self.twins[0].defect.clone()), ..self }
    }

    fn explore_with(&self, method: Method, defect: Option<Defect>) -> Result<Explored, Rejected> {
        let sandbox = Sandbox::new(Vec::new()).map_err(Rejected::setup)?;
        let body = Stage::body(self.size, sandbox, defect, self.play);
        match method {
            Method::Loom(depth) => explore::under_loom(depth, EXECUTIONS_MAX, body),
            Method::Shuttle { strategy, seed, iterations } => {
                explore::under_shuttle(strategy, seed, iterations, body)
            }
        }
    }

    /// Returns the twin's rejection, or else what happened instead of the one that was intended.
    pub(crate) fn reject(&self, twin: &Twin) -> Result<Rejected, String> {
        let mut method = self.method;
        if let Method::Shuttle { iterations, .. } = &mut method {
            // A short run of the scenario says nothing against its twin.
            *iterations = server::TWIN_ITERATIONS_MIN.max(*iterations);
        }
        match self.explore_with(method, Some(twin.defect.clone())) {
            Err(rejected)
                if rejected.reason == twin.reason && rejected.message.contains(twin.words) =>
            {
                Ok(rejected)
            }
            Err(other) => Err(format!(
                "expected a {} with {:?}, but found a {other}",
                twin.reason, twin.words
            )),
            Ok(explored) => Err(format!("it passed all {} executions", explored.executions)),
        }
    }
}
