//! LLVM libc's opcodes, and one of warpcall's own.

use super::Message::{Packet, Stream};
use super::Number::{Fixed, Libc, Offload, Test};
use super::Step::{Choice, Client, Repeat, Server};
use super::{Field, PortOpcode, Role, Step};
use crate::Permission::{Commands, Files, HostCalls};

/// In a handle's low two bits, these name a standard stream and make the other bits meaningless.
/// The server's own handles are non-zero multiples of 4.
#[allow(missing_docs)]
pub mod tag {
    pub const MASK: u64 = 3;
    pub const STDIN: u64 = 1;
    pub const STDOUT: u64 = 2;
    pub const STDERR: u64 = 3;
}

/// One side's packet: for each field its word, its name and its role.
macro_rules! packet {
    ($side:ident $(, $word:literal $name:literal $role:ident)*) => {
        $side(Packet(&[$(Field::new($name, $word, Role::$role)),*]))
    };
}

const CLIENT_HANDLE: Step = packet!(Client, 0 "handle" Handle);
const CLIENT_BYTES: Step = Client(Stream("bytes", Role::Bytes));
const CLIENT_PATH: Step = Client(Stream("path", Role::Path));
const CLIENT_COUNTS: Step = packet!(Client, 0 "client" Value);
const SERVER_COUNTS: Step = packet!(Server, 0 "server" Value);
const SERVER_WRITTEN: Step = packet!(Server, 0 "written" Length);
const SERVER_STATUS: Step = packet!(Server, 0 "result" Status);
const SERVER_INT: Step = packet!(Server, 0 "result" Int);
const SERVER_OUTCOME: Step = packet!(Server, 0 "result" Outcome);
const CALLS_HOST: &[Step] = &[CLIENT_BYTES, packet!(Client, 0 "function" Value), SERVER_OUTCOME];

const FORMAT: Step = Client(Stream("format", Role::String));
const ARGUMENT_BYTES: Step = packet!(Server, 0 "argument_bytes" Length);
const ARGUMENTS: Step = Client(Stream("arguments", Role::Bytes));
const STRINGS: Step = Repeat {
    first: &[packet!(Server, 0 "written" Int, 1 "pointer" Pointer)],
    while_set: "pointer",
    then: &[Client(Stream("string", Role::Pointee))],
};
const PRINTS: &[Step] = &[FORMAT, ARGUMENT_BYTES, ARGUMENTS, STRINGS];
const PRINTS_TO_STREAM: &[Step] = &[CLIENT_HANDLE, FORMAT, ARGUMENT_BYTES, ARGUMENTS, STRINGS];

macro_rules! declare {
    ($($(#[$doc:meta])+ $name:ident = $number:expr, $exchange:expr $(, needs $permission:expr)?;)+) => {
        $($(#[$doc])+
        pub static $name: PortOpcode =
            PortOpcode::new(stringify!($name), $number, $exchange)$(.needs($permission))?;)+

        /// Every standard opcode.
        pub static ALL: &[&PortOpcode] = &[$(&$name),+];
    };
}

declare! {
    /// Does nothing. The client does not wait for it.
    NOOP = Libc(0), &[packet!(Client)];
    /// `exit`, with the lowest lane's status. The first round shows that a server listens.
    EXIT = Libc(1), &[packet!(Client), packet!(Server), packet!(Client, 0 "status" Int)];
    /// Writes each lane's bytes to standard output.
    WRITE_TO_STDOUT = Libc(2), &[CLIENT_BYTES, SERVER_WRITTEN];
    /// Writes each lane's bytes to standard error.
    WRITE_TO_STDERR = Libc(3), &[CLIENT_BYTES, SERVER_WRITTEN];
    /// `fwrite`.
    WRITE_TO_STREAM = Libc(4), &[CLIENT_HANDLE, CLIENT_BYTES, SERVER_WRITTEN];
    /// `puts`: writes each lane's bytes and a newline, which is counted, to standard output.
    WRITE_TO_STDOUT_NEWLINE = Libc(5), &[CLIENT_BYTES, SERVER_WRITTEN];
    /// `fread`: reads up to `size` bytes for each lane.
    READ_FROM_STREAM = Libc(6), &[
        packet!(Client, 0 "size" Length, 1 "handle" Handle),
        Server(Stream("bytes", Role::Bytes)),
        packet!(Server, 0 "count" Length),
    ];
    /// `fgets`. The line comes with its NUL, and is empty at the end or on an error.
    READ_FGETS = Libc(7), &[
        packet!(Client, 0 "capacity" Int, 1 "handle" Handle),
        Server(Stream("line", Role::String)),
    ];
    /// `fopen`.
    OPEN_FILE = Libc(8), &[
        CLIENT_PATH,
        packet!(Client, 0 "mode" Text),
        packet!(Server, 0 "handle" NewHandle),
    ], needs Files;
    /// `fclose`.
    CLOSE_FILE = Libc(9), &[CLIENT_HANDLE, SERVER_STATUS];
    /// Allocates device memory, from the heap that the embedder gave the server.
    MALLOC = Libc(10), &[packet!(Client, 0 "size" Length), packet!(Server, 0 "address" NewAddress)];
    /// Frees device memory. The client does not wait for it.
    FREE = Libc(11), &[packet!(Client, 0 "address" Address)];
    /// Calls a function that the embedder registered, once for each lane.
    HOST_CALL = Libc(12), CALLS_HOST, needs HostCalls;
    /// `abort`.
    ABORT = Libc(13), &[packet!(Client), packet!(Server), packet!(Client)];
    /// `feof`.
    FEOF = Libc(14), &[CLIENT_HANDLE, SERVER_INT];
    /// `ferror`.
    FERROR = Libc(15), &[CLIENT_HANDLE, SERVER_INT];
    /// `clearerr`.
    CLEARERR = Libc(16), &[CLIENT_HANDLE, packet!(Server)];
    /// `fseek`.
    FSEEK = Libc(17), &[
        packet!(Client, 0 "handle" Handle, 1 "offset" Value, 2 "whence" Int),
        SERVER_STATUS,
    ];
    /// `ftell`.
    FTELL = Libc(18), &[CLIENT_HANDLE, SERVER_OUTCOME];
    /// `fflush`. A handle of 0 means every stream.
    FFLUSH = Libc(19), &[CLIENT_HANDLE, SERVER_STATUS];
    /// `ungetc`.
    UNGETC = Libc(20), &[packet!(Client, 0 "character" Int, 1 "handle" Handle), SERVER_INT];
    /// `printf`, with each argument aligned to its size.
    PRINTF_TO_STDOUT = Libc(21), PRINTS;
    /// The same, to standard error.
    PRINTF_TO_STDERR = Libc(22), PRINTS;
    /// `fprintf`, with each argument aligned to its size.
    PRINTF_TO_STREAM = Libc(23), PRINTS_TO_STREAM;
    /// `printf`, with no padding between the arguments.
    PRINTF_TO_STDOUT_PACKED = Libc(24), PRINTS;
    /// The same, to standard error.
    PRINTF_TO_STDERR_PACKED = Libc(25), PRINTS;
    /// `fprintf`, with no padding between the arguments.
    PRINTF_TO_STREAM_PACKED = Libc(26), PRINTS_TO_STREAM;
    /// `remove`.
    REMOVE = Libc(27), &[CLIENT_PATH, SERVER_STATUS], needs Files;
    /// `rename`.
    RENAME = Libc(28), &[CLIENT_PATH, Client(Stream("new_path", Role::Path)), SERVER_STATUS],
        needs Files;
    /// `system`. The result is a wait status.
    SYSTEM = Libc(29), &[Client(Stream("command", Role::String)), SERVER_INT], needs Commands;
    /// The offload runtime's [`HOST_CALL`].
    OFFLOAD_HOST_CALL = Offload(0), CALLS_HOST, needs HostCalls;
    /// warpcall's `fprintf` in one round trip, from an [inline record](super::printf::Inline).
    PRINTF_INLINE = Fixed(0x7770), &[
        Client(Stream("record", Role::Bytes)),
        packet!(Server, 0 "written" Int),
    ];
    /// Does nothing. Releases from 22 on do not have it.
    TEST_NOOP = Test(0), &[packet!(Client)];
    /// Answers each lane's value plus one.
    TEST_INCREMENT = Test(1), &[packet!(Client, 0 "value" Value), packet!(Server, 0 "result" Value)];
    /// Counts to 9 through every order of sends and receives. The server sends the last value that
    /// it saw plus one, from one counter for all lanes.
    TEST_INTERFACE = Test(2), &[
        packet!(Client, 0 "client_ends" Value),
        CLIENT_COUNTS,
        SERVER_COUNTS,
        CLIENT_COUNTS,
        SERVER_COUNTS,
        CLIENT_COUNTS,
        CLIENT_COUNTS,
        SERVER_COUNTS,
        SERVER_COUNTS,
        Choice { on: "client_ends", set: &[CLIENT_COUNTS], clear: &[SERVER_COUNTS] },
    ];
    /// Echoes each lane's bytes.
    TEST_STREAM = Test(3), &[CLIENT_BYTES, Server(Stream("echo", Role::Bytes))];
}

/// printf as the clients from before release 19 play it. They take the server's size packet for the
/// acknowledgement between their two streams, so the server needs no handler for these.
#[allow(missing_docs)]
pub mod pre_19 {
    use super::{ARGUMENTS, CLIENT_HANDLE, FORMAT, Libc, PortOpcode, STRINGS};

    pub static PRINTF_TO_STDOUT: PortOpcode =
        PortOpcode::new("PRINTF_TO_STDOUT (pre-19)", Libc(21), &[FORMAT, ARGUMENTS, STRINGS]);
    pub static PRINTF_TO_STDERR: PortOpcode =
        PortOpcode::new("PRINTF_TO_STDERR (pre-19)", Libc(22), &[FORMAT, ARGUMENTS, STRINGS]);
    pub static PRINTF_TO_STREAM: PortOpcode = PortOpcode::new(
        "PRINTF_TO_STREAM (pre-19)",
        Libc(23),
        &[CLIENT_HANDLE, FORMAT, ARGUMENTS, STRINGS],
    );
}
