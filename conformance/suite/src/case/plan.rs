//! A case, compiled: the same for every seed and every device.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::Location;

use serde::{Deserialize, Serialize};
use warpcall_wire::ports::{Place, PortLayout, PortOpcode, Role};
use warpcall_wire::ring::{Record, RingLayout, RingOpcode};
use warpcall_world::LaneMask;

use super::cut::{Acting, Sieve};
use super::{Fields, Generated, Holds, Scene, Scribble, WarpCut};

use crate::script::{Cell, Frame, Instruction, Op, Script};

/// What shared memory holds before a case, so that neither end can rely on zeros.
pub(crate) const FILLER: u8 = 0xA5;

/// One of a case's allocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Region {
    /// The ring's header and slots.
    Ring,
    /// The ring's up heap.
    Up,
    /// The ring's down heap.
    Down,
    /// The region of ports.
    Ports,
    /// The client's lap counters or lock bits, in device memory.
    ClientState,
}

pub(crate) struct Heaps {
    /// What the up heap holds once every script has staged its bytes.
    pub(crate) up: Vec<u8>,
    pub(crate) down_bytes: usize,
}

pub(crate) enum Protocol {
    Ring { layout: RingLayout, heaps: Heaps, opcodes: BTreeMap<u32, &'static RingOpcode> },
    Ports(PortLayout),
}

impl Protocol {
    /// Each allocation and its size.
    pub(crate) fn regions(&self) -> Vec<(Region, usize)> {
        match self {
            Self::Ring { layout, heaps, .. } => vec![
                (Region::Ring, layout.ring_bytes()),
                (Region::Up, heaps.up.len()),
                (Region::Down, heaps.down_bytes),
                (Region::ClientState, layout.lap_bytes()),
            ],
            Self::Ports(layout) => {
                vec![
                    (Region::Ports, layout.region_bytes()),
                    (Region::ClientState, layout.lock_bytes()),
                ]
            }
        }
    }

    /// The slot or the port that an offset belongs to, if it belongs to just one.
    pub(crate) fn station(&self, region: Region, at: usize) -> Option<u32> {
        match (region, self) {
            (Region::Ring, _) => RingLayout::slot_at(at).map(|(slot, _)| slot),
            (Region::ClientState, Self::Ring { .. }) => Some(at as u32 / 4),
            (Region::Ports, Self::Ports(layout)) => match layout.place(at) {
                Place::Outbox { port, .. } | Place::Header { port } | Place::Slot { port, .. } => {
                    Some(port)
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Names what lies at an offset, for a report.
    pub(crate) fn describe(&self, region: Region, at: usize) -> String {
        match (region, self) {
            (Region::Up, _) => format!("byte {at} of the up heap"),
            (Region::Down, _) => format!("byte {at} of the down heap"),
            (Region::ClientState, Self::Ring { .. }) => {
                format!("the lap counter of slot {}", at / 4)
            }
            (Region::ClientState, Self::Ports(_)) => {
                format!("the lock of port {}", at / 4)
            }
            (_, Self::Ring { .. }) => RingLayout::describe(at),
            (_, Self::Ports(layout)) => layout.place(at).to_string(),
        }
    }
}

/// One ring request, and where its client leaves the answer.
#[derive(Default)]
pub(crate) struct RingReadout {
    pub(crate) frame: Frame,
    pub(crate) samples_max: u32,
    pub(crate) opcode: Option<&'static RingOpcode>,
    pub(crate) submitted: Record,
    /// Empty if the request has no valid range in the down heap.
    pub(crate) room: Range<usize>,
    pub(crate) room2: Range<usize>,
    pub(crate) progress_values_min: usize,
    /// The bytes of a result that the host chooses.
    pub(crate) unfixed: Box<[Range<usize>]>,
    /// Whether `offset` is known only once the script runs.
    pub(crate) has_base: bool,
    /// If not, the answer is still in its slot at the end.
    pub(crate) collected: bool,
}

/// Where a port client leaves one field of the server's.
pub(crate) struct Probe {
    pub(crate) role: Role,
    pub(crate) at: usize,
    /// How many bytes a `Text` field can have.
    pub(crate) room: usize,
}

pub(crate) enum Readout {
    Ring(RingReadout),
    /// The opcode, and a probe for each expected field.
    Ports(&'static PortOpcode, Vec<Probe>),
    /// A call with no script, since nobody knows what the server will say. Its client follows the
    /// opcode's grammar as it goes, in groups that are fixed or else `converged`. A new handle
    /// or address gets the name `makes`.
    Improvised {
        opcode: &'static PortOpcode,
        converged: bool,
        makes: &'static str,
    },
}

pub(crate) struct LanePlan {
    pub(crate) lane: u32,
    pub(crate) sent: Fields,
    pub(crate) expected: Fields,
    pub(crate) readout: Readout,
}

pub(crate) struct StepPlan {
    pub(crate) title: String,
    pub(crate) lanes: LaneMask,
    /// The line of the case that describes it.
    pub(crate) site: &'static Location<'static>,
    /// Empty for a step that has no result.
    pub(crate) results: Vec<LanePlan>,
}

pub(crate) struct WarpPlan {
    pub(crate) script: Script,
    pub(crate) steps: Vec<StepPlan>,
    /// Where each named handle is kept.
    handles: BTreeMap<&'static str, Cell>,
    /// The first mistake in the case's description.
    pub(super) mistake: Option<String>,
    pub(crate) sieve: Sieve,
}

impl WarpPlan {
    pub(super) fn new(cut: Option<WarpCut>) -> Self {
        let (script, sieve) = (Script::new(), Sieve::new(cut));
        Self { script, steps: Vec::new(), handles: BTreeMap::new(), mistake: None, sieve }
    }

    pub(super) fn note_mistake(&mut self, mistake: String) {
        self.mistake.get_or_insert(format!("step {}: {mistake}", self.steps.len() + 1));
    }

    /// Adds a step whose code, which `emit` writes, only `lanes` run.
    #[track_caller]
    pub(super) fn step(
        &mut self,
        title: String,
        lanes: LaneMask,
        emit: impl FnOnce(&mut Self) -> Vec<LanePlan>,
    ) {
        if lanes.is_empty() {
            return self.note_mistake(format!("{title} has no lanes"));
        }
        let skip = self.script.skip_unless_in(lanes);
        let results = emit(self);
        self.script.land(skip);
        self.steps.push(StepPlan { title, lanes, site: Location::caller(), results });
        self.script.mark(self.steps.len());
    }

    pub(super) fn bind_handle(&mut self, name: &'static str) -> Cell {
        *self.handles.entry(name).or_insert_with(|| self.script.array(LaneMask::first(64), 8))
    }

    pub(super) fn handle(&mut self, name: &'static str) -> Cell {
        if !self.handles.contains_key(name) {
            self.note_mistake(format!(
                "the handle `{name}` is used before any answer has bound it"
            ));
        }
        self.bind_handle(name)
    }

    /// Runs `emit`'s code in the lanes that name each handle.
    pub(super) fn for_each_handle(
        &mut self,
        uses: impl IntoIterator<Item = (u32, &'static str)>,
        mut emit: impl FnMut(&mut Self, &'static str),
    ) {
        let mut lanes_of = BTreeMap::<_, LaneMask>::new();
        for (lane, name) in uses {
            lanes_of.entry(name).or_default().0 |= 1 << lane;
        }
        for (name, lanes) in lanes_of {
            let skip = self.script.skip_unless_in(lanes);
            emit(self, name);
            self.script.land(skip);
        }
    }

    #[track_caller]
    pub(super) fn sync(&mut self, lanes: LaneMask) {
        let Some(lanes) = self.sieve.admit(lanes, Acting::Together) else { return };
        self.step("sync".to_owned(), lanes, |warp| {
            warp.script.emit(Instruction::new(Op::Sync).immediate(lanes.0));
            Vec::new()
        });
    }

    #[track_caller]
    pub(super) fn share(&mut self, name: &'static str, lanes: LaneMask) {
        let Some(lanes) = self.sieve.admit(lanes, Acting::Together) else { return };
        self.step(format!("take #{name} from lane {}", lanes.leader()), lanes, |warp| {
            let cell = warp.handle(name);
            warp.script.emit_on(Op::Load, cell);
            warp.script
                .emit(Instruction::new(Op::Shuffle).operand(lanes.leader()).immediate(lanes.0));
            warp.script.emit_on(Op::Store, cell);
            Vec::new()
        });
    }

    /// How many lanes, from lane 0, include all that do something.
    pub(crate) fn width(&self) -> u32 {
        64 - self.steps.iter().fold(1, |lanes, step| lanes | step.lanes.0).leading_zeros()
    }
}

pub(crate) struct Plan {
    pub(crate) protocol: Protocol,
    pub(crate) warps: Vec<WarpPlan>,
    /// How many lanes of each warp are launched.
    pub(crate) lanes: u32,
    pub(crate) scene: Scene,
    pub(crate) holds: Holds,
    pub(crate) generated: Option<Generated>,
    /// The case's own layout, if it was moved to another for its server.
    pub(crate) stated_layout: Option<PortLayout>,
}

impl Plan {
    /// Small blocks, so that a small GPU still takes several at once.
    pub(crate) const WARPS_PER_BLOCK: u32 = 4;

    /// Drops what a case states of ring requests, since the checkers would otherwise lean on it.
    pub(super) fn forget_results(&mut self) {
        let steps = self.warps.iter_mut().flat_map(|warp| &mut warp.steps);
        for lane in steps.flat_map(|step| &mut step.results) {
            if let Readout::Ring(request) = &mut lane.readout {
                (lane.expected, request.progress_values_min) = (Fields::new(), 0);
            }
        }
        self.scene.writes_last = false;
    }

    pub(crate) fn scribbles(&self) -> &[Scribble] {
        self.generated.as_ref().map_or(&[], |generated| &generated.scribbles)
    }

    /// Whether its port calls have no script.
    pub(crate) fn is_improvised(&self) -> bool {
        let first =
            self.warps.iter().flat_map(|warp| &warp.steps).flat_map(|it| &it.results).next();
        self.generated.is_some()
            && first.is_some_and(|lane| matches!(lane.readout, Readout::Improvised { .. }))
    }

    /// Whether any warp's script has `op`.
    pub(crate) fn runs(&self, op: Op) -> bool {
        self.warps.iter().flat_map(|warp| &warp.script.code).any(|instruction| instruction.op == op)
    }

    /// How many requests its warps make, counting those that lanes make side by side as one.
    pub(crate) fn requests(&self) -> usize {
        self.warps
            .iter()
            .flat_map(|warp| &warp.steps)
            .filter(|step| !step.results.is_empty())
            .count()
    }

    /// How wide the device's warps must be.
    pub(crate) fn lanes_needed(&self) -> u32 {
        match self.protocol {
            Protocol::Ring { .. } => self.lanes,
            Protocol::Ports(layout) => layout.lanes(),
        }
    }
}
