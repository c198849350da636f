//! The headers, and the ways in which a program reaches the libraries.

use std::collections::BTreeSet;
use std::fs;

use crate::rig::{LIBRARIES, Rig, run, source};

const STORAGE_HEADERS: [&str; 2] = ["cufile.h", "hipfile.h"];
const RUNTIME_HEADERS: [&str; 3] = ["cuda.h", "cuda_runtime.h", "hip/hip_runtime.h"];

/// Links a program that takes the address of every function of `headers`, and counts those.
fn link_all(headers: &[&str], flags: &[&str], lib: &str, library: &str) -> usize {
    let rig = Rig::new();
    let includes: String = headers.iter().map(|name| format!("#include <{name}>\n")).collect();
    fs::write(rig.path().join("all.c"), &includes).unwrap();
    run(rig.cc().args(flags).args(["-pedantic", "-fsyntax-only", "all.c"])).expect(0, "");
    let text = run(rig.cc().args(flags).args(["-E", "-P", "all.c"])).expect(0, "");
    let is_ours = |name: &&str| match library {
        "-lcufile" => name.starts_with("cuFile") || name.starts_with("hipFile"),
        _ => (name.starts_with("cu") || name.starts_with("hip")) && !name.ends_with(')'),
    };
    let before_parentheses =
        text.split('(').filter_map(|part| part.rsplit([' ', '*', '\n']).next());
    let names: BTreeSet<_> = before_parentheses.filter(is_ours).collect();
    let list: String = names.iter().map(|name| format!("(void *){name},")).collect();
    let program = format!("{includes}void *all[] = {{{list}}};\nint main(void) {{ return 0; }}\n");
    fs::write(rig.path().join("all.c"), program).unwrap();
    rig.build("all.c".as_ref(), &LIBRARIES.join(lib), &[flags, &[library]].concat());
    rig.plainly(&[]).expect(0, "");
    names.len()
}

#[test]
fn every_function_of_every_header_is_exported() {
    assert_eq!(link_all(&STORAGE_HEADERS, &[], "lib", "-lcufile"), 50 + 34);
    let all = [&STORAGE_HEADERS[..], &RUNTIME_HEADERS].concat();
    let per_thread =
        ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM", "-DHIP_API_PER_THREAD_DEFAULT_STREAM"];
    for flags in [&[][..], &per_thread] {
        assert!(link_all(&all, flags, "stand-in/lib", "-lcudart") > 280);
    }
}

#[test]
fn the_storage_headers_need_no_toolkit() {
    for header in STORAGE_HEADERS {
        let mut cc = Rig::new().command("cc");
        cc.current_dir(LIBRARIES.join("include")).args(["-std=c99", "-Wall", "-Werror"]);
        run(cc.args(["-fsyntax-only", "-x", "c", header])).expect(0, "");
    }
}

#[test]
fn libcufile_works_alone_and_defers_to_a_stand_in() {
    let rig = Rig::with_program("opened", &["-ldl"]);
    assert_eq!(rig.plainly(&["libcufile.so.0"]).expect(0, ""), "0\n");
    assert_eq!(rig.plainly(&["libcudart.so.12", "libcufile.so.0"]).expect(0, ""), "5014\n");
}

/// The decoys stand for a vendor's libraries: they have its names and versions, and only abort.
#[test]
fn a_program_that_was_built_for_other_libraries_runs_unchanged() {
    for (runtime, version, storage, program) in [
        ("libcudart.so.12", "libcudart.so.12", "libcufile.so.0", "bad_arguments"),
        ("libamdhip64.so.7", "hip_4.2", "libhipfile.so.0", "one_block"),
    ] {
        let rig = Rig::new();
        run(rig.cc().arg("-c").arg(source(program)).args(["-o", "program.o"])).expect(0, "");
        let wanted = run(rig.command("nm").args(["-u", "program.o"])).expect(0, "");
        let ours = wanted
            .split_whitespace()
            .filter(|name| name.starts_with("cu") || name.starts_with("hip"));
        let (files, others): (Vec<_>, Vec<_>) = ours.partition(|name| name.contains("File"));
        let versioned = format!("{version} {{ global: *; }};");
        for (soname, names, script) in
            [(runtime, others, &*versioned), (storage, files, "{ global: *; };")]
        {
            let define = |name| format!("void {name}(void) {{ __builtin_abort(); }}\n");
            fs::write(rig.path().join("decoy.c"), names.iter().map(define).collect::<String>())
                .unwrap();
            fs::write(rig.path().join("versions"), script).unwrap();
            let linker = format!("-Wl,-soname,{soname},--version-script,versions");
            run(rig.cc().args(["-shared", "-fPIC", "decoy.c", &linker, "-o", soname]))
                .expect(0, "");
        }
        rig.build("program.o".as_ref(), rig.path(), &[runtime, storage, "-Wl,--disable-new-dtags"]);
        assert_eq!(rig.plainly(&[]).code, None);
        let expect_quiet_pass = || {
            let printed = rig.storage("--seeds 1 ./program").expect(0, "seed 0 passed");
            assert!(!printed.contains("its output"), "{printed}");
        };
        expect_quiet_pass();
        [runtime, storage].iter().for_each(|name| fs::remove_file(rig.path().join(name)).unwrap());
        expect_quiet_pass();
    }
}

#[test]
fn a_program_may_open_the_libraries_by_any_of_their_names() {
    let rig = Rig::new();
    run(rig.cc().arg(source("opened")).args(["-o", "program", "-ldl"])).expect(0, "");
    let names = "libcuda.so.1 libamdhip64.so.6 libcudart.so libcudart.so.13 libcufile.so";
    rig.storage(&format!("--seeds 1 ./program {names} libcufile.so.0")).expect(0, "\n  5014\n");
}

#[test]
fn a_function_that_dlsym_cannot_find_is_not_the_programs_fault() {
    let rig = Rig::new();
    run(rig.cc().arg(source("opened")).args(["-o", "program", "-ldl"])).expect(0, "");
    let with =
        |variables| rig.storage(&format!("--seeds 1 env {variables} ./program libcuda.so.1"));
    with("WANTED=cuGraphCreate").expect(2, "error: the program needs cuGraphCreate, a function");
    with("WANTED=hipGraphCreate").expect(2, "error: the program needs hipGraphCreate, a function");
    with("WANTED=cuGraphCreate OPTIONAL=1").expect(0, "passed");
    with("WANTED=custom_hook").expect(1, "SIGABRT");
}
