//! The compression word of a READ.

/// How many blocks a block stream can hold.
pub const TABLE_ENTRIES: usize = 128;
/// The length of the table of encoded block lengths that starts a block stream.
pub const TABLE_BYTES: usize = 4 * TABLE_ENTRIES;

/// How a reply is framed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// The file's bytes as they are.
    Raw,
    /// One standard LZ4 frame.
    Lz4Frame,
    /// One LZ4 block.
    Lz4Block,
    /// A table of lengths, then independent LZ4 blocks.
    Lz4BlockStream,
    /// One standard zstd frame.
    Zstd,
}

impl Codec {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Raw => "raw",
            Self::Lz4Frame => "lz4-frame",
            Self::Lz4Block => "lz4-block",
            Self::Lz4BlockStream => "lz4-block-stream",
            Self::Zstd => "zstd",
        }
    }
}

/// Why a read cannot be encoded as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompressionError {
    /// The word's top byte names no codec.
    #[error("compression type {0} is unknown")]
    UnknownCodec(u8),
    /// A block stream was asked for with a block size of 0.
    #[error("a block stream needs a block size")]
    ZeroBlockSize,
    /// A short reply would be taken for the end of the file, so this is an error.
    #[error("the data needs {0} blocks, and a block stream holds {TABLE_ENTRIES}")]
    TooManyBlocks(usize),
    /// The compression library failed.
    #[error("the encoder failed: {0}")]
    Encoder(#[from] std::io::Error),
}

/// A compression word: the codec in bits 31-24, the speed plus one in 23-20 (0 is *auto*), and a
/// block stream's block size in 19-0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compression(pub u32);

const SPEED_SHIFT: u32 = 20;
const SPEED_MASK: u32 = 0xF << SPEED_SHIFT;
const BLOCK_MASK: u32 = (1 << SPEED_SHIFT) - 1;

impl Compression {
    /// No compression.
    pub const RAW: Self = Self(0);
    /// An LZ4 frame, on auto.
    pub const LZ4_FRAME: Self = Self(1 << 24);
    /// One LZ4 block, on auto.
    pub const LZ4_BLOCK: Self = Self(2 << 24);
    /// A zstd frame, on auto.
    pub const ZSTD: Self = Self(4 << 24);

    /// A block stream, on auto. Only the low 20 bits of `block_bytes` count.
    pub const fn lz4_block_stream(block_bytes: u32) -> Self {
        Self(3 << 24 | block_bytes & BLOCK_MASK)
    }

    /// The same at a fixed speed: 0 compresses hardest, and those above 9 are all the fastest.
    pub fn at_speed(self, speed: u32) -> Self {
        Self(self.0 & !SPEED_MASK | (speed.min(14) + 1) << SPEED_SHIFT)
    }

    /// The codec.
    pub fn codec(self) -> Result<Codec, CompressionError> {
        match self.0.to_be_bytes()[0] {
            0 => Ok(Codec::Raw),
            1 => Ok(Codec::Lz4Frame),
            2 => Ok(Codec::Lz4Block),
            3 => Ok(Codec::Lz4BlockStream),
            4 => Ok(Codec::Zstd),
            other => Err(CompressionError::UnknownCodec(other)),
        }
    }

    /// Whether the reply starts with a table of block lengths.
    pub fn has_table(self) -> bool {
        matches!(self.codec(), Ok(Codec::Lz4BlockStream))
    }

    /// The speed, or `None` on auto.
    pub fn speed(self) -> Option<u32> {
        ((self.0 & SPEED_MASK) >> SPEED_SHIFT).checked_sub(1)
    }

    /// How many input bytes each block of a block stream covers.
    pub fn block_bytes(self) -> usize {
        (self.0 & BLOCK_MASK) as usize
    }
}
