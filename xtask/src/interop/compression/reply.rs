//! One READ from the real server, which is stepped by hand so that no progress value is missed.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use warpcall::server::Server;
use warpcall::wire::ring::{Compression, Record, RingLayout, RingMemory, Status, header, opcodes};
use warpcall::world::{Host, Order, OsThreads, Scope, SharedMemory};

const NAME: &str = "file";

pub struct Reply {
    pub compression: Compression,
    pub bytes: Vec<u8>,
    /// What each progress value covered when it was published.
    pub covered: Vec<Vec<u8>>,
}

impl Reply {
    pub fn to_read(file: &[u8], asked: Compression) -> anyhow::Result<Self> {
        let (folder, layout) = (tempfile::tempdir()?, RingLayout::new(1)?);
        fs::write(folder.path().join(NAME), file)?;
        // With room to spare, bytes that grow are still encoded, and progress starts at once.
        let room = 2 * file.len() + 4096;
        let [ring, up, down] =
            [layout.ring_bytes(), 64, room].map(|size| Arc::new(SharedMemory::zeroed(size)) as _);
        let memory = RingMemory { ring, up, down };
        let builder = Server::builder(Host::os(&folder)?, Arc::new(OsThreads));
        let mut server = builder.ring(layout, memory.clone()).manual()?;

        let request = Record {
            opcode: opcodes::READ.number,
            status: Status::START,
            count: room as i64,
            name: [0, NAME.len() as i32],
            data: [0, Record::NO_RESULT],
            compression: asked.0,
            ..Record::default()
        };
        memory.up.write(0, NAME.as_bytes());
        memory.ring.write(RingLayout::slot_offset(0), &request.encode());
        // Relaxed: the server runs on this thread.
        memory.ring.store(header::TICKETS, 1, Order::Relaxed, Scope::System);

        let result = |length: usize| {
            let mut bytes = vec![0; length.min(room)];
            memory.down.read(0, &mut bytes);
            bytes
        };
        let (mut covered, started) = (Vec::<Vec<u8>>::new(), Instant::now());
        loop {
            _ = server.poll() || server.run_job();
            let mut bytes = [0; Record::BYTES];
            memory.ring.read(RingLayout::slot_offset(0), &mut bytes);
            let record = Record::decode(&bytes);
            if record.progress as usize > covered.last().map_or(0, Vec::len) {
                covered.push(result(record.progress as usize));
            }
            if record.status.is_final() {
                ensure!(record.status == Status::COMPLETE, "a read with {:#x} failed", asked.0);
                let bytes = result(record.data_length() as usize);
                return Ok(Self { compression: Compression(record.compression), bytes, covered });
            }
            ensure!(started.elapsed() < Duration::from_secs(60), "the server does not answer");
        }
    }
}
