//! `cargo xtask fuzz parsers`.

#![cfg_attr(fuzzing, no_main)]

warpcall_fuzz::program!(warpcall_fuzz::parsers::check);
