//! Allocating, registering and freeing, and what a pointer points to.

use std::ffi::{c_int, c_uint, c_void};

use warpcall_world::Allocation;

use super::{In, Out, StreamHandle, is_runtime};
use crate::contexts::primary;
use crate::failure::{Failure, Outcome, require};
use crate::memory::{self, Block, DEVICE_BYTES, Kind};

/// `cudaPointerAttributes`, less what CUDA 13 reserves.
#[repr(C)]
struct Attributes {
    memory_type: c_int,
    device: c_int,
    device_pointer: u64,
    host_pointer: u64,
}

#[repr(C)]
struct HipAttributes {
    common: Attributes,
    is_managed: c_int,
    flags: c_uint,
}

const SYNCHRONOUS_COPIES_ATTRIBUTE: c_int = 6;
const NO_DEVICE: c_int = -2;
const PITCH_ALIGNMENT: usize = 512;

fn attributes(address: u64) -> Attributes {
    let Some(block) = memory::find(address) else {
        return Attributes {
            memory_type: 0,
            device: NO_DEVICE,
            device_pointer: 0,
            host_pointer: address,
        };
    };
    let (memory_type, host_pointer) = match block.kind {
        Kind::Pinned | Kind::Registered => (1, address),
        Kind::Device => (2, 0),
        Kind::Managed => (3, address),
    };
    Attributes { memory_type, device: block.device as c_int, device_pointer: address, host_pointer }
}

fn known(address: u64) -> Outcome<std::sync::Arc<Block>> {
    memory::find(address).ok_or(Failure::INVALID_VALUE)
}

fn pinned(address: u64) -> Outcome<std::sync::Arc<Block>> {
    known(address).and_then(|block| require(block.kind != Kind::Device).map(|()| block))
}

/// One `CUpointer_attribute`, whose number decides its type.
fn driver_attribute(into: Out<c_void>, attribute: c_int, address: u64) -> Outcome {
    let (block, found) = (known(address)?, attributes(address));
    match attribute {
        1 => into.cast().set(primary(block.device)),
        2 => into.cast().set(found.memory_type.min(2)),
        3 => into.cast().set(address),
        4 => into.cast().set(pinned(address).map(|_| address)?),
        SYNCHRONOUS_COPIES_ATTRIBUTE => into.cast::<c_uint>().set(1),
        7 | 11 => into.cast().set(block.address()),
        8 => into.cast().set(c_uint::from(block.kind == Kind::Managed)),
        9 => into.cast().set(block.device),
        12 => into.cast().set(block.size()),
        _ => Err(Failure::INVALID_VALUE),
    }
}

/// The same, but what `address` does not have is null and no error.
fn driver_attribute_or_null(into: Out<c_void>, attribute: c_int, address: u64) -> Outcome {
    let block = memory::find(address);
    match (attribute, block.map(|block| block.kind)) {
        (1 | 3 | 4 | 7 | 11 | 12, None) | (4, Some(Kind::Device)) => into.cast::<u64>().set(0),
        (2 | SYNCHRONOUS_COPIES_ATTRIBUTE | 8, None) => into.cast::<c_uint>().set(0),
        (9, None) => into.cast().set(NO_DEVICE),
        _ => driver_attribute(into, attribute, address),
    }
}

/// The runtimes answer a request for nothing with null, and the driver refuses it.
fn allocate(into: Out<u64>, kind: Kind, size: usize, flags: c_uint) -> Outcome {
    require(size > 0 || is_runtime())?;
    into.set_to(|| memory::allocate(kind, size, flags))
}

calls! {
    [cudaMalloc cuMemAlloc_v2 hipMalloc hipExtMallocWithFlags] (into: Out<u64>, size: usize) {
        allocate(into, Kind::Device, size, 0)
    }
    [cudaMallocAsync cudaMallocAsync_ptsz cuMemAllocAsync cuMemAllocAsync_ptsz hipMallocAsync]
    (into: Out<u64>, size: usize, stream: StreamHandle) {
        stream.lane()?;
        allocate(into, Kind::Device, size, 0)
    }
    [cudaMallocPitch hipMallocPitch] (into: Out<u64>, pitch: Out<usize>, width: usize, height: usize) {
        let row = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Failure::OUT_OF_MEMORY)?;
        pitch.set_to(|| allocate(into, Kind::Device, row.saturating_mul(height), 0).map(|()| row))
    }
    [cudaMallocManaged cuMemAllocManaged hipMallocManaged] (into: Out<u64>, size: usize, flags: c_uint) {
        allocate(into, Kind::Managed, size, flags)
    }
    [cudaMallocHost cuMemAllocHost_v2 hipMallocHost hipMemAllocHost] (into: Out<u64>, size: usize) {
        allocate(into, Kind::Pinned, size, 0)
    }
    [cudaHostAlloc cuMemHostAlloc hipHostAlloc hipHostMalloc] (into: Out<u64>, size: usize, flags: c_uint) {
        allocate(into, Kind::Pinned, size, flags)
    }
    [cudaFree cuMemFree_v2] (address: u64) { memory::free(address, &[Kind::Device, Kind::Managed]) }
    [hipFree] (address: u64) { memory::free(address, &[Kind::Device, Kind::Managed, Kind::Pinned]) }
    [cudaFreeHost cuMemFreeHost hipFreeHost hipHostFree] (address: u64) {
        memory::free(address, &[Kind::Pinned])
    }
    [cudaFreeAsync cudaFreeAsync_ptsz cuMemFreeAsync cuMemFreeAsync_ptsz hipFreeAsync]
    (address: u64, stream: StreamHandle) {
        memory::free_in_order(address, stream.lane()?)
    }
    [cudaHostRegister cuMemHostRegister_v2 hipHostRegister] (start: u64, size: usize, flags: c_uint) {
        memory::register(start, size, flags)
    }
    [cudaHostUnregister cuMemHostUnregister hipHostUnregister] (start: u64) {
        require(start != 0)?;
        memory::free(start, &[Kind::Registered]).map_err(|_| Failure::NOT_REGISTERED)
    }
    [cudaHostGetDevicePointer cuMemHostGetDevicePointer_v2 hipHostGetDevicePointer]
    (into: Out<u64>, address: u64) {
        into.set(pinned(address).map(|_| address)?)
    }
    [cudaHostGetFlags cuMemHostGetFlags hipHostGetFlags] (into: Out<c_uint>, address: u64) {
        into.set(pinned(address)?.flags)
    }
    [cudaMemGetInfo cuMemGetInfo_v2 hipMemGetInfo] (free: Out<usize>, total: Out<usize>) {
        free.set_if_wanted(memory::free_bytes()).and_then(|()| total.set_if_wanted(DEVICE_BYTES))
    }
    // Managed memory is in one place here, so hints about it are only checked.
    [cudaMemAdvise cudaMemAdvise_v2 cudaMemPrefetchAsync cudaMemPrefetchAsync_ptsz
        cudaMemPrefetchAsync_v2 cudaMemPrefetchAsync_v2_ptsz hipMemAdvise hipMemPrefetchAsync]
    (address: u64) {
        require(known(address)?.kind == Kind::Managed)
    }

    [cudaPointerGetAttributes] (into: Out<Attributes>, address: u64) { into.set(attributes(address)) }
    [hipPointerGetAttributes] (into: Out<HipAttributes>, address: u64) {
        let block = memory::find(address);
        let is_managed = block.as_ref().is_some_and(|block| block.kind == Kind::Managed).into();
        let flags = block.map_or(0, |block| block.flags);
        into.set(HipAttributes { common: attributes(address), is_managed, flags })
    }
    [cuPointerGetAttribute hipPointerGetAttribute] (into: Out<c_void>, attribute: c_int, address: u64) {
        driver_attribute(into, attribute, address)
    }
    [cuPointerGetAttributes] (count: c_uint, wanted: In<c_int>, into: In<*mut c_void>, address: u64) {
        (0..count as usize).try_for_each(|index| {
            driver_attribute_or_null(Out(into.get(index)?), wanted.get(index)?, address)
        })
    }
    [cuPointerSetAttribute] (_value: u64, attribute: c_int, address: u64) {
        known(address).and_then(|_| require(attribute == SYNCHRONOUS_COPIES_ATTRIBUTE))
    }
    [cuMemGetAddressRange_v2 hipMemGetAddressRange] (base: Out<u64>, size: Out<usize>, address: u64) {
        let block = memory::find(address).ok_or(Failure::NOT_FOUND)?;
        base.set_if_wanted(block.address()).and_then(|()| size.set_if_wanted(block.size()))
    }
}
