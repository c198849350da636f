//! Choices that follow from the seed.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::journal::plan;
use crate::schedule::Ticket;

pub(crate) struct Dice(SplitMix64);

impl Dice {
    /// Each piece of work has dice of its own, so its fate does not depend on when it runs.
    pub(crate) fn of(ticket: Ticket) -> Self {
        let mixed = |number| SplitMix64::seed_from_u64(number).next_u64();
        let seed = plan().map_or(0, |plan| plan.seed);
        Self(SplitMix64::seed_from_u64(mixed(mixed(seed) ^ ticket)))
    }

    /// A number from `least` to `most`, both included.
    pub(crate) fn between(&mut self, least: usize, most: usize) -> usize {
        least + self.0.next_u64() as usize % (most - least + 1)
    }

    pub(crate) fn chance(&mut self, percent: usize) -> bool {
        self.between(1, 100) <= percent
    }

    pub(crate) fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|last| items.swap(last, self.between(0, last)));
    }
}
