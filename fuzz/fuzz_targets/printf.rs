//! `cargo xtask fuzz printf`.

#![cfg_attr(fuzzing, no_main)]

warpcall_fuzz::program!(warpcall_fuzz::printf::check);
