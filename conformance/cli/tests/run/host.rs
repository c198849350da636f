//! Kernels as host threads, named buffers and structs.

use crate::rig::Rig;

#[test]
fn a_host_kernel_acts_at_system_scope_and_can_print() {
    let rig = Rig::new();
    let line = "mailbox.ptx --kernel send --host-kernel receive --buffer box=pinned:8 --arg @box";
    rig.run(line).fails(
        1,
        &[
            "byte 4 of `box`",
            "block 0 thread 0 writes it (mail box.cu:10;",
            "host thread `receive` reads it (mail box.cu:21;",
            "the fence is device-scoped, and the reader is the host (mail box.cu:11)",
        ],
    );
    // The same fence is wide enough on the host.
    rig.run("mailbox.ptx --kernel wait --host-kernel send --host-kernel receive --arg pinned:8")
        .prints("hi\n");
}

#[test]
fn a_host_kernel_cannot_touch_device_memory() {
    let rig = Rig::new();
    let fault = ["error[fault]: host thread `send`", "which is device memory"];
    rig.run("mailbox.ptx --kernel wait --host-kernel send --arg buf:8").fails(1, &fault);
    let fault = ["error[fault]: host thread `count`", "`counter`, which is device memory"];
    rig.run("mailbox.ptx --kernel send --host-kernel count --arg pinned:8").fails(1, &fault);
}

#[test]
fn a_host_kernel_reaches_managed_variables_and_the_compilers_tables() {
    let rig = Rig::new();
    rig.run("mailbox.ptx --kernel wait_managed --host-kernel raise_managed").prints("");
    rig.run("mailbox.ptx --kernel wait_managed").fails(1, &["traps", "name it with --host-kernel"]);
}

#[test]
fn a_host_kernel_takes_up_no_room_on_the_gpu() {
    let line =
        "mailbox.ptx --kernel wait --host-kernel send --arg pinned:8 --grid 3 --resident-blocks 1";
    Rig::new().run(line).prints("");
}

#[test]
fn a_host_kernel_must_take_the_kernels_arguments_in_the_simulator() {
    let rig = Rig::new();
    let outcome = rig.run("mailbox.ptx --kernel send --host-kernel unpack --arg pinned:8");
    outcome.fails(2, &["do not fit", "send has these parameters", "a struct of 32 bytes"]);
    rig.run("mailbox.ptx --kernel send --host-kernel nobody").fails(2, &["no kernel \"nobody\""]);
    let line = "mailbox.ptx --kernel send --host-kernel wait --arg pinned:8 --device cuda";
    rig.run(line).fails(2, &["only the simulator"]);
}

#[test]
fn only_a_wait_on_pinned_memory_with_no_host_gets_the_hint() {
    let rig = Rig::new();
    let has_hint = |line| {
        let outcome = rig.run(&format!("mailbox.ptx --kernel wait {line}"));
        outcome.fails(1, &["error[hang]: "]);
        outcome.stderr.contains("name it with --host-kernel")
    };
    assert!(has_hint("--arg pinned:8"));
    assert!(!has_hint("--buffer other=pinned:8 --arg buf:8"));
    assert!(!has_hint("--arg pinned:8 --host-kernel wait"));
}

#[test]
fn a_struct_holds_addresses_in_named_buffers() {
    let rig = Rig::new();
    rig.write("numbers", [1, 0, 0, 0, 40, 0, 0, 0]);
    let buffers = "--buffer numbers=pinned:in:numbers --buffer list=buf:struct:u8:1,@numbers+4";
    let line = format!("mailbox.ptx --kernel unpack {buffers} --arg struct:u32:2,@list,out:sum:4");
    rig.run(&line).prints("");
    assert_eq!(rig.read("sum"), [42, 0, 0, 0]);
}

#[test]
fn a_bad_buffer_or_struct_is_refused_with_its_cause() {
    let rig = Rig::new();
    for (options, cause) in [
        ("--buffer a", "--buffer a: it should be NAME=SPEC"),
        ("--buffer a=u32:1", "a buffer starts with buf:"),
        ("--buffer 'a b=buf:1'", "is not a name"),
        ("--buffer a=buf:1 --buffer a=buf:1", "two buffers are called a"),
        ("--buffer a=buf:@b --buffer b=buf:1", "@b needs an earlier --buffer"),
        ("--buffer a=buf:1 --arg struct:u32:1,@b,@a", "So far there are: @a"),
        ("--buffer a=buf:1 --arg struct:u32:1,@a+2,@a", "@a+2 is beyond its 1 bytes"),
        ("--arg struct:u32:1,u64:0", "it is a struct of 16 bytes"),
    ] {
        rig.run(&format!("mailbox.ptx --kernel unpack {options}")).fails(2, &[cause]);
    }
}
