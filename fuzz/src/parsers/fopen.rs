//! OPEN_FILE does with a mode what glibc's `fopen` does.

#![allow(unsafe_code)]

#[path = "../../../protocol/server/tests/serving/port_call.rs"]
mod port_call;

use std::ffi::{CStr, CString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use warpcall_server::ManualServer;
use warpcall_wire::ports::{Packet, opcodes};

use super::fixture::Fixture;
use port_call::{call, first_word, words};

/// How many bytes were read and then written, one of each having been asked for, if it opened.
type Moved = Option<[i64; 2]>;

pub fn check(input: &[u8]) {
    let (exists, mode): (bool, &[u8]) = crate::structured(input);
    let mode = mode.split(|&byte| byte == 0).next().unwrap_or_default();
    let mode = CString::new(&mode[..mode.len().min(Packet::BYTES - 1)]).expect("it has no NUL");
    let (fixture, mut server) = Fixture::start().expect("the server starts");
    let [ours, theirs] = ["ours", "theirs"].map(|name| fixture.folder.path().join(name));
    if exists {
        fs::write(&ours, "old").and_then(|()| fs::write(&theirs, "old")).expect("it is writable");
    }

    let moved = by_server(&fixture, &mut server, &mode);
    // After a comma glibc's versions differ, and `,ccs=` would have it load a library.
    if !mode.to_bytes().contains(&b',') {
        let expected = by_glibc(&theirs, &mode);
        assert_eq!((moved, fs::read(ours).ok()), (expected, fs::read(theirs).ok()), "{mode:?}");
    }
}

fn by_server(fixture: &Fixture, server: &mut ManualServer, mode: &CStr) -> Moved {
    let mut result_of = |opcode, messages: &[&[u8]]| {
        first_word(call(fixture, server, opcode, messages).last().expect("each has an answer"))
    };
    let handle = result_of(&opcodes::OPEN_FILE, &[b"ours\0", mode.to_bytes()]);
    (handle != 0).then(|| {
        let read = result_of(&opcodes::READ_FROM_STREAM, &[&words(&[1, handle])]);
        [read, result_of(&opcodes::WRITE_TO_STREAM, &[&words(&[handle]), b"!"])]
    })
}

fn by_glibc(path: &Path, mode: &CStr) -> Moved {
    let path = CString::new(path.as_os_str().as_bytes()).expect("it has no NUL");
    // SAFETY: both are C strings, each buffer has the one byte, and the stream is closed last.
    unsafe {
        let file = libc::fopen(path.as_ptr(), mode.as_ptr());
        (!file.is_null()).then(|| {
            let read = libc::fread([0_u8].as_mut_ptr().cast(), 1, 1, file);
            // C requires a seek between reading and writing.
            libc::fseek(file, 0, libc::SEEK_CUR);
            let written = libc::fwrite(b"!".as_ptr().cast(), 1, 1, file);
            libc::fclose(file);
            [read as i64, written as i64]
        })
    }
}
