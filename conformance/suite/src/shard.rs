//! Sharing a run's schedules out among machines.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// One of several parts of a run, written `K/N` with K from 1 to N. Together the parts run each
/// schedule once.
///
/// ```
/// let shard: warpcall_suite::Shard = "3/16".parse()?;
/// assert_eq!((shard.index(), shard.count()), (3, 16));
/// # Ok::<(), warpcall_suite::ShardError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Shard {
    index: u32,
    count: u32,
}

/// Text that is no [`Shard`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a shard is K/N, with K from 1 to N")]
#[non_exhaustive]
pub struct ShardError;

/// The seeds that one shard has of one case.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seeds {
    first: u64,
    stride: u64,
    pub(crate) count: u64,
}

impl Seeds {
    pub(crate) fn at(self, index: u64) -> u64 {
        self.first + index * self.stride
    }
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 1, count: 1 };

    /// K.
    pub fn index(self) -> u32 {
        self.index
    }

    /// N.
    pub fn count(self) -> u32 {
        self.count
    }

    /// Seeds are dealt in turn. Each case starts one shard further on, so that cases with few
    /// seeds are spread too. The last of the `count` seeds from `first` must not overflow.
    pub(crate) fn seeds(self, position: usize, first: u64, count: u64) -> Seeds {
        let stride = u64::from(self.count);
        let skipped = (u64::from(self.index - 1) + stride - position as u64 % stride) % stride;
        let count = count.saturating_sub(skipped).div_ceil(stride);
        Seeds { first: first.saturating_add(skipped), stride, count }
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let (index, count) = text.split_once('/').ok_or(ShardError)?;
        match [index, count].map(|number| number.trim().parse()) {
            [Ok(index @ 1..), Ok(count)] if index <= count => Ok(Self { index, count }),
            _ => Err(ShardError),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// What a shard's report says of the whole run, so that a merge can tell which reports belong together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sweep {
    /// This report's part.
    pub shard: Shard,
    /// warpcall's version.
    pub version: String,
    /// What else all the shards must agree on, by its option's name.
    pub settings: BTreeMap<String, String>,
    /// Every selected case, with how many seeds all the shards together give it.
    pub cases: Vec<(String, u64)>,
    /// Those that the expectations list.
    pub known: Vec<String>,
    /// Those that come from an [`OpcodeFile`](crate::OpcodeFile).
    pub declared: Vec<String>,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_shards_have_each_seed_once_and_alike_many(
            shards in 1..40u32,
            position in 0..100usize,
            count in 1..100u64,
            is_at_the_end: bool,
        ) {
            let first = if is_at_the_end { u64::MAX - (count - 1) } else { 7 };
            let parts = (1..=shards).map(|index| Shard { index, count: shards });
            let parts: Vec<_> = parts.map(|shard| shard.seeds(position, first, count)).collect();
            let mut all: Vec<_> =
                parts.iter().flat_map(|part| (0..part.count).map(|it| part.at(it))).collect();
            all.sort_unstable();
            prop_assert!(all.into_iter().eq(first..=first + (count - 1)));
            prop_assert!(parts.iter().all(|part| part.count.abs_diff(parts[0].count) <= 1));
        }
    }

    #[test]
    fn cases_of_one_seed_go_to_each_shard_in_turn() {
        let shard: Shard = " 2 / 3 ".parse().unwrap();
        assert_eq!([0, 1, 2, 3, 4].map(|it| shard.seeds(it, 0, 1).count), [0, 1, 0, 0, 1]);
    }

    #[test]
    fn a_shard_is_one_of_its_count() {
        for text in ["0/3", "4/3", "1/0", "1", "1/2/3", "-1/2", "a/b", "", "1/4294967296"] {
            assert_eq!(text.parse::<Shard>(), Err(ShardError), "{text}");
        }
    }
}
