//! The driver's properties.

use rustix::fs::OFlags;
use warpcall_cufile_abi::Code;
use warpcall_cufile_abi::types::DriverProperties;

use super::{DIRECT, DOCUMENTED, KIB, OBSERVED, case, input, pieces, use_small_pieces};
use crate::Case;

const DIRECT_IO: u32 = 5;
pub(super) const BOUNCE_BUFFER: u32 = 7;
const BATCH_ENTRIES: u32 = 9;

/// A parameter's name and number, values at its limits, and values just beyond them.
const RANGES: [(&str, u32, &[usize], &[usize]); 7] = [
    ("poll_threshold", 10, &[4, 1024], &[0]),
    ("direct_io", DIRECT_IO, &[64, 16384], &[60, 16388]),
    ("cache", 6, &[1024, 262_144], &[0]),
    ("bounce_buffer", BOUNCE_BUFFER, &[64, 16384], &[60, 16388]),
    ("pinned_cap", 8, &[64, 262_144], &[60]),
    ("batch_entries", BATCH_ENTRIES, &[1, 256], &[0, 257]),
    ("batch_timeout", 11, &[1, 1000], &[0, 1001]),
];

fn range((name, number, inside, outside): (&str, u32, &'static [usize], &'static [usize])) -> Case {
    case(&format!("properties/range_of_{name}"), OBSERVED, move |rig| {
        for &value in inside {
            rig.succeeds(format_args!("set {value}"), rig.set_size_parameter(number, value));
            rig.expect("get", rig.size_parameter(number), value);
        }
        for &value in outside {
            let code = rig.set_size_parameter(number, value);
            rig.refused(format_args!("set {value}"), code, Code::DRIVER_UNSUPPORTED_LIMIT);
            rig.expect("get", rig.size_parameter(number), inside[1]);
        }
    })
}

pub(super) fn cases() -> Vec<Case> {
    let mut cases = RANGES.map(range).to_vec();
    cases.extend([
        case("properties/defaults", OBSERVED, |rig| {
            rig.succeeds("open", rig.driver_open());
            let found = rig.properties();
            rig.expect("poll threshold", found.poll_threshold, 4);
            rig.expect("direct I/O", found.direct_io_max, 16384);
            rig.expect(
                "cache and bounce buffer",
                (found.cache_max, found.bounce_buffer),
                (131_072, 1024),
            );
            rig.expect(
                "batch entries and timeout",
                (found.batch_entries_max, found.batch_timeout_ms),
                (128, 5),
            );
            rig.open_to_choice("pinned cap", found.pinned_max, 4_294_967_292);
            rig.open_to_choice("control flags", found.control_flags, 0b10);
            rig.open_to_choice("feature flags", found.feature_flags, 0b1110);
        }),
        case("properties/staged_until_the_open", DOCUMENTED, |rig| {
            rig.succeeds("poll mode", rig.set_poll_mode(1, 8));
            rig.succeeds("direct I/O", rig.set_direct_io_max(4096));
            rig.succeeds("cache", rig.set_cache_max(65536));
            rig.succeeds("pinned cap", rig.set_pinned_max(262_144));
            rig.expect_use_count(0);
            for moment in ["staged", "in force"] {
                let found = rig.properties();
                let polls = found.control_flags & DriverProperties::POLL_MODE != 0;
                let sizes =
                    (found.poll_threshold, found.direct_io_max, found.cache_max, found.pinned_max);
                rig.expect(moment, (polls, sizes), (true, (8, 4096, 65536, 262_144)));
                rig.given("opening", rig.driver_open());
            }
        }),
        case("properties/setters_do_nothing_once_open", DOCUMENTED, |rig| {
            rig.succeeds("open", rig.driver_open());
            let before = rig.properties();
            rig.succeeds("direct I/O", rig.set_direct_io_max(4096));
            rig.succeeds("pinned cap", rig.set_pinned_max(262_144));
            // Releases before 1.20 apply them.
            rig.open_to_choice("the properties are as before", rig.properties() == before, true);
        }),
        case("properties/parameters_are_refused_once_open", DOCUMENTED, |rig| {
            rig.succeeds("open", rig.driver_open());
            rig.refused(
                "a size",
                rig.set_size_parameter(DIRECT_IO, 4096),
                Code::DRIVER_ALREADY_OPEN,
            );
            rig.refused("a flag", rig.set_flag_parameter(1, 1), Code::DRIVER_ALREADY_OPEN);
            rig.expect("direct I/O", rig.size_parameter(DIRECT_IO), 16384);
        }),
        case("properties/sizes_are_multiples_of_4", DOCUMENTED, |rig| {
            let before = rig.properties();
            rig.refused("poll threshold", rig.set_poll_mode(1, 6), Code::INVALID_VALUE);
            rig.refused("direct I/O", rig.set_direct_io_max(1025), Code::INVALID_VALUE);
            rig.refused("cache", rig.set_cache_max(65537), Code::INVALID_VALUE);
            rig.refused("pinned cap", rig.set_pinned_max(262_146), Code::INVALID_VALUE);
            rig.refused("an unknown parameter", rig.set_size_parameter(99, 4), Code::INVALID_VALUE);
            rig.expect("the properties are as before", rig.properties() == before, true);
        }),
        case("properties/a_call_beats_the_configuration", DOCUMENTED, |rig| {
            rig.configure(r#"{"properties": {"max_direct_io_size_kb": 1024, "io_batchsize": 64}}"#);
            rig.succeeds("direct I/O", rig.set_direct_io_max(2048));
            rig.succeeds("open", rig.driver_open());
            let found = rig.properties();
            rig.expect(
                "direct I/O and batch entries",
                (found.direct_io_max, found.batch_entries_max),
                (2048, 64),
            );
        }),
        case("properties/larger_requests_are_split", DOCUMENTED, |rig| {
            use_small_pieces(rig);
            let (file, bytes) = input(rig, 200 * KIB, DIRECT);
            let buffer = rig.registered_buffer(200 * KIB);
            rig.transfer(&file.read(&buffer, 200 * KIB), 200 * KIB);
            rig.transfer(&file.write(&buffer, 200 * KIB).at(200 * KIB as i64), 200 * KIB);
            rig.expect_bytes("the file", &file.contents(), &bytes.repeat(2));
        }),
        case("properties/batches_of_256", OBSERVED, |rig| {
            rig.succeeds("batch entries", rig.set_size_parameter(BATCH_ENTRIES, 256));
            let (file, _) = input(rig, 4096, OFlags::RDONLY);
            let (buffer, mut batch) = (rig.registered_buffer(4096), rig.batch(256));
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, 256, 16)));
            rig.expect_all_complete(&mut batch);
        }),
    ]);
    cases
}
