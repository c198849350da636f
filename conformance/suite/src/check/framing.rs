//! A compressed reply is framed as specified and decodes. The server encodes with lz4_flex and
//! libzstd, so this decodes with liblz4 and ruzstd. Those two pass some replies that a client
//! refuses, such as one with a match at offset 0, so the first two must agree with them.

use std::io::Read;

use warpcall_wire::ring::{Codec, Compression, TABLE_BYTES, TABLE_ENTRIES};

use crate::script::get_u32;

const LZ4_MAGIC: [u8; 4] = [0x04, 0x22, 0x4D, 0x18];
const LZ4_HAS_DICTIONARY: u8 = 1;
const ZSTD_DESCRIPTOR: usize = 4;
const ZSTD_RESERVED: u8 = 1 << 3;

/// Decodes `reply`, which should hold `count` bytes. The error completes "the server's reply ...".
pub(super) fn decode(
    compression: Compression,
    codec: Codec,
    reply: &[u8],
    count: usize,
) -> Result<Vec<u8>, String> {
    let decoded = match codec {
        Codec::Raw => reply.to_vec(),
        Codec::Lz4Frame => lz4_frame(reply, count)?,
        Codec::Lz4Block => lz4_block(reply, count)?,
        Codec::Lz4BlockStream => block_stream(reply, compression.block_bytes(), count)?,
        Codec::Zstd => zstd_frame(reply, count)?,
    };
    if decoded.len() != count {
        return Err(format!("does not decode to the {count} bytes that its count says"));
    }
    Ok(decoded)
}

/// One byte more than `count` is enough to tell that there are too many.
fn read_bounded(decoder: impl Read, count: usize) -> Result<Vec<u8>, String> {
    let mut decoded = Vec::new();
    match decoder.take(count as u64 + 1).read_to_end(&mut decoded) {
        Ok(_) => Ok(decoded),
        Err(error) => Err(format!("does not decode: {error}")),
    }
}

fn require_end(rest: &[u8]) -> Result<(), String> {
    if rest.is_empty() { Ok(()) } else { Err(format!("has {} bytes left over", rest.len())) }
}

fn lz4_frame(reply: &[u8], count: usize) -> Result<Vec<u8>, String> {
    if !matches!(reply.split_first_chunk(), Some((&LZ4_MAGIC, [flags, ..])) if flags & LZ4_HAS_DICTIONARY == 0)
    {
        return Err("does not start as an LZ4 frame without a dictionary".to_owned());
    }
    // The decoder reads ahead and keeps what it did not need. It asks for the last byte, which
    // comes in a read of its own, only if the frame has not ended before it.
    let (most, last) = reply.split_at(reply.len() - 1);
    let mut decoder = lz4::Decoder::new(most.chain(last)).map_err(|error| error.to_string())?;
    let decoded = read_bounded(&mut decoder, count)?;
    let (rest, ended) = decoder.finish();
    ended.map_err(|_| "has no end mark".to_owned())?;
    match rest.into_inner() {
        (_, []) => confirm(decoded, "lz4_flex", frame_by_lz4_flex(reply, count)),
        _ => Err("has bytes left over".to_owned()),
    }
}

fn frame_by_lz4_flex(frame: &[u8], count: usize) -> Option<Vec<u8>> {
    let (mut decoder, mut decoded) = (lz4_flex::frame::FrameDecoder::new(frame), Vec::new());
    // It also reports an end after an empty block.
    while !decoder.get_ref().is_empty() && decoded.len() <= count {
        decoded.extend(read_bounded(&mut decoder, count).ok()?);
    }
    Some(decoded)
}

fn confirm(decoded: Vec<u8>, library: &str, again: Option<Vec<u8>>) -> Result<Vec<u8>, String> {
    again.filter(|again| *again == decoded).ok_or_else(|| format!("does not decode in {library}"))
}

fn zstd_frame(frame: &[u8], count: usize) -> Result<Vec<u8>, String> {
    let mut reply = frame;
    // ruzstd lets both of these pass. libzstd would refuse them below, without saying why.
    if reply.get(ZSTD_DESCRIPTOR).is_some_and(|flags| flags & ZSTD_RESERVED != 0) {
        return Err("sets the reserved bit of a zstd frame's header".to_owned());
    }
    let decoder = ruzstd::decoding::StreamingDecoder::new(&mut reply);
    let decoder = decoder.map_err(|error| format!("is no zstd frame: {error}"))?;
    if ![0, count as u64].contains(&decoder.decoder.content_size()) {
        return Err("declares another content size than its count".to_owned());
    }
    let decoded = read_bounded(decoder, count)?;
    require_end(reply)?;
    confirm(decoded, "libzstd", zstd::bulk::decompress(frame, count).ok())
}

fn lz4_block(block: &[u8], count: usize) -> Result<Vec<u8>, String> {
    if block.is_empty() && count == 0 {
        // This is how upstream's server encodes an empty read.
        return Ok(Vec::new());
    }
    let size = i32::try_from(count).map_err(|error| error.to_string())?;
    let decoded =
        lz4::block::decompress(block, Some(size)).ok().filter(|decoded| decoded.len() == count);
    let decoded = decoded
        .ok_or_else(|| format!("has something other than one LZ4 block of {count} bytes"))?;
    confirm(decoded, "lz4_flex", lz4_flex::block::decompress(block, count).ok())
}

fn block_stream(reply: &[u8], block_bytes: usize, count: usize) -> Result<Vec<u8>, String> {
    let (table, mut blocks) =
        reply.split_at_checked(TABLE_BYTES).ok_or("is shorter than a block table")?;
    let mut decoded = Vec::new();
    for entry in 0..TABLE_ENTRIES {
        let (length, covers) =
            (get_u32(table, 4 * entry) as usize, block_bytes.min(count - decoded.len()));
        let block = blocks.split_off(..length).filter(|_| (length == 0) == (covers == 0));
        let block = block.ok_or_else(|| {
            format!("has {length} in table entry {entry}, for {covers} bytes of input")
        })?;
        decoded.extend(
            lz4_block(block, covers).map_err(|problem| format!("{problem}, as block {entry}"))?,
        );
    }
    require_end(blocks).map(|()| decoded)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const TEXT: &[u8] = b"abcabcabcabcabcabcabcabcabcabcabcabcabcabc";

    fn problem(compression: Compression, reply: &[u8]) -> Option<String> {
        let decoded = decode(compression, compression.codec().unwrap(), reply, TEXT.len());
        decoded.map(|bytes| assert_eq!(bytes, TEXT)).err()
    }

    fn block(bytes: &[u8]) -> Vec<u8> {
        lz4::block::compress(bytes, None, false).unwrap()
    }

    #[test]
    fn a_frame_must_be_whole_and_alone() {
        let mut lz4 = lz4::EncoderBuilder::new().build(Vec::new()).unwrap();
        lz4.write_all(TEXT).unwrap();
        let zstd =
            ruzstd::encoding::compress_to_vec(TEXT, ruzstd::encoding::CompressionLevel::Fastest);
        for (compression, frame) in
            [(Compression::LZ4_FRAME, lz4.finish().0), (Compression::ZSTD, zstd)]
        {
            assert_eq!(problem(compression, &frame), None);
            assert!(problem(compression, &frame[..frame.len() - 5]).is_some());
            assert!(problem(compression, &frame[1..]).is_some());
            assert!(problem(compression, &[&frame[..], &[0]].concat()).is_some());
        }
    }

    #[test]
    fn reading_ahead_hides_no_bytes_after_a_long_frame() {
        const HEADER: [u8; 7] = [0x04, 0x22, 0x4D, 0x18, 0x40, 0x50, 0x77];
        for count in [32_760, 40_000, 65_381, 200_000] {
            let size_of_stored = (count as u32 | 1 << 31).to_le_bytes();
            let passes = |ending: &[u8]| {
                let frame = [&HEADER[..], &size_of_stored, &vec![7; count], ending].concat();
                decode(Compression::LZ4_FRAME, Codec::Lz4Frame, &frame, count).is_ok()
            };
            assert_eq!([passes(&[0; 4]), passes(&[0; 5])], [true, false], "{count}");
        }
    }

    #[test]
    fn a_match_at_offset_zero_is_refused() {
        const FRAME_START: [u8; 11] = [0x04, 0x22, 0x4D, 0x18, 0x40, 0x50, 0x77, 17, 0, 0, 0];
        for offset in [0, 1] {
            let block = [&[0x10, b'a', offset, 0, 0xC0][..], b"twelve bytes"].concat();
            let frame = [&FRAME_START[..], &block, &[0; 4]].concat();
            for (word, reply) in [(Compression::LZ4_BLOCK, block), (Compression::LZ4_FRAME, frame)]
            {
                assert_eq!(decode(word, word.codec().unwrap(), &reply, 17).is_ok(), offset != 0);
            }
        }
    }

    #[test]
    fn a_zstd_checksum_must_be_right() {
        let mut encoder = zstd::bulk::Compressor::new(1).unwrap();
        encoder.include_checksum(true).unwrap();
        let mut frame = encoder.compress(TEXT).unwrap();
        assert_eq!(problem(Compression::ZSTD, &frame), None);
        *frame.last_mut().unwrap() ^= 1;
        assert!(problem(Compression::ZSTD, &frame).is_some());
    }

    #[test]
    fn a_zstd_header_must_be_truthful() {
        let raw_block = [&((TEXT.len() as u32) << 3 | 1).to_le_bytes()[..3], TEXT].concat();
        let frame = |descriptor: u8, size: usize| {
            problem(
                Compression::ZSTD,
                &[&[0x28, 0xB5, 0x2F, 0xFD, descriptor, size as u8], &raw_block[..]].concat(),
            )
        };
        assert_eq!(frame(0x20, TEXT.len()), None);
        assert!(frame(0x28, TEXT.len()).unwrap().contains("reserved bit"));
        assert!(frame(0x20, TEXT.len() + 1).unwrap().contains("another content size"));
    }

    #[test]
    fn pieces_joined_as_upstream_joins_them_are_not_a_block() {
        assert_eq!(problem(Compression::LZ4_BLOCK, &block(TEXT)), None);
        let joined = [block(&TEXT[..20]), block(&TEXT[20..])].concat();
        assert!(problem(Compression::LZ4_BLOCK, &joined).is_some());
    }

    #[test]
    fn a_block_stream_has_full_blocks_and_a_zeroed_rest_of_table() {
        let stream = |cut: usize, stray_entry: u8| {
            let blocks = [block(&TEXT[..cut]), block(&TEXT[cut..])];
            let mut table = [0; TABLE_BYTES];
            (table[0], table[4], table[508]) =
                (blocks[0].len() as u8, blocks[1].len() as u8, stray_entry);
            problem(Compression::lz4_block_stream(32), &[&table[..], &blocks.concat()].concat())
        };
        assert_eq!(stream(32, 0), None);
        assert!(stream(31, 0).unwrap().ends_with("as block 0"));
        assert!(stream(32, 9).unwrap().contains("table entry 127"));
    }
}
