//! `cargo xtask fuzz decoders`.

#![cfg_attr(fuzzing, no_main)]

warpcall_fuzz::program!(warpcall_fuzz::decoders::check);
