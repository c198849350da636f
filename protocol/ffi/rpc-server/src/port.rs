//! The functions that a callback calls on its port. On a port that has been quarantined they do
//! nothing, and `rpc_handle_server` then fails.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::slice;

use warpcall_server::{HeldPort, Quarantine};
use warpcall_wire::ports::PortLayout;

use crate::guarded;
use crate::types::{Allocate, Data, PortHandle, SlotCallback};

pub(crate) struct Port<'a> {
    pub(crate) held: HeldPort<'a>,
    pub(crate) layout: PortLayout,
    pub(crate) region: NonNull<u8>,
}

impl<'a> Port<'a> {
    pub(crate) fn handle(&self) -> PortHandle {
        PortHandle { port: ptr::from_ref(self).cast(), lanes: self.layout.lanes() }
    }

    /// # Safety
    ///
    /// The handle must be 0, or be that of a callback which has not returned.
    unsafe fn of(handle: PortHandle) -> Option<&'a Self> {
        // SAFETY: as above.
        unsafe { handle.port.cast::<Self>().as_ref() }
    }

    fn lanes(&self) -> impl Iterator<Item = usize> {
        self.held.header().lanes.lanes().map(|lane| lane as usize)
    }

    fn step<T>(&self, step: impl FnOnce(&HeldPort<'a>) -> Result<T, Quarantine>) -> Option<T> {
        guarded(|| step(&self.held))?.ok()
    }

    /// Waits with `arrive`, and then shows each lane's slot to `callback`. That gets the very slot,
    /// because programs rely on the words that they do not write staying as they are.
    ///
    /// # Safety
    ///
    /// `callback` must be one that takes `data`.
    unsafe fn visit(
        &self,
        arrive: fn(&HeldPort<'a>) -> Result<(), Quarantine>,
        callback: Option<SlotCallback>,
        data: Data,
    ) {
        let Some(((), callback)) = self.step(arrive).zip(callback) else { return };
        for lane in self.lanes() {
            let slot = self.layout.slot(self.held.index(), lane as u32);
            // SAFETY: the server has checked the lanes against the layout, and now owns their slots.
            unsafe { callback(self.region.add(slot).cast().as_ptr(), data) };
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rpc_send(port: PortHandle, fill: Option<SlotCallback>, data: Data) {
    // SAFETY: the header asks for a callback's own port, and for data that suits the function.
    unsafe {
        let Some(port) = Port::of(port) else { return };
        port.visit(HeldPort::await_turn, fill, data);
        port.step(HeldPort::send_packets);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rpc_recv(port: PortHandle, take: Option<SlotCallback>, data: Data) {
    // SAFETY: as for `rpc_send`.
    unsafe {
        let Some(port) = Port::of(port) else { return };
        port.visit(HeldPort::await_packets, take, data);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rpc_recv_and_send(
    port: PortHandle,
    edit: Option<SlotCallback>,
    data: Data,
) {
    // SAFETY: the contracts are the same.
    unsafe {
        rpc_recv(port, edit, data);
        rpc_send(port, None, data);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rpc_send_n(port: PortHandle, sources: *const *const u8, sizes: *const u64) {
    // SAFETY: the header asks for a callback's own port.
    let Some(port) = (unsafe { Port::of(port) }) else { return };
    // SAFETY: it asks for an entry for each active lane, which is null or has that many bytes.
    let stream = |lane| unsafe {
        match sources.add(lane).read() {
            source if source.is_null() => &[][..],
            source => slice::from_raw_parts(source, sizes.add(lane).read() as usize),
        }
    };
    port.step(|held| held.send_stream(&port.lanes().map(stream).collect::<Vec<_>>()));
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn rpc_recv_n(
    port: PortHandle,
    destinations: *mut *mut c_void,
    sizes: *mut u64,
    allocate: Option<Allocate>,
    data: Data,
) {
    // SAFETY: the header asks for a callback's own port.
    let Some(port) = (unsafe { Port::of(port) }) else { return };
    let streams = port.step(HeldPort::recv_stream);
    let allocate = allocate.filter(|_| streams.is_some());
    let mut streams = streams.unwrap_or_default().into_iter();
    for lane in port.lanes() {
        let bytes = streams.next().unwrap_or_default();
        // SAFETY: it asks for an entry for each active lane, and an allocation is null or has room.
        unsafe {
            sizes.add(lane).write(bytes.len() as u64);
            let room = allocate.map_or(ptr::null_mut(), |it| it(bytes.len() as u64, data));
            destinations.add(lane).write(room);
            if !room.is_null() {
                ptr::copy_nonoverlapping(bytes.as_ptr(), room.cast(), bytes.len());
            }
        }
    }
}
