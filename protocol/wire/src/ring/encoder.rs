//! Turns the bytes of a read into the pieces of its reply, in an order that is safe to publish.

use std::io::{self, Write};
use std::mem;

use lz4_flex::frame::{BlockMode, BlockSize, FrameEncoder, FrameInfo};

use super::{Codec, Compression, CompressionError, TABLE_BYTES, TABLE_ENTRIES};

/// The most that progress advances at once, unless a single block of a block stream is longer.
pub const PROGRESS_BYTES_MAX: usize = 64 << 10;

/// Auto sends a block stream raw if this much of its start keeps over 70% of its size.
const AUTO_SAMPLE_BYTES: usize = 8192;
const AUTO_SPEED: u32 = 7;
/// Higher levels would take tens of megabytes for each read in flight.
const ZSTD_LEVEL_BY_SPEED: [i32; 10] = [6, 5, 4, 3, 3, 2, 2, 1, -1, -3];
/// Covers either format's frame header and end mark.
const FRAME_OVERHEAD_MAX: usize = 32;

/// One step of a reply. Pieces follow each other in the down heap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// The reply is raw, so the compression word becomes 0. If there is one, it comes first.
    ChooseRaw,
    /// A block stream's table, all zeros.
    EmptyTable,
    /// Up to [`PROGRESS_BYTES_MAX`] bytes, which progress may cover at once.
    Bytes(Vec<u8>),
    /// A block, whose table entry must be set before progress covers it.
    Block {
        /// Which entry is its own.
        index: usize,
        /// The encoded block.
        bytes: Vec<u8>,
    },
}

impl Piece {
    /// How much of the down heap it takes.
    pub fn length(&self) -> usize {
        match self {
            Self::ChooseRaw => 0,
            Self::EmptyTable => TABLE_BYTES,
            Self::Bytes(bytes) | Self::Block { bytes, .. } => bytes.len(),
        }
    }
}

fn byte_pieces(bytes: &[u8]) -> impl Iterator<Item = Piece> {
    bytes.chunks(PROGRESS_BYTES_MAX).map(|chunk| Piece::Bytes(chunk.to_vec()))
}

/// Encodes one read.
///
/// A client that has seen progress may already be decoding, so the reply cannot turn raw after
/// that. The encoder therefore holds its output back until even the worst case of the remaining
/// input fits the room, and keeps the input until then in case it does not.
pub struct ReplyEncoder {
    /// `None` once the reply is raw.
    framer: Option<Framer>,
    undecided: Option<Held>,
    input_left: usize,
    room_left: usize,
    finished: bool,
}

#[derive(Default)]
struct Held {
    input: Vec<u8>,
    pieces: Vec<Piece>,
    samples_input: bool,
}

impl ReplyEncoder {
    /// An encoder for at most `input_bytes` of data, whose reply may take `room` bytes.
    pub fn new(
        compression: Compression,
        input_bytes: usize,
        room: usize,
    ) -> Result<Self, CompressionError> {
        let input_left = input_bytes.min(room);
        let framer = Framer::new(compression, input_left)?;
        let samples_input = compression.has_table() && compression.speed().is_none();
        let undecided =
            (compression != Compression::RAW).then(|| Held { samples_input, ..Held::default() });
        Ok(Self { framer, undecided, input_left, room_left: room, finished: false })
    }

    /// How many bytes the next [`push`](Self::push) takes, or `None` when the reply is whole.
    pub fn wanted(&self) -> Option<usize> {
        let chunk = self.framer.as_ref().map_or(PROGRESS_BYTES_MAX, Framer::chunk_bytes);
        (!self.finished).then(|| chunk.min(self.input_left))
    }

    /// Takes the next input and returns the pieces that may now be published. Fewer bytes than
    /// [`wanted`](Self::wanted) end the input.
    ///
    /// # Panics
    ///
    /// If `input` is longer than wanted.
    pub fn push(&mut self, input: &[u8]) -> Result<Vec<Piece>, CompressionError> {
        let wanted = self.wanted().filter(|&wanted| input.len() <= wanted);
        let short = input.len() < wanted.expect("an encoder is given no more than it wants");
        self.input_left = if short { 0 } else { self.input_left - input.len() };
        self.finished = self.input_left == 0;

        let Some(mut held) = self.undecided.take() else {
            return match &mut self.framer {
                Some(framer) => Ok(framer.encode(input, self.finished)?),
                None => Ok(byte_pieces(input).collect()),
            };
        };
        held.input.extend_from_slice(input);
        let worthwhile = !mem::take(&mut held.samples_input) || compresses_well(input);
        let Some(framer) = self.framer.as_mut().filter(|_| worthwhile) else {
            return Ok(self.fall_back_to_raw(&held.input));
        };
        let pieces = framer.encode(input, self.finished)?;
        let Some(room_left) = self.room_left.checked_sub(pieces.iter().map(Piece::length).sum())
        else {
            return Ok(self.fall_back_to_raw(&held.input));
        };
        self.room_left = room_left;
        held.pieces.extend(pieces);
        if self.finished || framer.worst_case(self.input_left) <= room_left {
            return Ok(held.pieces);
        }
        self.undecided = Some(held);
        Ok(Vec::new())
    }

    fn fall_back_to_raw(&mut self, input: &[u8]) -> Vec<Piece> {
        self.framer = None;
        [Piece::ChooseRaw].into_iter().chain(byte_pieces(input)).collect()
    }
}

fn compresses_well(input: &[u8]) -> bool {
    let sample = &input[..input.len().min(AUTO_SAMPLE_BYTES)];
    sample.is_empty() || 10 * lz4_flex::block::compress(sample).len() <= 7 * sample.len()
}

enum Framer {
    Lz4Frame(Box<FrameEncoder<Vec<u8>>>),
    /// One block cannot stream, so it takes its whole input at once.
    Lz4Block,
    Lz4BlockStream {
        block_bytes: usize,
        blocks: usize,
    },
    Zstd(zstd::stream::write::Encoder<'static, Vec<u8>>),
}

impl Framer {
    fn new(compression: Compression, input_bytes: usize) -> Result<Option<Self>, CompressionError> {
        Ok(Some(match compression.codec()? {
            Codec::Raw => return Ok(None),
            Codec::Lz4Frame => {
                let info =
                    FrameInfo::new().block_mode(BlockMode::Linked).block_size(BlockSize::Max256KB);
                Self::Lz4Frame(Box::new(FrameEncoder::with_frame_info(info, Vec::new())))
            }
            Codec::Lz4Block => Self::Lz4Block,
            Codec::Lz4BlockStream => match compression.block_bytes() {
                0 => return Err(CompressionError::ZeroBlockSize),
                block_bytes if input_bytes.div_ceil(block_bytes) > TABLE_ENTRIES => {
                    return Err(CompressionError::TooManyBlocks(input_bytes.div_ceil(block_bytes)));
                }
                block_bytes => Self::Lz4BlockStream { block_bytes, blocks: 0 },
            },
            Codec::Zstd => {
                let speed = compression.speed().unwrap_or(AUTO_SPEED) as usize;
                let level = ZSTD_LEVEL_BY_SPEED[speed.min(ZSTD_LEVEL_BY_SPEED.len() - 1)];
                let mut encoder = zstd::stream::write::Encoder::new(Vec::new(), level)?;
                // A window no longer than the input saves memory on both sides.
                encoder.window_log(input_bytes.next_power_of_two().ilog2().clamp(16, 20))?;
                Self::Zstd(encoder)
            }
        }))
    }

    fn chunk_bytes(&self) -> usize {
        match self {
            Self::Lz4Frame(_) | Self::Zstd(_) => PROGRESS_BYTES_MAX,
            Self::Lz4Block => usize::MAX,
            Self::Lz4BlockStream { block_bytes, .. } => *block_bytes,
        }
    }

    /// The most that `input_bytes` more can take. LZ4 adds a length byte for each 255 literals;
    /// both frame formats store a block that would grow, behind a header of a few bytes.
    fn worst_case(&self, input_bytes: usize) -> usize {
        let chunks = input_bytes.div_ceil(self.chunk_bytes());
        input_bytes + input_bytes / 255 + 16 * chunks + FRAME_OVERHEAD_MAX
    }

    fn encode(&mut self, input: &[u8], last: bool) -> io::Result<Vec<Piece>> {
        let encoded = match self {
            Self::Lz4Frame(encoder) => {
                encoder.write_all(input)?;
                if last {
                    encoder.try_finish()?
                } else {
                    encoder.flush()?
                }
                mem::take(encoder.get_mut())
            }
            Self::Zstd(encoder) => {
                encoder.write_all(input)?;
                if last {
                    encoder.do_finish()?
                } else {
                    encoder.flush()?
                }
                mem::take(encoder.get_mut())
            }
            Self::Lz4Block => lz4_flex::block::compress(input),
            Self::Lz4BlockStream { blocks, .. } => {
                let index = mem::replace(blocks, *blocks + 1);
                let table = (index == 0).then_some(Piece::EmptyTable);
                let block = (!input.is_empty())
                    .then(|| Piece::Block { index, bytes: lz4_flex::block::compress(input) });
                return Ok(table.into_iter().chain(block).collect());
            }
        };
        Ok(byte_pieces(&encoded).collect())
    }
}
