//! Puts one reply to every decoder, and compares their answers.

use std::fmt;
use std::io::Read;

use warpcall_wire::ring::{Codec, Compression, TABLE_BYTES};

use super::framing;

const SHOWN_BYTES_MAX: usize = 80;

pub struct Reply {
    pub compression: Compression,
    pub bytes: Vec<u8>,
    /// How many bytes it claims to hold.
    pub count: usize,
}

impl Reply {
    /// The reply is sound, so every decoder must give `plain`.
    pub fn assert_holds(&self, plain: &[u8]) {
        let decoded = self.judge().unwrap_or_else(|problem| panic!("{self} {problem}"));
        assert!(decoded == plain, "{self} decodes to other bytes");
    }

    /// What the suite's checker makes of the reply. Whatever it lets pass, a client must be able
    /// to read. It may be stricter than a client, as liblz4 is about a block's last bytes.
    pub fn judge(&self) -> Result<Vec<u8>, String> {
        let codec = self.compression.codec().map_err(|error| error.to_string());
        let checked = (codec.clone())
            .and_then(|codec| framing::decode(self.compression, codec, &self.bytes, self.count));
        let by_library = codec.ok().and_then(|codec| self.by_library(codec));
        if let Ok(checked) = &checked {
            assert_eq!(checked.len(), self.count, "the checker passes another length");
            assert!(by_library.as_ref() == Some(checked), "only the checker passes {self}");
        }
        #[cfg(feature = "cxx")]
        self.judge_device(checked.as_ref().ok(), by_library.as_ref());
        checked
    }

    /// Up to `count` bytes, by lz4_flex or libzstd alone.
    fn by_library(&self, codec: Codec) -> Option<Vec<u8>> {
        let block = |bytes: &[u8], room| lz4_flex::block::decompress(bytes, room).ok();
        let decoded = match codec {
            Codec::Raw => self.bytes.clone(),
            Codec::Lz4Block if self.bytes.is_empty() => Vec::new(),
            Codec::Lz4Block => block(&self.bytes, self.count)?,
            Codec::Lz4BlockStream => {
                let (table, mut blocks) = self.bytes.split_at_checked(TABLE_BYTES)?;
                let lengths = table.as_chunks().0.iter().map(|&entry| u32::from_le_bytes(entry));
                let room = self.compression.block_bytes().min(self.count);
                let decoded = lengths
                    .take_while(|&length| length != 0)
                    .map(|length| block(blocks.split_off(..length as usize)?, room));
                decoded.collect::<Option<Vec<_>>>()?.concat()
            }
            Codec::Lz4Frame => {
                // It also reports an end after an empty block, so it is read until its input ends.
                let mut decoder = lz4_flex::frame::FrameDecoder::new(&self.bytes[..]);
                let mut decoded = Vec::new();
                while !decoder.get_ref().is_empty() && decoded.len() <= self.count {
                    (&mut decoder).take(self.count as u64 + 1).read_to_end(&mut decoded).ok()?;
                }
                decoded
            }
            Codec::Zstd => zstd::bulk::decompress(&self.bytes, self.count).ok()?,
        };
        (decoded.len() <= self.count).then_some(decoded)
    }

    #[cfg(feature = "cxx")]
    fn judge_device(&self, checked: Option<&Vec<u8>>, by_library: Option<&Vec<u8>>) {
        use crate::headers::{Edge, decode};

        let Self { compression, ref bytes, count } = *self;
        let whole = decode(compression, bytes, count, 0..0, Edge::End);
        let at_start = decode(compression, bytes, count, 0..0, Edge::Start);
        assert!(whole == at_start, "the memory around {self} changes the device's answer");
        // Fine steps near both ends, where the headers and the checksums are.
        let stride = 1 + bytes.len() / 24;
        let instalments = (0..24.min(bytes.len()))
            .chain((24..bytes.len().saturating_sub(12)).step_by(stride))
            .chain(24.max(bytes.len().saturating_sub(12))..=bytes.len());
        let in_parts = decode(compression, bytes, count, instalments, Edge::End);
        assert!(whole.as_ref().ok() == in_parts.as_ref().ok(), "instalments change {self}");

        match (compression.codec(), &whole) {
            (Ok(Codec::Zstd) | Err(_), _) => assert!(whole.is_err(), "the device decodes {self}"),
            // The checker allows upstream's empty read, and the device holds to the LZ4 format.
            (Ok(Codec::Lz4Block), _) if bytes.is_empty() => {
                assert!(whole.is_err(), "even an empty block has a token");
            }
            (_, Ok(decoded)) => assert!(by_library == Some(decoded), "lz4_flex differs on {self}"),
            (_, Err(error)) => assert!(checked.is_none(), "the device has error {error} on {self}"),
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { compression, bytes, count } = self;
        let start = &bytes[..bytes.len().min(SHOWN_BYTES_MAX)];
        write!(f, "{compression:x?} of {count} bytes in {}, which start {start:02x?}", bytes.len())
    }
}
