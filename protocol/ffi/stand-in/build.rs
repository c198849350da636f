//! Gives the library the name that libcufile looks for, and keeps it loaded while its threads live.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libwarpcall_stand_in.so,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
