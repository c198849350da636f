//! A cached file that a kernel reads through the ring: beside `pread`, and as LZ4 beside raw.

use std::cell::Cell;
use std::fs;
use std::io::Write;
use std::sync::Barrier;
use std::thread;
use std::time::Instant;

use anyhow::ensure;
use warpcall_cuda::GpuServer;
use warpcall_wire::ring::Compression;
use warpcall_world::os_file;

use crate::rig::{LANES, Rig, arguments};
use crate::{Report, Row, Unit, alternate};

const PIECES: u32 = 1000;
const PIECE_BYTES: u32 = 1 << 20;
/// A warp decodes slowly, so text is cut into many more pieces.
const TEXT_PIECE_BYTES: u32 = 64 << 10;
const LZ4_BLOCK_BYTES: u32 = 16 << 10;

/// The file `data`, of which each warp reads a piece.
struct Data<'a> {
    rig: &'a Rig,
    piece_bytes: u32,
    checksums: Vec<u64>,
    turn: Cell<u32>,
}

/// Lines of a log, which LZ4 more than halves.
fn text(piece: u32, bytes: usize) -> Vec<u8> {
    const WORDS: [&str; 4] =
        ["opened the file", "closed it again", "read a block", "found no work"];
    let mut text = Vec::new();
    for line in 0_usize.. {
        let (worker, did) = (line * 7 % 13, WORDS[line * line / 5 % WORDS.len()]);
        _ = writeln!(text, "[piece {piece} line {line}] INFO worker {worker} of the pool {did}");
        if text.len() >= bytes {
            break;
        }
    }
    text.truncate(bytes);
    text
}

fn checksum(piece: &[u8]) -> u64 {
    let words = piece.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    (1..)
        .step_by(2)
        .zip(words)
        .fold(0, |sum: u64, (weight, word)| sum.wrapping_add(word.wrapping_mul(weight)))
}

impl<'a> Data<'a> {
    fn create(rig: &'a Rig, pieces: u32, piece_bytes: u32) -> anyhow::Result<Self> {
        let (mut file, mut checksums) = (fs::File::create(rig.folder().join("data"))?, Vec::new());
        let mut bytes = text(0, piece_bytes as usize);
        for piece in 0..pieces {
            // Each piece gets a start of its own, which is enough to tell them apart.
            bytes[..256].copy_from_slice(&text(piece, 256));
            checksums.push(checksum(&bytes));
            file.write_all(&bytes)?;
        }
        Ok(Self { rig, piece_bytes, checksums, turn: Cell::new(0) })
    }

    fn bytes(&self, pieces: u32) -> usize {
        pieces as usize * self.piece_bytes as usize
    }

    fn next_turn(&self) -> u32 {
        self.turn.replace(self.turn.get() + 1) + 1
    }

    /// Has the GPU check the first `pieces` at `address`, which are rotated by this turn.
    fn check(&self, address: u64, pieces: u32) -> anyhow::Result<()> {
        let sums = self
            .rig
            .run("checksums", pieces, &address.to_le_bytes(), &arguments![self.piece_bytes])?
            .words;
        for (place, lanes) in (0..).zip(sums.chunks(LANES as usize)) {
            let sum = lanes.iter().fold(0, |sum: u64, &lane| sum.wrapping_add(lane));
            ensure!(
                sum == self.checksums[((place + self.turn.get()) % pieces) as usize],
                "piece {place} arrived wrong"
            );
        }
        Ok(())
    }

    /// A server with room for `pieces`, and its handle for the file.
    fn serve(&self, pieces: u32) -> anyhow::Result<(GpuServer, u64)> {
        let server = self.rig.server()?.ring_heaps(4096, self.bytes(pieces));
        let server = server.configure(|it| it.workers(self.rig.threads as usize)).start()?;
        let handle = self.rig.run("open_data", 1, &server.ring().to_bytes(), &[])?.words[0];
        Ok((server, handle))
    }

    fn read(
        &self,
        kernel: &str,
        (server, handle): &(GpuServer, u64),
        pieces: u32,
        rest: &[Vec<u8>],
    ) -> anyhow::Result<f64> {
        let arguments = [&arguments![handle, self.piece_bytes, self.next_turn()], rest].concat();
        let ran = self.rig.run(kernel, pieces, &server.ring().to_bytes(), &arguments)?;
        ran.rate(self.bytes(pieces) as u64, |_| self.piece_bytes.into())
    }

    fn read_in_place(&self, served: &(GpuServer, u64), pieces: u32) -> anyhow::Result<f64> {
        let rate = self.read("read_in_place", served, pieces, &[])?;
        let heap = self.rig.run("down_heap", 1, &served.0.ring().to_bytes(), &[])?.words[0];
        self.check(heap, pieces).map(|()| rate)
    }

    fn pread(&self, into: &warpcall_cuda::Pinned) -> anyhow::Result<f64> {
        let (file, turn) =
            (os_file(fs::File::open(self.rig.folder().join("data"))?), self.next_turn());
        let (memory, threads, piece_bytes) =
            (into.memory(), self.rig.threads, self.piece_bytes as usize);
        let start = Barrier::new(threads as usize + 1);
        let read = |thread| {
            start.wait();
            for place in (thread..PIECES).step_by(threads as usize) {
                let (at, from) = (
                    place as usize * piece_bytes,
                    ((place + turn) % PIECES) as usize * piece_bytes,
                );
                // The checksums show a failure.
                _ = memory.read_file(at..at + piece_bytes, &*file, from as u64);
            }
        };
        let started = thread::scope(|scope| {
            (0..threads).for_each(|thread| _ = scope.spawn(move || read(thread)));
            start.wait();
            Instant::now()
        });
        let rate = self.bytes(PIECES) as f64 / started.elapsed().as_secs_f64();
        self.check(into.device_address(), PIECES).map(|()| rate)
    }
}

fn cached(rig: &Rig, report: Report) -> anyhow::Result<()> {
    let data = Data::create(rig, PIECES, PIECE_BYTES)?;
    let (whole, tenth, pinned) =
        (data.serve(PIECES)?, data.serve(PIECES / 10)?, rig.gpu.pinned(data.bytes(PIECES))?);
    let [ours, peer, short] = alternate([
        &mut || data.read_in_place(&whole, PIECES),
        &mut || data.pread(&pinned),
        &mut || data.read_in_place(&tenth, PIECES / 10),
    ])?;
    report(Row::new("read/cached", Unit::Bytes, ours, ("parallel pread", peer)));
    report(Row::new("read/tenfold", Unit::Bytes, ours, ("a tenth of the file", short)));
    Ok(())
}

fn compressed(rig: &Rig, report: Report) -> anyhow::Result<()> {
    let pieces = rig.full_warps() / 2;
    let data = Data::create(rig, pieces, TEXT_PIECE_BYTES)?;
    let (served, into) = (data.serve(pieces)?, rig.gpu.stream().alloc_zeros(data.bytes(pieces))?);
    let (data, served, into) = (&data, &served, rig.address(&into));
    let read = |word: Compression| {
        move || {
            let rate = data.read("read_to_device", served, pieces, &arguments![into, word.0])?;
            data.check(into, pieces).map(|()| rate)
        }
    };
    let on_auto = Compression::lz4_block_stream(LZ4_BLOCK_BYTES);
    let [raw, lz4, auto] = alternate([
        &mut read(Compression::RAW),
        &mut read(on_auto.at_speed(9)),
        &mut read(on_auto),
    ])?;
    let faster =
        if lz4.median > raw.median { ("our LZ4 read", lz4) } else { ("our raw read", raw) };
    report(Row::new("read/text_lz4", Unit::Bytes, lz4, ("our raw read", raw)));
    report(Row::new("read/text_auto", Unit::Bytes, auto, faster));
    Ok(())
}

pub(crate) fn compare(rig: &Rig, report: Report) -> anyhow::Result<()> {
    cached(rig, report)?;
    compressed(rig, report)
}
