//! Generators and properties for the standard opcodes, through the same interface as a user's.

use std::sync::Arc;

use warpcall_wire::ports::opcodes as port;
use warpcall_wire::ports::printf::{Format, Inline, Packing};
use warpcall_wire::ring::opcodes::{self as ring, flag};

use crate::case::field;
use crate::{Draw, Exchanged, Suite, Talk, Value};

pub(crate) fn describe(suite: Suite) -> Suite {
    let mut suite = state_properties(help_ports(help_ring(suite)));
    // The standard handlers must cope with anything, so now and then the roles alone decide.
    for (_, generator) in &mut suite.generators {
        let usual = generator.clone();
        *generator = Arc::new(move |draw| if draw.once_in(8) { Talk::new() } else { usual(draw) });
    }
    suite
}

fn send_one_of(name: &'static str, options: &'static [&str]) -> impl Fn(&mut Draw) -> Talk {
    move |draw| Talk::new().send(name, draw.one_of(options))
}

fn help_ring(suite: Suite) -> Suite {
    let tcp_port =
        |draw: &mut Draw| Talk::new().send("offset", draw.one_of(&[7000, 7000, 7001, 0]));
    let flags = |draw: &mut Draw| {
        let flags = [0, 0, flag::PEEK, flag::DONT_WAIT, flag::WAIT_ALL, flag::MORE];
        Talk::new().send("offset", draw.one_of(&flags) | draw.one_of(&flags))
    };
    let second_path = |draw: &mut Draw| Talk::new().send("payload", draw.path());
    suite
        .generator(&ring::OPEN, |draw| Talk::new().send("offset", draw.within(0..=3)))
        .generator(&ring::POPEN, |draw| Talk::new().send("offset", draw.within(0..=1)))
        .generator(&ring::LISTEN, tcp_port)
        .generator(&ring::CONNECT, move |draw| {
            tcp_port(draw).send("text", draw.one_of(&["127.0.0.1", "127.0.0.1", "::1"]))
        })
        .generator(&ring::ACCEPT, flags)
        .generator(&ring::SEND, flags)
        .generator(&ring::RECV, flags)
        .generator(&ring::MOVE, second_path)
        .generator(&ring::COPY, second_path)
        .generator(&ring::COPY_RANGE, |draw| {
            let range = [draw.length(), draw.length()].map(i64::to_le_bytes);
            Talk::new().send("payload", [range.as_flattened(), &draw.path()].concat())
        })
        .generator(&ring::DLOPEN, send_one_of("text", &["library.so", "./library.so"]))
        .generator(&ring::DLCALL, send_one_of("text", &["copy"]))
}

fn print(draw: &mut Draw, packing: Packing) -> Talk {
    const PARTS: [&[&str]; 6] = [
        &["%", "%", "text %"],
        &["", "", "-", "+", " ", "#", "0", "-0#"],
        &["", "", "7", "*", "70000"],
        &["", "", ".", ".3", ".*"],
        &["", "", "", "hh", "h", "l", "ll", "z", "L"],
        &["s", "s", "s", "d", "u", "x", "c", "p", "f", "e", "g", "a", "n", "%", "?"],
    ];
    let parts = PARTS.iter().cycle().take(PARTS.len() * (1 + draw.below(4)));
    let format: String = parts.map(|options| draw.one_of(options)).collect();
    let argument_bytes = Format::new(format.as_bytes(), packing).argument_bytes();
    let words = (0..argument_bytes.div_ceil(8)).flat_map(|_| draw.number().to_le_bytes());
    let arguments: Vec<u8> = words.take(argument_bytes).collect();
    Talk::new().send("format", format).send("arguments", arguments)
}

fn print_inline(draw: &mut Draw) -> Talk {
    let talk = print(draw, Packing::Packed);
    let [format, arguments] = ["format", "arguments"].map(|name| match field(&talk.sent, name) {
        Some(Value::Bytes(bytes)) => &bytes[..],
        _ => &[],
    });
    let (handle, strings) = (draw.one_of(&[2, 3, 4, 8, 1, 0]), b"one\0\0three");
    let mut record = Inline { handle, arguments, format, strings }.encode();
    if draw.once_in(4) {
        record.truncate(draw.below(record.len()));
    }
    Talk::new().send("record", record)
}

fn help_ports(suite: Suite) -> Suite {
    let prints = [
        (&port::PRINTF_TO_STDOUT, Packing::Aligned),
        (&port::PRINTF_TO_STDERR, Packing::Aligned),
        (&port::PRINTF_TO_STREAM, Packing::Aligned),
        (&port::PRINTF_TO_STDOUT_PACKED, Packing::Packed),
        (&port::PRINTF_TO_STDERR_PACKED, Packing::Packed),
        (&port::PRINTF_TO_STREAM_PACKED, Packing::Packed),
    ];
    prints
        .into_iter()
        .fold(suite, |suite, (opcode, packing)| {
            suite.generator(opcode, move |draw| print(draw, packing))
        })
        .generator(&port::PRINTF_INLINE, print_inline)
        .generator(
            &port::OPEN_FILE,
            send_one_of("mode", &["r", "r+", "w", "w+", "a", "a+", "wx", "rb"]),
        )
}

fn require(holds: bool, claim: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(claim.to_owned()) }
}

/// The stream's length is its count, and no more than was asked for.
fn reads_what_it_counts(call: &Exchanged) -> Result<(), String> {
    let length = call.bytes("bytes")?.len();
    require(
        length as u64 <= call.number("size")?.cast_unsigned(),
        "no more than `size` bytes are read",
    )?;
    call.expect("count", length)
}

fn state_properties(suite: Suite) -> Suite {
    suite
        .property(&ring::NOP, |request| require(!request.failed(), "NOP never fails"))
        .property(&ring::PINGPONG, |request| request.expect("bytes", request.bytes("payload")?))
        .property(&port::TEST_INCREMENT, |call| {
            call.expect("result", call.number("value")?.wrapping_add(1))
        })
        .property(&port::TEST_STREAM, |call| call.expect("echo", call.bytes("bytes")?))
        .property(&port::READ_FROM_STREAM, reads_what_it_counts)
        .property(&port::READ_FGETS, |call| {
            let line = call.bytes("line")?;
            require(
                line.len() as i64 <= call.number("capacity")?.max(0),
                "the line fits its capacity",
            )?;
            require(
                !line.iter().rev().skip(2).any(|&byte| byte == b'\n'),
                "a line ends at its newline",
            )
        })
        .property(&port::MALLOC, |call| {
            require(call.number("address")? % 16 == 0, "an address is aligned to 16 bytes")
        })
}
