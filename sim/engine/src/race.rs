//! What becomes of a race.

use crate::engine::Engine;
use crate::model::{Access, Cause, Passage, Race};
use crate::{Finding, FindingKind};

/// One more ends the run.
const COLLECTED_MAX: usize = 256;

/// Says whether the run goes on after a race.
pub(crate) type RaceFilter = Box<dyn Fn(&Finding) -> bool>;

impl Engine {
    /// Collects the race that the current agent's `access` is in, or else ends the run with it.
    #[cold]
    pub(crate) fn note_race(&mut self, region: usize, access: Access, race: &Race) -> Option<()> {
        if self.tearing_down || self.finding.is_some() {
            return None;
        }
        let pair = access.pair_with(&race.earlier);
        let [one, other] = pair.map(|site| self.roster.sites.line(site));
        // One line of source can be many instructions.
        let is_repeat = |it: &Finding| it.lines == [&*one, &*other] || it.lines == [&*other, &*one];
        if !self.races.iter().any(is_repeat) {
            self.log_race((region, race.at), race.earlier, access);
            let finding = self.describe_race(region, access, race);
            let has_room = self.races.len() < COLLECTED_MAX;
            if !self.race_filter.as_ref().is_some_and(|passes| has_room && passes(&finding)) {
                self.conclude(finding);
                return None;
            }
            self.races.push(finding);
        }
        self.roster.known_races.insert(pair);
        Some(())
    }

    fn describe_race(&self, region: usize, access: Access, race: &Race) -> Finding {
        let mut lines = vec![
            format!("race on {}: {}", self.name(region, race.at), race.explanation()),
            race.earlier.describe(&self.roster),
            access.describe(&self.roster),
        ];
        let mut parties = vec![race.earlier.agent, access.agent];
        if let Cause::NoBarrier(Passage { stream, region, at }) = race.cause {
            let (party, word) = (self.roster.party(stream), self.name(region, at));
            lines.push(format!("between the two, {party} stores to {word} with no barrier"));
            parties.extend((!parties.contains(&stream)).then_some(stream));
        }
        lines.extend(self.what_is_missing(race, &access).iter().map(|it| format!("missing: {it}")));
        let sites = [race.earlier.site, access.site];
        self.finding_of(FindingKind::Race, lines.join("\n"), &parties, &sites)
    }
}
