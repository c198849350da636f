//! The programs take only whole frames, so bare blocks and unfinished replies are made into those.

use warpcall::wire::ring::{Codec, TABLE_BYTES};

pub const LZ4_MAGIC: [u8; 4] = [0x04, 0x22, 0x4D, 0x18];
pub const ZSTD_MAGIC: [u8; 4] = [0x28, 0xB5, 0x2F, 0xFD];
/// Independent blocks of up to 4 MiB with no checksums, and the checksum of those two bytes.
const LZ4_DESCRIPTOR: [u8; 3] = [0x60, 0x70, 0x73];
const LZ4_END: [u8; 4] = [0; 4];
/// An empty last block.
const ZSTD_END: [u8; 3] = [1, 0, 0];
/// The server's headers have none of the optional fields.
const LZ4_HEADER_BYTES: usize = 7;
const ZSTD_HEADER_BYTES: usize = 6;

fn lz4_frame(blocks: &[&[u8]]) -> Vec<u8> {
    let mut frame = [&LZ4_MAGIC[..], &LZ4_DESCRIPTOR].concat();
    for block in blocks {
        frame.extend((block.len() as u32).to_le_bytes().iter().chain(*block));
    }
    frame.extend(LZ4_END);
    frame
}

/// The blocks of a block stream that are wholly there, and whether they are exactly what its table lists.
fn table_blocks(stream: &[u8]) -> Option<(Vec<&[u8]>, bool)> {
    let (table, mut rest) = stream.split_at_checked(TABLE_BYTES)?;
    let lengths = table.as_chunks().0.iter().map(|&entry| u32::from_le_bytes(entry) as usize);
    let used = lengths.clone().take_while(|&length| length > 0);
    let blocks: Vec<_> = used.map_while(|length| rest.split_off(..length)).collect();
    let is_exact = rest.is_empty() && lengths.skip(blocks.len()).all(|length| length == 0);
    Some((blocks, is_exact))
}

pub fn whole(codec: Codec, reply: &[u8]) -> Option<Vec<u8>> {
    match codec {
        Codec::Lz4Block => Some(lz4_frame(&[reply])),
        Codec::Lz4BlockStream => {
            table_blocks(reply).and_then(|(blocks, is_exact)| is_exact.then(|| lz4_frame(&blocks)))
        }
        _ => Some(reply.to_vec()),
    }
}

/// The length of the block that starts `rest`, with its header, and whether it ends the frame.
fn next_block(codec: Codec, rest: &[u8]) -> Option<(usize, bool)> {
    if codec == Codec::Lz4Frame {
        let word = u32::from_le_bytes(*rest.first_chunk()?);
        return Some((4 + (word & 0x7FFF_FFFF) as usize, word == 0));
    }
    let &[low, middle, high] = rest.first_chunk()?;
    let word = u32::from_le_bytes([low, middle, high, 0]) as usize;
    let repeats_a_byte = (word >> 1) & 3 == 1;
    Some((3 + if repeats_a_byte { 1 } else { word >> 3 }, word & 1 == 1))
}

/// A frame of the whole blocks in `start`.
pub fn ended_early(codec: Codec, start: &[u8]) -> Option<Vec<u8>> {
    let (mut end, mark) = match codec {
        Codec::Lz4Frame => (LZ4_HEADER_BYTES, &LZ4_END[..]),
        Codec::Zstd => (ZSTD_HEADER_BYTES, &ZSTD_END[..]),
        _ => return table_blocks(start).map(|(blocks, _)| lz4_frame(&blocks)),
    };
    while let Some((length, is_last)) = next_block(codec, start.get(end..)?)
        && end + length <= start.len()
    {
        if is_last {
            return Some(start.to_vec());
        }
        end += length;
    }
    Some([&start[..end], mark].concat())
}
