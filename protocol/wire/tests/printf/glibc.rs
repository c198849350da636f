//! Whole formats print what this machine's glibc prints.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::Argument::{self, Double, Int, Long, Text};
use crate::snprintf::{CONVERSIONS_MAX, glibc_prints_binary, snprintf};
use crate::{TooLong, render, repeatable};

/// Part of a format as a device writes it, and the same with types that the host has.
#[derive(Clone, Debug, Default)]
struct Part {
    device: String,
    host: String,
    arguments: Vec<Argument>,
}

impl Part {
    fn new(written: impl ToString, arguments: impl IntoIterator<Item = Argument>) -> Self {
        let (device, host) = (written.to_string(), written.to_string());
        Self { device, host, arguments: arguments.into_iter().collect() }
    }

    fn join(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::default(), |mut whole, part| {
            whole.device += &part.device;
            whole.host += &part.host;
            whole.arguments.extend(part.arguments);
            whole
        })
    }
}

#[track_caller]
fn assert_matches_glibc(call: &Part) {
    let (format, expected) = (call.device.as_bytes(), snprintf(&call.host, &call.arguments));
    let shown = |bytes: &[u8]| bytes.escape_ascii().to_string();
    let printed = render(format, &call.arguments, usize::MAX).unwrap();
    assert!(printed == expected, "{call:?}: {}, not {}", shown(&printed), shown(&expected));
    if let Some(one_short) = expected.len().checked_sub(1) {
        assert_eq!(render(format, &call.arguments, one_short), Err(TooLong));
    }
}

fn integers() -> impl Strategy<Value = i64> {
    let near_a_power_of_two =
        (0..64_u32, -1..=1_i64).prop_map(|(power, step)| (1_i64 << power).wrapping_add(step));
    prop_oneof![Just(0), -300..300_i64, near_a_power_of_two, any::<i64>()]
}

fn doubles() -> impl Strategy<Value = f64> {
    const SPECIAL: &[f64] =
        &[0.0, 1.0, f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE, 5e-324];
    let decimal = |digits: String, power: i32| format!("{digits}e{power}").parse::<f64>().unwrap();
    let magnitude = prop_oneof![
        select(SPECIAL),
        any::<u64>().prop_map(f64::from_bits),
        (0..1_u64 << 52, 0..52).prop_map(|(subnormal, shift)| f64::from_bits(subnormal >> shift)),
        // Ties in hexadecimal, ties in decimal, and carries through every digit.
        (any::<u64>(), 0..53).prop_map(|(bits, zeros)| f64::from_bits(bits >> zeros << zeros)),
        (0..4096, 0..12).prop_map(|(whole, power)| f64::from(whole) / f64::from(1 << power)),
        (1..18_usize, 0..10, -7..19).prop_map(move |(nines, last, power)| {
            decimal(format!("0.{}{last}", "9".repeat(nines)), power)
        }),
        (0..2000, -25..25).prop_map(move |(digits, power)| decimal(format!("{digits}"), power)),
    ];
    (magnitude, any::<bool>()).prop_map(|(value, negate)| if negate { -value } else { value })
}

/// A length modifier, a letter and its argument.
fn values() -> impl Strategy<Value = Part> {
    #[rustfmt::skip]
    const INTEGER_LENGTHS: &[(&str, &str)] = &[
        ("", ""), ("", ""), ("hh", "hh"), ("h", "h"), ("l", "l"), ("ll", "ll"), ("j", "j"),
        ("z", "z"), ("t", "t"), ("q", "q"), ("L", "L"),
        ("w8", "hh"), ("w16", "h"), ("w32", ""), ("w64", "l"),
        ("wf8", "hh"), ("wf16", "h"), ("wf32", ""), ("wf64", "l"),
    ];
    const FLOAT_LENGTHS: &[(&str, &str)] = &[("", ""), ("l", "l"), ("L", "")];
    let part = |(device, host): (&str, &str), letter: u8, argument| Part {
        device: format!("{device}{}", char::from(letter)),
        host: format!("{host}{}", char::from(letter)),
        arguments: vec![argument],
    };
    let integer_letters: &[u8] = if glibc_prints_binary() { b"diouxXbB" } else { b"diouxX" };
    let integer = (select(INTEGER_LENGTHS), select(integer_letters), integers()).prop_map(
        move |(length, letter, value)| match length.1 {
            "" | "h" | "hh" => part(length, letter, Int(value as i32)),
            _ => part(length, letter, Long(value)),
        },
    );
    let float = (select(FLOAT_LENGTHS), select(&b"fFeEgGaA"[..]), doubles())
        .prop_map(move |(length, letter, value)| part(length, letter, Double(value)));
    let string = prop_oneof![1 => Just(Long(0)), 3 => vec(1..=u8::MAX, 0..12).prop_map(Text)];
    prop_oneof![
        10 => integer,
        20 => float,
        3 => string.prop_map(|string| Part::new("s", [string])),
        2 => integers().prop_map(|address| Part::new("p", [Long(address)])),
        2 => integers().prop_map(|code| Part::new("c", [Int(code as i32)])),
        1 => (1..128).prop_map(|ascii| Part::new("lc", [Int(ascii)])),
        1 => Just(Part::new("%", [])),
    ]
}

/// A width or precision that starts with `lead`, or none.
fn amounts(lead: &'static str) -> impl Strategy<Value = Part> {
    let written = move |amount: i32| Part::new(format!("{lead}{amount}"), []);
    prop_oneof![
        5 => Just(Part::default()),
        1 => Just(Part::new(lead, [])),
        5 => (0..8).prop_map(written),
        5 => (0..30).prop_map(written),
        1 => (0..1200).prop_map(written),
        3 => (-30..30).prop_map(move |amount| Part::new(format!("{lead}*"), [Int(amount)])),
    ]
}

fn calls() -> impl Strategy<Value = Part> {
    let words = |words: &'static [&str]| select(words).prop_map(|word| Part::new(word, []));
    let literal = || words(&["", "", " ", "d", "1$", "é\n", "%%"]);
    let flags = vec(words(&["-", "+", " ", "#", "#", "0", "0", "'", "I"]), 0..5);
    let conversion = (literal(), flags, amounts(""), amounts("."), values()).prop_map(
        |(before, flags, width, precision, value)| {
            Part::join([before, Part::new("%", []), Part::join(flags), width, precision, value])
        },
    );
    (vec(conversion, 1..=CONVERSIONS_MAX), literal())
        .prop_map(|(conversions, after)| Part::join(conversions.into_iter().chain([after])))
}

proptest! {
    #![proptest_config(repeatable(20_000))]

    #[test]
    fn random_formats_match(call in calls()) {
        assert_matches_glibc(&call);
    }
}

#[test]
fn the_longest_expansions_match_at_any_precision() {
    let most_digits = f64::from_bits((1 << 53) - 1);
    for value in [0.0, 0.1, 5e-324, most_digits, f64::MAX] {
        for precision in [765, 766, 767, 1073, 1074, 1075, 65_535, 65_536, 70_000] {
            for format in ["%.*f", "%.*e", "%.*g", "%#.*g", "%.*a"] {
                assert_matches_glibc(&Part::new(format, [Int(precision), Double(value)]));
            }
        }
    }
}

#[test]
fn rounding_up_to_a_power_of_ten_matches() {
    for power in -7..24 {
        let ten_to_the_power: f64 = format!("1e{power}").parse().unwrap();
        let below = [0.0, 0.4, 0.5, 0.6].map(|step| ten_to_the_power - step);
        for value in below.into_iter().chain([ten_to_the_power.next_down()]) {
            for precision in 0..25 {
                for format in ["%.*f", "%.*e", "%.*g", "%#.*g"] {
                    assert_matches_glibc(&Part::new(format, [Int(precision), Double(value)]));
                }
            }
        }
    }
}
