//! Calls this machine's `snprintf`. The printf fuzz target includes this file too.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};

use super::argument::Argument::{self, Double, Int, Long, Text};

/// How many conversions one format may have.
pub const CONVERSIONS_MAX: usize = 4;

/// `arguments` must be what `format` asks for, and the text shorter than 128 KiB.
pub fn snprintf(format: &str, arguments: &[Argument]) -> Vec<u8> {
    let (mut words, mut doubles, mut strings) = (Vec::new(), Vec::new(), Vec::new());
    for argument in arguments {
        match argument {
            Int(value) => words.push(i64::from(*value)),
            Long(value) => words.push(*value),
            Double(value) => doubles.push(*value),
            Text(string) => {
                strings.push(CString::new(string.clone()).unwrap());
                words.push(strings.last().unwrap().as_ptr() as i64);
            }
        }
    }
    assert!(words.len() <= 3 * CONVERSIONS_MAX && doubles.len() <= CONVERSIONS_MAX);
    words.resize(3 * CONVERSIONS_MAX, 0);
    doubles.resize(CONVERSIONS_MAX, 0.0);
    let (format, w, d) = (CString::new(format).unwrap(), words, doubles);
    let mut buffer = Vec::<u8>::with_capacity(1 << 17);
    // SAFETY: every conversion has an argument of its type, and `strings` outlives the call. On
    // x86-64 and AArch64 Linux these doubles travel in registers of their own and each integer in
    // 8 bytes, so only the order within each kind matters. `snprintf` writes `length` bytes.
    unsafe {
        #[rustfmt::skip]
        let length = libc::snprintf(
            buffer.as_mut_ptr().cast(), buffer.capacity(), format.as_ptr(),
            w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11],
            d[0], d[1], d[2], d[3],
        );
        let length = usize::try_from(length).unwrap();
        assert!(length < buffer.capacity());
        buffer.set_len(length);
    }
    buffer
}

/// Whether `%b` is a conversion.
pub fn glibc_prints_binary() -> bool {
    // SAFETY: the version is a static string that ends in a NUL.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_str().unwrap();
    version.split('.').map(|number| number.parse::<u32>().unwrap()).ge([2, 35])
}
