//! The streams cases.
//!
//! On a GPU, allocating, freeing and the host's own copies can each wait for a stream. So a case
//! allocates first, and reads device memory only when no stream is waiting.

mod completions;
mod flushes;
mod kernel;
mod lists;
mod nic;
mod rig;
mod rollback;
mod scenarios;
mod sends;
mod tap;
mod values;
mod writes;

use self::rig::{Rig, Via};
use crate::Case;

const LIBGDSYNC: &str = "libgdsync's interface and source";
const CUDA: &str = "CUDA's documentation of stream memory operations";
const VERBS: &str = "the verbs interface, and the manual where that differs";
const DEFECT: &str = "what libgdsync's interface promises and its code fails to do";
const MANUAL: &str = "the manual's rules and limits";

fn case(name: &str, basis: &'static str, body: impl Fn(&Rig) + Send + Sync + 'static) -> Case {
    fn on_a_rig(name: &str, basis: &'static str, body: Box<dyn Fn(&Rig) + Send + Sync>) -> Case {
        Case::program(format!("streams/{name}"), basis, move |bench| body(&Rig::new(bench)))
    }
    on_a_rig(name, basis, Box::new(body))
}

/// A case for each executor.
fn on_both(
    name: &str,
    basis: &'static str,
    body: impl Fn(&Rig, Via) + Copy + Send + Sync + 'static,
) -> [Case; 2] {
    [("on_a_stream", Via::Stream), ("on_the_cpu", Via::Cpu)]
        .map(|(suffix, via)| case(&format!("{name}_{suffix}"), basis, move |rig| body(rig, via)))
}

pub(super) fn cases() -> Vec<Case> {
    let topics = [
        completions::cases,
        flushes::cases,
        lists::cases,
        nic::cases,
        rollback::cases,
        scenarios::cases,
        sends::cases,
        values::cases,
        writes::cases,
    ];
    topics.iter().flat_map(|cases| cases()).collect()
}
