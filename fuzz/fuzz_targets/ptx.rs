//! `cargo xtask fuzz ptx`.

#![cfg_attr(fuzzing, no_main)]

warpcall_fuzz::program!(warpcall_fuzz::ptx::check);
