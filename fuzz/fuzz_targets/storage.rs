//! `cargo xtask fuzz storage`.

#![cfg_attr(fuzzing, no_main)]

warpcall_fuzz::program!(warpcall_fuzz::storage::check);
