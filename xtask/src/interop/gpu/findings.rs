//! What warpcall finds in LLVM's client, as `docs/upstream.md` tells it.

use anyhow::{bail, ensure};

use super::{FIRST_WITHOUT_RACES, RELEASES, warpcall};
use crate::interop::Check;
use crate::interop::process::tail;

/// A command, its program and its options.
type Command = (&'static str, &'static str, &'static str);

const EXPLORE_CALLS: Command = ("explore", "rpc_test", "--block 4 --keep-going --shrink 0");
const EARLY_FLIP: [&str; 3] =
    ["slot of port", "`port driver 0` reads it", "missing: a barrier after the write"];
const TWO_OWNERS: [&str; 3] =
    ["race on the header of port", "writes it (rpc.h:", "writes it (rpc.h:"];

pub fn checks() -> Vec<Check> {
    let mut checks = Vec::new();
    for release in RELEASES {
        let mut finds = |name, command, parts| checks.push(check(release, name, command, 1, parts));
        finds("ftell_seeks", ("run", "ftell", ""), &["after 4 bytes, ftell gives"]);
        finds("precision_is_overrun", ("run", "precision", ""), &["error[fault]: ", "`letters`"]);
        if release < FIRST_WITHOUT_RACES {
            finds("flips_before_a_lane_has_written", EXPLORE_CALLS, &EARLY_FLIP);
            finds("two_groups_hold_one_port", EXPLORE_CALLS, &TWO_OWNERS);
            continue;
        }
        let uneven = ("explore", "printf_test", "--block 2 --seeds 500 --keep-going --shrink 0");
        finds(
            "printf_votes_with_a_stale_mask",
            uneven,
            &["vote_ballot_sync", "in a warp operation"],
        );
        let strictly = ("run", "rpc_test", "--block 4 --strict");
        finds("relies_on_a_shuffle_for_order", strictly, &["error[race]: ", "missing: an acquire"]);
        checks.push(printf_fails_its_own_test(release));
        for (name, command) in [
            ("no_race_in_calls", ("explore", "rpc_test", "--block 4 --seeds 500")),
            (
                "no_race_in_divergent_calls",
                ("explore", "rpc_divergence_test", "--grid 2 --block 8"),
            ),
            ("no_race_in_streams", ("explore", "rpc_stream_test", "--grid 2 --block 32")),
            ("no_race_in_printf_from_lone_lanes", ("explore", "printf_test", "--grid 8")),
        ] {
            checks.push(check(release, name, command, 0, &["0 findings in"]));
        }
    }
    checks
}

/// At some seeds the port that is out of step swallows the assertion's message, so the lowest that
/// fails need not show it.
fn printf_fails_its_own_test(release: u32) -> Check {
    Check::new(format!("llvm{release}/client/printf_fails_its_own_test"), move |context| {
        for seed in 0..500 {
            let options = format!("--block 2 --seed {seed} --seeds 1 --shrink 0");
            let output = warpcall(context, release, ("explore", "printf_test", &options))?;
            let text = String::from_utf8_lossy(&output.stdout);
            if text.contains("fault/exit@127") && text.contains("Expected '(written)'") {
                return Ok(());
            }
        }
        bail!("in 500 seeds, no assertion about what printf returns has failed")
    })
}

/// The command must end with `code`, and one paragraph of its output must have `parts` in order.
fn check(release: u32, name: &str, command: Command, code: i32, parts: &'static [&str]) -> Check {
    Check::new(format!("llvm{release}/client/{name}"), move |context| {
        let output = warpcall(context, release, command)?;
        let text =
            String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned();
        let has_parts = |paragraph| {
            parts
                .iter()
                .try_fold(paragraph, |rest: &str, part| Some(rest.split_once(part)?.1))
                .is_some()
        };
        ensure!(
            output.status.code() == Some(code) && text.split("\n\n").any(has_parts),
            "{command:?} should say {parts:?} and end with {code}, but ({})\n{}",
            output.status,
            tail(&output)
        );
        Ok(())
    })
}
