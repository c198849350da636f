//! The PTX that the machine does not run.

use super::Outcome;
use crate::error::Rejection;

pub(super) const CLUSTERS: &str = "cluster instructions";

pub(super) fn check(opcode: &str, modifiers: &[&str]) -> Outcome {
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
            "asynchronous copies"
        }
        // A block that is launched on its own is its whole cluster, and libcu++ asks this of barriers.
        "isspacep" => return Ok(()),
        _ if has(&["cluster", "shared::cluster"]) => CLUSTERS,
        _ => return Ok(()),
    }))
}
