//! printf takes the right bytes from a device, prints what glibc prints and survives any input.

#[path = "printf/allocation.rs"]
mod allocation;
#[path = "printf/argument.rs"]
mod argument;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[path = "printf/glibc.rs"]
mod glibc;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[path = "printf/snprintf.rs"]
mod snprintf;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use warpcall_wire::ports::Release;
use warpcall_wire::ports::printf::{Format, Packing, TooLong};

use argument::Argument::{self, Double, Int, Long, Text};

const PACKINGS: [Packing; 2] = [Packing::Aligned, Packing::Packed];

/// What a device sends for some arguments.
#[derive(Default)]
struct Sent {
    bytes: Vec<u8>,
    addresses: Vec<u64>,
    strings: Vec<Vec<u8>>,
}

fn send(arguments: &[Argument], packing: Packing) -> Sent {
    let mut sent = Sent::default();
    for argument in arguments {
        let bytes = match argument {
            Int(value) => value.to_le_bytes().to_vec(),
            Long(value) => value.to_le_bytes().to_vec(),
            Double(value) => value.to_le_bytes().to_vec(),
            Text(string) => {
                let address = 0x7F00_0000_0000 + sent.bytes.len() as u64;
                sent.addresses.push(address);
                sent.strings.push(string.clone());
                address.to_le_bytes().to_vec()
            }
        };
        if packing == Packing::Aligned {
            sent.bytes.resize(sent.bytes.len().next_multiple_of(bytes.len()), 0xAA);
        }
        sent.bytes.extend(bytes);
    }
    sent
}

/// Also checks that the format asks for exactly `arguments`, and that packing changes no text.
#[track_caller]
fn render(format: &[u8], arguments: &[Argument], bytes_max: usize) -> Result<Vec<u8>, TooLong> {
    let [aligned, packed] = PACKINGS.map(|packing| {
        let (format, sent) = (Format::new(format, packing), send(arguments, packing));
        assert_eq!(format.argument_bytes(), sent.bytes.len());
        assert_eq!(format.string_addresses(&sent.bytes).collect::<Vec<_>>(), sent.addresses);
        format.render(&sent.bytes, &sent.strings, bytes_max)
    });
    assert_eq!(aligned, packed);
    packed
}

#[track_caller]
fn print(format: &str, arguments: &[Argument]) -> String {
    String::from_utf8(render(format.as_bytes(), arguments, 1 << 20).unwrap()).unwrap()
}

fn text(string: &str) -> Argument {
    Text(string.into())
}

/// `PROPTEST_CASES` asks for a longer run.
fn repeatable(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

#[test]
fn aligned_arguments_are_padded_between_but_not_after() {
    let bytes = PACKINGS.map(|packing| Format::new(b"%d %ld %d", packing).argument_bytes());
    assert_eq!(bytes, [20, 16]);
}

#[test]
fn a_filler_stream_does_not_replace_a_string() {
    let sent = send(&[text("mine")], Packing::Packed);
    let format = Format::new(b"[%s]", Packing::Packed);
    assert_eq!(format.render(&sent.bytes, &[b"mine".to_vec(), Vec::new()], 80).unwrap(), b"[mine]");
    assert_eq!(format.render(&sent.bytes, &[], 80).unwrap(), b"[]");
}

#[test]
fn a_null_string_uses_up_no_fetched_string() {
    assert_eq!(print("%s,%s", &[Long(0), text("x")]), "(null),x");
}

#[test]
fn a_null_pointer_is_spelt_as_each_release_spells_it() {
    let format = Format::new(b"%p|%10p|%.5p", Packing::Packed);
    let text = |release| format.of_release(release).render(&[0; 24], &[], 80).unwrap();
    assert_eq!(text(Release::Llvm19), b"(nullptr)| (nullptr)|(null");
    assert_eq!(text(Release::Llvm22), b"(nullptr)| (nullptr)|(null");
    assert_eq!(text(Release::Llvm23), b"(nil)|     (nil)|(nil)");
}

#[test]
fn the_padding_of_a_string_counts_towards_the_size() {
    assert_eq!(render(b"%8s", &[text("x")], 8).unwrap(), b"       x");
    assert_eq!(render(b"%8s", &[text("x")], 7), Err(TooLong));
}

#[test]
fn a_long_float_is_a_double() {
    assert_eq!(print("%lf", &[Double(1.5)]), "1.500000");
}

#[test]
fn a_long_double_is_a_double() {
    assert_eq!(print("%Lf %d", &[Double(1.5), Int(7)]), "1.500000 7");
}

#[test]
fn formats_and_strings_end_at_their_first_nul() {
    assert_eq!(print("%s|%.3s\0%d", &[text("ab\0cd"), text("a\0cd")]), "ab|a");
}

#[test]
fn a_count_takes_its_pointer_and_prints_nothing() {
    assert_eq!(print("a%n%5hhnb%d", &[Long(8), Long(0), Int(7)]), "ab7");
}

#[test]
fn a_wide_character_is_utf8_and_a_wide_string_is_not_fetched() {
    assert_eq!(print("%lc%3lc%lc", &[Int(65), Int(0xE9), Int(0xD800)]), "A é\u{FFFD}");
    assert_eq!(print("%*ls %s", &[Int(9), Long(8), text("x")]), "%*ls x");
}

#[test]
fn positional_unknown_and_truncated_conversions_are_literal() {
    let positional = ["%1$d", "%2$*1$s", "%*1$d", "%.*1$f"];
    let unknown = ["%y", "%m", "%*.*y", "%hhhd", "%w7d", "%w80d", "%wfd", "%99999999999y", "%é"];
    for format in positional.into_iter().chain(unknown) {
        assert_eq!(print(&format!("{format} %d"), &[Int(7)]), format!("{format} 7"));
    }
    for format in ["%", "%-", "%*", "%5.", "%.*ll", "%w32"] {
        assert_eq!(print(format, &[]), format);
    }
}

#[test]
fn missing_arguments_are_minus_one_and_missing_strings_null() {
    let format = Format::new(b"%d %ld %hhu %.1f %p %s %*d|", Packing::Packed);
    let one_and_most_of_another = [1, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0];
    assert_eq!(format.string_addresses(&one_and_most_of_another).count(), 0);
    let printed = format.render(&one_and_most_of_another, &[], 80).unwrap();
    assert_eq!(printed, b"1 -1 255 -1.0 0xffffffffffffffff (null) -1|");
    assert_eq!(Format::new(b"%s", Packing::Packed).string_addresses(&[1; 7]).count(), 0);
}

#[test]
fn surplus_arguments_are_ignored() {
    assert_eq!(Format::new(b"%hhd", Packing::Aligned).render(&[7; 99], &[], 80).unwrap(), b"7");
}

#[test]
fn an_amount_that_overflows_an_int_is_refused_and_still_takes_its_arguments() {
    for format in ["%2147483648s", "%.2147483648s", "%.4294967297s", "%.99999999999999999999999s"] {
        assert_eq!(render(format.as_bytes(), &[text("x")], usize::MAX), Err(TooLong));
    }
    assert_eq!(render(b"%*.*s", &[Int(i32::MIN), Int(1), text("x")], usize::MAX), Err(TooLong));
}

#[test]
fn every_negative_precision_is_no_precision() {
    assert_eq!(print("%.*f", &[Int(i32::MIN), Double(0.5)]), "0.500000");
}

/// Mostly the bytes that mean something after a `%`.
fn format_bytes() -> impl Strategy<Value = Vec<u8>> {
    let meaningful = &b"%%%%%%%%%%%%-+ #0'I**..$0123456789hlljztqLwfdiouxXbBfFeEgGaAcsspn"[..];
    vec(prop_oneof![15 => select(meaningful), 1 => any::<u8>()], 0..48)
}

fn argument_bytes() -> impl Strategy<Value = Vec<u8>> {
    let word = prop_oneof![-40..40, any::<i32>(), select(&[0, i32::MIN, i32::MAX][..])];
    (vec(word, 0..16), vec(any::<u8>(), 0..4)).prop_map(|(words, tail)| {
        words.into_iter().flat_map(i32::to_le_bytes).chain(tail).collect()
    })
}

proptest! {
    #![proptest_config(repeatable(10_000))]

    #[test]
    fn any_input_is_printed_within_the_limit_or_refused(
        format in format_bytes(),
        packing in select(&PACKINGS[..]),
        arguments in argument_bytes(),
        strings in vec(vec(any::<u8>(), 0..12), 0..3),
        bytes_max in 0..400_usize,
    ) {
        let format = Format::new(&format, packing);
        let asked_for = &arguments[..format.argument_bytes().min(arguments.len())];
        prop_assert!(format.string_addresses(&arguments).eq(format.string_addresses(asked_for)));
        prop_assert!(format.string_addresses(&arguments).all(|address| address != 0));
        let roomy = format.render(asked_for, &strings, 4096);
        let expected = roomy.ok().filter(|printed| printed.len() <= bytes_max).ok_or(TooLong);
        prop_assert_eq!(format.render(&arguments, &strings, bytes_max), expected);
    }
}
