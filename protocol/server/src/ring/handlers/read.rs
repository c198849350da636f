//! READ, which encodes and publishes a stream's bytes piece by piece, and READLINE.

use std::io::ErrorKind;
use std::ops::Range;

use warpcall_wire::ring::{
    Codec, Compression, PROGRESS_BYTES_MAX, Piece, ReplyEncoder, TABLE_ENTRIES, opcodes,
};
use warpcall_world::{File, Memory, OpenMode};

use crate::stream::Until;
use crate::{At, Builder, Context, Failure, Request, Stream, Transfer};

/// Roughly what a frame encoder holds besides the data.
const ENCODER_BYTES: usize = 2 << 20;
/// A raw read's first bytes come soon, and its later steps grow to this, to need fewer jobs.
const RAW_STEP_BYTES_MAX: usize = 1 << 20;
/// How many bytes of text a worker encodes as LZ4 in a second, at best.
const LZ4_BYTES_PER_SECOND: u64 = 800_000_000;

pub(super) fn add(builder: Builder) -> Builder {
    builder.ring_opcode(&opcodes::READ, read).ring_opcode(&opcodes::READLINE, read_line)
}

/// The most that a read of `length` bytes holds at once.
fn buffered_bytes(codec: Codec, length: usize) -> usize {
    match codec {
        Codec::Raw => length.min(PROGRESS_BYTES_MAX),
        // The input, the copy that is kept in case it goes raw, the block, and the block's pieces.
        Codec::Lz4Block => 4 * length,
        Codec::Lz4BlockStream => 2 * length,
        Codec::Lz4Frame | Codec::Zstd => 2 * length + ENCODER_BYTES,
    }
}

/// Whether the link could carry the raw bytes sooner than all workers could encode them.
fn outruns_the_encoder(context: &Context) -> bool {
    let settings = &context.shared().settings;
    settings.link_bytes_per_second
        > LZ4_BYTES_PER_SECOND.saturating_mul(settings.workers.max(1) as u64)
}

/// Goes on until `range` is full, or the file ends or fails.
fn fill(heap: &dyn Memory, range: Range<usize>, file: &dyn File, offset: u64) -> Transfer<usize> {
    let mut done = 0;
    while done < range.len() {
        match heap.read_file(range.start + done..range.end, file, offset + done as u64) {
            Ok(0) => break,
            Ok(length) => done += length,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Transfer { done, error: Some(error) },
        }
    }
    Transfer { done, error: None }
}

/// Has workers read a file straight into the request's room, with no copy between.
async fn read_in_place(request: Request, stream: Stream, start: u64) -> Result<(), Failure> {
    request.publish(&Piece::ChooseRaw)?;
    let (room, mut count, mut step) = (request.room(), 0, PROGRESS_BYTES_MAX);
    while count < room.len() {
        let (heap, stream) = (request.ring.memory.down.clone(), stream.clone());
        let (at, wanted) = (room.start + count, step.min(room.len() - count));
        let job =
            move |_: &_| Some(fill(&*heap, at..at + wanted, stream.file()?, start + count as u64));
        let filled =
            request.context().blocking(job).await.ok_or(Failure::Invalid("it is no file"))?;
        // Even before a failure, so that no byte of the heap changes that progress does not cover.
        request.publish_in_place(filled.done);
        let length = filled.whole()?;
        count += length;
        if length < wanted {
            break;
        }
        step = RAW_STEP_BYTES_MAX.min(4 * step);
    }
    request.set_count(count)
}

async fn read(mut request: Request) -> Result<(), Failure> {
    let context = request.context().clone();
    let (start, room) = (request.record().offset.cast_unsigned(), request.room());
    let mut compression = Compression(request.record().compression);
    // Clients read a table's entries as aligned words.
    if compression.has_table() && !room.start.is_multiple_of(4) {
        request.publish(&Piece::ChooseRaw)?;
        compression = Compression::RAW;
    }
    let (codec, stream) = (compression.codec()?, request.stream(OpenMode::READ).await?);

    let is_auto = compression.has_table() && compression.speed().is_none();
    let goes_raw = stream.file().is_some()
        && (codec == Codec::Raw || is_auto && outruns_the_encoder(&context));
    let mut length = room.len();
    let has_few_blocks = length <= TABLE_ENTRIES * compression.block_bytes();
    if codec != Codec::Raw && !(goes_raw && has_few_blocks) {
        // The worst case, and the number of blocks, depend on how much there really is.
        let size = stream.size(&context).await?;
        let available = size.map_or(u64::MAX, |size| size.saturating_sub(start));
        length = length.min(usize::try_from(available).unwrap_or(usize::MAX));
    }
    if goes_raw {
        // A request that is wrong must be so on every link.
        ReplyEncoder::new(compression, length, room.len())?;
        return read_in_place(request, stream, start).await;
    }
    // What can block for ever must not hold room that others wait for. Its turn bounds it instead.
    let mut turn = None;
    match stream.file() {
        Some(_) => request.reserve(buffered_bytes(codec, length)).await,
        None => turn = Some(stream.turn(&context).await?),
    }

    let mut encoder = ReplyEncoder::new(compression, length, room.len())?;
    let mut count = 0;
    while let Some(wanted) = encoder.wanted() {
        let input = match &turn {
            Some(turn) => turn.read(wanted, Until::Full).await,
            None => stream.clone().read(&context, At::Offset(start + count as u64), wanted).await,
        };
        let input = input.whole()?;
        count += input.len();
        let push = move || {
            let pieces = encoder.push(&input);
            (encoder, pieces)
        };
        let pieces;
        (encoder, pieces) =
            if codec == Codec::Raw { push() } else { context.blocking(|_| push()).await };
        for (index, piece) in pieces?.iter().enumerate() {
            if index > 0 {
                context.yield_now().await;
            }
            request.publish(piece)?;
        }
    }
    request.set_count(count)
}

async fn read_line(mut request: Request) -> Result<(), Failure> {
    let (stream, room) = (request.stream(OpenMode::READ).await?, request.room().len());
    if stream.file().is_some() {
        request.reserve(room).await;
    }
    let turn = stream.turn(request.context()).await?;
    let line = turn.read(room, Until::Newline).await.whole()?;
    if line.is_empty() && room > 0 {
        return Err(Failure::Invalid("nothing is left to read"));
    }
    request.deliver(line.strip_suffix(b"\n").unwrap_or(&line)).await
}
