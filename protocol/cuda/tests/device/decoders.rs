//! The LZ4 decoders, against lz4_flex. Each output lies between guard bytes, and on the CPU each
//! input ends at a page that cannot be read.

use std::io::Write;

use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use warpcall_wire::ring::{Compression, TABLE_BYTES};

use crate::rig::{Device, Rig, Setup, Shape, bytes_of, word};

on_both_devices!(
    they_decode_what_lz4_flex_encodes,
    each_defect_has_its_error,
    corrupt_input_stays_in_bounds,
);

const GUARD: [u8; 67] = [0xA5; 67];
const CASE_WORDS: usize = 8;
const BLOCK: Compression = Compression::LZ4_BLOCK;
const FRAME: Compression = Compression::LZ4_FRAME;

/// `lz4::Error`, in the order of its values.
const ERRORS: [&str; 9] = [
    "NONE",
    "TRUNCATED",
    "TRAILING_BYTES",
    "TOO_LONG",
    "BAD_OFFSET",
    "BAD_BLOCK",
    "BAD_HEADER",
    "BAD_CHECKSUM",
    "UNSUPPORTED",
];

#[derive(Clone)]
struct Case {
    compression: Compression,
    input: Vec<u8>,
    capacity: usize,
    instalment: usize,
}

fn case(compression: Compression, input: &[u8], capacity: usize) -> Case {
    Case { compression, input: input.to_vec(), capacity, instalment: 0 }
}

fn decode(device: Device, cases: &[Case]) -> Vec<Result<Vec<u8>, &'static str>> {
    let mut table = vec![cases.len() as u32];
    let mut data = vec![0; 4 + 4 * CASE_WORDS * cases.len()];
    for case in cases {
        let (input_at, input_bytes) = (data.len(), case.input.len());
        let output_at = input_at + input_bytes + GUARD.len();
        data.extend([&case.input[..], &GUARD, &vec![0; case.capacity], &GUARD].concat());
        let fields = [input_at, input_bytes, output_at, case.capacity, case.instalment];
        table.push(case.compression.0);
        table.extend(fields.map(|field| field as u32).into_iter().chain([u32::MAX; 2]));
    }
    data.splice(..4 * table.len(), bytes_of(&table));
    Rig::new(device, Setup::default()).run_with("lz4_cases", Shape(16, 115), &mut data);

    let outcome = |(index, case): (usize, &Case)| {
        let field = |at| word(&data, 1 + CASE_WORDS * index + at) as usize;
        let (before, output) = data.split_at(field(3));
        let (output, after) = output.split_at(case.capacity);
        assert!(before.ends_with(&GUARD) && after.starts_with(&GUARD), "case {index} overran");
        let output = output[..field(6)].to_vec();
        if field(7) == 0 { Ok(output) } else { Err(ERRORS[field(7)]) }
    };
    cases.iter().enumerate().map(outcome).collect()
}

fn below(random: &mut impl Rng, bound: usize) -> usize {
    random.next_u32() as usize % bound
}

/// Noise, runs with short periods and far repeats, so that every kind of sequence occurs.
pub fn sample(length: usize) -> Vec<u8> {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(length as u64);
    let mut bytes = vec![b'x'];
    while bytes.len() < length {
        let (kind, longest) = (below(random, 4), [8, 40, 700][below(random, 3)]);
        let distance = 1 + below(random, bytes.len().min([40, 70_000][kind % 2]));
        for _ in 0..below(random, longest) {
            let repeated = bytes[bytes.len() - distance];
            bytes.push(if kind == 3 { random.next_u32() as u8 } else { repeated });
        }
    }
    bytes.truncate(length);
    bytes
}

pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    Xoshiro256PlusPlus::seed_from_u64(1).fill_bytes(&mut bytes);
    bytes
}

fn block_stream<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let blocks: Vec<_> = pieces.into_iter().map(lz4_flex::block::compress).collect();
    let lengths: Vec<_> = blocks.iter().map(|block| block.len() as u32).collect();
    let mut stream: Vec<u8> = bytes_of(&lengths).collect();
    stream.resize(TABLE_BYTES, 0);
    [stream, blocks.concat()].concat()
}

fn frame(plain: &[u8], info: FrameInfo, block_bytes: usize) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    for piece in plain.chunks(block_bytes) {
        encoder.write_all(piece).and_then(|()| encoder.flush()).unwrap();
    }
    encoder.finish().unwrap()
}

fn linked() -> FrameInfo {
    FrameInfo::new().block_mode(BlockMode::Linked).block_size(BlockSize::Max64KB)
}

fn checked(plain: &[u8]) -> FrameInfo {
    let info = FrameInfo::new().block_size(BlockSize::Max256KB).block_checksums(true);
    info.content_checksum(true).content_size(Some(plain.len() as u64))
}

/// One case for each format. The block stream uses its whole table if the length allows.
fn encodings(plain: &[u8]) -> [Case; 4] {
    let block_bytes = plain.len().div_ceil(128).max(100);
    let stream = Compression::lz4_block_stream(block_bytes as u32);
    [
        (BLOCK, lz4_flex::block::compress(plain)),
        (stream, block_stream(plain.chunks(block_bytes))),
        (FRAME, frame(plain, linked(), 1 + plain.len() / 3)),
        (FRAME, frame(plain, checked(plain), 1 + plain.len() / 2)),
    ]
    .map(|(compression, input)| case(compression, &input, plain.len()))
}

fn they_decode_what_lz4_flex_encodes(device: Device) {
    let lengths = [0, 1, 12, 13, 15, 16, 31, 32, 33, 269, 270, 4000, 12_800, 65_536, 300_001];
    let plains = lengths.map(|length| [sample(length), noise(length), vec![7; length]]);
    let (mut cases, mut expected) = (Vec::new(), Vec::new());
    for plain in plains.as_flattened() {
        for case in encodings(plain) {
            let instalment = 1 + case.input.len() / 300;
            cases.extend([Case { instalment, ..case.clone() }, case]);
            expected.extend([plain; 2]);
        }
    }
    for (index, outcome) in decode(device, &cases).iter().enumerate() {
        let is_right = outcome.as_ref() == Ok(expected[index]);
        assert!(is_right, "case {index} gave {:?}", outcome.as_ref().map(Vec::len));
    }
}

fn each_defect_has_its_error(device: Device) {
    let plain = sample(1000);
    let [block, stream, linked, checked] = encodings(&plain);
    let edit = |case: &Case, change: fn(&mut Vec<u8>)| {
        let mut case = case.clone();
        change(&mut case.input);
        case
    };
    let with_room = |case: &Case, capacity| Case { capacity, ..case.clone() };
    let in_hundreds = |input: &[u8]| case(stream.compression, input, 1000);
    // Its second block is the bare match `copy four bytes from one back`, and an empty ending.
    let mut reaching_back = block_stream([&plain[..100]]);
    reaching_back[4] = 4;
    reaching_back.extend([0x00, 1, 0, 0x00]);
    let endless_length = [vec![0x1F, b'a', 1, 0], vec![255; 100_000], vec![0, 0]].concat();

    let (cases, errors): (Vec<Case>, Vec<&str>) = [
        (case(BLOCK, &[0x10, b'a', 1, 0, 0x00], 5), "NONE"),
        (case(BLOCK, &[0x10, b'a', 0, 0, 0x00], 5), "BAD_OFFSET"),
        (case(BLOCK, &[0x10, b'a', 2, 0, 0x00], 5), "BAD_OFFSET"),
        (case(BLOCK, &[0x10, b'a', 1, 0, 0x00], 4), "TOO_LONG"),
        (case(BLOCK, &[0x10, b'a', 1, 0], 5), "TRUNCATED"),
        (case(BLOCK, &[0x10, b'a', 1], 5), "TRUNCATED"),
        (case(BLOCK, &[0xF0, 255], 1000), "TRUNCATED"),
        (case(BLOCK, &[], 5), "TRUNCATED"),
        (case(BLOCK, &endless_length, 1000), "TOO_LONG"),
        (with_room(&block, 999), "TOO_LONG"),
        (with_room(&stream, 999), "TOO_LONG"),
        (with_room(&linked, 999), "TOO_LONG"),
        (edit(&stream, |input| input.truncate(TABLE_BYTES - 1)), "TRUNCATED"),
        (edit(&stream, |input| input[3] = 0x80), "TRUNCATED"),
        (edit(&stream, |input| input.push(0)), "TRAILING_BYTES"),
        (edit(&stream, |input| input[0] -= 1), "BAD_BLOCK"),
        (in_hundreds(&block_stream(plain[..198].chunks(99))), "BAD_BLOCK"),
        (in_hundreds(&block_stream([&plain[..101]])), "TOO_LONG"),
        (in_hundreds(&reaching_back), "BAD_OFFSET"),
        (edit(&linked, |input| input[0] ^= 1), "BAD_HEADER"),
        (edit(&linked, |input| input[4] |= 1), "UNSUPPORTED"),
        (edit(&linked, |input| input[6] ^= 1), "BAD_CHECKSUM"),
        (edit(&linked, |input| input[10] = 0x7F), "BAD_BLOCK"),
        (edit(&linked, |input| _ = input.pop()), "TRUNCATED"),
        (edit(&linked, |input| input.push(0)), "TRAILING_BYTES"),
        (edit(&checked, |input| input[25] ^= 1), "BAD_CHECKSUM"),
        (edit(&checked, |input| *input.last_mut().unwrap() ^= 1), "BAD_CHECKSUM"),
        (Case { instalment: 1, ..case(Compression::ZSTD, &[0], 5) }, "UNSUPPORTED"),
    ]
    .into_iter()
    .unzip();
    let outcomes = decode(device, &cases).into_iter();
    assert_eq!(outcomes.map(|outcome| outcome.err().unwrap_or("NONE")).collect::<Vec<_>>(), errors);
}

fn corrupt_input_stays_in_bounds(device: Device) {
    let random = &mut Xoshiro256PlusPlus::seed_from_u64(2);
    let plain = sample(1500);
    let mut cases = Vec::new();
    for sound in encodings(&plain) {
        let cut = |length| Case { input: sound.input[..length].to_vec(), ..sound.clone() };
        cases.extend((0..sound.input.len()).map(cut));
        for round in 0..2000 {
            let mut case = Case { instalment: [0, 97][round % 2], ..sound.clone() };
            for _ in 0..=below(random, 3) {
                let at = below(random, case.input.len());
                case.input[at] = [0, 255, random.next_u32() as u8][below(random, 3)];
            }
            cases.push(case);
        }
    }
    let outcomes = decode(device, &cases);
    for (index, (case, outcome)) in cases.iter().zip(&outcomes).enumerate() {
        if case.compression == BLOCK {
            let theirs = lz4_flex::block::decompress(&case.input, case.capacity).ok();
            assert!(outcome.as_ref().ok() == theirs.as_ref(), "lz4_flex differs on case {index}");
        }
    }
    let refused = outcomes.iter().filter(|outcome| outcome.is_err()).count();
    assert!(refused > cases.len() / 2 && refused < cases.len(), "{refused} of {}", cases.len());
}
