//! Registering files and buffers.

use rustix::fs::{OFlags, fcntl_getfl, tell};
use warpcall_cufile_abi::Code;
use warpcall_world::MemoryKind;

use super::{DIRECT, DOCUMENTED, OBSERVED, case, input, noise, small};
use crate::Case;

fn files() -> Vec<Case> {
    vec![
        case("handle/with_and_without_o_direct", OBSERVED, |rig| {
            let buffer = rig.registered_buffer(5000);
            for (name, flags) in [("buffered", OFlags::RDWR), ("direct", DIRECT)] {
                let mut file = rig.create(name, &noise(5000), flags);
                rig.succeeds(format_args!("register {name}"), rig.register_file(&mut file));
                rig.transfer(&file.read(&buffer, 5000), 5000);
            }
        }),
        case("handle/the_same_descriptor_twice", OBSERVED, |rig| {
            let (file, buffer, _) = small(rig);
            let mut again = file.clone();
            rig.refused(
                "register it again",
                rig.register_file(&mut again),
                Code::HANDLE_ALREADY_REGISTERED,
            );
            rig.transfer(&file.read(&buffer, 100), 100);
            rig.deregister_file(&file);
            rig.succeeds("and once deregistered", rig.register_file(&mut again));
            rig.transfer(&again.read(&buffer, 100), 100);
        }),
        case("handle/the_same_file_through_another_descriptor", OBSERVED, |rig| {
            let (file, buffer, _) = small(rig);
            let mut other = rig.open("input", OFlags::RDONLY);
            rig.succeeds("register the other", rig.register_file(&mut other));
            rig.deregister_file(&file);
            rig.transfer(&other.read(&buffer, 100), 100);
        }),
        case("handle/open_flags_that_are_refused", OBSERVED, |rig| {
            let flags = [
                ("O_APPEND", OFlags::APPEND),
                ("O_NONBLOCK", OFlags::NONBLOCK),
                ("O_NOFOLLOW", OFlags::NOFOLLOW),
            ];
            for (name, flag) in flags {
                let mut file = rig.create(name, b"x", OFlags::RDWR | flag);
                rig.refused(name, rig.register_file(&mut file), Code::INVALID_FILE_OPEN_FLAG);
            }
        }),
        case("handle/open_flags_that_do_no_harm", OBSERVED, |rig| {
            let flags = [
                ("O_NOATIME", OFlags::NOATIME),
                ("O_NOCTTY", OFlags::NOCTTY),
                ("O_SYNC", OFlags::SYNC),
            ];
            for (name, flag) in flags {
                let mut file = rig.create(name, b"x", OFlags::RDWR | flag);
                rig.open_to_choice(name, rig.register_file(&mut file), Code::SUCCESS);
            }
        }),
        case("handle/a_folder_or_a_pipe", OBSERVED, |rig| {
            let mut folder = rig.open(".", OFlags::RDONLY);
            rig.refused("a folder", rig.register_file(&mut folder), Code::INVALID_FILE_TYPE);
            let (reader, writer) = rig.must("making a pipe", std::io::pipe());
            let mut pipe = rig.adopt_descriptor("pipe", writer.into(), reader.into());
            rig.refused("a pipe", rig.register_file(&mut pipe), Code::INVALID_FILE_TYPE);
        }),
        case("handle/leaves_the_descriptor_alone", DOCUMENTED, |rig| {
            let mut file = rig.create("input", &noise(5000), DIRECT);
            let (flags, buffer) = (fcntl_getfl(&file.descriptor), rig.registered_buffer(5000));
            rig.succeeds("register", rig.register_file(&mut file));
            rig.transfer(&file.read(&buffer, 4999).at(1), 4999);
            rig.deregister_file(&file);
            rig.expect("it is still open", rig.is_intact(&file), true);
            rig.expect("its flags are as before", fcntl_getfl(&file.descriptor) == flags, true);
            rig.open_to_choice("its position", tell(&file.descriptor), Ok(0));
        }),
        case("handle/deregistered_under_a_batch", DOCUMENTED, |rig| {
            if !rig.is_ours() {
                rig.skip("deregistering what is in use is undefined");
            }
            let ((file, buffer, _), mut batch) = (small(rig), rig.batch(4));
            rig.succeeds("submit", rig.submit(&mut batch, &super::pieces(&file, &buffer, 4, 1000)));
            rig.deregister_file(&file);
            rig.succeeds("deregister the buffer", rig.deregister_buffer(&buffer));
            rig.expect_all_complete(&mut batch);
        }),
    ]
}

fn buffers() -> Vec<Case> {
    vec![
        case("buffer/of_no_length", OBSERVED, |rig| {
            let empty = rig.buffer(4096).part(0, 0);
            rig.refused("register", rig.register_buffer(&empty), Code::INVALID_VALUE);
        }),
        case("buffer/the_same_base_twice", OBSERVED, |rig| {
            let (file, buffer, _) = small(rig);
            for length in [8192, 100] {
                let code = rig.register_buffer(&buffer.part(0, length));
                rig.refused(
                    format_args!("again, {length} bytes"),
                    code,
                    Code::MEMORY_ALREADY_REGISTERED,
                );
            }
            rig.transfer(&file.read(&buffer, 5000), 5000);
        }),
        case("buffer/an_interior_pointer", OBSERVED, |rig| {
            let ((file, bytes), whole) = (input(rig, 5000, OFlags::RDONLY), rig.buffer(8192));
            let part = whole.part(1001, 3000);
            rig.succeeds("register", rig.register_buffer(&part));
            rig.transfer(&file.read(&part, 2990).skipping(10), 2990);
            rig.expect_buffer(&whole, 1011, &bytes[..2990]);
        }),
        case("buffer/overlapping_another", OBSERVED, |rig| {
            let (file, buffer, bytes) = small(rig);
            let half = buffer.part(4096, 4096);
            rig.succeeds("register its second half", rig.register_buffer(&half));
            rig.succeeds("deregister the whole", rig.deregister_buffer(&buffer));
            rig.transfer(&file.read(&half, 4096), 4096);
            rig.expect_buffer(&buffer, 4096, &bytes[..4096]);
            rig.succeeds("deregister the half", rig.deregister_buffer(&half));
        }),
        case("buffer/past_its_allocation", OBSERVED, |rig| {
            rig.require_a_device();
            let buffer = rig.buffer(8192);
            for (at, length) in [(0, 8193), (4096, 4097), (1, usize::MAX)] {
                let code = rig.register_buffer(&buffer.part(at, length));
                rig.refused(
                    format_args!("{length} bytes from {at}"),
                    code,
                    Code::CUDA_POINTER_RANGE_ERROR,
                );
            }
            rig.succeeds("all of it", rig.register_buffer(&buffer));
        }),
        case("buffer/host_memory", OBSERVED, |rig| host_memory(rig, MemoryKind::Pageable)),
        case("buffer/pinned_memory", OBSERVED, |rig| host_memory(rig, MemoryKind::Pinned)),
        case("buffer/not_from_cuda_malloc", DOCUMENTED, |rig| {
            let (buffer, (file, bytes)) = (rig.mapped_buffer(8192), input(rig, 5000, DIRECT));
            // The guide has NVIDIA's library refuse it.
            let code = rig.register_buffer(&buffer);
            rig.open_to_choice("register", code, Code::SUCCESS);
            if code == Code::SUCCESS {
                let (queue, read) = (rig.queue(), file.read(&buffer, 904).at(4096).skipping(4096));
                rig.transfer(&file.read(&buffer, 4096), 4096);
                let operands = rig.enqueue(&queue, &read);
                rig.synchronize(&queue);
                rig.expect_result(&operands, &read, 904);
                rig.expect_buffer(&buffer, 0, &bytes);
            }
        }),
        case("buffer/flags", DOCUMENTED, |rig| {
            for (flags, ours) in [
                (1, Code::SUCCESS),
                (2, Code::SUCCESS),
                (4, Code::INVALID_VALUE),
                (-1, Code::INVALID_VALUE),
            ] {
                let code = rig.register_with_flags(&rig.buffer(4096), flags);
                rig.open_to_choice(format_args!("flags {flags}"), code, ours);
            }
        }),
        case("buffer/deregistering_an_unknown_base", OBSERVED, |rig| {
            let (buffer, unknown) = (rig.registered_buffer(8192), Code::MEMORY_NOT_REGISTERED);
            rig.refused("another buffer", rig.deregister_buffer(&rig.buffer(4096)), unknown);
            rig.refused(
                "an interior pointer",
                rig.deregister_buffer(&buffer.part(4096, 0)),
                unknown,
            );
            rig.succeeds("its base", rig.deregister_buffer(&buffer));
            rig.refused("its base again", rig.deregister_buffer(&buffer), unknown);
        }),
    ]
}

/// hipFile on AMD's cards refuses it, and cuFile takes it.
fn host_memory(rig: &super::Rig, kind: MemoryKind) {
    let (buffer, (file, bytes)) = (rig.buffer_in(kind, 8192), input(rig, 5000, DIRECT));
    rig.succeeds("register", rig.register_buffer(&buffer));
    rig.transfer(&file.read(&buffer, 4999).at(1).skipping(3), 4999);
    rig.expect_buffer(&buffer, 3, &bytes[1..]);
    rig.transfer(&file.write(&buffer, 4999).at(5000).skipping(3), 4999);
    rig.expect_bytes("the file", &file.contents(), &[&bytes, &bytes[1..]].concat());
}

pub(super) fn cases() -> Vec<Case> {
    [files(), buffers()].concat()
}
