//! The PTX that the machine does not run.

use super::Outcome;
use crate::error::Rejection;
use crate::syntax::tree::Operand;

pub(super) const CLUSTERS: &str = "cluster instructions";
const ASYNCHRONOUS_COPIES: &str = "asynchronous copies. With -arch=compute_75 CUDA's headers make \
                                   ordinary ones, though a missing wait may then not show";

pub(super) fn check(opcode: &str, modifiers: &[&str], operands: &[Operand]) -> Outcome {
    let has = |names: &[&str]| modifiers.iter().any(|modifier| names.contains(modifier));
    Err(Rejection::Unsupported(match opcode {
        "mma" | "wmma" | "wgmma" | "ldmatrix" | "stmatrix" | "movmatrix" | "tcgen05" => {
            "tensor-core instructions"
        }
        "tex" | "tld4" | "txq" | "istypep" | "suld" | "sust" | "sured" | "suq" => {
            "texture and surface instructions"
        }
        "mapa" | "getctarank" | "clusterlaunchcontrol" => CLUSTERS,
        "multimem" => "multimem instructions",
        _ if matches!(opcode, "cp" | "tensormap")
            || opcode != "fence" && has(&["async", "bulk", "expect_tx", "complete_tx"]) =>
        {
            ASYNCHRONOUS_COPIES
        }
        _ if opcode.starts_with('v') && operands.iter().any(has_selector) => {
            "video instructions with selectors or negated operands"
        }
        // A block that is launched on its own is its whole cluster, and libcu++ asks this of barriers.
        "isspacep" => return Ok(()),
        _ if has(&["cluster", "shared::cluster"]) => CLUSTERS,
        _ => return Ok(()),
    }))
}

/// As in `a.b0`, `a.h10` and `-a`.
fn has_selector(operand: &Operand) -> bool {
    match operand {
        Operand::Name(name) => name.contains('.') && name.ends_with(|it: char| it.is_ascii_digit()),
        _ => matches!(operand, Operand::Negated(_)),
    }
}
