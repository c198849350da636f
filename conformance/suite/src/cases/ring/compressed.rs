//! Compressed READ. A reply is compressed if that fits the request's count, and raw otherwise.

use warpcall_wire::ring::opcodes::READ;
use warpcall_wire::ring::{Codec, Compression};
use warpcall_world::LaneMask;

use crate::case::feature;
use crate::cases::data::{noise, text};
use crate::{Answer, Case, Request};

const DECODERS: &str = "the file's bytes, through liblz4's or ruzstd's decoder";
const BLOCK: usize = 8192;
const BLOCK_STREAM: Compression = Compression::lz4_block_stream(BLOCK as u32);
const CODECS: [(&str, Codec, Compression); 4] = [
    ("lz4_frame", Codec::Lz4Frame, Compression::LZ4_FRAME),
    ("lz4_block", Codec::Lz4Block, Compression::LZ4_BLOCK),
    ("block_stream", Codec::Lz4BlockStream, BLOCK_STREAM),
    ("zstd", Codec::Zstd, Compression::ZSTD),
];

/// A read of the file `data` whose reply should be `content` in `codec`, with room for just that.
fn read(compression: Compression, codec: Codec, content: &[u8]) -> Request {
    let answer = Answer::Result(codec, content.into());
    Request::expecting(answer).path("data").compression(compression).count(content.len() as i64)
}

fn failing(compression: Compression, count: usize) -> Request {
    Request::expecting(Answer::Error).path("data").compression(compression).count(count as i64)
}

/// A case in which each of `requests` is made, by a lane of its own, on one file.
fn on_file(
    name: String,
    content: impl Fn() -> Vec<u8> + Send + Sync + 'static,
    requests: impl Fn(&[u8]) -> Vec<Request> + Send + Sync + 'static,
) -> Case {
    Case::ring(format!("ring/read/{name}"), DECODERS, move |case| {
        let content = content();
        let requests = requests(&content);
        case.file("data", &content);
        let lanes = LaneMask::first(requests.len() as u32);
        case.warp(|warp| warp.request(&READ, lanes, |lane| requests[lane as usize].clone()));
    })
}

fn for_each_codec((name, codec, compression): (&str, Codec, Compression)) -> [Case; 5] {
    // Auto would send a block stream of noise raw even where it fits.
    let fixed = compression.at_speed(3);
    [
        on_file(format!("{name}_empty"), Vec::new, move |_| {
            vec![
                read(compression, codec, b"").count(1024),
                read(compression, Codec::Raw, b"").count(0),
            ]
        }),
        on_file(
            format!("{name}_around_8192"),
            || text(1, 20_000),
            move |content| {
                [BLOCK - 1, BLOCK, BLOCK + 1, 20_000]
                    .map(|length| read(compression, codec, &content[..length]))
                    .into()
            },
        ),
        on_file(
            format!("{name}_incompressible"),
            || noise(2, 100_000),
            move |content| {
                vec![
                    read(fixed, Codec::Raw, content).progress_values(1),
                    read(fixed, codec, content).count(102_000),
                ]
            },
        ),
        // Only the last part shows that the whole fits, so progress has to wait until then.
        on_file(
            format!("{name}_fits_late"),
            || [noise(3, 140_000), text(3, 60_000)].concat(),
            move |content| vec![read(fixed, codec, content).progress_values(2)],
        ),
        on_file(
            format!("{name}_progress"),
            || text(4, 400_000),
            move |content| {
                let values = match codec {
                    Codec::Lz4BlockStream => content.len() / BLOCK,
                    // One block is encoded whole, and only its delivery has steps.
                    Codec::Lz4Block => 1,
                    _ => content.len() >> 16,
                };
                vec![read(compression, codec, content).progress_values(values)]
            },
        ),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    let stream = |compression, content: &[u8]| read(compression, Codec::Lz4BlockStream, content);
    let mut cases = vec![
        on_file(
            "block_stream_128_blocks".into(),
            || text(5, 128 * BLOCK + 1),
            move |content| {
                vec![
                    stream(BLOCK_STREAM, &content[..128 * BLOCK]).progress_values(127),
                    failing(BLOCK_STREAM, content.len()),
                ]
            },
        ),
        on_file(
            "block_stream_counts_the_data_not_the_room".into(),
            || text(6, 128 * 512),
            move |content| vec![stream(Compression::lz4_block_stream(512), content).count(100_000)],
        ),
        on_file(
            "block_stream_block_sizes".into(),
            || text(7, 150_000),
            move |content| {
                let sized = |block| stream(Compression::lz4_block_stream(block), content);
                [1200, 4096, 65_536, 100_001, 0xF_FFFF].map(sized).into()
            },
        ),
        on_file(
            "block_stream_large_incompressible_block".into(),
            || noise(8, 150_000),
            move |content| {
                vec![
                    stream(Compression::lz4_block_stream(100_000).at_speed(9), content)
                        .count(152_000)
                        .progress_values(1),
                ]
            },
        ),
        on_file(
            "block_stream_zero_block_size".into(),
            || text(9, 1000),
            |_| vec![failing(Compression::lz4_block_stream(0), 1000)],
        ),
        on_file("block_stream_room_for_the_table".into(), Vec::new, move |_| {
            vec![
                read(BLOCK_STREAM, Codec::Raw, b"").count(511),
                stream(BLOCK_STREAM, b"").count(512),
            ]
        }),
        on_file(
            "block_stream_misaligned".into(),
            || text(10, 20_000),
            move |content| {
                vec![
                    read(BLOCK_STREAM, Codec::Raw, content).misaligned_by(2),
                    stream(BLOCK_STREAM, content).misaligned_by(4),
                ]
            },
        ),
        on_file(
            "auto_judges_the_first_8192_bytes".into(),
            || [noise(11, BLOCK), text(11, 30_000)].concat(),
            move |content| {
                vec![
                    read(BLOCK_STREAM, Codec::Raw, content),
                    stream(BLOCK_STREAM.at_speed(7), content),
                    stream(BLOCK_STREAM, &content[BLOCK..]).offset(BLOCK as i64),
                    read(Compression::LZ4_FRAME, Codec::Lz4Frame, content),
                ]
            },
        ),
        on_file(
            "auto_is_raw_on_a_fast_link".into(),
            || text(13, 30_000),
            move |content| {
                vec![
                    read(BLOCK_STREAM, Codec::Raw, content),
                    stream(BLOCK_STREAM.at_speed(7), content),
                    failing(Compression::lz4_block_stream(0), content.len()),
                ]
            },
        )
        .with_server(|server| server.link_speed(50_000_000_000))
        .needing(feature::FAST_LINK),
        on_file(
            "compressed_three_bytes".into(),
            || b"abc".to_vec(),
            |content| {
                CODECS.map(|(_, _, compression)| read(compression, Codec::Raw, content)).into()
            },
        ),
        on_file(
            "compressed_at_every_speed".into(),
            || text(12, 3000),
            |content| {
                let at_speeds = |(_, codec, compression): (_, _, Compression)| {
                    [0, 9, 14].map(|speed| {
                        read(compression.at_speed(speed), codec, &content[1000..]).offset(1000)
                    })
                };
                CODECS.into_iter().flat_map(at_speeds).collect()
            },
        ),
        on_file(
            "compression_unknown".into(),
            || text(13, 100),
            |content| {
                let stray_bits = read(Compression(0x0050_2000), Codec::Raw, content);
                vec![
                    failing(Compression(5 << 24), 100),
                    failing(Compression(u32::MAX), 100),
                    stray_bits,
                ]
            },
        ),
    ];
    cases.extend(CODECS.into_iter().flat_map(for_each_codec));
    cases
}
