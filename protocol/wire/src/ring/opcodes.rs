//! The ring's standard opcodes. `docs/ring.md` has their answers in full.

use super::Scalar::{Address, Length, LengthInOut, Output, PayloadStart, Value};
use super::TargetKind::{Handle, HandleOrSocket, Path, PathOrHandle, Socket, Text};
use super::{Data, Data2, Reply, RingOpcode, STAT_BYTES, TargetKind};
use crate::Permission::{Commands, Files, HostMemory, Libraries, Sockets};

/// Linux's flags for SEND and RECV.
#[allow(missing_docs)]
pub mod flag {
    pub const PEEK: i64 = 0x2;
    pub const DONT_WAIT: i64 = 0x40;
    pub const WAIT_ALL: i64 = 0x100;
    pub const NO_SIGNAL: i64 = 0x4000;
    pub const MORE: i64 = 0x8000;
}

/// One that takes a handle needs no permission for that. A path needs `Files` wherever it is used.
const fn on(target: TargetKind, name: &'static str, number: u32) -> RingOpcode {
    let opcode = RingOpcode::new(name, number).with_target(target);
    if matches!(target, Path) { opcode.needs(Files) } else { opcode }
}

macro_rules! declare {
    ($($(#[$doc:meta])+ $name:ident = $number:literal on $target:expr $(, $method:ident($value:expr))*;)+) => {
        $($(#[$doc])+ pub static $name: RingOpcode = on($target, stringify!($name), $number)$(.$method($value))*;)+

        /// Every standard opcode, in order of number.
        pub static ALL: &[&RingOpcode] = &[$(&$name),+];
    };
}

declare! {
    /// Reads up to `count` bytes from `offset`, compressed as asked.
    READ = 1 on PathOrHandle, with_offset(Length), with_data(Data::StreamedResult);
    /// Writes at `offset`, creating the file and never truncating it. A negative offset lies
    /// `-1 - offset` bytes past the end, so -1 appends.
    WRITE = 2 on PathOrHandle, with_offset(Value), with_data(Data::Payload);
    /// Creates or empties a file and writes the payload. Given a handle, it writes at that
    /// handle's position and empties nothing.
    CREATE = 3 on PathOrHandle, with_data(Data::Payload);
    /// Removes a file or an empty folder.
    DELETE = 4 on Path;
    /// Sets an existing file's length to `count`.
    TRUNCATE = 5 on Path, with_count(Length);
    /// Listens on the TCP port in `offset`, or on any if that is 0, and says which.
    LISTEN = 6 on TargetKind::None, needs(Sockets), with_offset(LengthInOut), with_reply(Reply::Socket);
    /// Takes a connection. Unless `count` is 0 it also receives, with `offset` as flags.
    ACCEPT = 7 on Socket, with_offset(Value), with_count(Length), with_data2(Data2::Counted),
        with_reply(Reply::Socket);
    /// Closes a handle or a socket.
    CLOSE = 8 on HandleOrSocket;
    /// Opens a file. `offset` is the mode: 0 read, 1 read and write, 2 replace, 3 and up append.
    OPEN = 9 on Path, with_offset(Length), with_data(Data::NewHandle);
    /// Waits until a file is on its disk.
    FSYNC = 10 on PathOrHandle;
    /// Sends the payload, with `offset` as flags. A non-zero `progress` then closes the socket.
    SEND = 11 on Socket, with_offset(Value), with_data(Data::Payload);
    /// Receives, with `offset` as flags. The peer's address goes to `data2`.
    RECV = 12 on Socket, with_offset(Value), with_data(Data::Result), with_data2(Data2::Range);
    /// Tells the microseconds since 1970.
    TIMENOW = 13 on TargetKind::None, with_offset(Output), with_count(Value), with_data(Data::Fixed(8));
    /// Completes after `offset` microseconds.
    TIMEOUT = 14 on TargetKind::None, with_offset(Length);
    /// Moves the server's working folder.
    CD = 15 on Path, with_reply(Reply::Code);
    /// Lists a folder in sorted order, after the first `offset` entries.
    LS = 16 on Path, with_offset(LengthInOut), with_count(LengthInOut), with_data(Data::Result);
    /// Removes an empty folder.
    RMDIR = 17 on Path, with_reply(Reply::Code);
    /// Connects to the TCP port in `offset` at a numeric address.
    CONNECT = 24 on Text, needs(Sockets), with_offset(Length), with_reply(Reply::Socket);
    /// Tells the server's working folder.
    GETCWD = 25 on TargetKind::None, needs(Files), with_data(Data::Result);
    /// Describes a file, or with an `offset` of 1 a link itself.
    STAT = 26 on Path, with_offset(Value), with_count(Length), with_data(Data::Fixed(STAT_BYTES as u32));
    /// Moves a file to the path in the payload.
    MOVE = 27 on Path, with_data(Data::Payload), with_reply(Reply::Code);
    /// Copies a file to the path in the payload, which must not exist. The code is an errno.
    COPY = 28 on Path, with_data(Data::Payload), with_reply(Reply::Code);
    /// Copies part of a file. The payload is an i64 start, an i64 length and the path of a file,
    /// which is written at `offset` as by [`WRITE`].
    COPY_RANGE = 29 on PathOrHandle, with_offset(Value), with_count(LengthInOut),
        with_data(Data::Payload), with_reply(Reply::Done);
    /// Makes a folder.
    MKDIR = 30 on Path, with_reply(Reply::Code);
    /// Runs a shell command. The code is its wait status.
    RUN_CMD = 31 on Text, needs(Commands), with_reply(Reply::Code);
    /// Ends the program, with `offset` as its exit code.
    EXIT = 32 on TargetKind::None, with_offset(Value);
    /// Starts a shell command. `offset` is 0 to read its output, or 1 to write its input.
    POPEN = 33 on Text, needs(Commands), with_offset(Length), with_data(Data::NewHandle);
    /// Closes a command's pipe and waits for it. The code is its wait status.
    PCLOSE = 34 on Handle, with_reply(Reply::Code);
    /// Launches the named kernel with the payload, if the embedder has a handler for that.
    RUNSPV = 35 on Text, with_data(Data::Payload), with_reply(Reply::Code);
    /// Makes a folder the server's root.
    CHROOT = 36 on Path, with_reply(Reply::Code);
    /// Gives up, for good, every permission whose [bit](crate::Permission::bit) `offset` lacks.
    SECCOMP = 37 on TargetKind::None, with_offset(Value);
    /// Loads a library.
    DLOPEN = 38 on Text, needs(Libraries), with_data(Data::NewAddress);
    /// Calls the named function of the library in `offset`, from the payload to `data2`.
    DLCALL = 39 on Text, needs(Libraries), with_offset(Address), with_data(Data::Payload),
        with_data2(Data2::Range), with_reply(Reply::Done);
    /// Unloads the library in `offset`.
    DLCLOSE = 40 on TargetKind::None, with_offset(Address);
    /// Reads a line of up to `count` bytes at a handle's position.
    READLINE = 41 on Handle, with_count(LengthInOut), with_data(Data::Result);
    /// Allocates `count` bytes of host memory.
    MALLOC = 42 on TargetKind::None, needs(HostMemory), with_count(Length), with_data(Data::NewAddress);
    /// Reads host memory at `offset`.
    MEMREAD = 43 on TargetKind::None, needs(HostMemory), with_offset(Address), with_data(Data::Result);
    /// Writes host memory at `offset`.
    MEMWRITE = 44 on TargetKind::None, needs(HostMemory), with_offset(Address), with_data(Data::Payload);
    /// Frees the host memory at `offset`.
    MEMFREE = 45 on TargetKind::None, needs(HostMemory), with_offset(Address), with_reply(Reply::Done);
    /// Does nothing.
    NOP = 250 on TargetKind::None;
    /// Copies `count` bytes from `offset` in the up heap to the down heap.
    PINGPONG = 251 on TargetKind::None, with_offset(PayloadStart), with_data(Data::Result);
}
