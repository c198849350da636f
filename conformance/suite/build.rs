//! `include_dir!` does not notice new or changed golden files by itself.

fn main() {
    println!("cargo::rerun-if-changed=golden");
}
