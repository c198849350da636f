//! Compressed reads from the server, through `lz4::Reader`.

use std::fs;

use warpcall_cuda::Permission;
use warpcall_wire::ring::Compression;

use crate::decoders::{noise, sample};
use crate::rig::{Device, Rig, Setup, Shape, bytes_of, word};

on_both_devices!(
    every_codec_and_the_raw_fallback,
    failures_are_told_apart,
    data_is_used_before_the_rest_exists,
    a_stop_ends_the_whole_group,
);

const STREAM: Compression = Compression::lz4_block_stream(8192);
/// The length of the kernels' `Read`.
const READ_BYTES: usize = 20;

/// What a kernel leaves in its `Read`.
struct Outcome {
    reply: Compression,
    bytes: Vec<u8>,
    failure: u32,
}

fn read(rig: &Rig, kernel: &str, compression: Compression, count: usize) -> Outcome {
    let mut data: Vec<u8> = bytes_of(&[compression.0, count as u32]).collect();
    data.resize(READ_BYTES + count, 0);
    rig.run_with(kernel, Shape::WARP, &mut data);
    let bytes = data[READ_BYTES..][..word(&data, 3) as usize].to_vec();
    Outcome { reply: Compression(word(&data, 2)), bytes, failure: word(&data, 4) }
}

fn every_codec_and_the_raw_fallback(device: Device) {
    let rig = Rig::new(device, Setup::default());
    for asked in [Compression::RAW, Compression::LZ4_BLOCK, Compression::LZ4_FRAME, STREAM] {
        for (file, count, reply) in [
            (sample(600_000), 1 << 20, asked),
            (sample(600_000), 200_000, asked),
            (sample(1), 1000, asked),
            (sample(1000), 0, Compression::RAW),
            (noise(200_000), 150_000, Compression::RAW),
        ] {
            fs::write(rig.path("input"), &file).unwrap();
            let outcome = read(&rig, "lz4_read", asked, count);
            assert_eq!((outcome.failure, outcome.reply), (0, reply), "{asked:x?}, {count} bytes");
            assert!(outcome.bytes == file[1..file.len().min(1 + count)], "{asked:x?}, {count}");
        }
    }
}

fn failures_are_told_apart(device: Device) {
    let [no_room, rejected, undecodable] = [1, 2, 4];
    let rig = Rig::new(device, Setup::default());
    let failure = |compression, count| read(&rig, "lz4_read", compression, count).failure;
    assert_eq!(failure(STREAM, 100), rejected, "the file is missing");
    fs::write(rig.path("input"), sample(300_000)).unwrap();
    assert_eq!(failure(STREAM, Setup::RING_HEAP_BYTES + 1), no_room);
    assert_eq!(failure(Compression::lz4_block_stream(16), 300_000), rejected, "too many blocks");
    assert_eq!(failure(Compression::ZSTD, 300_000), undecodable);
    assert_eq!(failure(STREAM, 300_000), 0);
}

fn data_is_used_before_the_rest_exists(device: Device) {
    let file = sample(600_000);
    for compression in [Compression::RAW, Compression::LZ4_FRAME, STREAM] {
        let rig = Rig::new(device, Setup::allowing(&[Permission::Commands]));
        fs::write(rig.path("input"), &file).unwrap();
        assert!(read(&rig, "lz4_read_while_arriving", compression, file.len()).bytes == file);
        let early = fs::read(rig.path("early")).unwrap();
        assert!((1..=200_000).contains(&early.len()) && file.starts_with(&early));
    }
}

fn a_stop_ends_the_whole_group(device: Device) {
    let rig = Rig::new(device, Setup::allowing(&[Permission::Commands]));
    rig.run("lz4_read_stopped", Shape(2, 32));
    assert_eq!(rig.finish().exit_code, Some(9));
}
