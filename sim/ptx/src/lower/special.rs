//! The special registers, with an H100's values where those depend on the card.

use super::function::Lowering;
use super::operands::LOW_HALF;
use super::{Outcome, malformed, refusals};
use crate::address::WINDOWED;
use crate::arithmetic::Formula;
use crate::code::{Operation, Source, Special};
use crate::error::Rejection;
use crate::module::{RESERVED_SHARED, RESERVED_SHARED_BYTES};
use crate::thread::MULTIPROCESSORS;

const HIGH_HALF: Formula = Formula::new(|_, a, _, _, _| a >> 32, 0);
/// The clock ticks at 2 GHz.
const CYCLES: Formula = Formula::new(|_, nanoseconds, _, _, _| nanoseconds << 1, 0);

impl Lowering<'_> {
    pub(super) fn special(&mut self, name: &str) -> Outcome<Source> {
        let (register, component) = name.split_once('.').unwrap_or((name, ""));
        let axis = ["x", "y", "z"].iter().position(|axis| *axis == component);
        let special = match (register, axis) {
            ("%tid", Some(axis)) => Special::Thread(axis),
            ("%ntid", Some(axis)) => Special::BlockSize(axis),
            ("%ctaid", Some(axis)) => Special::Block(axis),
            ("%nctaid", Some(axis)) => Special::GridSize(axis),
            ("%tid" | "%ntid" | "%ctaid" | "%nctaid", None) if component == "w" => {
                return Ok(Source::constant(0));
            }
            _ if register.starts_with('%') && register.contains("cluster") => {
                return Err(Rejection::Unsupported(refusals::CLUSTERS));
            }
            _ => match name {
                "%laneid" => Special::Lane,
                "%warpid" => Special::Warp,
                "%smid" => Special::Multiprocessor,
                "%gridid" => Special::GridNumber,
                "%dynamic_smem_size" => Special::DynamicSharedBytes,
                "%total_smem_size" | "%aggr_smem_size" => Special::TotalSharedBytes,
                _ => return self.derived(name),
            },
        };
        Ok(self.ask(special))
    }

    fn derived(&mut self, name: &str) -> Outcome<Source> {
        let reserved_end = WINDOWED.address(RESERVED_SHARED) + RESERVED_SHARED_BYTES as u64;
        let is_numbered = |prefix, count| {
            name.strip_prefix(prefix)
                .and_then(|it: &str| it.parse::<u32>().ok())
                .is_some_and(|it| it < count)
        };
        Ok(match name {
            "%lanemask_eq" => self.of_lane(|_, lane, _, _, _| 1 << lane),
            "%lanemask_lt" => self.of_lane(|_, lane, _, _, _| (1 << lane) - 1),
            "%lanemask_le" => self.of_lane(|_, lane, _, _, _| (2 << lane) - 1),
            "%lanemask_gt" => self.of_lane(|_, lane, _, _, _| (1 << 32) - (2 << lane)),
            "%lanemask_ge" => self.of_lane(|_, lane, _, _, _| (1 << 32) - (1 << lane)),
            "%nwarpid" => Source::constant(64),
            "%nsmid" => Source::constant(MULTIPROCESSORS.into()),
            "%globaltimer" => self.time(&[]),
            "%globaltimer_lo" => self.time(&[LOW_HALF]),
            "%globaltimer_hi" => self.time(&[HIGH_HALF]),
            "%clock64" => self.time(&[CYCLES]),
            "%clock" => self.time(&[CYCLES, LOW_HALF]),
            "%clock_hi" => self.time(&[CYCLES, HIGH_HALF]),
            "%envreg1" => self.workspace(HIGH_HALF),
            "%envreg2" => self.workspace(LOW_HALF),
            "%reserved_smem_offset_begin"
            | "%reserved_smem_offset_0"
            | "%reserved_smem_offset_1" => self.shared_address(RESERVED_SHARED),
            "%reserved_smem_offset_end" | "%reserved_smem_offset_cap" => {
                Source::constant(reserved_end)
            }
            "%current_graph_exec" => Source::constant(0),
            _ if is_numbered("%envreg", 32) => Source::constant(0),
            _ if is_numbered("%pm", 8) || name.starts_with("%pm") && name.ends_with("_64") => {
                return Err(Rejection::Unsupported("performance counters"));
            }
            _ => return malformed(format!("`{name}` is not declared")),
        })
    }

    fn of_lane(&mut self, compute: fn(u32, u64, u64, u64, u64) -> u64) -> Source {
        let lane = self.ask(Special::Lane);
        self.computed(Formula::new(compute, 0), &[lane])
    }

    fn time(&mut self, formulas: &[Formula]) -> Source {
        let to = self.temporary();
        self.emit(Operation::Nanoseconds { to });
        formulas.iter().fold(Source::of(to), |value, &formula| self.computed(formula, &[value]))
    }

    /// Cooperative groups find their grid's barrier through these two registers.
    fn workspace(&mut self, half: Formula) -> Source {
        self.uses.workspace = true;
        let address = self.ask(Special::Workspace);
        self.computed(half, &[address])
    }
}
