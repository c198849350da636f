//! One lane on the calling thread, which any server of its layout can serve.

use std::ops::ControlFlow;
use std::sync::Arc;

use warpcall_wire::ports::{ClientPort, Packet, PortClient, PortLayout, PortOpcode, opcodes};
use warpcall_world::{LaneMask, Memory, SharedMemory, WarpLane, run_warp};

/// Its calls say whether every answer was right.
pub struct CpuClient {
    layout: PortLayout,
    client: PortClient,
}

impl CpuClient {
    /// A client of the ports in `region`.
    pub fn new(layout: PortLayout, region: Arc<dyn Memory>) -> anyhow::Result<Self> {
        let locks = Arc::new(SharedMemory::zeroed(layout.lock_bytes()));
        Ok(Self { layout, client: PortClient::new(layout, region, locks)? })
    }

    fn call(
        &self,
        port: u32,
        opcode: &PortOpcode,
        calls: u64,
        talk: impl AsyncFn(&mut ClientPort<WarpLane>, u64) -> bool,
    ) -> bool {
        let Some(number) = opcode.number.in_release(self.layout.release()) else { return false };
        let (right, talk) = (&std::cell::Cell::new(0), &talk);
        let program = |lane| async move {
            for call in 0..calls {
                let mut port = self.client.open_as(&lane, LaneMask::only(0), number).await;
                right.set(right.get() + u64::from(talk(&mut port, call).await));
                port.close().await;
            }
        };
        let ended = run_warp(port, LaneMask::only(0), program, |_| ControlFlow::Continue(()));
        ended.is_ok() && right.get() == calls
    }

    /// Makes so many increments, on this port.
    pub fn increment(&self, port: u32, calls: u64) -> bool {
        self.call(port, &opcodes::TEST_INCREMENT, calls, async |port, value| {
            port.send(&Packet::of(value)).await;
            port.recv().await.word(0) == value + 1
        })
    }

    /// Has `bytes` echoed so many times.
    pub fn echo(&self, bytes: &[u8], calls: u64) -> bool {
        self.call(0, &opcodes::TEST_STREAM, calls, async |port, _| {
            let mut echo = vec![0; bytes.len()];
            port.send_stream(bytes).await;
            port.recv_stream(&mut echo).await == bytes.len() as u64 && echo == bytes
        })
    }
}
