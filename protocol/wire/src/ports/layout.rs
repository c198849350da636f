//! Where the mailboxes, headers and slots lie in each LLVM release.

use std::fmt;

use warpcall_world::{LaneMask, Memory};

use super::{Packet, Side};
use crate::{LayoutError, bytes_at, require_size};

/// The LLVM release whose layout and opcode numbers both ends use. Nothing in the shared memory
/// says which it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Release {
    Llvm19,
    Llvm20,
    Llvm21,
    Llvm22,
    Llvm23,
}

impl Release {
    /// The release with this major version.
    pub fn from_version(version: u32) -> Option<Self> {
        let all = [Self::Llvm19, Self::Llvm20, Self::Llvm21, Self::Llvm22, Self::Llvm23];
        all.into_iter().find(|release| release.version() == version)
    }

    /// The release's major version.
    pub fn version(self) -> u32 {
        match self {
            Self::Llvm19 => 19,
            Self::Llvm20 => 20,
            Self::Llvm21 => 21,
            Self::Llvm22 => 22,
            Self::Llvm23 => 23,
        }
    }

    /// How many ports its client has lock bits for.
    pub fn ports_max(self) -> u32 {
        if self >= Self::Llvm23 { 16_384 } else { 4096 }
    }

    /// The width of the header's opcode.
    pub fn opcode_bytes(self) -> usize {
        if self >= Self::Llvm20 { 4 } else { 2 }
    }

    /// Clients of 23 read the doorbell on every open, so it exists, and is zero to turn it off.
    pub(super) fn doorbell_bytes(self) -> usize {
        if self >= Self::Llvm23 { 64 } else { 0 }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "LLVM {}", self.version())
    }
}

/// What a client writes when it opens a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The lanes that take part.
    pub lanes: LaneMask,
    /// The opcode's number.
    pub opcode: u32,
}

impl Header {
    /// A header's length, padding included.
    pub const BYTES: usize = 16;

    /// The header's bytes, without the padding, which is never written.
    pub fn encode(self, release: Release) -> Vec<u8> {
        [&self.lanes.0.to_le_bytes(), &self.opcode.to_le_bytes()[..release.opcode_bytes()]].concat()
    }

    /// Reads a header, ignoring its padding.
    pub fn decode(mut bytes: [u8; Self::BYTES], release: Release) -> Self {
        bytes[8 + release.opcode_bytes()..].fill(0);
        let lanes = LaneMask(u64::from_le_bytes(bytes_at(&bytes, 0)));
        Self { lanes, opcode: u32::from_le_bytes(bytes_at(&bytes, 8)) }
    }
}

/// What a byte of the shared region belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Place {
    Doorbell,
    Outbox { side: Side, port: u32 },
    Header { port: u32 },
    Slot { port: u32, lane: u32 },
    Outside,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Doorbell => write!(f, "the doorbell"),
            Self::Outbox { side, port } => write!(f, "the {side}'s outbox of port {port}"),
            Self::Header { port } => write!(f, "the header of port {port}"),
            Self::Slot { port, lane } => write!(f, "lane {lane}'s slot of port {port}"),
            Self::Outside => write!(f, "memory that is no port's"),
        }
    }
}

/// The shape of a region of ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortLayout {
    release: Release,
    ports: u32,
    lanes: u32,
    is_packed: bool,
}

/// A whole warp's row of packed words then crosses the bus in as few pieces as it can.
const PACKED_ALIGNMENT: usize = 256;

impl PortLayout {
    /// `ports` ports of `lanes` lanes each: the width of the client's warps, or 1 for a CPU.
    pub fn new(release: Release, ports: u32, lanes: u32) -> Result<Self, LayoutError> {
        if !(1..=release.ports_max()).contains(&ports) {
            return Err(LayoutError::PortCount { release, ports });
        }
        if ![1, 32, 64].contains(&lanes) {
            return Err(LayoutError::LaneCount { lanes });
        }
        Ok(Self { release, ports, lanes, is_packed: false })
    }

    /// The same with each port's slots transposed: every lane's first word, then every lane's
    /// second. Only the words that a packet declares then cross the bus. LLVM's clients cannot use it.
    pub fn packed(self) -> Self {
        Self { is_packed: true, ..self }
    }

    /// Whether it is [`packed`](Self::packed).
    pub fn is_packed(self) -> bool {
        self.is_packed
    }

    /// The release.
    pub fn release(self) -> Release {
        self.release
    }

    /// The number of ports.
    pub fn ports(self) -> u32 {
        self.ports
    }

    /// The number of slots in each port.
    pub fn lanes(self) -> u32 {
        self.lanes
    }

    /// Whether a call can be for `lanes`: at least one, and none that the ports lack.
    pub fn has_lanes(self, lanes: LaneMask) -> bool {
        !lanes.is_empty() && lanes.0 & !LaneMask::first(self.lanes).0 == 0
    }

    /// The shared region's length.
    pub fn region_bytes(self) -> usize {
        self.slot(self.ports, 0)
    }

    /// The length of the clients' locks, a word for each port, which live in zeroed device memory.
    pub fn lock_bytes(self) -> usize {
        4 * self.ports as usize
    }

    /// Where the mailbox word that `side` writes lies.
    pub fn outbox(self, side: Side, port: u32) -> usize {
        let before = match side {
            Side::Server => port,
            Side::Client => self.ports + port,
        };
        self.release.doorbell_bytes() + 4 * before as usize
    }

    /// Where a port's header lies.
    pub fn header(self, port: u32) -> usize {
        self.outbox(Side::Client, self.ports) + Header::BYTES * port as usize
    }

    /// Where a lane's slot starts.
    pub fn slot(self, port: u32, lane: u32) -> usize {
        self.word(port, lane, 0)
    }

    /// Where word `word` of a lane's slot lies.
    pub fn word(self, port: u32, lane: u32, word: usize) -> usize {
        let (lanes, lane, headers_end) =
            (self.lanes as usize, lane as usize, self.header(self.ports));
        let (first, within) = match self.is_packed {
            true => (headers_end.next_multiple_of(PACKED_ALIGNMENT), word * lanes + lane),
            false => (headers_end, lane * Packet::WORDS + word),
        };
        first + Packet::BYTES * lanes * port as usize + 8 * within
    }

    /// What the byte at `offset` belongs to.
    pub fn place(self, offset: usize) -> Place {
        let index =
            |start: usize, stride: usize| Some((offset.checked_sub(start)? / stride) as u32);
        if offset >= self.region_bytes() {
            Place::Outside
        } else if let Some(word) = index(self.slot(0, 0), 8) {
            let slot = word / Packet::WORDS as u32;
            let lane = if self.is_packed { word } else { slot } % self.lanes;
            Place::Slot { port: slot / self.lanes, lane }
        } else if offset >= self.header(self.ports) {
            Place::Outside
        } else if let Some(port) = index(self.header(0), Header::BYTES) {
            Place::Header { port }
        } else {
            [Side::Client, Side::Server]
                .into_iter()
                .find_map(|side| {
                    Some(Place::Outbox { side, port: index(self.outbox(side, 0), 4)? })
                })
                .unwrap_or(Place::Doorbell)
        }
    }

    /// Gives every port to the client, whatever the memory held. No client may be running.
    pub fn initialise(self, region: &dyn Memory) -> Result<(), LayoutError> {
        require_size("region of ports", region, self.region_bytes())?;
        region.write(0, &vec![0; self.slot(0, 0)]);
        Ok(())
    }

    /// The bytes of LLVM's client object, for a region that the device sees at `base`.
    pub fn llvm_client_object(self, base: u64) -> Vec<u8> {
        let doorbell = (self.release.doorbell_bytes() > 0).then_some(0);
        let parts = [
            self.outbox(Side::Server, 0),
            self.outbox(Side::Client, 0),
            self.header(0),
            self.slot(0, 0),
        ];
        let pointers = doorbell.into_iter().chain(parts).map(|at| base.wrapping_add(at as u64));
        let lock_bits = std::iter::repeat_n(0, self.release.ports_max() as usize / 8);
        let words = [u64::from(self.ports)].into_iter().chain(pointers);
        words.flat_map(u64::to_le_bytes).chain(lock_bits).collect()
    }
}
