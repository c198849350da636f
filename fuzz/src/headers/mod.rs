//! The device headers, built for the CPU from `cxx/entries.cpp`, as one lane.

#![allow(unsafe_code)]

mod fenced;

use std::cell::RefCell;
use std::ffi::c_void;

use warpcall_wire::ports::printf::Packing;
use warpcall_wire::ring::Compression;

pub use fenced::Edge;
use fenced::Fenced;

unsafe extern "C" {
    fn decoder_new(output: *mut u8, capacity: u32) -> *mut c_void;
    fn decoder_delete(decoder: *mut c_void);
    fn decoder_feed(
        decoder: *mut c_void,
        input: *const u8,
        length: u32,
        compression: u32,
        is_whole: bool,
        bytes: &mut u32,
    ) -> u32;
    fn lay_out_strings(
        format: *const u8,
        format_bytes: u32,
        is_packed: bool,
        words: *mut u64,
        count: u32,
    ) -> u32;
}

thread_local! {
    /// For the input and the output.
    static ROOMS: RefCell<[Fenced; 2]> = RefCell::new([Fenced::new(), Fenced::new()]);
}

/// What `lz4::Decoder` makes of `reply`, or the number of its error. It first sees the prefixes
/// whose lengths are in `instalments`.
pub fn decode(
    compression: Compression,
    reply: &[u8],
    capacity: usize,
    instalments: impl Iterator<Item = usize>,
    edge: Edge,
) -> Result<Vec<u8>, u32> {
    ROOMS.with_borrow_mut(|[input, output]| {
        let output = output.room(capacity, edge);
        // What an earlier call decoded must not pass for this one's.
        output.fill(0xA5);
        let (mut bytes, mut error) = (0, 0);
        // SAFETY: `output` has `capacity` bytes, and is left alone until the decoder is deleted.
        let decoder = unsafe { decoder_new(output.as_mut_ptr(), capacity as u32) };
        let feeds = instalments.map(|length| (length, false)).chain([(reply.len(), true)]);
        for (length, is_whole) in feeds {
            let (part, before) = (input.copy_of(&reply[..length], edge).as_ptr(), bytes);
            // SAFETY: the decoder is alive, and `part` has `length` bytes.
            error = unsafe {
                decoder_feed(decoder, part, length as u32, compression.0, is_whole, &mut bytes)
            };
            assert!((before..=capacity as u32).contains(&bytes), "{before} bytes became {bytes}");
        }
        // SAFETY: it came from `decoder_new`, and is not used again.
        unsafe { decoder_delete(decoder) };
        if error == 0 { Ok(output[..bytes as usize].to_vec()) } else { Err(error) }
    })
}

/// The argument bytes that the device's printf sends for `format` and `count` strings.
pub fn lay_out(format: &[u8], packing: Packing, count: usize) -> Vec<u8> {
    ROOMS.with_borrow_mut(|[input, output]| {
        let (format, words) = (input.copy_of(format, Edge::End), output.room(8 * count, Edge::End));
        // SAFETY: both have the lengths that are passed. `words` ends at a page, so it is aligned.
        let length = unsafe {
            lay_out_strings(
                format.as_ptr(),
                format.len() as u32,
                packing == Packing::Packed,
                words.as_mut_ptr().cast(),
                count as u32,
            )
        };
        words[..length as usize].to_vec()
    })
}
