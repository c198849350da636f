//! The ring's typed calls. The kernels check each answer, and these check what the host saw.

use std::fs;
use std::os::unix::fs::symlink;

use warpcall_cuda::Permission;
use warpcall_server::{Failure, Request};
use warpcall_wire::ring::opcodes::RUNSPV;

use crate::cpu::build_library;
use crate::rig::{Device, Rig, Setup, Shape, word};

on_both_devices!(
    files,
    folders,
    sockets,
    programs,
    memory_and_time,
    requests_overlap_and_reuse_heap_space,
    tickets_pass_a_held_slot,
    waiters_owe_few_tickets_while_every_slot_is_held,
    threads_far_outnumber_slots,
    exit_stops_the_other_threads,
    a_request_outlasts_launches,
    reset_frees_abandoned_slots,
);

fn files(device: Device) {
    let rig = Rig::new(device, Setup::default());
    rig.run("ring_files", device.crowd());
    for thread in 0..device.crowd().threads() {
        assert_eq!(fs::read(rig.path(&format!("{thread:04}.third"))).unwrap(), b"One\nthree");
    }
    assert_eq!(fs::read_dir(rig.path("")).unwrap().count() as u32, device.crowd().threads());
    assert_eq!(rig.finish().open_handles, 0);
}

fn folders(device: Device) {
    let rig = Rig::new(device, Setup::default());
    symlink("a", rig.path("link")).unwrap();
    rig.run("ring_folders", Shape::ONE);
    assert!(rig.path("a/yy").is_file() && !rig.path("a/z").exists());
}

fn sockets(device: Device) {
    let rig = Rig::new(device, Setup::allowing(&[Permission::Sockets]));
    rig.run("ring_sockets", Shape(2, 37));
    assert_eq!(rig.finish().open_handles, 0);
}

fn programs(device: Device) {
    async fn measure(request: Request) -> Result<(), Failure> {
        request.set_code((100 * request.text().len() + request.payload_bytes()) as i32)
    }
    const REVERSE: &str = r#"
        extern "C" void reverse(const char* payload, unsigned count, char* result, unsigned) {
          while (count > 0) *result++ = payload[--count];
        }"#;
    let setup = Setup {
        configure: |server| server.ring_opcode(&RUNSPV, measure),
        ..Setup::allowing(&[Permission::Commands, Permission::Libraries])
    };
    let rig = Rig::new(device, setup);
    let library = build_library(REVERSE, &rig.path("library"));
    let mut path = [library.as_os_str().as_encoded_bytes(), b"\0"].concat();
    rig.run_with("ring_programs", Shape::ONE, &mut path);
    assert_eq!(fs::read(rig.path("piped")).unwrap(), b"through");
    assert_eq!(rig.finish().open_handles, 0);
}

fn memory_and_time(device: Device) {
    let rig = Rig::new(device, Setup::allowing(&[Permission::HostMemory]));
    rig.run("ring_memory_and_time", device.crowd());
    assert_eq!(rig.events(), []);
}

fn requests_overlap_and_reuse_heap_space(device: Device) {
    // Each thread holds two slots while it claims a third, and laps the ring many times.
    let slots = (3 * device.crowd().threads() + 1).next_power_of_two();
    let rig = Rig::new(device, Setup { slots, ..Setup::default() });
    rig.run("ring_pipeline", device.crowd());
    assert!(!rig.path("x").exists(), "a request that had no room was sent");
}

fn tickets_pass_a_held_slot(device: Device) {
    let setup = Setup { slots: 64, ..Setup::allowing(&[Permission::Sockets]) };
    let rig = Rig::new(device, setup);
    rig.run("ring_laps_past_a_held_slot", Shape(3, 7));
    assert_eq!(rig.status().occupants, [], "the server still expects a request for some ticket");
}

fn waiters_owe_few_tickets_while_every_slot_is_held(device: Device) {
    const THREADS: usize = 17;
    let (rig, mut seen) =
        (Rig::new(device, Setup { slots: 64, ..Setup::default() }), [0; 4 * THREADS]);
    rig.run_with("ring_all_held", Shape(THREADS as u32, 1), &mut seen);
    let tickets = (0..THREADS).map(|thread| word(&seen, thread)).max().unwrap();
    // If each of the 16 passed the whole ring, there would be over 1,024.
    assert!(tickets < 512, "{tickets} tickets");
}

fn threads_far_outnumber_slots(device: Device) {
    let shape = if device == Device::Gpu { Shape(128, 256) } else { Shape(12, 1) };
    for slots in [1, (shape.threads() / 32).max(2).next_power_of_two()] {
        let rig = Rig::new(device, Setup { slots, ..Setup::default() });
        rig.run("ring_queue", if slots == 1 { device.crowd() } else { shape });
        assert_eq!(rig.status().occupants, []);
    }
}

fn exit_stops_the_other_threads(device: Device) {
    let rig = Rig::new(device, Setup::default());
    rig.run("ring_exit", device.crowd());
    assert_eq!(rig.finish().exit_code, Some(42));
}

fn a_request_outlasts_launches(device: Device) {
    let rig = Rig::new(device, Setup::default());
    let mut kept = [0; 256];
    rig.run_with("ring_rerun", Shape::ONE, &mut kept);
    // Two launches at once, one that submits, and few more, since those wait for the request.
    assert!((4..=6).contains(&word(&kept, 0)), "{} launches", word(&kept, 0));
    assert_eq!(rig.finish().exit_code, Some(7));
}

fn reset_frees_abandoned_slots(device: Device) {
    let mut rig = Rig::new(device, Setup { slots: 2, ..Setup::default() });
    for _ in 0..3 {
        let mut first_ticket = [0xFF; 4];
        rig.run_with("ring_abandon", Shape::ONE, &mut first_ticket);
        assert_eq!(first_ticket, [0; 4]);
        rig.reset();
    }
    assert_eq!(fs::read(rig.path("launches")).unwrap(), b"+++");
}
