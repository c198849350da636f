//! The project's examples, from their committed PTX. Each expectation is what an H200 printed:
//! with `--ignored`, the same tests run on a GPU.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::rig::{Outcome, Rig};

const SIMULATOR: [&str; 2] = ["", "--seed 1"];

fn command(rig: &Rig, device: &str, options: &str) -> Command {
    let mut command = rig.command(&format!("kernel.ptx {device} {options}"));
    command.env_remove("CUDA_VISIBLE_DEVICES");
    command
}

fn hello(device: &str) {
    let (rig, elsewhere) = (Rig::with_example("hello"), Rig::new());
    elsewhere.write("poem", "one\n\nend");
    let (folder, poem) = (elsewhere.path("").display().to_string(), elsewhere.path("poem"));
    let run = |options: &str| {
        let mut command = command(&rig, device, options);
        Outcome::of(command.arg("--arg").arg(format!("str:{}", poem.display())))
    };
    run("").fails(1, &["--dir", "hello: cannot read"]);

    let mut outcome = run(&format!("--block 4 --dir {}", shlex::try_quote(&folder).unwrap()));
    if device.contains("--seed") {
        // Lanes that have drifted apart print apart.
        let mut lines: Vec<_> = outcome.stdout.split_inclusive('\n').collect();
        lines[..4].sort_unstable();
        outcome.stdout = lines.concat();
    }
    let greetings: String = (0..4).map(|it| format!("Hello from thread {it} of 4\n")).collect();
    let listing = "has 8 bytes:\n     1\tone\n     2\t\n     3\tend";
    outcome.prints(&format!("{greetings}{} {listing}", poem.display()));
}

fn grep(device: &str) {
    let rig = Rig::with_example("grep");
    rig.write("tree/b", "hay\nneedle\r\nhay and a needle");
    rig.write("tree/a/deep", format!("{}last needle\n", "hay and straw\n".repeat(700)));
    rig.write("tree/empty", "");
    let run = |pattern: &str, path: &str| {
        let texts = format!("--arg str:{pattern} --arg str:{path}");
        let options = format!("--grid 2 --block 32 {texts} --arg u64:0 --arg u64:0");
        Outcome::of(&mut command(&rig, device, &options))
    };
    run("needle", "tree")
        .prints("tree/b:2:needle\r\ntree/b:3:hay and a needle\ntree/a/deep:701:last needle\n");
    let outcome = run("thimble", "tree/b");
    assert_eq!((outcome.code, &*outcome.stdout, &*outcome.stderr), (1, "", ""));
    run("needle", "absent").fails(2, &["grep: absent: cannot be read"]);
}

/// A server that a failed test must not leave running.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn echo(device: &str) {
    let (rig, options) = (Rig::with_example("echo"), "--block 4 --arg u32:0 --arg u32:2");
    Outcome::of(&mut command(&rig, device, options))
        .fails(1, &["--allow sockets", "cannot listen"]);

    let mut command = command(&rig, device, &format!("{options} --allow sockets"));
    let mut server =
        Running(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let mut line = String::new();
    BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    let port: u16 = line.strip_prefix("listening on 127.0.0.1:").unwrap().trim().parse().unwrap();
    let connections = [b"first".to_vec(), b"second ".repeat(1000)].map(|message| {
        let connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        (connection, message)
    });
    // The later one is served while the earlier is idle.
    for (mut connection, message) in connections.into_iter().rev() {
        let mut echo = Vec::new();
        connection.write_all(&message).unwrap();
        connection.shutdown(Shutdown::Write).unwrap();
        connection.read_to_end(&mut echo).unwrap();
        assert!(echo == message);
    }
    let stderr = std::io::read_to_string(server.0.stderr.take().unwrap()).unwrap();
    assert_eq!((server.0.wait().unwrap().code(), &*stderr), (Some(0), ""));
}

#[test]
fn hello_prints_a_file_of_a_granted_folder() {
    SIMULATOR.into_iter().for_each(hello);
}

#[test]
fn grep_lists_in_one_launch_and_searches_in_the_next() {
    SIMULATOR.into_iter().for_each(grep);
}

#[test]
fn echo_serves_real_connections() {
    SIMULATOR.into_iter().for_each(echo);
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_does_the_same() {
    for example in [hello, grep, echo] {
        example("--device cuda --timeout 20");
    }
}
