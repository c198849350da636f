//! The server's compressed replies, through the `lz4` and `zstd` programs.

mod frames;
mod reply;

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context as _, ensure};
use warpcall::wire::ring::{Codec, Compression, TABLE_ENTRIES};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::reply::Reply;
use super::process::{Run, tail};
use super::{Check, Context};

const LONG_BYTES: usize = 700_000;
const BLOCK_SIZES: [u32; 6] = [1, 13, 4096, 8192, 65_536, (1 << 20) - 1];
const TOPICS: [(&str, Codec); 4] = [
    ("lz4/frame", Codec::Lz4Frame),
    ("lz4/block", Codec::Lz4Block),
    ("lz4/block_stream", Codec::Lz4BlockStream),
    ("zstd/frame", Codec::Zstd),
];

type Content = fn() -> Vec<Vec<u8>>;

const CONTENTS: [(&str, Content); 5] = [
    ("empty", || vec![Vec::new()]),
    // LZ4 has no match in fewer than 13 bytes, and a length takes a second byte from 15.
    ("tiny", || [1, 4, 12, 13, 15, 100].map(|length| vec![b'a'; length]).into()),
    ("incompressible", || vec![noise(300), noise(150_000)]),
    ("one_block", || [5000, 65_535, 65_536].map(text).into()),
    ("many_blocks", || vec![text(65_537), vec![0; LONG_BYTES], mixed()]),
];

pub(super) fn checks() -> Vec<Check> {
    let mut checks = Vec::new();
    for (topic, codec) in TOPICS {
        for (name, files) in CONTENTS {
            let body = move |context: &Context| whole_replies(context, codec, &files());
            checks.push(Check::new(format!("{topic}/{name}"), body));
        }
        let name = format!("{topic}/damage_is_noticed");
        checks.push(Check::new(name, move |context| damage_is_noticed(context, codec)));
        // One block cannot stream.
        if codec != Codec::Lz4Block {
            checks.push(Check::new(format!("{topic}/progress"), move |it| progress(it, codec)));
        }
    }
    checks.into_iter().map(Check::quick).collect()
}

fn noise(length: usize) -> Vec<u8> {
    (0..).flat_map(|seed| xxh3_64_with_seed(&[], seed).to_le_bytes()).take(length).collect()
}

fn text(length: usize) -> Vec<u8> {
    let line = |number: u64| format!("warp {} wrote {}\n", number % 37, number * number % 1009);
    (0..).flat_map(|number| line(number).into_bytes()).take(length).collect()
}

/// Stored blocks lie between compressed ones, whose matches reach back across them.
fn mixed() -> Vec<u8> {
    [text(200_000), noise(140_000), text(LONG_BYTES - 340_000)].concat()
}

/// Each way to ask `codec` for `length` bytes, on auto.
fn framings(codec: Codec, length: usize) -> Vec<Compression> {
    let fits = |&size: &u32| length.div_ceil(size as usize) <= TABLE_ENTRIES;
    match codec {
        Codec::Raw => vec![Compression::RAW],
        Codec::Lz4Frame => vec![Compression::LZ4_FRAME],
        Codec::Lz4Block => vec![Compression::LZ4_BLOCK],
        Codec::Zstd => vec![Compression::ZSTD],
        Codec::Lz4BlockStream => {
            BLOCK_SIZES.into_iter().filter(fits).map(Compression::lz4_block_stream).collect()
        }
    }
}

/// What the codec's program makes of one frame.
fn decode(
    context: &Context,
    codec: Codec,
    frame: &[u8],
) -> anyhow::Result<Result<Vec<u8>, String>> {
    // Each program tells the format by its magic number, and passes on what has none.
    let (program, magic) = match codec {
        Codec::Zstd => ("zstd", frames::ZSTD_MAGIC),
        _ => ("lz4", frames::LZ4_MAGIC),
    };
    let (mut command, file) = (context.program(program)?, tempfile::NamedTempFile::new()?);
    if !frame.starts_with(&magic) {
        return Ok(Err(format!("it does not start as a frame of {program}")));
    }
    fs::write(&file, frame)?;
    let mut output = command.arg("-dc").arg(file.path()).output_within(60)?;
    let decoded = std::mem::take(&mut output.stdout);
    // lz4 only warns of bytes after the frame.
    let is_clean = output.status.success() && output.stderr.is_empty();
    Ok(if is_clean { Ok(decoded) } else { Err(format!("{program} says: {}", tail(&output))) })
}

/// What is wrong with `reply` as an encoding of `file`, if anything is.
fn fault(
    context: &Context,
    codec: Codec,
    reply: &[u8],
    file: &[u8],
) -> anyhow::Result<Option<String>> {
    let Some(frame) = frames::whole(codec, reply) else {
        return Ok(Some("its table does not add up to its length".to_owned()));
    };
    Ok(match decode(context, codec, &frame)? {
        Ok(decoded) => (decoded != file).then(|| "it decodes to other bytes".to_owned()),
        Err(refusal) => Some(refusal),
    })
}

fn whole_replies(context: &Context, codec: Codec, files: &[Vec<u8>]) -> anyhow::Result<()> {
    for file in files {
        let mut judged = BTreeSet::new();
        for auto in framings(codec, file.len()) {
            for asked in (0..15).map(|speed| auto.at_speed(speed)).chain([auto]) {
                let Reply { compression, bytes, .. } = Reply::to_read(file, asked)?;
                let read =
                    format!("the reply to a read of {} bytes with {:#x}", file.len(), asked.0);
                if compression == Compression::RAW && asked == auto && auto.has_table() {
                    ensure!(bytes == *file, "{read} is raw, and not the file");
                    continue;
                }
                ensure!(compression == asked, "{read} has the compression {:#x}", compression.0);
                // Many speeds give the same bytes.
                if judged.insert(bytes.clone()) {
                    let fault = fault(context, codec, &bytes, file)?;
                    ensure!(fault.is_none(), "{read} is wrong: {}", fault.unwrap_or_default());
                }
            }
        }
    }
    Ok(())
}

/// The whole blocks that each progress value covered, as they were at that moment, are a start of the file.
fn progress(context: &Context, codec: Codec) -> anyhow::Result<()> {
    let file = mixed();
    let asked = framings(codec, 2 * file.len())[0].at_speed(0);
    let mut lengths = BTreeSet::new();
    for covered in Reply::to_read(&file, asked)?.covered {
        let at = format!("at a progress of {}", covered.len());
        let frame =
            frames::ended_early(codec, &covered).with_context(|| format!("no frame {at}"))?;
        let decoded =
            decode(context, codec, &frame)?.map_err(anyhow::Error::msg).context(at.clone())?;
        ensure!(file.starts_with(&decoded), "{at}, the blocks decode to other bytes");
        lengths.insert(decoded.len());
    }
    ensure!(lengths.len() > 5 && lengths.contains(&file.len()), "progress gave only {lengths:?}");
    Ok(())
}

/// The other checks would mean nothing if they passed these.
fn damage_is_noticed(context: &Context, codec: Codec) -> anyhow::Result<()> {
    let file = text(100_000);
    let reply = Reply::to_read(&file, framings(codec, file.len())[0].at_speed(0))?.bytes;
    ensure!(fault(context, codec, &reply, &file)?.is_none(), "the undamaged reply fails");
    let flipped = |at: usize| {
        let mut bytes = reply.clone();
        bytes[at] ^= 0x55;
        bytes
    };
    let damaged = [
        ("its first byte changed", flipped(0)),
        ("a byte in the middle changed", flipped(reply.len() / 2)),
        ("its last byte changed", flipped(reply.len() - 1)),
        ("its last byte missing", reply[..reply.len() - 1].to_vec()),
        ("bytes left over", [&reply[..], b"left over"].concat()),
    ];
    for (damage, bytes) in damaged {
        ensure!(fault(context, codec, &bytes, &file)?.is_some(), "a reply with {damage} passes");
    }
    Ok(())
}
