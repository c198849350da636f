//! Gives the shared library the name that programs ask for.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libllvmlibc_rpc_server.so");
    println!("cargo::rerun-if-changed=build.rs");
}
