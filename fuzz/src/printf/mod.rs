//! printf takes the bytes that its format asks for, keeps to its limit and prints what glibc does.
//!
//! An input is a format, a NUL, and then a `Call`.

#[path = "../../../protocol/wire/tests/printf/argument.rs"]
mod argument;
mod reference;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[path = "../../../protocol/wire/tests/printf/snprintf.rs"]
mod snprintf;

use arbitrary::Arbitrary;
use warpcall_wire::ports::printf::{Format, Packing, TooLong};

use reference::Expected;

/// More than any limit that an input can ask for.
const ROOMY_BYTES: usize = 1 << 16;

#[derive(Arbitrary)]
struct Call<'a> {
    is_packed: bool,
    bytes_max: u16,
    strings: Vec<Vec<u8>>,
    arguments: &'a [u8],
}

/// The target's body.
pub fn check(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == 0);
    let text = parts.next().unwrap_or_default();
    let Call { is_packed, bytes_max, strings, arguments } =
        crate::structured(parts.next().unwrap_or_default());
    let packing = if is_packed { Packing::Packed } else { Packing::Aligned };
    // It gets the whole input, and must stop at the NUL by itself.
    let format = Format::new(input, packing);

    let expected = Expected::of(text, packing, arguments, &strings);
    assert_eq!(format.argument_bytes(), expected.argument_bytes, "bytes of arguments");
    assert_eq!(format.string_addresses(arguments).collect::<Vec<_>>(), expected.addresses);

    let roomy = format.render(arguments, &strings, ROOMY_BYTES);
    assert!(roomy.as_ref().map_or(0, Vec::len) <= ROOMY_BYTES, "the text passed its limit");
    if let Some(expected) = expected.text {
        let expected = within(Ok(expected), ROOMY_BYTES);
        assert!(roomy == expected, "{:?}, not {:?}", shown(&roomy), shown(&expected));
    }

    let asked_for = &arguments[..arguments.len().min(format.argument_bytes())];
    let length = roomy.as_ref().map_or(0, Vec::len);
    for limit in [bytes_max.into(), length, length.saturating_sub(1)] {
        let limited = format.render(asked_for, &strings, limit);
        assert!(limited == within(roomy.clone(), limit), "{:?} in {limit}", shown(&limited));
    }

    #[cfg(feature = "cxx")]
    check_device_agrees(text, packing);
}

fn within(text: Result<Vec<u8>, TooLong>, bytes_max: usize) -> Result<Vec<u8>, TooLong> {
    text.ok().filter(|text| text.len() <= bytes_max).ok_or(TooLong)
}

fn shown(text: &Result<Vec<u8>, TooLong>) -> Result<String, &TooLong> {
    text.as_ref().map(|text| text.escape_ascii().to_string())
}

/// The device walks the format with a parser of its own, and numbers its strings from 1.
#[cfg(feature = "cxx")]
fn check_device_agrees(text: &[u8], packing: Packing) {
    let format = Format::new(text, packing);
    // Each argument takes at least one byte of the format.
    let sent = crate::headers::lay_out(text, packing, text.len());
    assert_eq!(sent.len(), format.argument_bytes(), "the device sends another length");
    let numbers: Vec<u64> = format.string_addresses(&sent).collect();
    assert!(numbers.iter().copied().eq(1..=numbers.len() as u64), "strings {numbers:?}");

    let too_few = crate::headers::lay_out(text, packing, sent.len() / 16);
    assert!(too_few.len() <= sent.len(), "fewer arguments took more bytes");
}
