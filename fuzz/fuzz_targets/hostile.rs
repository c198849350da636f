//! `cargo xtask fuzz hostile`.

#![cfg_attr(fuzzing, no_main)]

warpcall_fuzz::program!(warpcall_fuzz::devices::hostile);
