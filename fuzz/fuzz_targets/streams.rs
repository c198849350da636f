//! `cargo xtask fuzz streams`.

#![cfg_attr(fuzzing, no_main)]

warpcall_fuzz::program!(warpcall_fuzz::streams::check);
