//! The driver's settings.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::Error;

/// The largest multiple of 4 that cuFile's 32-bit fields hold.
const KIB_MAX: u64 = 0xFFFF_FFFC;

/// One setting. Sizes are in KiB, and are multiples of 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Property {
    /// 1 or 0. It is kept and reported, and changes nothing.
    PollMode,
    /// Likewise.
    PollThresholdKib,
    /// The most that one call to the file system moves.
    DirectIoKib,
    /// How large a device's bounce cache may grow.
    CacheKib,
    /// The size of one of its buffers, and the most that one copy moves.
    BounceBufferKib,
    /// The most that a device's registered buffers and bounce cache may pin together.
    /// [`u64::MAX`] is no limit. Unless it is set, a device's memory is the limit.
    PinnedKib,
    /// The most entries that a batch can be made for.
    BatchEntries,
    /// It is kept and reported. No entry ever expires.
    BatchTimeoutMs,
}

impl Property {
    /// The values that it may have.
    pub fn range(self) -> RangeInclusive<u64> {
        match self {
            Self::PollMode => 0..=1,
            Self::PollThresholdKib | Self::CacheKib => 4..=KIB_MAX,
            Self::DirectIoKib | Self::BounceBufferKib => 64..=16384,
            Self::PinnedKib => 64..=u64::MAX,
            Self::BatchEntries => 1..=256,
            Self::BatchTimeoutMs => 1..=1000,
        }
    }

    fn default_value(self) -> u64 {
        match self {
            Self::PollMode => 0,
            Self::PollThresholdKib => 4,
            Self::DirectIoKib => 16384,
            Self::CacheKib => 131_072,
            Self::BounceBufferKib => 1024,
            Self::PinnedKib => KIB_MAX,
            Self::BatchEntries => 128,
            Self::BatchTimeoutMs => 5,
        }
    }

    /// Refuses a value that it cannot have.
    pub fn check(self, value: u64) -> Result<(), Error> {
        let is_size = !matches!(self, Self::PollMode | Self::BatchEntries | Self::BatchTimeoutMs);
        if !self.range().contains(&value) {
            Err(Error::OutOfRange)
        } else if is_size && !value.is_multiple_of(4) && value != u64::MAX {
            Err(Error::InvalidValue)
        } else {
            Ok(())
        }
    }
}

/// Every property's value: the default, unless it has been set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties(BTreeMap<Property, u64>);

impl Properties {
    /// The value of `property`.
    pub fn get(&self, property: Property) -> u64 {
        self.explicit(property).unwrap_or(property.default_value())
    }

    /// Sets it, unless it cannot have that value.
    pub fn set(&mut self, property: Property, value: u64) -> Result<(), Error> {
        property.check(value)?;
        self.0.insert(property, value);
        Ok(())
    }

    pub(crate) fn explicit(&self, property: Property) -> Option<u64> {
        self.0.get(&property).copied()
    }

    pub(crate) fn bytes(&self, property: Property) -> u64 {
        self.get(property).saturating_mul(1024)
    }

    pub(crate) fn overridden_by(mut self, other: &Self) -> Self {
        self.0.extend(&other.0);
        self
    }
}
