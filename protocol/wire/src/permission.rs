//! What opcodes let a device do to its host.

use std::fmt;
use std::str::FromStr;

/// What an opcode lets a device do to its host. It prints and parses as `--allow` spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Permission {
    /// Nothing beyond the shared memory, the standard streams and what is open already.
    Basic,
    /// Paths inside the granted folders. Granted from the start, since the folders are the grant.
    Files,
    /// Running commands.
    Commands,
    /// Loading libraries and calling into them.
    Libraries,
    /// Calling the embedder's functions.
    HostCalls,
    /// Allocating, reading and writing host memory.
    HostMemory,
    /// Listening and connecting.
    Sockets,
}

impl Permission {
    /// Those that a device can be granted and can give up, in the order of SECCOMP's bits.
    pub const GRANTABLE: &[Self] = &[
        Self::Files,
        Self::Commands,
        Self::Libraries,
        Self::HostCalls,
        Self::HostMemory,
        Self::Sockets,
    ];

    /// Its bit in SECCOMP's mask, or 0 if it cannot be given up.
    pub fn bit(self) -> i64 {
        Self::GRANTABLE.iter().position(|&known| known == self).map_or(0, |index| 1 << index)
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Basic => "basic",
            Self::Files => "files",
            Self::Commands => "commands",
            Self::Libraries => "libraries",
            Self::HostCalls => "host-calls",
            Self::HostMemory => "host-memory",
            Self::Sockets => "sockets",
        })
    }
}

/// A word that names no [`Permission`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is no permission; there are {all}", all = names())]
pub struct UnknownPermission(String);

fn names() -> String {
    Permission::GRANTABLE.iter().map(Permission::to_string).collect::<Vec<_>>().join(", ")
}

impl FromStr for Permission {
    type Err = UnknownPermission;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let name = typed.trim().to_lowercase().replace('_', "-");
        let known = Self::GRANTABLE.iter().find(|known| known.to_string() == name);
        known.copied().ok_or_else(|| UnknownPermission(typed.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_as_people_type_them() {
        assert_eq!(" Host_Memory\r".parse(), Ok(Permission::HostMemory));
        assert_eq!(
            "net".parse::<Permission>().unwrap_err().to_string(),
            "\"net\" is no permission; there are files, commands, libraries, host-calls, host-memory, sockets"
        );
    }

    #[test]
    fn bits_are_as_documented() {
        let bits: Vec<_> = Permission::GRANTABLE.iter().map(|known| known.bit()).collect();
        assert_eq!((bits, Permission::Basic.bit()), (vec![1, 2, 4, 8, 16, 32], 0));
    }
}
