//! What reaches a kernel, and what is refused before it starts.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::rig::Rig;

const COPY: &str = "arguments.ptx --kernel copy --block 4";

#[test]
fn each_kind_of_value_arrives() {
    let rig = Rig::new();
    let values = "--arg i8:-2 --arg u16:0x1234 --arg i32:-3 --arg u64:0x1122334455667788 \
                  --arg f32:0.5 --arg f64:-2.5 --arg bytes:00010203a4a5a6a7";
    rig.run(&format!("arguments.ptx --kernel scalars --arg out:got:32 {values}")).prints("");
    let expected = [
        &[0xFE, 0, 0x34, 0x12][..],
        &(-3_i32).to_le_bytes(),
        &0x1122_3344_5566_7788_u64.to_le_bytes(),
        &(-2.5_f64).to_le_bytes(),
        &0.5_f32.to_le_bytes(),
        &[0xA4, 0xA5, 0xA6, 0xA7],
    ];
    assert_eq!(rig.read("got"), expected.concat());
}

#[test]
fn each_kind_of_buffer_arrives() {
    let rig = Rig::new();
    rig.write("a:b", b"\xFF\r\n\x01!");
    for (from, expected) in [
        ("in:a:b", b"\xFF\r\n\x01\0"),
        ("'str:a b'", b"a b\0\0"),
        ("buf:4", &[0; 5]),
        ("pinned:4", &[0; 5]),
    ] {
        rig.run(&format!("{COPY} --arg {from} --arg out:c:d:5")).prints("");
        assert_eq!(&rig.read("c:d"), expected, "{from}");
    }
}

#[test]
fn words_after_the_dashes_are_argv() {
    let rig = Rig::new();
    rig.run("arguments.ptx --kernel words -- --seed 'a b' ''")
        .prints("arguments.ptx\n--seed\na b\n\n");
    rig.run("arguments.ptx --kernel words").prints("arguments.ptx\n");
    rig.run(&format!("{COPY} -- a")).fails(2, &["the argc of `-- ARGS` does not fit parameter 0"]);
}

#[test]
fn the_shape_has_defaults_that_suit_the_kernel() {
    let rig = Rig::new();
    for (options, expected) in [("", [3_u32, 1, 49152]), ("--grid 1,1,2 --shared 64", [3, 2, 64])] {
        rig.run(&format!("arguments.ptx --kernel shape --arg out:got:12 {options}")).prints("");
        assert_eq!(rig.read("got"), expected.map(u32::to_le_bytes).as_flattened());
    }
    for shape in ["--grid 0", "--grid 1,1,1,1", "--block -1", "--block 2x2", "--grid 4294967296"] {
        rig.run(&format!("arguments.ptx {shape}")).fails(2, &["one to three numbers"]);
    }
    for shape in ["--block 1025", "--block 65536,65536,65536", "--shared 4294967295"] {
        let line = format!("findings.ptx --kernel print_then_store --arg buf:8 {shape}");
        let outcome = rig.run(&line);
        assert_eq!((outcome.code, &*outcome.stdout), (2, ""), "{outcome:?}");
    }
}

#[test]
fn a_wrong_argument_lists_the_parameters() {
    let rig = Rig::new();
    let listing = "lib::copy has these parameters:\n  0: u64 (char const*)\n  1: u64 (char*)\n";
    for (arguments, cause) in [
        ("--arg buf:4", "parameter 1 has no --arg"),
        ("--arg buf:4 --arg buf:4 --arg u32:1", "no parameter left for --arg u32:1"),
        ("--arg u32:1 --arg buf:4", "does not fit parameter 0: it is an integer of 4 bytes"),
        ("--arg buf:4 --arg f64:1", "does not fit parameter 1: it is a float of 8 bytes"),
        ("--arg ring --arg buf:4", "it is a client of 64 bytes"),
        ("--arg int:1", "the kinds are u8 to u64"),
        ("--arg u8:256", "out of range, which is 0 to 255"),
        ("--arg buf:1073741825", "a buffer has 0 to 1073741824 bytes"),
        ("--arg buf:4 --arg out:got", "it should be out:FILE:BYTES"),
        ("--arg in:absent --arg buf:4", "cannot read absent"),
        ("--arg buf:4 --arg out:absent/got:4", "cannot write absent/got"),
        ("--arg buf:4 --arg out:.:4", "cannot write ."),
        ("--arg out:got:4 --arg out:./got:4", "two buffers would be written to ./got"),
    ] {
        rig.run(&format!("{COPY} {arguments}")).fails(2, &[cause, listing]);
    }
    assert!(!rig.path("got").exists());
    let integers = "--arg buf:32 --arg u8:1 --arg u16:1 --arg u32:1 --arg u64:1 --arg u32:1";
    rig.run(&format!("arguments.ptx --kernel scalars {integers}")).fails(
        2,
        &["does not fit parameter 5", "5: f32 (single)", "7: a struct of 8 bytes (pair)"],
    );
}

#[test]
fn an_output_is_replaced_only_by_a_run_that_ended() {
    let rig = Rig::new();
    rig.write("kept", "precious");
    fs::set_permissions(rig.path("kept"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("kept", rig.path("link")).unwrap();
    rig.run(&format!("{COPY} --arg buf:3 --arg out:link:4")).fails(1, &["fault"]);
    assert_eq!(rig.read("kept"), b"precious");

    rig.run(&format!("{COPY} --arg in:kept --arg out:link:4")).prints("");
    assert_eq!(rig.read("kept"), b"prec");
    assert_eq!(fs::metadata(rig.path("kept")).unwrap().permissions().mode() & 0o777, 0o640);
    rig.run(&format!("{COPY} --arg in:kept --arg out:/dev/stdout:4")).prints("prec");
}

#[test]
fn each_device_refuses_the_others_options() {
    let rig = Rig::new();
    for option in ["--seed 1", "--resident-blocks 1", "--steps 1", "--ignore-races"] {
        rig.run(&format!("findings.ptx --device cuda {option}")).fails(2, &["nothing on a GPU"]);
    }
    rig.run("findings.ptx --timeout 1").fails(2, &["--timeout is for --device cuda"]);
    rig.run("findings.ptx --kernel meet --device CUDA").fails(2, &["CUDA driver", "simulator"]);
}
