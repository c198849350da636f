//! Versions, choosing a device, and contexts.

use std::ffi::{c_int, c_uint};

use super::Out;
use crate::contexts::{self, current_device, device, primary};
use crate::failure::{Failure, require};
use crate::{memory, streams};

const CUDA_RUNTIME_VERSION: c_int = 12040;
const CUDA_DRIVER_VERSION: c_int = 13000;
const HIP_VERSION: c_int = 60_000_000;
/// How to wait, and whether to map host memory. None changes anything here.
const DEVICE_FLAGS: c_uint = 0xFF;
const MAP_HOST_MEMORY: c_uint = 8;

fn reset(device: u32) {
    memory::reset(device);
    streams::destroy_all(device);
}

calls! {
    [cuInit hipInit] (flags: c_uint) { require(flags == 0) }
    [cudaRuntimeGetVersion] (into: Out<c_int>) { into.set(CUDA_RUNTIME_VERSION) }
    [cudaDriverGetVersion cuDriverGetVersion] (into: Out<c_int>) { into.set(CUDA_DRIVER_VERSION) }
    [hipRuntimeGetVersion hipDriverGetVersion] (into: Out<c_int>) { into.set(HIP_VERSION) }
    [cudaProfilerStart cudaProfilerStop cuProfilerStart cuProfilerStop] () { Ok(()) }

    [cudaGetDeviceCount cuDeviceGetCount hipGetDeviceCount] (into: Out<u32>) {
        into.set(contexts::device_count())
    }
    [cuDeviceGet hipDeviceGet] (into: Out<u32>, number: c_int) { into.set(device(number)?) }
    [cudaGetDevice hipGetDevice] (into: Out<u32>) { into.set(current_device()) }
    [cudaSetDevice hipSetDevice] (number: c_int) { contexts::set_current(primary(device(number)?)) }
    [cudaInitDevice cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2
        cuDevicePrimaryCtxSetFlags cuDevicePrimaryCtxSetFlags_v2 hipDevicePrimaryCtxRelease
        cudaDeviceEnablePeerAccess cudaDeviceDisablePeerAccess hipDeviceEnablePeerAccess
        hipDeviceDisablePeerAccess] (number: c_int) {
        device(number).map(drop)
    }
    [cudaSetDeviceFlags hipSetDeviceFlags] (flags: c_uint) { require(flags & !DEVICE_FLAGS == 0) }
    [cudaGetDeviceFlags cuCtxGetFlags hipGetDeviceFlags] (into: Out<c_uint>) {
        into.set(MAP_HOST_MEMORY)
    }
    [cudaDeviceCanAccessPeer cuDeviceCanAccessPeer hipDeviceCanAccessPeer]
    (into: Out<c_int>, one: c_int, other: c_int) {
        into.set((device(one)? != device(other)?).into())
    }
    [cudaDeviceSynchronize cudaThreadSynchronize cuCtxSynchronize hipDeviceSynchronize] () {
        streams::synchronize_device(current_device());
        Ok(())
    }
    [cudaDeviceReset cudaThreadExit hipDeviceReset] () {
        reset(current_device());
        Ok(())
    }
    [cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2] (number: c_int) { device(number).map(reset) }

    [cuDevicePrimaryCtxRetain hipDevicePrimaryCtxRetain] (into: Out<u64>, number: c_int) {
        into.set(primary(device(number)?))
    }
    [cuDevicePrimaryCtxGetState] (number: c_int, flags: Out<c_uint>, is_active: Out<c_int>) {
        device(number)?;
        flags.set(0).and_then(|()| is_active.set(1))
    }
    [cuCtxCreate_v2 hipCtxCreate] (into: Out<u64>, _flags: c_uint, number: c_int) {
        into.set_to(|| contexts::create(device(number)?))
    }
    [cuCtxCreate_v3] (into: Out<u64>, _limits: u64, _count: c_int, _flags: c_uint, number: c_int) {
        into.set_to(|| contexts::create(device(number)?))
    }
    [cuCtxCreate_v4] (into: Out<u64>, _limits: u64, _flags: c_uint, number: c_int) {
        into.set_to(|| contexts::create(device(number)?))
    }
    [cuCtxDestroy_v2 hipCtxDestroy] (context: u64) { contexts::destroy(context) }
    [cuCtxGetCurrent hipCtxGetCurrent] (into: Out<u64>) { into.set(contexts::current().unwrap_or(0)) }
    [cuCtxSetCurrent hipCtxSetCurrent] (context: u64) { contexts::set_current(context) }
    [cuCtxPushCurrent_v2 hipCtxPushCurrent] (context: u64) { contexts::push(context) }
    [cuCtxPopCurrent_v2 hipCtxPopCurrent] (into: Out<u64>) { into.set_if_wanted(contexts::pop()?) }
    [cuCtxGetId] (context: u64, into: Out<u64>) {
        let context = if context == 0 { contexts::current().unwrap_or(0) } else { context };
        contexts::device_of(context).and_then(|_| into.set(context))
    }
    [cuCtxGetDevice hipCtxGetDevice] (into: Out<u32>) {
        into.set(contexts::device_of(contexts::current().ok_or(Failure::INVALID_CONTEXT)?)?)
    }
}
