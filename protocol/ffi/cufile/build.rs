//! Gives the library the name that programs ask for, and keeps it loaded while its threads live.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcufile.so.0,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
