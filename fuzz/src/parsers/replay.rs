//! A replay file is refused, or is written back as the same replay and can be run.

use warpcall_suite::{Replay, ReplayError, Suite};

/// Running a file whose schedule is stale takes a hundred simulations, so few are run.
const RUNS_ONE_IN: usize = 32;

pub fn check(input: &[u8]) {
    let replay: Replay = match String::from_utf8_lossy(input).parse() {
        Ok(replay) => replay,
        Err(error) => return super::assert_printable(&ReplayError::to_string(&error)),
    };
    let written = replay.to_json();
    assert_eq!(written.parse::<Replay>().ok().as_ref(), Some(&replay), "{written}");

    let dice: usize = input.iter().copied().map(usize::from).sum();
    let cut = &written[..written.floor_char_boundary(dice % written.trim_end().len())];
    assert!(matches!(cut.parse::<Replay>(), Err(ReplayError::Truncated)), "{cut}");

    // This suite has no cases, some of which would run real commands.
    if dice.is_multiple_of(RUNS_ONE_IN)
        && let Err(error) = Suite::new().replay(&replay)
    {
        super::assert_printable(&error.to_string());
    }
}
