//! Fills and copies.

use std::ffi::{c_int, c_uint};

use super::{In, Out, StreamHandle};
use crate::contexts::device;
use crate::copies::Returns::{AtOnce, WhenDone, WhenRead};
use crate::copies::{INFERRED, ON_DEVICE, Returns, TO_DEVICE, TO_HOST, copy, ends, fill};
use crate::failure::{Failure, Outcome, require};
use crate::memory;
use crate::schedule::Order;

/// `CUmemcpyAttributes`.
#[derive(Clone, Copy)]
#[repr(C)]
struct CopyAttributes {
    source_order: c_uint,
    /// Locations and flags, which only tune a GPU's copy.
    hints: [c_uint; 5],
}

const IN_STREAM_ORDER: c_uint = 1;
const DURING_THE_CALL: c_uint = 2;
const IN_ANY_ORDER: c_uint = 3;

/// Where each row begins, once all are known to fit.
fn rows(
    (start, pitch): (u64, usize),
    (width, height): (usize, usize),
) -> Outcome<impl Iterator<Item = u64>> {
    require(width <= pitch)?;
    let height = if width == 0 { 0 } else { height };
    if let Some(last) = height.checked_sub(1) {
        let offset = last.checked_mul(pitch).ok_or(Failure::INVALID_VALUE)?;
        memory::place(start)?.plus(offset).require(width)?;
    }
    Ok((0..height).map(move |row| start + (row * pitch) as u64))
}

fn fill_rows(
    to: (u64, usize),
    byte: c_int,
    shape: (usize, usize),
    (stream, returns): (StreamHandle, Returns),
) -> Outcome {
    let lane = stream.lane()?;
    rows(to, shape)?.try_for_each(|row| fill(row, &[byte as u8], shape.0, lane, returns))
}

fn copy_rows(
    [to, from]: [(u64, usize); 2],
    shape: (usize, usize),
    direction: c_uint,
    (stream, returns): (StreamHandle, Returns),
) -> Outcome {
    let (lane, mut pairs) = (stream.lane()?, rows(to, shape)?.zip(rows(from, shape)?));
    pairs.try_for_each(|(to, from)| copy((to, from, shape.0), direction, lane, returns))
}

/// Each of `attributes` holds from the copy that `firsts` names. A bad argument enqueues nothing.
fn copy_batch(
    (to, from, lengths, count): (In<u64>, In<u64>, In<usize>, usize),
    (attributes, firsts, runs): (In<CopyAttributes>, In<usize>, usize),
    culprit: &mut usize,
    stream: StreamHandle,
) -> Outcome {
    let (lane, mut copies) = (stream.lane()?, Vec::new());
    require(lane.order != Order::Legacy && (1..=count).contains(&runs) && firsts.get(0)? == 0)?;
    for run in 0..runs {
        let (first, end) =
            (firsts.get(run)?, if run + 1 < runs { firsts.get(run + 1)? } else { count });
        require(first < end && end <= count)?;
        let returns = match attributes.get(run)?.source_order {
            IN_STREAM_ORDER | IN_ANY_ORDER => AtOnce,
            DURING_THE_CALL => WhenRead,
            _ => return Err(Failure::INVALID_VALUE),
        };
        for index in first..end {
            let extent = (to.get(index)?, from.get(index)?, lengths.get(index)?);
            ends(extent, INFERRED).inspect_err(|_| *culprit = index)?;
            copies.push((extent, returns));
        }
    }
    copies.into_iter().enumerate().try_for_each(|(index, (extent, returns))| {
        copy(extent, INFERRED, lane, returns).inspect_err(|_| *culprit = index)
    })
}

calls! {
    [cudaMemset cudaMemset_ptds hipMemset hipMemset_spt] (to: u64, byte: c_int, count: usize) {
        fill(to, &[byte as u8], count, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cudaMemsetAsync cudaMemsetAsync_ptsz hipMemsetAsync hipMemsetAsync_spt]
    (to: u64, byte: c_int, count: usize, stream: StreamHandle) {
        fill(to, &[byte as u8], count, stream.lane()?, AtOnce)
    }
    [cuMemsetD8_v2 cuMemsetD8_v2_ptds hipMemsetD8] (to: u64, value: u8, count: usize) {
        fill(to, &value.to_ne_bytes(), count, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cuMemsetD8Async cuMemsetD8Async_ptsz hipMemsetD8Async]
    (to: u64, value: u8, count: usize, stream: StreamHandle) {
        fill(to, &value.to_ne_bytes(), count, stream.lane()?, AtOnce)
    }
    [cuMemsetD16_v2 cuMemsetD16_v2_ptds hipMemsetD16] (to: u64, value: u16, count: usize) {
        fill(to, &value.to_ne_bytes(), count, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cuMemsetD16Async cuMemsetD16Async_ptsz hipMemsetD16Async]
    (to: u64, value: u16, count: usize, stream: StreamHandle) {
        fill(to, &value.to_ne_bytes(), count, stream.lane()?, AtOnce)
    }
    [cuMemsetD32_v2 cuMemsetD32_v2_ptds hipMemsetD32] (to: u64, value: u32, count: usize) {
        fill(to, &value.to_ne_bytes(), count, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cuMemsetD32Async cuMemsetD32Async_ptsz hipMemsetD32Async]
    (to: u64, value: u32, count: usize, stream: StreamHandle) {
        fill(to, &value.to_ne_bytes(), count, stream.lane()?, AtOnce)
    }

    [cudaMemcpy cudaMemcpy_ptds hipMemcpy hipMemcpy_spt]
    (to: u64, from: u64, length: usize, direction: c_uint) {
        copy((to, from, length), direction, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cudaMemcpyAsync cudaMemcpyAsync_ptsz hipMemcpyAsync hipMemcpyAsync_spt]
    (to: u64, from: u64, length: usize, direction: c_uint, stream: StreamHandle) {
        copy((to, from, length), direction, stream.lane()?, AtOnce)
    }
    [hipMemcpyWithStream] (to: u64, from: u64, length: usize, direction: c_uint, stream: StreamHandle) {
        copy((to, from, length), direction, stream.lane()?, WhenDone)
    }
    [cudaMemcpyPeer hipMemcpyPeer] (to: u64, one: c_int, from: u64, other: c_int, length: usize) {
        device(one).and(device(other))?;
        copy((to, from, length), ON_DEVICE, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cudaMemcpyPeerAsync hipMemcpyPeerAsync]
    (to: u64, one: c_int, from: u64, other: c_int, length: usize, stream: StreamHandle) {
        device(one).and(device(other))?;
        copy((to, from, length), ON_DEVICE, stream.lane()?, AtOnce)
    }
    [cuMemcpy cuMemcpy_ptds] (to: u64, from: u64, length: usize) {
        copy((to, from, length), INFERRED, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cuMemcpyAsync cuMemcpyAsync_ptsz]
    (to: u64, from: u64, length: usize, stream: StreamHandle) {
        copy((to, from, length), INFERRED, stream.lane()?, AtOnce)
    }
    [cuMemcpyBatchAsync cuMemcpyBatchAsync_ptsz]
    (to: In<u64>, from: In<u64>, lengths: In<usize>, count: usize, attributes: In<CopyAttributes>,
        firsts: In<usize>, runs: usize, failed: Out<usize>, stream: StreamHandle) {
        let mut culprit = usize::MAX;
        copy_batch((to, from, lengths, count), (attributes, firsts, runs), &mut culprit, stream)
            .inspect_err(|_| _ = failed.set_if_wanted(culprit))
    }
    [cuMemcpyBatchAsync_v2 cuMemcpyBatchAsync_v2_ptsz]
    (to: In<u64>, from: In<u64>, lengths: In<usize>, count: usize, attributes: In<CopyAttributes>,
        firsts: In<usize>, runs: usize, stream: StreamHandle) {
        copy_batch((to, from, lengths, count), (attributes, firsts, runs), &mut 0, stream)
    }
    [cuMemcpyHtoD_v2 cuMemcpyHtoD_v2_ptds hipMemcpyHtoD] (to: u64, from: u64, length: usize) {
        copy((to, from, length), TO_DEVICE, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cuMemcpyHtoDAsync_v2 cuMemcpyHtoDAsync_v2_ptsz hipMemcpyHtoDAsync]
    (to: u64, from: u64, length: usize, stream: StreamHandle) {
        copy((to, from, length), TO_DEVICE, stream.lane()?, AtOnce)
    }
    [cuMemcpyDtoH_v2 cuMemcpyDtoH_v2_ptds hipMemcpyDtoH] (to: u64, from: u64, length: usize) {
        copy((to, from, length), TO_HOST, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cuMemcpyDtoHAsync_v2 cuMemcpyDtoHAsync_v2_ptsz hipMemcpyDtoHAsync]
    (to: u64, from: u64, length: usize, stream: StreamHandle) {
        copy((to, from, length), TO_HOST, stream.lane()?, AtOnce)
    }
    [cuMemcpyDtoD_v2 cuMemcpyDtoD_v2_ptds hipMemcpyDtoD] (to: u64, from: u64, length: usize) {
        copy((to, from, length), ON_DEVICE, StreamHandle::DEFAULT.lane()?, WhenDone)
    }
    [cuMemcpyDtoDAsync_v2 cuMemcpyDtoDAsync_v2_ptsz hipMemcpyDtoDAsync]
    (to: u64, from: u64, length: usize, stream: StreamHandle) {
        copy((to, from, length), ON_DEVICE, stream.lane()?, AtOnce)
    }

    [cudaMemset2D cudaMemset2D_ptds hipMemset2D]
    (to: u64, pitch: usize, byte: c_int, width: usize, height: usize) {
        fill_rows((to, pitch), byte, (width, height), (StreamHandle::DEFAULT, WhenDone))
    }
    [cudaMemset2DAsync cudaMemset2DAsync_ptsz hipMemset2DAsync]
    (to: u64, pitch: usize, byte: c_int, width: usize, height: usize, stream: StreamHandle) {
        fill_rows((to, pitch), byte, (width, height), (stream, AtOnce))
    }
    [cudaMemcpy2D cudaMemcpy2D_ptds hipMemcpy2D]
    (to: u64, to_pitch: usize, from: u64, from_pitch: usize, width: usize, height: usize,
        direction: c_uint) {
        let ends = [(to, to_pitch), (from, from_pitch)];
        copy_rows(ends, (width, height), direction, (StreamHandle::DEFAULT, WhenDone))
    }
    [cudaMemcpy2DAsync cudaMemcpy2DAsync_ptsz hipMemcpy2DAsync]
    (to: u64, to_pitch: usize, from: u64, from_pitch: usize, width: usize, height: usize,
        direction: c_uint, stream: StreamHandle) {
        copy_rows([(to, to_pitch), (from, from_pitch)], (width, height), direction, (stream, AtOnce))
    }
}
