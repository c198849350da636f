//! A project outside the checkout builds against an installation that has been moved.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::shell;

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/examples/cmake");
    for file in fs::read_dir(example).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let install = "warpcall libraries first; mkdir first/bin; cp \"$(which warpcall)\" first/bin; mv first kit";
    shell(folder.path(), install);
    folder
}

#[test]
fn with_cmake() {
    let script = "mv kit 'my kit'; cmake -B build -DCMAKE_PREFIX_PATH=\"$PWD/my kit\"
        cmake --build build; ctest --test-dir build --output-on-failure";
    let printed = shell(project().path(), script);
    assert!(printed.contains("100% tests passed, 0 tests failed out of 3"), "{printed}");
}

#[test]
fn with_pkg_config() {
    let script = "export PKG_CONFIG_PATH=$PWD/kit/lib/pkgconfig
        cc read.c $(pkg-config --cflags --libs warpcall-stand-in) -o read && ./read
        cc serve.c $(pkg-config --cflags --libs warpcall-rpc-server) -o serve && ./serve
        ls $(pkg-config --variable=libdir warpcall-cufile)/libcufile.so.0 > /dev/null
        ls $(pkg-config --variable=includedir warpcall-device)/warpcall/ports.cuh > /dev/null
        pkg-config --modversion warpcall-device";
    let expected = concat!("read: hello\nserved\n", env!("CARGO_PKG_VERSION"), "\n");
    assert_eq!(shell(project().path(), script), expected);
}
