//! Links the aliases: libraries with no code, which have a vendor's soname and version nodes, and
//! need the library of ours that has the functions.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const STAND_IN: &str = "libwarpcall_stand_in.so";

fn link(output: &Path, soname: &str, arguments: &[&std::ffi::OsStr]) {
    let mut linker = Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into()));
    linker.args(["-shared", "-nostdlib", "-s", "-x", "c", "/dev/null", "-x", "none", "-o"]);
    linker.arg(output).arg(format!("-Wl,-soname,{soname},-rpath,$ORIGIN,--no-as-needed"));
    let status = linker.args(arguments).status().expect("the C compiler should start");
    assert!(status.success(), "{soname} could not be linked");
}

fn main() {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let (placeholder, script) = (out.join(STAND_IN), out.join("versions"));
    link(&placeholder, STAND_IN, &[]);
    let hip: Vec<_> = (4..=7)
        .flat_map(|major| (0..=9).map(move |minor| format!("hip_{major}.{minor}")))
        .collect();
    let named_as_itself = |soname: &'static str| (soname, vec![soname.to_owned()]);
    _ = fs::remove_dir_all(out.join("aliases"));
    fs::create_dir(out.join("aliases")).expect("the output folder should be writable");
    for (soname, versions) in [
        named_as_itself("libcudart.so.12"),
        named_as_itself("libcudart.so.13"),
        named_as_itself("libcuda.so.1"),
        named_as_itself("libcufile_rdma.so.1"),
        named_as_itself("libhipfile.so.0"),
        ("libamdhip64.so.6", hip.clone()),
        ("libamdhip64.so.7", hip),
    ] {
        let nodes: String = versions.iter().map(|name| format!("{name} {{ }};\n")).collect();
        fs::write(&script, nodes).expect("the output folder should be writable");
        let [pass, option] = ["-Xlinker", "--version-script"].map(AsRef::as_ref);
        let arguments = [pass, option, pass, script.as_os_str(), placeholder.as_os_str()];
        link(&out.join("aliases").join(soname), soname, &arguments);
    }
    println!("cargo::rustc-env=STAND_IN={STAND_IN}");
    println!("cargo::rerun-if-changed=include");
    println!("cargo::rerun-if-changed=packages");
}
