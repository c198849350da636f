//! READ: a file's bytes, encoded and published piece by piece.

use warpcall_wire::ring::{Codec, Compression, PROGRESS_BYTES_MAX, Piece, ReplyEncoder};
use warpcall_world::OpenMode;

use super::{Failure, Request};
use crate::At;

/// Roughly what a frame encoder holds besides the data.
const ENCODER_BYTES: usize = 2 << 20;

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

pub(super) async fn read(mut request: Request) -> Result<(), Failure> {
    let context = request.context().clone();
    let (start, room) = (request.record().offset.cast_unsigned(), request.room());
    let mut compression = Compression(request.record().compression);
    // Clients read a table's entries as aligned words.
    if compression.has_table() && !room.start.is_multiple_of(4) {
        request.publish(&Piece::ChooseRaw)?;
        compression = Compression::RAW;
    }
    let (codec, stream) = (compression.codec()?, request.stream(OpenMode::READ).await?);

    let mut length = room.len();
    if codec != Codec::Raw {
        // The worst case, and the number of blocks, depend on how much there really is.
        let sized = stream.clone();
        let size = context.blocking(move |_| sized.file().map(|file| file.size())).await;
        let available = size.transpose()?.map_or(u64::MAX, |size| size.saturating_sub(start));
        length = length.min(usize::try_from(available).unwrap_or(usize::MAX));
    }
    request.reserve(buffered_bytes(codec, length)).await;

    let mut encoder = ReplyEncoder::new(compression, length, room.len())?;
    let mut count = 0;
    while let Some(wanted) = encoder.wanted() {
        let at = At::Offset(start + count as u64);
        let input = stream.clone().read(&context, at, wanted).await.whole()?;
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
