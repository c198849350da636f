//! Encoded replies fit their room and decode in other libraries than the encoder's.

use std::io::Read;

use proptest::prelude::*;
use warpcall_wire::ring::{Codec, Compression, PROGRESS_BYTES_MAX, Piece, ReplyEncoder};

/// Runs of noise and of one repeated byte.
fn data(runs: &[(bool, usize)]) -> Vec<u8> {
    let mut state = 0x2545_F491_4F6C_DD1D_u64;
    let mut noise = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    };
    let flags = runs.iter().flat_map(|&(noisy, length)| std::iter::repeat_n(noisy, length));
    flags.map(|noisy| if noisy { noise() } else { b'a' }).collect()
}

/// The pieces that each push released.
fn encode(compression: Compression, mut input: &[u8], room: usize) -> Vec<Vec<Piece>> {
    let mut encoder = ReplyEncoder::new(compression, input.len(), room).unwrap();
    let mut pushes = Vec::new();
    while let Some(wanted) = encoder.wanted() {
        pushes.push(encoder.push(input.split_off(..wanted).unwrap()).unwrap());
    }
    pushes
}

fn decode(compression: Compression, pieces: &[Piece], length: usize) -> Vec<u8> {
    let payloads = pieces.iter().filter_map(|piece| match piece {
        Piece::Bytes(bytes) | Piece::Block { bytes, .. } => Some(bytes.as_slice()),
        _ => None,
    });
    let joined = payloads.clone().collect::<Vec<_>>().concat();
    let block = |bytes, length: usize| lz4::block::decompress(bytes, Some(length as i32)).unwrap();
    let mut decoded = Vec::new();
    match compression.codec().unwrap() {
        _ if pieces.first() == Some(&Piece::ChooseRaw) => return joined,
        Codec::Raw => return joined,
        Codec::Lz4Block => return block(&joined, length),
        Codec::Lz4BlockStream => {
            return payloads.flat_map(|bytes| block(bytes, compression.block_bytes())).collect();
        }
        Codec::Lz4Frame => lz4::Decoder::new(&joined[..]).unwrap().read_to_end(&mut decoded),
        Codec::Zstd => {
            ruzstd::decoding::StreamingDecoder::new(&joined[..]).unwrap().read_to_end(&mut decoded)
        }
    }
    .unwrap();
    decoded
}

fn compressions() -> impl Strategy<Value = Compression> {
    let fixed =
        [Compression::RAW, Compression::LZ4_FRAME, Compression::LZ4_BLOCK, Compression::ZSTD];
    let codec = prop_oneof![
        prop::sample::select(fixed.to_vec()),
        (2400..100_000u32).prop_map(Compression::lz4_block_stream),
    ];
    (codec, prop::option::of(0..15u32))
        .prop_map(|(codec, speed)| speed.map_or(codec, |speed| codec.at_speed(speed)))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn replies_fit_and_decode(
        compression in compressions(),
        runs in prop::collection::vec((any::<bool>(), prop_oneof![0..2000usize, 0..100_000usize]), 0..4),
        slack in prop_oneof![Just(0), 0..2000usize],
    ) {
        let input = data(&runs);
        let pieces = encode(compression, &input, input.len() + slack).concat();
        prop_assert!(pieces.iter().map(Piece::length).sum::<usize>() <= input.len() + slack);
        prop_assert!(!pieces.iter().skip(1).any(|piece| *piece == Piece::ChooseRaw));
        let too_long = |piece: &Piece| matches!(piece, Piece::Bytes(b) if b.len() > PROGRESS_BYTES_MAX);
        prop_assert!(!pieces.iter().any(too_long));
        prop_assert!(decode(compression, &pieces, input.len()) == input);
    }
}

#[test]
fn output_is_held_until_it_is_sure_to_fit() {
    let input = data(&[(true, 2 << 16), (false, 2 << 16)]);
    for compression in [Compression::LZ4_FRAME, Compression::ZSTD] {
        let released: Vec<_> =
            encode(compression, &input, input.len()).iter().map(|push| !push.is_empty()).collect();
        assert_eq!(released, [false, false, true, true]);
    }
}

#[test]
fn a_file_that_shrinks_ends_the_frame_early() {
    let mut encoder = ReplyEncoder::new(Compression::ZSTD, 1 << 20, 1 << 20).unwrap();
    let pieces = encoder.push(&[7; 1000]).unwrap();
    assert_eq!(encoder.wanted(), None);
    assert_eq!(decode(Compression::ZSTD, &pieces, 1000), [7; 1000]);
}

#[test]
fn frames_start_with_upstreams_header() {
    for input in [&[][..], &[0; 1000]] {
        let Piece::Bytes(frame) = &encode(Compression::LZ4_FRAME, input, 1000)[0][0] else {
            panic!("a frame is plain bytes");
        };
        assert_eq!(frame[..7], [0x04, 0x22, 0x4D, 0x18, 0x40, 0x50, 0x77]);
    }
}

#[test]
fn block_streams_refuse_what_the_table_cannot_hold() {
    let error = |block, input| {
        let encoder = ReplyEncoder::new(Compression::lz4_block_stream(block), input, input);
        encoder.err().map(|error| error.to_string())
    };
    assert_eq!(error(100, 12_800), None);
    assert_eq!(
        error(100, 12_801).unwrap(),
        "the data needs 129 blocks, and a block stream holds 128"
    );
    assert_eq!(error(0, 1).unwrap(), "a block stream needs a block size");
}
