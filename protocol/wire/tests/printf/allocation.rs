//! A short format cannot make the host allocate much.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use warpcall_wire::ports::printf::{Format, Packing, TooLong};

use crate::Argument::{self, Double, Int};
use crate::{render, text};

thread_local! {
    /// For each thread, because tests run side by side.
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: `System` does all the work, and the counter neither allocates nor panics.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get().wrapping_add(layout.size()));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn bytes_allocated_by(work: impl FnOnce()) -> usize {
    let before = ALLOCATED.get();
    work();
    ALLOCATED.get().wrapping_sub(before)
}

#[track_caller]
fn render_cheaply(format: &str, arguments: &[Argument], max: usize) -> Result<Vec<u8>, TooLong> {
    let mut result = Err(TooLong);
    let bytes = bytes_allocated_by(|| result = render(format.as_bytes(), arguments, max));
    assert!((1..32 << 10).contains(&bytes), "{format} allocated {bytes} bytes");
    result
}

#[test]
fn a_huge_width_is_refused_cheaply() {
    assert_eq!(render_cheaply("%2147483648d", &[Int(1)], usize::MAX), Err(TooLong));
    for format in ["%2147483647d", "%-2147483647d", "%02147483647d"] {
        assert_eq!(render_cheaply(format, &[Int(1)], 1 << 30), Err(TooLong));
    }
    assert_eq!(render_cheaply("%*d", &[Int(i32::MAX), Int(1)], 1 << 30), Err(TooLong));
}

#[test]
fn a_huge_precision_is_refused_cheaply() {
    assert_eq!(render_cheaply("%.2147483647d", &[Int(-1)], usize::MAX), Err(TooLong));
    for format in ["%.2147483647f", "%.2147483647e", "%#.2147483647g", "%.2147483647a"] {
        assert_eq!(render_cheaply(format, &[Double(0.001)], usize::MAX), Err(TooLong));
    }
}

#[test]
fn padding_that_fits_is_not_allocated_if_later_text_does_not() {
    assert_eq!(render_cheaply("%2147483647d.", &[Int(1)], usize::MAX), Err(TooLong));
}

#[test]
fn a_huge_precision_with_short_output_is_cheap() {
    assert_eq!(render_cheaply("%.2000000000s", &[text("x")], 1).unwrap(), b"x");
    assert_eq!(render_cheaply("%.2000000000g", &[Double(0.125)], 5).unwrap(), b"0.125");
    assert_eq!(render_cheaply("%.2000000000f", &[Double(f64::INFINITY)], 3).unwrap(), b"inf");
}

#[test]
fn parsing_allocates_nothing() {
    let bytes = bytes_allocated_by(|| {
        let format = Format::new(b"%*d and %s and %f", Packing::Aligned);
        assert_eq!(format.argument_bytes(), 24);
        assert_eq!(format.string_addresses(&[1; 24]).count(), 1);
    });
    assert_eq!(bytes, 0);
}
