//! Cases that run once more on a server that is set up for speed. They must give the same results.

use crate::Case;

const ON_PACKED_LANES: [&str; 10] = [
    "ports/dispatch/values_over_one_packet",
    "ports/fseek/each_whence",
    "ports/layout/llvm19_lanes_1",
    "ports/layout/llvm23_lanes_64",
    "ports/open_file/modes",
    "ports/printf_inline/lanes_with_strings_of_their_own",
    "ports/test_increment/any_lane_mask",
    "ports/test_increment/diverged_halves",
    "ports/test_stream/every_boundary_in_one_call",
    "ports/test_stream/uneven_lanes",
];

const ON_THREE_RING_DRIVERS: [&str; 8] = [
    "ring/listen/one_port_through_many_handles",
    "ring/memfree/a_stale_address_finds_nothing",
    "ring/pingpong/lanes_64",
    "ring/read/every_lane_its_own_piece",
    "ring/tickets/many_laps_at_once",
    "ring/tickets/pass_held_slots",
    "ring/tickets/stalled_client",
    "ring/tickets/wrap_at_2_to_the_32",
];

/// `ring/nop/one` becomes `ring/TOPIC/nop_one`.
fn under(topic: &str, case: &Case) -> Case {
    let (suite, rest) = case.name().split_once('/').unwrap_or_default();
    case.clone().renamed(format!("{suite}/{topic}/{}", rest.replace('/', "_")))
}

pub(super) fn of(cases: &[Case]) -> Vec<Case> {
    let among = |names: &'static [&str]| cases.iter().filter(|case| names.contains(&case.name()));
    let packed = among(&ON_PACKED_LANES).map(|case| under("packed", case).with_packed_lanes());
    let shared = among(&ON_THREE_RING_DRIVERS)
        .map(|case| under("three_drivers", case).with_server(|server| server.ring_drivers(3)));
    packed.chain(shared).collect()
}
