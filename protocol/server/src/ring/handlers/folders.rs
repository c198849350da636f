//! Listing, making and entering folders.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use warpcall_wire::ring::opcodes;
use warpcall_world::Files;

use super::in_band;
use crate::{Builder, Failure, Request};

pub(super) fn add(builder: Builder) -> Builder {
    builder
        .ring_opcode(&opcodes::CD, |request| {
            change(request, |files, path| files.change_folder(path))
        })
        .ring_opcode(&opcodes::CHROOT, |request| {
            change(request, |files, path| files.change_root(path))
        })
        .ring_opcode(&opcodes::MKDIR, |request| {
            change(request, |files, path| files.create_folder(path))
        })
        .ring_opcode(&opcodes::RMDIR, |request| {
            change(request, |files, path| files.remove_folder(path))
        })
        .ring_opcode(&opcodes::GETCWD, working_folder)
        .ring_opcode(&opcodes::LS, list)
}

async fn change(
    request: Request,
    work: fn(&dyn Files, &Path) -> io::Result<()>,
) -> Result<(), Failure> {
    let changed = request.context().with_path(request.path()?, work).await;
    request.set_code(in_band(changed)?.map_or(-1, |()| 0))
}

async fn working_folder(request: Request) -> Result<(), Failure> {
    let folder = request.context().host().files.working_folder();
    if folder.as_os_str().len() > request.room().len() {
        return Err(Failure::Invalid("there is no room for the result"));
    }
    request.deliver(folder.as_os_str().as_bytes()).await
}

async fn list(mut request: Request) -> Result<(), Failure> {
    let (room, skipped) = (request.room().len(), request.record().offset as usize);
    request.reserve(room).await;
    let listed = request.context().with_path(request.path()?, move |files, folder| {
        let (mut names, mut entries, mut included) = (files.list(folder)?, Vec::new(), 0);
        names.sort();
        for path in names.iter().skip(skipped).map(|name| folder.join(name)) {
            let path = path.as_os_str().as_bytes();
            // As upstream does, this leaves the last byte unused.
            if entries.len() + 4 + path.len() >= room {
                break;
            }
            entries.extend((path.len() as u32).to_le_bytes().iter().chain(path));
            included += 1;
        }
        Ok((entries, included, names.len()))
    });
    let (entries, included, total) = listed.await?;
    request.set_offset(included)?;
    request.set_count(total)?;
    request.deliver(&entries).await
}
