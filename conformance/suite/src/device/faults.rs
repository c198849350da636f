//! Which faults a seed gets in the simulator.

use std::fmt;

use serde::{Deserialize, Serialize};
use warpcall_sim::FaultMix;

/// What goes wrong around the server in the simulator. The seed picks when and where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Faults {
    /// Of every 16 seeds, 8 have none, 4 hidden ones, 3 visible ones and 1 a client that stops.
    #[default]
    BySeed,
    /// Nothing.
    None,
    /// Short, interrupted and slow calls, which must leave the transcript as it is.
    Hidden,
    /// Those, and failing disks, descriptors and connections.
    Visible,
    /// All of those, and a warp that stops for good.
    Stop,
}

impl Faults {
    pub(crate) fn at(self, seed: u64) -> Self {
        match (self, seed % 16) {
            (Self::BySeed, 15) => Self::Stop,
            (Self::BySeed, 3 | 7 | 11) => Self::Visible,
            (Self::BySeed, 1 | 5 | 9 | 13) => Self::Hidden,
            (Self::BySeed, _) => Self::None,
            _ => self,
        }
    }

    pub(crate) fn of_the_host(self) -> FaultMix {
        match self {
            Self::BySeed | Self::None => FaultMix::None,
            Self::Hidden => FaultMix::Hidden,
            Self::Visible | Self::Stop => FaultMix::All,
        }
    }
}

/// As `--faults` spells it.
impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
