//! The bodies of the fuzz targets. Each takes any bytes, and panics on a finding.
//!
//! `cargo xtask fuzz` runs them under libFuzzer, and `cargo test` on the inputs in `seeds/`. The
//! device headers take part only under the `cxx` feature.

pub mod decoders;
pub mod devices;
#[cfg(feature = "cxx")]
mod headers;
pub mod parsers;
pub mod printf;
pub mod ptx;
pub mod storage;
pub mod streams;

// Files that are included from other crates look for these at the root.
use decoders::script;
use parsers::fixture;

/// The program of a target whose body is `$check`.
#[macro_export]
macro_rules! program {
    ($check:path) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|input: &[u8]| $check(input));

        #[cfg(not(fuzzing))]
        fn main() -> std::process::ExitCode {
            eprintln!("error: this was built without libFuzzer; use `cargo xtask fuzz`");
            std::process::ExitCode::from(2)
        }
    };
}

/// Gives all but the first byte of `input` to the one of `parts` that the first byte selects.
fn check_one_of(parts: &[fn(&[u8])], input: &[u8]) {
    if let Some((&selector, rest)) = input.split_first()
        && let Some(part) = parts.get(usize::from(selector))
    {
        part(rest);
    }
}

/// `input` as a `T`. The types used here are made of zeros once the bytes run out.
fn structured<'a, T: arbitrary::Arbitrary<'a>>(input: &'a [u8]) -> T {
    T::arbitrary_take_rest(arbitrary::Unstructured::new(input)).expect("any bytes make one")
}
