//! The same fuzzer, steered by coverage.

#![no_main]

use std::sync::LazyLock;

use warpcall::suite::{Fuzzer, Target};

static FUZZER: LazyLock<Fuzzer> =
    LazyLock::new(|| Fuzzer::new(count_byte::suite(), Target::Requests));

libfuzzer_sys::fuzz_target!(|input: &[u8]| FUZZER.assert_input(input));
