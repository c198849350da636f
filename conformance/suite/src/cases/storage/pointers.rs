//! Null, misaligned and stale pointers.

#![allow(unsafe_code)]

use std::ptr::{self, null, null_mut};

use warpcall_cufile_abi::Code;
use warpcall_cufile_abi::types::{FileDescription, IoEvent, Status};
use warpcall_world::MemoryKind;

use super::rig::Rig;
use super::{DOCUMENTED, OBSERVED, case, pieces, small};
use crate::Case;

#[track_caller]
fn invalid(rig: &Rig, what: &str, status: Status) {
    rig.refused(what, status.code, Code::INVALID_VALUE);
}

#[track_caller]
fn negative(rig: &Rig, what: &str, result: isize, ours: Code) {
    rig.expect(format_args!("{what} fails"), result < 0, true);
    rig.open_to_choice("its result", result, -ours.0 as isize);
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("pointers/null_in_the_drivers_calls", DOCUMENTED, |rig| {
            // SAFETY: null is allowed.
            unsafe {
                invalid(rig, "the version", rig.library().version(null_mut()));
                invalid(rig, "the properties", rig.library().properties(null_mut()));
                invalid(rig, "a parameter", rig.library().size_parameter(5, null_mut()));
            }
        }),
        case("pointers/bad_descriptions_of_a_file", OBSERVED, |rig| {
            let file = rig.create("input", b"x", rustix::fs::OFlags::RDONLY);
            let (library, good, mut handle) = (rig.library(), file.description(), null_mut());
            let win32 = FileDescription { kind: FileDescription::WIN32, ..good };
            // SAFETY: each pointer is null, or points to a local.
            unsafe {
                invalid(rig, "no handle", library.register_file(null_mut(), &good));
                invalid(rig, "no description", library.register_file(&mut handle, null()));
                invalid(
                    rig,
                    "descriptor -1",
                    library.register_file(&mut handle, &FileDescription::of(-1)),
                );
                invalid(
                    rig,
                    "a closed descriptor",
                    library.register_file(&mut handle, &FileDescription::of(i32::MAX)),
                );
                invalid(
                    rig,
                    "an unknown type",
                    library.register_file(&mut handle, &FileDescription { kind: 0, ..good }),
                );
                rig.refused(
                    "a Win32 handle",
                    library.register_file(&mut handle, &win32).code,
                    Code::IO_NOT_SUPPORTED,
                );
                library.deregister_file(null_mut());
                rig.open_to_choice(
                    "the handle and the use count",
                    (handle.addr(), library.use_count()),
                    (0, 0),
                );
            }
        }),
        case("pointers/a_null_buffer_or_handle", OBSERVED, |rig| {
            let ((file, buffer, bytes), library) = (small(rig), rig.library());
            let (handle, base) = (file.pointer(), buffer.pointer());
            // SAFETY: null is allowed, and the buffer has 100 bytes.
            unsafe {
                invalid(rig, "register null", library.register_buffer(null(), 4096, 0));
                rig.refused(
                    "deregister null",
                    library.deregister_buffer(null()).code,
                    Code::MEMORY_NOT_REGISTERED,
                );
                negative(
                    rig,
                    "a read of no file",
                    library.read(null_mut(), base, 100, 0, 0),
                    Code::HANDLE_NOT_REGISTERED,
                );
                negative(
                    rig,
                    "a write to no file",
                    library.write(null_mut(), base, 100, 0, 0),
                    Code::HANDLE_NOT_REGISTERED,
                );
                negative(
                    rig,
                    "a read to null",
                    library.read(handle, null_mut(), 100, 0, 0),
                    Code::INVALID_VALUE,
                );
                negative(
                    rig,
                    "a write from null",
                    library.write(handle, null(), 100, 0, 0),
                    Code::INVALID_VALUE,
                );
                negative(
                    rig,
                    "a read to no vectors",
                    library.read_vectors(handle, null(), 1, 0, 0),
                    Code::INVALID_VALUE,
                );
            }
            rig.expect_buffer(&buffer, 0, &[]);
            rig.expect_bytes("the file", &file.contents(), &bytes);
        }),
        case("pointers/null_in_a_batchs_calls", OBSERVED, |rig| {
            let ((file, buffer, _), mut batch, library) = (small(rig), rig.batch(4), rig.library());
            rig.succeeds("submit", rig.submit(&mut batch, &pieces(&file, &buffer, 2, 100)));
            let (mut count, mut event) = (1, IoEvent { cookie: null_mut(), status: 0, result: 0 });
            // SAFETY: each pointer is null, or points to a local.
            unsafe {
                invalid(rig, "no place for the batch", library.create_batch(null_mut(), 1));
                invalid(rig, "no entries", library.submit(batch.pointer(), 1, null(), 0));
                invalid(
                    rig,
                    "no batch",
                    library.collect(null_mut(), 1, &mut count, &mut event, null()),
                );
                invalid(
                    rig,
                    "no count",
                    library.collect(batch.pointer(), 1, null_mut(), &mut event, null()),
                );
                invalid(
                    rig,
                    "no events",
                    library.collect(batch.pointer(), 1, &mut count, null_mut(), null()),
                );
                library.destroy_batch(null_mut());
            }
            rig.expect_all_complete(&mut batch);
        }),
        case("pointers/null_operands_on_a_stream", OBSERVED, |rig| {
            let (queue, (file, buffer, _), library) = (rig.queue(), small(rig), rig.library());
            let (size, offset, mut result) = (100, 0, 0);
            for (missing, name) in
                ["buffer", "size", "file offset", "buffer offset", "result"].iter().enumerate()
            {
                fn unless<T>(is_missing: bool, pointer: *const T) -> *mut T {
                    if is_missing { null_mut() } else { pointer.cast_mut() }
                }
                // SAFETY: the others point to locals, and the stream is waited for below.
                let status = unsafe {
                    library.enqueue_read(
                        file.pointer(),
                        unless(missing == 0, buffer.pointer()),
                        unless(missing == 1, &size),
                        unless(missing == 2, &offset),
                        unless(missing == 3, &offset),
                        unless(missing == 4, &raw mut result),
                        queue.pointer(),
                    )
                };
                rig.synchronize(&queue);
                invalid(rig, &format!("no {name}"), status);
            }
            rig.expect_buffer(&buffer, 0, &[]);
        }),
        case("pointers/misaligned", DOCUMENTED, |rig| {
            let ((file, buffer, _), mut batch, library) = (small(rig), rig.batch(1), rig.library());
            rig.succeeds("submit", rig.submit(&mut batch, &[file.read(&buffer, 100)]));
            let (mut room, mut count) = ([0u64; 16], 1);
            let odd = room.as_mut_ptr().wrapping_byte_add(1);
            let refused =
                |what, status: Status| rig.open_to_choice(what, status.code, Code::INVALID_VALUE);
            // SAFETY: each points into a local with room for its type.
            unsafe {
                refused("the version", library.version(odd.cast()));
                refused("the properties", library.properties(odd.cast()));
                refused("a new batch", library.create_batch(odd.cast(), 1));
                if rig.is_ours() {
                    refused(
                        "events",
                        library.collect(batch.pointer(), 1, &mut count, odd.cast(), null()),
                    );
                }
            }
            rig.open_to_choice("nothing is written", room == [0; 16], true);
            rig.expect_all_complete(&mut batch);
        }),
        case("pointers/freed_device_memory", DOCUMENTED, |rig| {
            let (buffer, (file, _, bytes)) =
                (rig.buffer_in(MemoryKind::Device, 4 << 20), small(rig));
            let (stale, library, invalid) =
                (rig.free(buffer), rig.library(), Code::CUDA_POINTER_INVALID);
            let wild = ptr::without_provenance_mut(64);
            for (name, base) in [("freed", stale), ("wild", wild)] {
                // SAFETY: nothing is mapped there, and no Rust value lives there.
                unsafe {
                    let code = library.register_buffer(base, 4096, 0).code;
                    rig.open_to_choice(format_args!("register a {name} pointer"), code, invalid);
                    negative(
                        rig,
                        "a write from it",
                        library.write(file.pointer(), base, 100, 0, 0),
                        invalid,
                    );
                }
            }
            rig.expect_bytes("the file", &file.contents(), &bytes);
        }),
    ]
}
