//! Vector clocks that stay cheap with a quarter of a million agents.
//!
//! Knowledge is transitive: whoever knows an agent's epoch also knows all that the agent knew then.
//! So a clock remembers an epoch that *vouches* for its tree, and a join with a clock that knows
//! that epoch need not look inside. What was learned since is kept beside the tree, in a short list.

use super::epoch_tree::EpochTree;
use crate::agent::AgentId;

const RECENT_MAX: usize = 4;

/// An agent and one of its epochs. Epoch 0 stands for none.
type Stamp = (AgentId, u32);

/// Clocks that have the same one know the same.
pub(super) type Fingerprint = (Stamp, [Stamp; RECENT_MAX]);

/// For each agent, the latest of its epochs that is known.
#[derive(Clone, Default)]
pub(crate) struct Clock {
    tree: EpochTree,
    /// Whoever knows this knows everything in `tree`.
    voucher: Option<Stamp>,
    recent: [Stamp; RECENT_MAX],
}

impl Clock {
    #[inline]
    pub(crate) fn knows(&self, (agent, epoch): Stamp) -> bool {
        self.recent.iter().any(|recent| recent.0 == agent && recent.1 >= epoch)
            || self.tree.get(agent) >= epoch
    }

    pub(super) fn fingerprint(&self) -> Option<Fingerprint> {
        Some((self.voucher?, self.recent))
    }

    fn knows_tree_of(&self, other: &Self) -> bool {
        other.tree.is_empty()
            || self.tree.is_same_tree(&other.tree)
            || other.voucher.is_some_and(|voucher| self.knows(voucher))
    }

    fn add(&mut self, (agent, epoch): Stamp) {
        let own = self.recent.iter().position(|recent| recent.0 == agent && recent.1 > 0);
        match own.or_else(|| self.recent.iter().position(|recent| recent.1 == 0)) {
            Some(index) => self.recent[index] = (agent, epoch.max(self.recent[index].1)),
            None => {
                self.fold_recent();
                self.recent[0] = (agent, epoch);
            }
        }
    }

    fn fold_recent(&mut self) {
        for (agent, epoch) in
            std::mem::take(&mut self.recent).into_iter().filter(|recent| recent.1 > 0)
        {
            self.tree.raise(agent, epoch);
        }
        self.voucher = None;
    }

    /// Adds a new epoch of `agent`. From now on, whoever learns that epoch, or a later one, must
    /// learn all of this clock with it.
    pub(crate) fn publish(&mut self, agent: AgentId, epoch: u32) {
        self.add((agent, epoch));
        if self.voucher.is_none() && !self.tree.is_empty() {
            self.fold_recent();
            self.voucher = Some((agent, epoch));
        }
    }

    /// The same for several agents, each of which then takes this clock for its own, or has ended.
    #[inline]
    pub(crate) fn publish_all(&mut self, stamps: impl ExactSizeIterator<Item = Stamp>) {
        if stamps.len() <= RECENT_MAX {
            return stamps.for_each(|(agent, epoch)| self.publish(agent, epoch));
        }
        let mut stamps = stamps.peekable();
        let voucher = stamps.peek().copied();
        self.tree.raise_all(stamps);
        self.fold_recent();
        self.voucher = voucher;
    }

    /// Lanes that have met, or have learned nothing since their launch, hold the very same.
    #[inline(always)]
    fn is_same(&self, other: &Self) -> bool {
        let difference = |any, (a, b): (&Stamp, &Stamp)| any | (a.0 ^ b.0) | (a.1 ^ b.1);
        self.tree.is_same_tree(&other.tree)
            && self.recent.iter().zip(&other.recent).fold(0, difference) == 0
    }

    #[inline(always)]
    pub(crate) fn join(&mut self, other: &Self) {
        if !self.is_same(other) {
            self.join_different(other);
        }
    }

    fn join_different(&mut self, other: &Self) {
        let mut others_recent = other.recent;
        if self.knows_tree_of(other) {
            // Only the other's recent stamps can be news.
        } else if other.knows_tree_of(self) {
            others_recent = std::mem::replace(self, other.clone()).recent;
        } else {
            self.tree.join(&other.tree);
            self.voucher = None;
        }
        for stamp in others_recent {
            if stamp.1 > 0 && !self.knows(stamp) {
                self.add(stamp);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const AGENTS: usize = 12;
    const MAILBOXES: usize = 3;

    /// A clock beside a dense one that takes no short cuts.
    #[derive(Clone, Default)]
    struct Pair(Clock, [u32; AGENTS]);

    impl Pair {
        fn join(&mut self, other: &Self) {
            self.0.join(&other.0);
            self.1 = std::array::from_fn(|agent| self.1[agent].max(other.1[agent]));
        }

        fn publish(&mut self, agent: usize) {
            self.1[agent] += 1;
            self.0.publish(100 * agent as AgentId, self.1[agent]);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn clocks_know_exactly_what_dense_ones_do(
            operations in prop::collection::vec((0..7, 0..AGENTS, 0..MAILBOXES, any::<u16>()), 0..150),
        ) {
            let mut agents: [Pair; AGENTS] = Default::default();
            let mut mailboxes: [Pair; MAILBOXES] = Default::default();
            for (operation, agent, mailbox, group) in operations {
                match operation {
                    // A release store, a release update, a barrier, and acquires.
                    0 | 1 => {
                        agents[agent].publish(agent);
                        mailboxes[mailbox] = agents[agent].clone();
                    }
                    2 => {
                        agents[agent].publish(agent);
                        mailboxes[mailbox].join(&agents[agent]);
                    }
                    3 => {
                        let (members, mut met) = ((0..AGENTS).filter(|agent| group >> agent & 1 == 1), Pair::default());
                        members.clone().for_each(|member| met.join(&agents[member]));
                        members.clone().for_each(|member| met.1[member] += 1);
                        let stamps: Vec<_> = members.clone().map(|it| (100 * it as AgentId, met.1[it])).collect();
                        met.0.publish_all(stamps.into_iter());
                        members.for_each(|member| agents[member] = met.clone());
                    }
                    _ => agents[agent].join(&mailboxes[mailbox]),
                }
                for Pair(clock, dense) in agents.iter().chain(&mailboxes) {
                    for (agent, &epoch) in (0..).step_by(100).zip(dense) {
                        prop_assert!(clock.knows((agent, epoch)) && !clock.knows((agent, epoch + 1)));
                    }
                }
            }
        }
    }
}
