//! Verdicts against runs.

use warpcall_litmus::{Expected, Row};

use crate::{HOME, NEXT_BLOCK, parse, text};

/// Whether it agrees, and whether it is unsound.
const AGREES: (bool, bool) = (true, false);
const FALLS_SHORT: (bool, bool) = (false, false);
const UNSOUND: (bool, bool) = (false, true);

/// The reader sees 0 or 1.
const RACE: [(&str, &str); 2] = [(HOME, "st.weak a, 1"), (NEXT_BLOCK, "ld.weak r0, a")];

fn score(text: &str, condition_holds: Option<bool>, terminates: Option<bool>) -> Row {
    parse(text).score(Expected { condition_holds, terminates }, 100)
}

#[test]
fn each_quantifier_makes_its_outcome_allowed_or_forbidden() {
    for (clause, if_it_holds, if_it_does_not) in [
        ("exists (P1:r0 == 1)", AGREES, UNSOUND),
        ("exists (P1:r0 == 2)", FALLS_SHORT, AGREES),
        ("~exists (P1:r0 == 1)", UNSOUND, AGREES),
        ("~exists (P1:r0 == 2)", AGREES, FALLS_SHORT),
        ("forall (P1:r0 == 1)", UNSOUND, AGREES),
        ("forall (P1:r0 <= 1)", AGREES, FALLS_SHORT),
    ] {
        for (holds, expected) in
            [(Some(true), if_it_holds), (Some(false), if_it_does_not), (None, AGREES)]
        {
            let row = score(&text(&RACE, clause), holds, None);
            assert_eq!((row.agrees, row.unsound), expected, "{clause}, {holds:?}");
            assert_eq!(row.reason.is_none(), row.agrees);
        }
    }
}

#[test]
fn a_hang_is_held_against_the_verdict_on_termination() {
    for (code, if_it_ends, if_it_does_not) in [
        ("LC0:; ld.relaxed.gpu r0, a; bne r0, 1, LC0", AGREES, FALLS_SHORT),
        (
            "LC0:; ld.weak r0, a; st.weak b, r0; add r1, r1, 1; blt r1, 500, LC0",
            AGREES,
            FALLS_SHORT,
        ),
        ("LC0:; ld.relaxed.gpu r0, a; bne r0, 2, LC0", UNSOUND, AGREES),
        ("LC0:; atom.relaxed.gpu.cas r0, a, 2, 3; bne r0, 2, LC0", UNSOUND, AGREES),
        ("LC0:; goto LC0", UNSOUND, AGREES),
        ("LC0:; st.relaxed.gpu b, 1; st.relaxed.gpu b, 2; goto LC0", UNSOUND, AGREES),
    ] {
        let text = text(&[(HOME, "st.relaxed.gpu a, 1"), (NEXT_BLOCK, code)], "");
        for (terminates, expected) in [(true, if_it_ends), (false, if_it_does_not)] {
            let row = score(&text, None, Some(terminates));
            assert_eq!((row.agrees, row.unsound), expected, "{code}, {terminates}");
        }
    }
}

#[test]
fn a_run_that_hangs_or_is_filtered_out_has_no_outcome() {
    assert!(score(&text(&[(HOME, "LC0:; goto LC0")], "exists 0 == 0"), Some(false), None).agrees);
    let filtered = text(&RACE, "filter (P1:r0 != 0) forall (P1:r0 == 1)");
    let seen = score(&filtered, Some(true), None).seen.unwrap();
    assert!(seen.violated.runs == 0 && (1..100).contains(&seen.satisfied.runs), "{seen:?}");
}

#[test]
fn an_unsound_row_gives_the_first_seed_that_shows_it() {
    let text = text(&RACE, "exists (P1:r0 == 1)");
    let row = score(&text, Some(false), None);
    assert_eq!(row, score(&text, Some(false), None));
    let seed = row.seen.unwrap().satisfied.first_seed.unwrap();
    assert!(row.reason.unwrap().contains(&format!("forbidden outcome is seen at seed {seed},")));
    let sightings = |seeds| parse(&text).observe(seeds).unwrap().satisfied.runs;
    assert_eq!([seed, seed + 1].map(sightings), [0, 1]);
}

#[test]
fn a_test_that_cannot_be_run_does_not_agree() {
    for (code, clause, cause) in [
        ("ld r0, 1; div r0, r0, r1", "exists 0 == 0", "divides by zero (own.litmus:4)"),
        ("red.relaxed.gpu.div a, 0", "exists 0 == 0", "divides by zero (own.litmus:3)"),
        ("bar.cta.sync 1, 1, 0", "exists 0 == 0", "a quorum below 1 (own.litmus:3)"),
        ("ld r0, 1", "", "own.litmus:4: it has a verdict, but no final clause"),
    ] {
        let row = score(&text(&[(HOME, code)], clause), Some(true), None);
        assert_eq!((row.agrees, row.unsound), FALLS_SHORT);
        assert!(row.reason.as_ref().unwrap().ends_with(cause), "{row:?}");
    }
}
