//! Holds the headers' numbers and layouts to the Rust declarations, by compiling assertions.

use std::fs;

use warpcall_cuda::{HEADERS, Permission, PortClientArgument, Release, RingClientArgument};
use warpcall_wire::ports::{self, Number, Packet};
use warpcall_wire::ring::{self, Compression, Record, Status, header};

use crate::cpu::build_library;

#[derive(Default)]
struct Assertions(String);

impl Assertions {
    fn equal(&mut self, expression: &str, value: impl TryInto<i64>) {
        let value = value.try_into().ok().unwrap();
        self.0 += &format!("static_assert(i64({expression}) == {value}, \"{expression}\");\n");
    }

    fn layout(&mut self, name: &str, bytes: usize, fields: &[(&str, usize)]) {
        self.equal(&format!("sizeof({name})"), bytes);
        for (field, offset) in fields {
            self.equal(&format!("__builtin_offsetof({name}, {field})"), *offset);
        }
    }

    fn compile(self) {
        let includes = "#include <warpcall/libc.cuh>\n#include <warpcall/ring_calls.cuh>\n";
        let source = format!("{includes}using namespace warpcall;\n{}", self.0);
        build_library(&source, tempfile::tempdir().unwrap().path());
    }
}

#[test]
fn the_rings_constants_are_the_declared_ones() {
    let mut assert = Assertions::default();
    for opcode in ring::opcodes::ALL {
        assert.equal(&format!("ring::{}", opcode.name), opcode.number);
    }
    for status in [0, 1, 3, 4, 5, 255].map(Status) {
        assert.equal(&format!("ring::{status}"), status.0);
    }
    for permission in Permission::GRANTABLE {
        let name = permission.to_string().to_uppercase().replace('-', "_");
        assert.equal(&format!("ring::{name}"), permission.bit());
    }
    assert.equal("ring::RAW", Compression::RAW.0);
    assert.equal("ring::LZ4_FRAME", Compression::LZ4_FRAME.0);
    assert.equal("ring::LZ4_BLOCK", Compression::LZ4_BLOCK.0);
    assert.equal("ring::LZ4_BLOCK_STREAM", Compression::lz4_block_stream(0).0);
    assert.equal("ring::ZSTD", Compression::ZSTD.0);
    assert.equal("ring::BLOCK_BYTES_MAX", Compression(u32::MAX).block_bytes());
    assert.equal("ring::TABLE_ENTRIES", ring::TABLE_ENTRIES);
    assert.equal("ring::TABLE_BYTES", ring::TABLE_BYTES);
    assert.equal("ring::SOCKET_MARK", Record::SOCKET);
    assert.equal("ring::PEEK", ring::opcodes::flag::PEEK);
    assert.equal("ring::DONT_WAIT", ring::opcodes::flag::DONT_WAIT);
    assert.equal("ring::WAIT_ALL", ring::opcodes::flag::WAIT_ALL);
    let record = [
        ("opcode", Record::OPCODE),
        ("status", Record::STATUS),
        ("offset", Record::OFFSET),
        ("count", Record::COUNT),
        ("name", Record::NAME),
        ("data", Record::DATA),
        ("compression", Record::COMPRESSION),
        ("progress", Record::PROGRESS),
        ("data2", Record::DATA2),
        ("padding", Record::PADDING),
    ];
    assert.layout("ring::Record", Record::BYTES, &record);
    let words = [
        ("tickets", header::TICKETS),
        ("exit_code", header::EXIT_CODE),
        ("slot_count", header::SLOT_COUNT),
        ("runs", header::RUNS),
        ("rerun", header::RERUN),
        ("exited", header::EXITED),
    ];
    assert.layout("ring::Header", header::BYTES, &words);
    assert.layout("ring::Stat", ring::STAT_BYTES, &[("error", ring::STAT_BYTES - 4)]);
    assert.layout("ring::Client", size_of::<RingClientArgument>(), &[]);
    assert.equal("alignof(ring::Client)", RingClientArgument::TYPE.alignment);
    assert.compile();
}

#[test]
fn the_ports_constants_are_the_declared_ones() {
    let mut assert = Assertions::default();
    for opcode in ports::opcodes::ALL {
        let name = format!("libc::{}", opcode.name);
        match opcode.number {
            Number::Libc(number) => assert.equal(&name, number),
            Number::Offload(_) | Number::Fixed(_) => {
                assert.equal(&name, opcode.number.in_release(Release::Llvm23).unwrap());
            }
            _ => {}
        }
    }
    assert.equal("4 * STOP_COPIES * STOP_STRIDE_WORDS", warpcall_cuda::STOP_BYTES);
    assert.layout("ports::Packet", Packet::BYTES, &[]);
    assert.layout("ports::Header", ports::Header::BYTES, &[("lanes", 0), ("opcode", 8)]);
    assert.layout("ports::Client", size_of::<PortClientArgument>(), &[]);
    assert.equal("alignof(ports::Client)", PortClientArgument::TYPE.alignment);
    assert.compile();
}

#[test]
fn every_ring_opcode_has_a_call() {
    let (_, calls) = HEADERS.iter().find(|(name, _)| name.ends_with("ring_calls.cuh")).unwrap();
    for opcode in ring::opcodes::ALL {
        let is_requested = |end| calls.contains(&format!("equest({}{end}", opcode.name));
        assert!([',', ')'].into_iter().any(is_requested), "{} has no call", opcode.name);
    }
}

#[test]
fn the_library_carries_every_header() {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/include/warpcall")).unwrap();
    for entry in folder {
        let name = format!("warpcall/{}", entry.unwrap().file_name().display());
        assert!(HEADERS.iter().any(|(carried, _)| *carried == name), "HEADERS lacks {name}");
    }
}
