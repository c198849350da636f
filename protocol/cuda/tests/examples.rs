//! The examples, as a user runs them. `cargo test` builds them, unless it is given `--test`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

fn example(name: &str, folder: &Path) -> Command {
    let test = env::current_exe().unwrap();
    let program = test.ancestors().nth(2).unwrap().join("examples").join(name);
    assert!(program.is_file(), "{program:?} is missing: run `cargo build --examples`");
    let mut command = Command::new(program);
    command.current_dir(folder);
    command
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[track_caller]
fn assert_fails(output: &Output, code: i32, reason: &str) {
    let errors = text(&output.stderr);
    assert!(output.status.code() == Some(code) && errors.contains(reason), "{output:?}");
}

#[test]
fn without_a_gpu_each_says_so() {
    for (name, arguments) in [("hello", &["file"][..]), ("grep", &["x", "."]), ("echo", &[])] {
        let mut command = example(name, Path::new("."));
        let output = command.args(arguments).env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
        assert_fails(&output, 2, "CUDA driver");
        assert_eq!(text(&output.stderr).lines().count(), 1);
    }
}

#[test]
fn bad_arguments_are_explained() {
    let run = |name, arguments: [&str; 2]| example(name, Path::new(".")).args(arguments).output();
    assert_fails(&run("echo", ["--allow", "net"]).unwrap(), 2, "is no permission");
    assert_fails(&run("grep", ["two\nlines", "."]).unwrap(), 2, "one line");
}

#[test]
#[ignore = "needs a GPU and NVRTC"]
fn hello_prints_a_file_of_a_granted_folder() {
    let (here, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (file, long) = (elsewhere.path().join("poem"), "long ".repeat(100));
    fs::write(&file, format!("one\n{long}\n\nend")).unwrap();
    assert_fails(&example("hello", here.path()).arg(&file).output().unwrap(), 1, "--dir");

    let mut command = example("hello", here.path());
    let output = command.arg(&file).arg("--dir").arg(elsewhere.path()).output().unwrap();
    let greetings = (0..4).map(|thread| format!("Hello from thread {thread} of 4\n"));
    let listing = format!("     1\tone\n     2\t{long}\n     3\t\n     4\tend");
    let expected =
        format!("{}{} has 509 bytes:\n{listing}", String::from_iter(greetings), file.display());
    assert_eq!((text(&output.stdout), output.status.code()), (expected, Some(0)));
}

/// Files that are empty, binary, larger than a read, and with a line that is larger than a window.
fn plant_tree(root: &Path) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
    let words = ["needle", "hay ", "straw ", "need", "le", "stack ", "\n", "\r\n", "é ", "barn "];
    let mut prose = |count: usize| -> Vec<u8> {
        (0..count).flat_map(|_| words[random.next_u32() as usize % words.len()].bytes()).collect()
    };
    fs::create_dir_all(root.join("deep/er/still")).unwrap();
    fs::create_dir_all(root.join("many")).unwrap();
    for index in 0..300 {
        fs::write(root.join(format!("many/{index} x")), prose(index * 7)).unwrap();
    }
    fs::write(root.join("deep/er/large"), prose(900_000)).unwrap();
    let mut noise = vec![0; 1_500_000];
    Xoshiro256PlusPlus::seed_from_u64(4).fill_bytes(&mut noise);
    noise[(1 << 20) - 3..][..6].copy_from_slice(b"needle");
    fs::write(root.join("deep/noise"), noise).unwrap();
    let long_line = ["first\n", &"hay ".repeat(1_200_000), "needle\nneedle"].concat();
    fs::write(root.join("long line"), long_line).unwrap();
    fs::write(root.join(".one read"), ["needle\n".to_owned(), "\n".repeat((1 << 20) - 7)].concat())
        .unwrap();
    symlink("deep", root.join("link")).unwrap();
}

/// grep takes files in the order of their folder, which is arbitrary. Lines keep their order.
fn by_file(output: &[u8]) -> Vec<&[u8]> {
    let mut lines: Vec<_> = output.split_inclusive(|&byte| byte == b'\n').collect();
    lines.sort_by_key(|line| line.split(|&byte| byte == b':').next());
    lines
}

#[test]
#[ignore = "needs a GPU, NVRTC and grep"]
fn grep_prints_what_grep_does() {
    let folder = tempfile::tempdir().unwrap();
    plant_tree(&folder.path().join("tree"));
    for (arguments, code) in [
        (["needle", "tree"], 0),
        (["", "tree/many/"], 0),
        (["é stack", "tree/deep/er/large"], 0),
        (["thimble", "tree/link"], 1),
        (["needle", "missing"], 2),
    ] {
        let ours = example("grep", folder.path()).args(arguments).output().unwrap();
        let mut grep = Command::new("grep");
        grep.arg("-rFnaH").args(arguments).env("LC_ALL", "C").current_dir(&folder);
        let theirs = grep.output().unwrap();
        let codes = [&ours, &theirs].map(|output| output.status.code());
        assert_eq!(codes, [Some(code); 2], "{arguments:?}: {}", text(&ours.stderr));
        let (ours, theirs) = (by_file(&ours.stdout), by_file(&theirs.stdout));
        assert!(ours == theirs, "{arguments:?}: {} lines, not {}", ours.len(), theirs.len());
    }
}

#[test]
#[ignore = "needs a GPU and NVRTC"]
fn grep_takes_many_long_lines_and_leaves_its_own_output_out() {
    let folder = tempfile::tempdir().unwrap();
    for index in 0..64 {
        let mut file = fs::File::create(folder.path().join(format!("{index:02}"))).unwrap();
        file.write_all(&[&[b'h'; 4_200_000][..], b"\nneedle\n"].concat()).unwrap();
    }
    let path = folder.path().join("output");
    let mut command = example("grep", folder.path());
    let outcome =
        command.args(["needle", "."]).stdout(fs::File::create(&path).unwrap()).output().unwrap();
    assert_eq!(
        (outcome.status.code(), text(&outcome.stderr).as_str()),
        (Some(2), "grep: ./output: it is the output too\n")
    );
    let expected: String = (0..64).map(|index| format!("./{index:02}:2:needle\n")).collect();
    assert_eq!(fs::read_to_string(path).unwrap(), expected);
}

/// A server that a failed test must not leave running.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs a GPU and NVRTC"]
fn echo_serves_connections_at_once() {
    const CLIENTS: u8 = 100;
    assert_fails(&example("echo", Path::new(".")).output().unwrap(), 1, "--allow sockets");

    let mut command = example("echo", Path::new("."));
    command.args(["--allow", "sockets", "--connections", &(CLIENTS + 1).to_string()]);
    let mut server = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    let mut line = String::new();
    BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
    let port: u16 = line.trim().rsplit(':').next().unwrap().parse().unwrap();
    let connect = || {
        let connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        connection
    };

    // Its requests lap the ring, while every other thread holds a slot for an ACCEPT.
    let mut chatty = connect();
    for round in 0..20_000_u32 {
        let mut echo = [0; 4];
        chatty.write_all(&round.to_le_bytes()).and_then(|()| chatty.read_exact(&mut echo)).unwrap();
        assert_eq!(echo, round.to_le_bytes());
    }
    thread::scope(|scope| {
        for client in 0..CLIENTS {
            scope.spawn(move || {
                let message: Vec<u8> =
                    (0..20_000_u32).map(|at| (at % 251) as u8 ^ client).collect();
                let (mut connection, mut echo) = (connect(), Vec::new());
                connection.write_all(&message).unwrap();
                connection.shutdown(Shutdown::Write).unwrap();
                connection.read_to_end(&mut echo).unwrap();
                assert!(echo == message);
            });
        }
    });
    drop(chatty);
    assert_eq!(server.0.wait().unwrap().code(), Some(0));
}
