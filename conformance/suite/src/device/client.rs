//! Whose code makes a case's requests.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::launch;
use crate::case::Plan;

/// What runs a case's scripts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Client {
    /// The Rust client, which models the device headers.
    #[default]
    Model,
    /// [The script kernel](crate::kernel), as the compiler made it from the device headers.
    Ptx,
}

impl Client {
    /// How many seeds an ordinary case gets with [`Client::Ptx`] unless a count is asked for.
    pub const PTX_SEEDS: u64 = 64;

    /// Why it cannot run a case with this plan, or with none.
    pub(crate) fn cannot_run(self, plan: Option<&Plan>) -> Option<String> {
        match (self, plan) {
            (Self::Model, _) => None,
            (Self::Ptx, None) => Some("it has no script for the ptx client to run".to_owned()),
            (Self::Ptx, Some(plan)) if plan.is_improvised() || !plan.scribbles().is_empty() => {
                Some(
                    "only the model makes generated requests for which no script knows the course"
                        .to_owned(),
                )
            }
            (Self::Ptx, Some(plan)) => launch::cannot_run(plan),
        }
    }
}

/// As `--client` spells it.
impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
