//! LLVM libc's opcodes.

use super::Message::{Packet, Stream};
use super::Step::{Choice, Client, Server};
use super::{Field, Number, PortOpcode, Role, Step};
use crate::Permission;

/// In a handle's low two bits, these name a standard stream and make the other bits meaningless.
/// The server's own handles are non-zero multiples of 4.
#[allow(missing_docs)]
pub mod tag {
    pub const MASK: u64 = 3;
    pub const STDIN: u64 = 1;
    pub const STDOUT: u64 = 2;
    pub const STDERR: u64 = 3;
}

const CLIENT_HANDLE: Step = Client(Packet(&[Field::new("handle", 0, Role::Handle)]));
const CLIENT_BYTES: Step = Client(Stream("bytes", Role::Bytes));
const SERVER_WRITTEN: Step = Server(Packet(&[Field::new("written", 0, Role::Length)]));
const CLIENT_COUNTS: Step = Client(Packet(&[Field::new("client", 0, Role::Value)]));
const SERVER_COUNTS: Step = Server(Packet(&[Field::new("server", 0, Role::Value)]));

/// Does nothing. The client does not wait for it.
pub static NOOP: PortOpcode = PortOpcode::new("NOOP", Number::Libc(0), &[Client(Packet(&[]))]);

/// Ends the program with the lowest lane's status. The first round shows that a server listens.
pub static EXIT: PortOpcode = PortOpcode::new(
    "EXIT",
    Number::Libc(1),
    &[
        Client(Packet(&[])),
        Server(Packet(&[])),
        Client(Packet(&[Field::new("status", 0, Role::Int)])),
    ],
);

/// Writes each lane's bytes to standard output.
pub static WRITE_TO_STDOUT: PortOpcode =
    PortOpcode::new("WRITE_TO_STDOUT", Number::Libc(2), &[CLIENT_BYTES, SERVER_WRITTEN]);

/// Writes each lane's bytes to standard error.
pub static WRITE_TO_STDERR: PortOpcode =
    PortOpcode::new("WRITE_TO_STDERR", Number::Libc(3), &[CLIENT_BYTES, SERVER_WRITTEN]);

/// Writes each lane's bytes to its stream.
pub static WRITE_TO_STREAM: PortOpcode = PortOpcode::new(
    "WRITE_TO_STREAM",
    Number::Libc(4),
    &[CLIENT_HANDLE, CLIENT_BYTES, SERVER_WRITTEN],
)
.needs(Permission::Files);

/// `puts`: writes each lane's bytes and a newline, which is counted, to standard output.
pub static WRITE_TO_STDOUT_NEWLINE: PortOpcode =
    PortOpcode::new("WRITE_TO_STDOUT_NEWLINE", Number::Libc(5), &[CLIENT_BYTES, SERVER_WRITTEN]);

/// `fread`: reads up to `size` bytes for each lane.
pub static READ_FROM_STREAM: PortOpcode = PortOpcode::new(
    "READ_FROM_STREAM",
    Number::Libc(6),
    &[
        Client(Packet(&[
            Field::new("size", 0, Role::Length),
            Field::new("handle", 1, Role::Handle),
        ])),
        Server(Stream("bytes", Role::Bytes)),
        Server(Packet(&[Field::new("count", 0, Role::Length)])),
    ],
)
.needs(Permission::Files);

/// `fopen`.
pub static OPEN_FILE: PortOpcode = PortOpcode::new(
    "OPEN_FILE",
    Number::Libc(8),
    &[
        Client(Stream("path", Role::Path)),
        Client(Packet(&[Field::new("mode", 0, Role::Text)])),
        Server(Packet(&[Field::new("handle", 0, Role::NewHandle)])),
    ],
)
.needs(Permission::Files);

/// `fclose`.
pub static CLOSE_FILE: PortOpcode = PortOpcode::new(
    "CLOSE_FILE",
    Number::Libc(9),
    &[CLIENT_HANDLE, Server(Packet(&[Field::new("result", 0, Role::Status)]))],
)
.needs(Permission::Files);

/// Does nothing. Releases from 22 on do not have it.
pub static TEST_NOOP: PortOpcode =
    PortOpcode::new("TEST_NOOP", Number::Test(0), &[Client(Packet(&[]))]);

/// Answers each lane's value plus one.
pub static TEST_INCREMENT: PortOpcode = PortOpcode::new(
    "TEST_INCREMENT",
    Number::Test(1),
    &[
        Client(Packet(&[Field::new("value", 0, Role::Value)])),
        Server(Packet(&[Field::new("result", 0, Role::Value)])),
    ],
);

/// Counts to 9 through every order of sends and receives. The server sends the last value that it
/// saw plus one, from one counter for all lanes.
pub static TEST_INTERFACE: PortOpcode = PortOpcode::new(
    "TEST_INTERFACE",
    Number::Test(2),
    &[
        Client(Packet(&[Field::new("client_ends", 0, Role::Value)])),
        CLIENT_COUNTS,
        SERVER_COUNTS,
        CLIENT_COUNTS,
        SERVER_COUNTS,
        CLIENT_COUNTS,
        CLIENT_COUNTS,
        SERVER_COUNTS,
        SERVER_COUNTS,
        Choice { on: "client_ends", set: &[CLIENT_COUNTS], clear: &[SERVER_COUNTS] },
    ],
);

/// Echoes each lane's bytes.
pub static TEST_STREAM: PortOpcode = PortOpcode::new(
    "TEST_STREAM",
    Number::Test(3),
    &[CLIENT_BYTES, Server(Stream("echo", Role::Bytes))],
);
