//! Streams, events and host functions.

use std::ffi::{c_int, c_uint};

use warpcall_world::Stream;

use super::{Out, StreamHandle};
use crate::contexts::primary;
use crate::failure::{Failure, Outcome, require};
use crate::schedule::{self, Order, Work};
use crate::streams;

/// The least urgent, and the most.
const PRIORITIES: (c_int, c_int) = (0, -5);

type HostFunction = extern "C" fn(data: usize);
type Callback = extern "C" fn(stream: StreamHandle, status: c_int, data: usize);

fn ready(is_ready: bool) -> Outcome {
    if is_ready { Ok(()) } else { Err(Failure::NOT_READY) }
}

fn launch(stream: StreamHandle, function: impl FnOnce() + Send + 'static) -> Outcome {
    schedule::enqueue(stream.lane()?, Work::Function(Box::new(function)), Vec::new());
    Ok(())
}

calls! {
    [cudaStreamCreate hipStreamCreate] (into: Out<u64>) { into.set_to(|| streams::create(0, 0)) }
    [cudaStreamCreateWithFlags cuStreamCreate hipStreamCreateWithFlags] (into: Out<u64>, flags: c_uint) {
        into.set_to(|| streams::create(flags, 0))
    }
    [cudaStreamCreateWithPriority cuStreamCreateWithPriority hipStreamCreateWithPriority]
    (into: Out<u64>, flags: c_uint, priority: c_int) {
        into.set_to(|| streams::create(flags, priority.clamp(PRIORITIES.1, PRIORITIES.0)))
    }
    [cudaStreamDestroy cuStreamDestroy_v2 hipStreamDestroy] (stream: u64) { streams::destroy(stream) }
    [cudaStreamSynchronize cudaStreamSynchronize_ptsz cuStreamSynchronize cuStreamSynchronize_ptsz
        hipStreamSynchronize hipStreamSynchronize_spt] (stream: StreamHandle) {
        Ok(stream.lane()?.synchronize()?)
    }
    [cudaStreamQuery cudaStreamQuery_ptsz cuStreamQuery cuStreamQuery_ptsz hipStreamQuery
        hipStreamQuery_spt] (stream: StreamHandle) {
        ready(stream.lane()?.is_idle()?)
    }
    [cudaStreamWaitEvent cudaStreamWaitEvent_ptsz cuStreamWaitEvent cuStreamWaitEvent_ptsz
        hipStreamWaitEvent hipStreamWaitEvent_spt] (stream: StreamHandle, event: u64) {
        let lane = stream.lane()?;
        if let Some(ticket) = streams::recorded(event)? {
            schedule::enqueue(lane, Work::After(ticket), Vec::new());
        }
        Ok(())
    }
    [cudaLaunchHostFunc cudaLaunchHostFunc_ptsz cuLaunchHostFunc cuLaunchHostFunc_ptsz
        hipLaunchHostFunc hipLaunchHostFunc_spt]
    (stream: StreamHandle, function: Option<HostFunction>, data: usize) {
        let function = function.ok_or(Failure::INVALID_VALUE)?;
        launch(stream, move || function(data))
    }
    [cudaStreamAddCallback cudaStreamAddCallback_ptsz cuStreamAddCallback cuStreamAddCallback_ptsz
        hipStreamAddCallback hipStreamAddCallback_spt]
    (stream: StreamHandle, callback: Option<Callback>, data: usize, flags: c_uint) {
        let callback = callback.ok_or(Failure::INVALID_VALUE)?;
        require(flags == 0)?;
        launch(stream, move || callback(stream, 0, data))
    }

    [cudaDeviceGetStreamPriorityRange cuCtxGetStreamPriorityRange hipDeviceGetStreamPriorityRange]
    (least: Out<c_int>, most: Out<c_int>) {
        least.set_if_wanted(PRIORITIES.0).and_then(|()| most.set_if_wanted(PRIORITIES.1))
    }
    [cudaStreamGetPriority cudaStreamGetPriority_ptsz cuStreamGetPriority cuStreamGetPriority_ptsz
        hipStreamGetPriority hipStreamGetPriority_spt] (stream: StreamHandle, into: Out<c_int>) {
        into.set(streams::priority(stream.lane()?))
    }
    [cudaStreamGetFlags cudaStreamGetFlags_ptsz cuStreamGetFlags cuStreamGetFlags_ptsz
        hipStreamGetFlags hipStreamGetFlags_spt] (stream: StreamHandle, into: Out<c_uint>) {
        into.set((stream.lane()?.order == Order::NonBlocking).into())
    }
    [cudaStreamGetId cudaStreamGetId_ptsz cuStreamGetId cuStreamGetId_ptsz]
    (stream: StreamHandle, into: Out<u64>) {
        into.set(stream.lane()?.id)
    }
    [cudaStreamGetDevice cudaStreamGetDevice_ptsz hipStreamGetDevice] (stream: StreamHandle, into: Out<u32>) {
        into.set(stream.lane()?.device)
    }
    [cuStreamGetCtx cuStreamGetCtx_ptsz] (stream: StreamHandle, into: Out<u64>) {
        into.set(primary(stream.lane()?.device))
    }
    [cudaStreamIsCapturing cudaStreamIsCapturing_ptsz cuStreamIsCapturing cuStreamIsCapturing_ptsz
        hipStreamIsCapturing hipStreamIsCapturing_spt] (stream: StreamHandle, into: Out<c_int>) {
        stream.lane().and_then(|_| into.set(0))
    }

    [cudaEventCreate hipEventCreate] (into: Out<u64>) { into.set_to(|| streams::create_event(0)) }
    [cudaEventCreateWithFlags cuEventCreate hipEventCreateWithFlags] (into: Out<u64>, flags: c_uint) {
        into.set_to(|| streams::create_event(flags))
    }
    [cudaEventDestroy cuEventDestroy_v2 hipEventDestroy] (event: u64) { streams::destroy_event(event) }
    [cudaEventRecord cudaEventRecord_ptsz cudaEventRecordWithFlags cudaEventRecordWithFlags_ptsz
        cuEventRecord cuEventRecord_ptsz hipEventRecord hipEventRecord_spt]
    (event: u64, stream: StreamHandle) {
        streams::record(event, stream.lane()?)
    }
    [cudaEventSynchronize cuEventSynchronize hipEventSynchronize] (event: u64) {
        streams::recorded(event).map(|ticket| schedule::wait_for(|_| Vec::from_iter(ticket)))
    }
    [cudaEventQuery cuEventQuery hipEventQuery] (event: u64) {
        let ticket = streams::recorded(event)?;
        ready(schedule::poll(|_| Vec::from_iter(ticket)))
    }
    [cudaEventElapsedTime cudaEventElapsedTime_v2 cuEventElapsedTime cuEventElapsedTime_v2
        hipEventElapsedTime] (into: Out<f32>, start: u64, end: u64) {
        into.set_to(|| streams::milliseconds_between(start, end))
    }
}
