//! How a server is attached to a kernel, on any device.

use std::sync::Arc;

use warpcall_server::{Builder, Server, SetupError};
use warpcall_wire::LayoutError;
use warpcall_wire::ports::{PortLayout, Release};
use warpcall_wire::ring::{RingLayout, RingMemory};
use warpcall_world::Memory;

/// The sizes of all that a kernel shares with its server. The default is a
/// [`GpuServer`](crate::GpuServer)'s, whose builder describes them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Attachment {
    pub ring_slots: u32,
    pub up_bytes: usize,
    pub down_bytes: usize,
    pub port_count: u32,
    pub release: Release,
    pub is_packed: bool,
    pub device_heap_bytes: usize,
}

impl Default for Attachment {
    fn default() -> Self {
        Self {
            ring_slots: 1 << 14,
            up_bytes: 16 << 20,
            down_bytes: 16 << 20,
            port_count: 1024,
            release: Release::Llvm23,
            is_packed: false,
            device_heap_bytes: 16 << 20,
        }
    }
}

impl Attachment {
    /// The layouts of the ring and of the ports.
    pub fn layouts(&self) -> Result<(RingLayout, PortLayout), LayoutError> {
        let ports = PortLayout::new(self.release, self.port_count, 32)?;
        Ok((RingLayout::new(self.ring_slots)?, if self.is_packed { ports.packed() } else { ports }))
    }

    /// Starts `server` on memory of these sizes. It calls `stop_kernel` at each EXIT and ABORT.
    pub fn serve(
        &self,
        server: Builder,
        ring: RingMemory,
        ports: Arc<dyn Memory>,
        device_heap_address: u64,
        stop_kernel: impl Fn() + Send + Sync + 'static,
    ) -> Result<Server, SetupError> {
        let (ring_layout, port_layout) = self.layouts()?;
        server
            .ring(ring_layout, ring)
            .ports(port_layout, ports)
            .device_heap(device_heap_address, self.device_heap_bytes as u64)
            .watch_exit(move |_| stop_kernel())
            .start()
    }
}
