//! What a message tells each block that has released into it.
//!
//! An update passes on the message that it read, with its own added, and the older store keeps its
//! own. So the channels are a list whose tail is shared, and a block may be in it several times.

use std::rc::Rc;

use super::Clock;

/// A list is rid of repeats and ended blocks once it has grown by its length and this many.
const SLACK: u32 = 8;

struct Link {
    block: u32,
    clock: Clock,
    older: Option<Rc<Link>>,
}

impl Drop for Link {
    /// A loop, since recursion down a long list could overflow a stack.
    fn drop(&mut self) {
        let mut older = self.older.take();
        while let Some(link) = older.as_mut().and_then(Rc::get_mut) {
            older = link.older.take();
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Channels {
    newest: Option<Rc<Link>>,
    length: u32,
    /// Its length when it was last tidied.
    tidy_length: u32,
}

impl Channels {
    pub(super) fn only(block: u32, clock: Clock) -> Self {
        let mut channels = Self::default();
        channels.push(block, clock);
        channels
    }

    fn links(&self) -> impl Iterator<Item = &Link> {
        std::iter::successors(self.newest.as_deref(), |link| link.older.as_deref())
    }

    /// The clocks that together make up a block's channel.
    pub(super) fn of(&self, block: u32) -> impl Iterator<Item = &Clock> {
        self.links().filter(move |link| link.block == block).map(|link| &link.clock)
    }

    fn push(&mut self, block: u32, clock: Clock) {
        self.newest = Some(Rc::new(Link { block, clock, older: self.newest.take() }));
        self.length += 1;
    }

    pub(super) fn add(&mut self, block: u32, clock: &Clock) {
        let Some(newest) = self.newest.as_mut().filter(|newest| newest.block == block) else {
            return self.push(block, clock.clone());
        };
        if let Some(unshared) = Rc::get_mut(newest) {
            return unshared.clock.join(clock);
        }
        let mut joined = newest.clock.clone();
        joined.join(clock);
        *newest = Rc::new(Link { block, clock: joined, older: newest.older.clone() });
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        if self.newest.as_ref().map(Rc::as_ptr) != other.newest.as_ref().map(Rc::as_ptr) {
            let own = (self.length < other.length).then(|| std::mem::replace(self, other.clone()));
            let shorter = own.as_ref().unwrap_or(other);
            shorter.links().for_each(|link| self.add(link.block, &link.clock));
        }
        // Later than `forget`, which does more good.
        if self.length > 4 * (self.tidy_length + SLACK) {
            self.tidy(|_| false);
        }
    }

    /// Drops the channels of blocks that have ended, if enough have been added to be worth it.
    pub(super) fn forget(&mut self, has_ended: impl Fn(u32) -> bool) {
        if self.length > 2 * self.tidy_length + SLACK {
            self.tidy(has_ended);
        }
    }

    fn tidy(&mut self, has_ended: impl Fn(u32) -> bool) {
        let untidy = std::mem::take(self);
        let mut links: Vec<_> = untidy.links().filter(|link| !has_ended(link.block)).collect();
        links.sort_by_key(|link| link.block);
        links.into_iter().for_each(|link| self.add(link.block, &link.clock));
        self.tidy_length = self.length;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const BLOCKS: usize = 6;

    proptest! {
        #[test]
        fn each_live_block_hears_exactly_what_was_released_to_it(
            operations in prop::collection::vec((0..4, 0..3usize, 0..3usize, 0..BLOCKS), 0..300),
        ) {
            // Each release is by an agent of its own, and block 0 has ended.
            let mut lists: [(Channels, Vec<Option<usize>>); 3] = Default::default();
            lists.iter_mut().for_each(|list| list.1.resize(operations.len(), None));
            for (agent, &(operation, target, source, block)) in operations.iter().enumerate() {
                let (other, (channels, heard)) = (lists[source].clone(), &mut lists[target]);
                match operation {
                    0 => {
                        channels.absorb(&other.0);
                        heard.iter_mut().zip(other.1).for_each(|(own, new)| *own = own.or(new));
                    }
                    1 => channels.forget(|block| block == 0),
                    _ => {
                        let mut clock = Clock::default();
                        clock.publish(agent as u32, 1);
                        channels.absorb(&Channels::only(block as u32, clock));
                        heard[agent] = Some(block);
                    }
                }
                prop_assert!(channels.length <= 4 * (BLOCKS as u32 + SLACK));
            }
            for (channels, heard) in &lists {
                for (agent, &by) in (0..).zip(heard) {
                    for block in 1..BLOCKS {
                        let knows = channels.of(block as u32).any(|clock| clock.knows((agent, 1)));
                        prop_assert_eq!(knows, by == Some(block));
                    }
                }
            }
        }
    }
}
