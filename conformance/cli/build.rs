//! Has the linker put the C libraries into the executable, since `cargo install` keeps nothing else.
//!
//! They are dependencies, so they exist by the time that it is linked, though not yet now. The C
//! compiler, which drives the link, assembles this file then. `src/carried.rs` reads the sections.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

const LIBRARIES: [&str; 3] =
    ["libcufile.so", "libllvmlibc_rpc_server.so", "libwarpcall_stand_in.so"];

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let built = out.ancestors().nth(3).and_then(|it| it.to_str());
    // Without them, the command looks around itself, and says how to get them.
    let Some(built) = built.filter(|it| !it.contains(['"', '\\', '\n'])) else { return };
    let mut source = ".section .note.GNU-stack,\"\",%progbits\n".to_owned();
    for name in LIBRARIES {
        let path = format!("\"{built}/deps/{name}\"");
        _ = writeln!(source, "#if __has_include({path})");
        _ = writeln!(source, ".section .warpcall.{name},\"\",%progbits\n.incbin {path}\n#endif");
    }
    let file = out.join("libraries.S");
    fs::write(&file, source).expect("the output folder should be writable");
    println!("cargo::rustc-link-arg-bins={}", file.display());
}
