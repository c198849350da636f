//! The storage cases. Sizes are as small as still shows the point, but in the large ones.

mod batch;
mod batch_limits;
mod blocking;
mod cap;
mod driver;
mod neighbours;
mod pointers;
mod properties;
mod read_ahead;
mod registration;
mod reports;
mod rig;
mod stream;
mod workloads;

use rustix::fs::OFlags;

use self::rig::{Buffer, File, Io, Rig};

use crate::Case;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const DIRECT: OFlags = OFlags::RDWR.union(OFlags::DIRECT);
/// Minus `EBADF`, as an entry or a stream reports it.
const WRONG_MODE: isize = -libc::EBADF as isize;

const DOCUMENTED: &str = "cuFile's header and reference guide";
const OBSERVED: &str = "cuFile's and hipFile's published behaviour";
const FILE_SYSTEM: &str = "std::fs";

fn case(name: &str, basis: &'static str, body: impl Fn(&Rig) + Send + Sync + 'static) -> Case {
    fn on_a_rig(name: &str, basis: &'static str, body: Box<dyn Fn(&Rig) + Send + Sync>) -> Case {
        Case::program(format!("storage/{name}"), basis, move |bench| body(&Rig::new(bench)))
    }
    on_a_rig(name, basis, Box::new(body))
}

fn noise(length: usize) -> Vec<u8> {
    super::data::noise(1, length)
}

/// A registered file of `size` bytes of noise, and those bytes.
#[track_caller]
fn input(rig: &Rig, size: usize, flags: OFlags) -> (File, Vec<u8>) {
    let bytes = noise(size);
    (rig.registered(rig.create("input", &bytes, flags)), bytes)
}

/// The usual scene: a file of 5,000 bytes and a buffer of 8,192, both registered.
#[track_caller]
fn small(rig: &Rig) -> (File, Buffer, Vec<u8>) {
    let (file, bytes) = input(rig, 5000, OFlags::RDWR);
    (file, rig.registered_buffer(8192), bytes)
}

/// Reads of `count` neighbouring pieces of `size` bytes, each to its own place in the buffer.
fn pieces(file: &File, buffer: &Buffer, count: usize, size: usize) -> Vec<Io> {
    let piece = |at: usize| file.read(buffer, size).at(at as i64).skipping(at as i64);
    (0..count).map(|index| piece(index * size)).collect()
}

/// Makes transfers go in pieces of 64 KiB, the least, so that a small one has several.
#[track_caller]
fn use_small_pieces(rig: &Rig) {
    rig.given("setting the direct I/O size", rig.set_direct_io_max(64));
}

pub(super) fn cases() -> Vec<Case> {
    [
        batch::cases(),
        batch_limits::cases(),
        blocking::cases(),
        cap::cases(),
        driver::cases(),
        neighbours::cases(),
        pointers::cases(),
        properties::cases(),
        read_ahead::cases(),
        registration::cases(),
        reports::cases(),
        stream::cases(),
        workloads::cases(),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, Finding, Goldens, Replay, Replayed, Rule, Runner, Suite};

    fn finding(runner: Runner, case: &Case) -> Option<Finding> {
        runner
            .goldens(Goldens::None)
            .run(std::slice::from_ref(case))
            .unwrap()
            .cases
            .remove(0)
            .finding
    }

    fn write_after_a_fill(waits: bool) -> Case {
        case("test/write_after_a_fill", FILE_SYSTEM, move |rig| {
            let (queue, (file, buffer, _)) = (rig.queue(), small(rig));
            rig.must("filling", queue.stream.fill(&buffer.place, 8192, 1));
            if waits {
                rig.synchronize(&queue);
            }
            rig.attempt(&file.write(&buffer, 8192));
            rig.synchronize(&queue);
        })
    }

    #[test]
    fn a_blocking_write_that_does_not_wait_for_its_stream_is_a_race_that_replays() {
        assert_eq!(finding(Runner::new(), &write_after_a_fill(true)), None);
        let (folder, racy) = (tempfile::tempdir().unwrap(), write_after_a_fill(false));
        let found = finding(Runner::new().shrinking(1, folder.path()), &racy).unwrap();
        assert_eq!((found.rule, found.seed), (Rule::Ordering, 0));
        assert!(found.message.contains("stream 1 writes it"), "{}", found.message);
        let replay = Replay::load(found.shrunk.unwrap().file.unwrap()).unwrap();
        let replayed = Suite::of(vec![racy], Goldens::None).replay(&replay).unwrap();
        assert!(matches!(replayed, Replayed::Reproduced(_)), "{replayed:?}");
    }

    #[test]
    fn a_hang_a_panic_and_a_mismatch_in_any_thread_are_findings_on_each_device() {
        let hang = case("test/hang", FILE_SYSTEM, |rig| {
            rig.say("parking");
            rig.threads().parker().park();
        });
        let panic =
            case("test/panic", FILE_SYSTEM, |rig| rig.in_threads(1, |_, _| panic!("planted")));
        let mismatch = case("test/mismatch", FILE_SYSTEM, |rig| {
            rig.in_threads(2, |rig, number| rig.expect("the number", number, 0));
        });
        for device in [Device::Sim, Device::Host] {
            let found = |case, patience| {
                let runner = Runner::new()
                    .device(device)
                    .patience(std::time::Duration::from_millis(patience));
                finding(runner, case).unwrap()
            };
            assert_eq!(found(&hang, 100).rule, Rule::Termination);
            assert!(found(&panic, 10_000).message.contains("panicked: planted"));
            assert!(
                found(&mismatch, 10_000)
                    .message
                    .starts_with("the number gives 1, but the case expects 0")
            );
        }
    }
}
