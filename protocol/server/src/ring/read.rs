//! READ: a file's bytes, encoded and published piece by piece.

use warpcall_wire::ring::{Compression, PROGRESS_BYTES_MAX, Piece, ReplyEncoder};
use warpcall_world::OpenMode;

use super::{Failure, Request};
use crate::At;

/// Roughly what a frame encoder holds besides the data.
const ENCODER_BYTES: usize = 2 << 20;

pub(super) async fn read(mut request: Request) -> Result<(), Failure> {
    let context = request.context().clone();
    let (start, room) = (request.record().offset.cast_unsigned(), request.room());
    let mut compression = Compression(request.record().compression);
    // Clients read a table's entries as aligned words.
    if compression.has_table() && !room.start.is_multiple_of(4) {
        request.publish(&Piece::ChooseRaw)?;
        compression = Compression::RAW;
    }
    let encodes = compression != Compression::RAW;

    let buffered =
        if encodes { 2 * room.len() + ENCODER_BYTES } else { room.len().min(PROGRESS_BYTES_MAX) };
    // Standard input reserves nothing, because it could keep its share for ever.
    if request.handle().ok() != Some(0) {
        request.reserve(buffered).await;
    }
    let stream = request.stream(OpenMode::READ).await?;

    let mut length = room.len();
    if encodes {
        // The worst case, and the number of blocks, depend on how much there really is.
        let sized = stream.clone();
        let size = context.blocking(move |_| sized.file().map(|file| file.size())).await;
        let available = size.transpose()?.map_or(u64::MAX, |size| size.saturating_sub(start));
        length = length.min(usize::try_from(available).unwrap_or(usize::MAX));
    }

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
        (encoder, pieces) = if encodes { context.blocking(|_| push()).await } else { push() };
        pieces?.iter().try_for_each(|piece| request.publish(piece))?;
    }
    request.set_count(count)
}
