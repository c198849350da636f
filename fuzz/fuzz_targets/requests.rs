//! `cargo xtask fuzz requests`.

#![cfg_attr(fuzzing, no_main)]

warpcall_fuzz::program!(warpcall_fuzz::devices::requests);
