//! Reading and compiling images, and finding a kernel in one.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::rig::{Outcome, Rig};

const FINDINGS: &str = include_str!("kernels/findings.ptx");

#[test]
fn ptx_may_be_saved_as_windows_does() {
    let (rig, windows) = (Rig::new(), format!("\u{FEFF}{}", FINDINGS.replace('\n', "\r\n")));
    rig.write("A.PTX", &windows);
    rig.write("B.Ptx", Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));
    for name in ["A.PTX", "B.Ptx"] {
        let outcome = rig.run(&format!("{name} --kernel print_then_store --arg buf:4"));
        outcome.fails(1, &[&format!("{name}:33")]);
        assert_eq!(outcome.stdout, "hi\n");
    }
}

#[test]
fn what_is_no_image_is_explained() {
    let rig = Rig::new();
    rig.write("broken.ptx", FINDINGS.replace("st.u32 [%out], %r;", "st.u32 [%out], %absent;"));
    rig.write("kernel.cubin", b"\x7fELF\x02\x01\x01");
    rig.write("notes.txt", FINDINGS);
    rig.write("bare.ptx", ".version 8.0\n.target sm_80\n.address_size 64\n");
    rig.run("broken.ptx").fails(2, &["error: broken.ptx:16: ", "%absent"]);
    rig.run("kernel.cubin").fails(2, &["is machine code"]);
    rig.run("notes.txt").fails(2, &["neither a .ptx nor a .cu file"]);
    rig.run("bare.ptx").fails(2, &["has no kernel"]);
    rig.run("absent.ptx").fails(2, &["cannot read absent.ptx"]);
    rig.run("findings.ptx -DX").fails(2, &["compiled already"]);
}

#[test]
fn a_kernel_has_several_names() {
    let rig = Rig::new();
    for name in ["_ZN3lib4copyEPKcPc", "'lib::copy(char const *,char*)'", "lib::copy", "copy"] {
        rig.run(&format!("arguments.ptx --kernel {name} --arg buf:1 --arg buf:1")).prints("");
    }
    let listing = "\n  scalars\n  lib::copy(char const*, char*)  (_ZN3lib4copyEPKcPc)\n";
    rig.run("arguments.ptx").fails(2, &["Choose with --kernel", listing]);
    rig.run("arguments.ptx --kernel cop").fails(2, &["has no kernel \"cop\"", listing]);
    rig.run("clients.ptx --kernel named").fails(2, &["names several kernels", "named(Mine)"]);
}

/// It checks that the headers and the source's neighbours can be included, and "compiles" by
/// dropping the `#line`.
const STAND_IN_NVCC: &str = r#"#!/bin/sh
echo "$@" > arguments
test -f "$3/neighbour.h" && test -f "$5/warpcall/ring.cuh" || exit 9
while [ $# -gt 3 ]; do shift; done
if grep -q mistake "$1"; then printf '%s(1): error: no\n  here\n' "$1" >&2; exit 1; fi
tail -n +2 "$1" > "$3"
"#;

#[test]
fn a_source_goes_through_nvcc() {
    let rig = Rig::new();
    rig.write("nvcc", STAND_IN_NVCC);
    fs::set_permissions(rig.path("nvcc"), fs::Permissions::from_mode(0o755)).unwrap();
    rig.write("a, $b/neighbour.h", "");
    rig.write("a, $b/good.CU", FINDINGS);
    rig.write("a, $b/bad.cu", "mistake");
    let run = |line: &str| Outcome::of(rig.command(line).env("NVCC", "./nvcc"));

    let flags = "-D N=2 -Ilib --compiler-flag -arch=sm_90";
    run(&format!("'a, $b/good.CU' --kernel print_then_store --arg buf:8 {flags}")).prints("hi\n");
    let given = String::from_utf8(rig.read("arguments")).unwrap();
    assert!(given.contains(" -std=c++17 -lineinfo -DN=2 -Ilib -arch=sm_90 "), "{given}");
    assert!(!given.contains("$b") && !given.contains("compute_80"), "{given}");
    run("'a, $b/bad.cu'").fails(2, &["does not compile:\na, $b/bad.cu(1): error: no\n  here\n"]);
    let absent = Outcome::of(rig.command("'a, $b/bad.cu'").env("NVCC", "./absent"));
    absent.fails(2, &["cannot start ./absent"]);
}
