//! The pinned-memory cap.

use rustix::fs::OFlags;
use warpcall_cufile_abi::Code;
use warpcall_world::MemoryKind;

use super::properties::BOUNCE_BUFFER;
use super::rig::{Buffer, Rig};
use super::{DOCUMENTED, KIB, case, input};
use crate::Case;

/// The least that a GPU pins.
pub(super) const PAGE: usize = 64 * KIB;
pub(super) const OVER_THE_CAP: Code = Code::GPU_MEMORY_PINNING_FAILED;

/// Sets a cap of `pages`, and bounce buffers of one.
#[track_caller]
pub(super) fn set_cap(rig: &Rig, pages: usize) {
    rig.require_a_device();
    rig.given(
        "setting the bounce buffers' size",
        rig.set_size_parameter(BOUNCE_BUFFER, PAGE / KIB),
    );
    rig.succeeds(
        format_args!("set a cap of {pages} pages"),
        rig.set_pinned_max(pages * PAGE / KIB),
    );
}

#[track_caller]
pub(super) fn register_pages(rig: &Rig, count: usize) -> Vec<Buffer> {
    let buffers = (0..count).map(|_| rig.registered_buffer(PAGE)).collect();
    rig.say(format_args!("register {count} pages -> success"));
    buffers
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("cap/reached_exactly", DOCUMENTED, |rig| {
            set_cap(rig, 2);
            let buffers = register_pages(rig, 2);
            let one_more = rig.buffer(1);
            rig.refused("one byte more", rig.register_buffer(&one_more), OVER_THE_CAP);
            rig.succeeds("deregister a page", rig.deregister_buffer(&buffers[0]));
            rig.succeeds("the byte again", rig.register_buffer(&one_more));
        }),
        case("cap/one_buffer_larger_than_it", DOCUMENTED, |rig| {
            set_cap(rig, 1);
            let buffer = rig.buffer(PAGE + 1);
            rig.refused(
                "a page and a byte",
                rig.register_buffer(&buffer),
                Code::INVALID_MAPPING_SIZE,
            );
            rig.succeeds("the page alone", rig.register_buffer(&buffer.part(0, PAGE)));
        }),
        case("cap/unlimited", DOCUMENTED, |rig| {
            set_cap(rig, 1);
            rig.succeeds("lift it", rig.set_pinned_max(usize::MAX));
            register_pages(rig, 2);
        }),
        case("cap/the_last_close_frees_it", DOCUMENTED, |rig| {
            set_cap(rig, 1);
            let (file, _) = input(rig, 100, OFlags::RDONLY);
            rig.transfer(&file.read(&rig.buffer(100), 100), 100);
            rig.succeeds("close", rig.driver_close());
            register_pages(rig, 1);
        }),
        case("cap/the_cache_reuses_its_buffer", DOCUMENTED, |rig| {
            set_cap(rig, 2);
            let ((file, _), unregistered) = (input(rig, 100, OFlags::RDONLY), rig.buffer(100));
            for _ in 0..3 {
                rig.transfer(&file.read(&unregistered, 100), 100);
            }
            register_pages(rig, 1);
        }),
        case("cap/the_cache_has_its_own_limit", DOCUMENTED, |rig| {
            set_cap(rig, 2);
            rig.succeeds("allow a cache of one page", rig.set_cache_max(PAGE / KIB));
            let (file, _) = input(rig, 100, OFlags::RDONLY);
            rig.in_threads(3, move |rig, _| rig.transfer(&file.read(&rig.buffer(100), 100), 100));
            register_pages(rig, 1);
        }),
        case("cap/host_memory_does_not_count", DOCUMENTED, |rig| {
            set_cap(rig, 1);
            let on_host = rig.buffer_in(MemoryKind::Pageable, 2 * PAGE);
            rig.succeeds("register two pages of host memory", rig.register_buffer(&on_host));
            register_pages(rig, 1);
        }),
        case("cap/two_threads_want_the_last_page", DOCUMENTED, |rig| {
            set_cap(rig, 1);
            let buffers = [rig.buffer(PAGE), rig.buffer(PAGE)];
            let for_threads = buffers.clone();
            rig.in_threads(2, move |rig, number| _ = rig.register_buffer(&for_threads[number]));
            let winners = buffers.iter().filter(|it| rig.deregister_buffer(it) == Code::SUCCESS);
            rig.expect("threads that got it", winners.count(), 1);
        }),
    ]
}
