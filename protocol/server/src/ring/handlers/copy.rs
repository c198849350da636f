//! Moving and copying files.

use std::io;
use std::path::Path;

use warpcall_wire::ring::opcodes;
use warpcall_world::{Files, Metadata, OpenMode};

use super::{files, in_band};
use crate::{At, Builder, Context, Failure, Request, Stream, Transfer};

/// A copy holds this much at a time, and gives its worker up in between.
const COPY_STEP_BYTES: u64 = 256 << 10;

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .ring_opcode(&opcodes::MOVE, rename)
        .ring_opcode(&opcodes::COPY, copy)
        .ring_opcode(&opcodes::COPY_RANGE, copy_range)
}

async fn rename(request: Request) -> Result<(), Failure> {
    let moved = request.context().rename(request.path()?, &request.payload_path(0)?).await;
    request.set_code(in_band(moved)?.map_or(-1, |()| 0))
}

/// Copies no more than `source` holds at the start, so that appending a file to itself ends.
async fn transfer(
    context: &Context,
    (source, start): (&Stream, u64),
    (target, at): (&Stream, At),
    length: u64,
) -> Transfer<usize> {
    let mut done = 0;
    let copied = async {
        let length = length.min(source.size(context).await?.unwrap_or(0).saturating_sub(start));
        while let left @ 1.. = length - done {
            context.require_time()?;
            let step = left.min(COPY_STEP_BYTES) as usize;
            let bytes =
                source.clone().read(context, At::Offset(start + done), step).await.whole()?;
            if bytes.is_empty() {
                break;
            }
            let written = target.clone().write(context, at.after(done), bytes).await;
            done += written.done as u64;
            written.whole()?;
        }
        Ok(())
    };
    let error = copied.await.err();
    Transfer { done: done as usize, error }
}

async fn metadata(context: &Context, stream: Stream) -> io::Result<Metadata> {
    context.blocking(move |_| stream.file().ok_or(io::ErrorKind::Unsupported)?.metadata()).await
}

/// Other requests may have moved the working folder or the file, so this makes sure of which it is.
async fn remove_partial(context: &Context, copy: Stream, path: &Path) -> io::Result<()> {
    let ours = metadata(context, copy).await?;
    let remove = move |files: &dyn Files, path: &Path| {
        let found = files.metadata(path, false)?;
        if (found.device, found.inode) == (ours.device, ours.inode) {
            files.remove(path)
        } else {
            Ok(())
        }
    };
    context.with_path(path, remove).await
}

async fn copy_whole(context: &Context, from: &Path, to: &Path) -> io::Result<()> {
    let (source, mut fresh) = (context.open(from, OpenMode::READ).await?, OpenMode::WRITE);
    (fresh.create_new, fresh.permissions) =
        (true, metadata(context, source.clone()).await?.mode & 0o777);
    let absolute = context.host().files.working_folder().join(to);
    let target = context.open(to, fresh).await?;
    let copied = transfer(context, (&source, 0), (&target, At::Offset(0)), u64::MAX).await.whole();
    if copied.is_err() {
        // The copy's own error is the one to tell.
        _ = remove_partial(context, target, &absolute).await;
    }
    copied.map(drop)
}

async fn copy(request: Request) -> Result<(), Failure> {
    let copied = copy_whole(request.context(), request.path()?, &request.payload_path(0)?).await;
    request.set_code(in_band(copied)?.err().unwrap_or(0))
}

async fn copy_range(mut request: Request) -> Result<(), Failure> {
    request.reserve_descriptor().await;
    let path = request.payload_path(16)?;
    let (start, length) = match request.payload_step(0).as_chunks().0 {
        &[start, length, ..] => (i64::from_le_bytes(start), i64::from_le_bytes(length)),
        _ => (-1, -1),
    };
    let (Ok(start), Ok(length)) = (u64::try_from(start), u64::try_from(length)) else {
        return Err(Failure::Invalid("the start or the length is negative"));
    };
    let source = request.stream(OpenMode::READ).await?;
    source.file().ok_or(Failure::Invalid("the source is not a file"))?;
    let (mode, at) = files::destination(request.record().offset);
    let target = request.context().open(&path, mode).await?;
    request.set_count(
        transfer(request.context(), (&source, start), (&target, at), length).await.some()?,
    )
}
