//! Any sequence of stream calls gives what glibc's stdio gives.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use proptest::prelude::*;
use warpcall_server::ManualServer;
use warpcall_wire::ports::{PortOpcode, opcodes};

use crate::fixture::Fixture;
use crate::port_call::{call, first_word, words};

#[derive(Clone, Debug)]
enum Op {
    Read(usize),
    Line(i32),
    Write(Vec<u8>),
    Seek(i64, i32),
    PushBack(i32),
    Flush,
    Clear,
}

/// A call's result and the bytes that it read.
type Outcome = (i64, Vec<u8>);
/// `ftell`, `feof` and `ferror`.
type State = (i64, bool, bool);

struct Glibc(*mut libc::FILE);

impl Glibc {
    fn open(path: &Path, mode: &str) -> Option<Self> {
        let [path, mode] =
            [path.as_os_str().as_bytes(), mode.as_bytes()].map(|text| CString::new(text).unwrap());
        // SAFETY: both are C strings.
        let file = unsafe { libc::fopen(path.as_ptr(), mode.as_ptr()) };
        (!file.is_null()).then(|| Self(file))
    }

    fn apply(&self, op: &Op) -> Outcome {
        // A hole in the file puts NULs in a line, so its end is the last one in this.
        let mut buffer = [1_u8; 256];
        let into = buffer.as_mut_ptr();
        // SAFETY: the stream is open, and no length is over the buffer's.
        unsafe {
            match *op {
                Op::Read(size) => {
                    let count = libc::fread(into.cast(), 1, size, self.0);
                    (count as i64, buffer[..count].to_vec())
                }
                Op::Line(capacity) if libc::fgets(into.cast(), capacity, self.0).is_null() => {
                    (0, Vec::new())
                }
                Op::Line(_) => {
                    (0, buffer[..=buffer.iter().rposition(|&byte| byte == 0).unwrap()].to_vec())
                }
                Op::Write(ref bytes) => {
                    (libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.0) as i64, Vec::new())
                }
                Op::Seek(offset, whence) => {
                    (libc::fseek(self.0, offset, whence).into(), Vec::new())
                }
                Op::PushBack(character) => (libc::ungetc(character, self.0).into(), Vec::new()),
                Op::Flush => (libc::fflush(self.0).into(), Vec::new()),
                Op::Clear => (libc::clearerr(self.0), (0, Vec::new())).1,
            }
        }
    }

    fn state(&self) -> State {
        // SAFETY: the stream is open.
        unsafe { (libc::ftell(self.0), libc::feof(self.0) != 0, libc::ferror(self.0) != 0) }
    }
}

impl Drop for Glibc {
    fn drop(&mut self) {
        // SAFETY: the stream is open, and is not used again.
        unsafe { libc::fclose(self.0) };
    }
}

struct Ours {
    fixture: Fixture,
    server: ManualServer,
    handle: i64,
}

impl Ours {
    fn call(&mut self, opcode: &PortOpcode, messages: &[&[u8]]) -> Vec<Vec<u8>> {
        call(&self.fixture, &mut self.server, opcode, messages)
    }

    fn result(&mut self, opcode: &PortOpcode, arguments: &[i64]) -> i64 {
        first_word(&self.call(opcode, &[&words(arguments)])[0])
    }

    fn apply(&mut self, op: &Op) -> Outcome {
        let handle = self.handle;
        let result = match *op {
            Op::Read(size) => {
                let mut replies =
                    self.call(&opcodes::READ_FROM_STREAM, &[&words(&[size as i64, handle])]);
                return (first_word(&replies[1]), replies.remove(0));
            }
            Op::Line(capacity) => {
                return (
                    0,
                    self.call(&opcodes::READ_FGETS, &[&words(&[capacity.into(), handle])])
                        .remove(0),
                );
            }
            Op::Write(ref bytes) => {
                first_word(&self.call(&opcodes::WRITE_TO_STREAM, &[&words(&[handle]), bytes])[0])
            }
            Op::Seek(offset, whence) => {
                self.result(&opcodes::FSEEK, &[handle, offset, whence.into()])
            }
            Op::PushBack(character) => self.result(&opcodes::UNGETC, &[character.into(), handle]),
            Op::Flush => self.result(&opcodes::FFLUSH, &[handle]),
            Op::Clear => self.result(&opcodes::CLEARERR, &[handle]),
        };
        (result, Vec::new())
    }

    fn state(&mut self) -> State {
        let [position, ended, failed] = [&opcodes::FTELL, &opcodes::FEOF, &opcodes::FERROR]
            .map(|opcode| self.result(opcode, &[self.handle]));
        (position, ended != 0, failed != 0)
    }
}

fn text() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(prop::sample::select(b"abcdefg\xff\n\n".to_vec()), 0..70)
}

fn op() -> impl Strategy<Value = Op> {
    prop_oneof![
        3 => (0..40_usize).prop_map(Op::Read),
        3 => (1..20).prop_map(Op::Line),
        3 => text().prop_map(Op::Write),
        3 => (-30..60_i64, 0..3).prop_map(|(offset, whence)| Op::Seek(offset, whence)),
        3 => prop::sample::select(vec![-1, -2, 10, 97, 0x141]).prop_map(Op::PushBack),
        1 => Just(Op::Flush),
        1 => Just(Op::Clear),
    ]
}

/// The steps that keep `op` within what C defines, or none if it cannot be.
fn defined(
    op: &Op,
    mode: &str,
    position: i64,
    pushed_back: bool,
    last_wrote: &mut Option<bool>,
) -> Vec<Op> {
    let writes = match op {
        // It must be readable, and C gives no position before the start.
        Op::PushBack(_) if position == 0 || !(mode.starts_with('r') || mode.contains('+')) => {
            return Vec::new();
        }
        // What these two do with pushed-back bytes has changed between glibc's versions, as has a
        // seek that fails. The conformance cases hold them to POSIX.
        Op::Flush if pushed_back => return Vec::new(),
        Op::Seek(..=-1, _) if pushed_back => return vec![Op::Seek(position, 0), op.clone()],
        Op::Write(_) => true,
        Op::Read(_) | Op::Line(_) | Op::PushBack(_) => false,
        _ => return vec![op.clone()],
    };
    // A change of direction needs a seek.
    let turns = last_wrote.replace(writes) == Some(!writes);
    turns.then_some(Op::Seek(position, 0)).into_iter().chain([op.clone()]).collect()
}

#[test]
fn only_the_first_seven_letters_of_a_mode_count() {
    let (fixture, builder) = Fixture::new();
    let path = fixture.folder.path().join("taken");
    fs::write(&path, "").unwrap();
    let mut ours = Ours { fixture, server: builder.manual().unwrap(), handle: 0 };
    for (mode, opens) in [("wbbbbbx", false), ("wbbbbbbx", true)] {
        let handle = first_word(&ours.call(&opcodes::OPEN_FILE, &[b"taken\0", mode.as_bytes()])[0]);
        assert_eq!((handle != 0, Glibc::open(&path, mode).is_some()), (opens, opens), "{mode}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 600, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn streams_behave_as_glibcs_do(
        content in prop::option::weighted(0.9, text()),
        mode in prop::sample::select(vec!["r", "w", "a", "r+", "w+", "a+", "rb+", "wx", "w+x", "ax"]),
        ops in prop::collection::vec(op(), 0..30),
    ) {
        let (fixture, builder) = Fixture::new();
        let paths = ["ours", "theirs"].map(|name| fixture.folder.path().join(name));
        if let Some(content) = &content {
            paths.iter().for_each(|path| fs::write(path, content).unwrap());
        }
        let mut ours = Ours { fixture, server: builder.manual().unwrap(), handle: 0 };
        ours.handle = first_word(&ours.call(&opcodes::OPEN_FILE, &[b"ours\0", mode.as_bytes()])[0]);
        let theirs = Glibc::open(&paths[1], mode);
        prop_assert_eq!(ours.handle != 0, theirs.is_some());
        if let Some(theirs) = theirs {
            let (mut last_wrote, mut pushed_back) = (None, false);
            for op in &ops {
                for step in defined(op, mode, theirs.state().0, pushed_back, &mut last_wrote) {
                    let outcome = theirs.apply(&step);
                    prop_assert_eq!(&ours.apply(&step), &outcome, "{:?}", step);
                    prop_assert_eq!(ours.state(), theirs.state(), "after {:?}", step);
                    match step {
                        Op::PushBack(_) => pushed_back = true,
                        Op::Seek(..) if outcome.0 == 0 => pushed_back = false,
                        _ => {}
                    }
                }
            }
        }
        prop_assert_eq!(fs::read(&paths[0]).ok(), fs::read(&paths[1]).ok());
    }
}
