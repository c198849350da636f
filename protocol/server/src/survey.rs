//! A list of the ports and slots that are in use.

use std::fmt;
use std::time::Duration;

use warpcall_wire::ports::Side;

use crate::Awaiting;

/// A slot of the ring, or a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Place {
    Slot(u32),
    Port(u32),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&match self {
            Self::Slot(slot) => format!("slot {slot}"),
            Self::Port(port) => format!("port {port}"),
        })
    }
}

/// One port or slot that is in use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Occupant {
    /// Which it is.
    pub place: Place,
    /// Who has to move next.
    pub owner: Side,
    /// The opcode's name, once the server knows it.
    pub opcode: Option<&'static str>,
    /// How far the request has come, in words.
    pub step: String,
    /// What its handler waits for, if that is the host.
    pub awaiting: Option<Awaiting>,
    /// How long ago it last moved.
    pub age: Duration,
}

/// The ports and slots that are in use, slots first. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Survey {
    pub occupants: Vec<Occupant>,
}

impl Survey {
    pub(crate) fn of(mut occupants: Vec<Occupant>) -> Self {
        occupants.sort_by_key(|occupant| occupant.place);
        Self { occupants }
    }
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.occupants.is_empty() {
            return f.write_str("no port or slot is in use");
        }
        let names = self.occupants.iter().filter_map(|occupant| occupant.opcode);
        let width = names.map(str::len).fold("opcode".len(), usize::max);
        write!(f, "{:<12} {:<6} {:<width$} {:>10}  step", "place", "owner", "opcode", "age")?;
        for Occupant { place, owner, opcode, step, awaiting, age } in &self.occupants {
            let (opcode, age) = (opcode.unwrap_or("-"), age.as_secs_f64());
            write!(f, "\n{place:<12} {owner} {opcode:<width$} {age:>8.3} s  {step}")?;
            if let Some(what) = awaiting {
                write!(f, "; waits for {what}")?;
            }
        }
        Ok(())
    }
}
