//! Running on for a while after a fault.
//!
//! A read that comes too early fails an assertion before the write that it races with is made. So the
//! thread stops short of its fault, which is as legal a schedule as any, and the others go on.

use crate::agent::Wait;
use crate::engine::Engine;
use crate::{Finding, FindingKind, Site};

/// How many of the driver's rounds of chores the others get. Each is 16,384 steps.
const ROUNDS_MAX: u32 = 8;

pub(crate) struct Suspended {
    fault: Finding,
    log_length: usize,
    rounds: u32,
}

impl Engine {
    /// [Ends the run](Self::suspend_or_conclude) with a fault, for what the current agent `did`.
    pub(crate) fn suspend_for(&mut self, did: &str, site: Site, lines: &[String]) {
        let mut fault = self.deed_as_finding(FindingKind::Fault, did, Some(site));
        fault.message.extend(lines.iter().flat_map(|line| ["\n", line]));
        self.suspend_or_conclude(fault);
    }

    /// Ends the run with the current agent's `fault`, now or after a while.
    pub(crate) fn suspend_or_conclude(&mut self, fault: Finding) {
        if self.race_filter.is_none() || self.tolerates_races || self.tearing_down {
            return self.conclude(fault);
        }
        let log_length = self.log.as_ref().map_or(0, Vec::len);
        self.suspended.get_or_insert(Suspended { fault, log_length, rounds: 0 });
        if self.agent().site.is_some() {
            self.block(Wait::Halted);
        }
    }

    pub(crate) fn age_suspended_fault(&mut self) {
        let Some(suspended) = &mut self.suspended else { return };
        suspended.rounds += 1;
        if suspended.rounds > ROUNDS_MAX {
            let fault = suspended.fault.clone();
            self.conclude(fault);
        }
    }

    /// Anything but a race is only what comes of the thread's having stopped.
    pub(crate) fn weigh_against_suspended(&mut self, mut finding: Finding) -> Finding {
        let Some(Suspended { fault, log_length, .. }) = self.suspended.take() else {
            return finding;
        };
        if finding.kind == FindingKind::Race {
            finding.message += &format!("\nbefore the later access, {}", fault.message);
            return finding;
        }
        self.log.iter_mut().for_each(|log| log.truncate(log_length));
        fault
    }
}
