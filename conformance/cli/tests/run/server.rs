//! Which kernels get a server, and how it ends them.

use crate::rig::Rig;

#[test]
fn a_client_is_filled_in_or_named() {
    let rig = Rig::new();
    for arguments in ["--arg i32:7 --arg u32:0", "--arg i32:263 --arg ring --arg u32:0"] {
        let outcome = rig.run(&format!("clients.ptx --kernel leave {arguments}"));
        assert_eq!((outcome.code, &*outcome.stderr), (7, ""));
    }
    rig.run("clients.ptx --kernel 'named(warpcall::ports::Client)'").prints("");
    rig.run("clients.ptx --kernel leave --arg i32:7 --arg ports --arg u32:0")
        .fails(2, &["does not fit parameter 1", "1: warpcall::ring::Client, which needs no --arg"]);
}

#[test]
fn a_users_struct_is_no_client() {
    let rig = Rig::new();
    for kernel in ["same_size", "same_shape", "'named(Mine)'"] {
        let line = format!("clients.ptx --kernel {kernel}");
        rig.run(&line).fails(2, &["parameter 0 has no --arg", "0: a struct of 64 bytes"]);
        rig.run(&format!("{line} --arg bytes:{}", "00".repeat(64))).prints("");
    }
}

#[test]
fn an_exit_ends_the_run_even_if_threads_ignore_it() {
    let outcome = Rig::new().run("clients.ptx --kernel leave --arg i32:7 --arg u32:1");
    outcome.fails(7, &["some threads ran on"]);
}

#[test]
fn grants_are_checked_before_the_run() {
    let rig = Rig::new();
    rig.run("findings.ptx --kernel meet --dir absent").fails(2, &["cannot open --dir absent"]);
    rig.run("findings.ptx --kernel meet --allow net").fails(2, &["is no permission"]);
}
