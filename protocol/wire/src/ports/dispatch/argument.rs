//! How each kind of argument arrives, is lent to a function, and goes back.

use std::ffi::{CStr, CString};

use super::Plain;
use super::plain::encode_all;
use crate::ports::Role;

const POINTER_BYTES: usize = 8;

type Pointees = std::vec::IntoIter<Vec<u8>>;

/// What one argument puts on the wire.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub(super) bytes: usize,
    pub(super) pointee: Option<Role>,
}

/// One argument, or a tuple of up to 12 of them. Tuples may nest, for longer lists.
pub trait Argument: Sized + 'static {
    /// What the function is given.
    type Lent<'a>;

    /// Appends what it puts on the wire.
    fn describe(parameters: &mut Vec<Parameter>);

    /// Takes its share of the packed arguments and of the pointees, or says what is wrong with that.
    fn unpack(packed: &mut &[u8], pointees: &mut Pointees) -> Result<Self, String>;

    /// Lends it to the function.
    fn lend(&mut self) -> Self::Lent<'_>;

    /// Appends what the client should copy over each of its pointees.
    fn give_back(self, pointees: &mut Vec<Vec<u8>>);
}

fn take<'a>(packed: &mut &'a [u8], bytes: usize) -> Result<&'a [u8], String> {
    packed.split_off(..bytes).ok_or_else(|| "its arguments are cut short".to_owned())
}

/// A pointee goes by its position, so the address that the client echoes is never trusted.
fn take_pointee(packed: &mut &[u8], pointees: &mut Pointees) -> Result<Vec<u8>, String> {
    take(packed, POINTER_BYTES)?;
    pointees.next().ok_or_else(|| "a pointee is missing".to_owned())
}

fn elements<T: Plain>(bytes: &[u8]) -> Result<Vec<T>, String> {
    const { assert!(size_of::<T>() > 0, "a `void *` has no pointee: declare it as u64") };
    let (length, size) = (bytes.len(), size_of::<T>());
    if !length.is_multiple_of(size) {
        return Err(format!("a pointee of {length} bytes is not made of elements of {size}"));
    }
    Ok(bytes.chunks_exact(size).map(T::decode).collect())
}

impl<T: Plain> Argument for T {
    type Lent<'a> = T;

    fn describe(parameters: &mut Vec<Parameter>) {
        parameters.push(Parameter { bytes: size_of::<T>(), pointee: None });
    }

    fn unpack(packed: &mut &[u8], _: &mut Pointees) -> Result<T, String> {
        take(packed, size_of::<T>()).map(T::decode)
    }

    fn lend(&mut self) -> T {
        *self
    }

    fn give_back(self, _: &mut Vec<Vec<u8>>) {}
}

/// `T *`: one element, or all of a span. What the function leaves in them is copied back.
pub struct Pointer<T> {
    elements: Vec<T>,
    /// As they came, so that padding goes back unchanged.
    bytes: Vec<u8>,
}

/// `const T *`: one element, or all of a span. Nothing is copied back.
pub struct ConstPointer<T>(Vec<T>);

/// `const char *`: a string. Nothing is copied back.
pub struct Text(Option<CString>);

impl<T: Plain> Argument for Pointer<T> {
    type Lent<'a> = &'a mut [T];

    fn describe(parameters: &mut Vec<Parameter>) {
        parameters.push(Parameter { bytes: POINTER_BYTES, pointee: Some(Role::Bytes) });
    }

    fn unpack(packed: &mut &[u8], pointees: &mut Pointees) -> Result<Self, String> {
        let bytes = take_pointee(packed, pointees)?;
        Ok(Self { elements: elements(&bytes)?, bytes })
    }

    fn lend(&mut self) -> Self::Lent<'_> {
        &mut self.elements
    }

    fn give_back(mut self, pointees: &mut Vec<Vec<u8>>) {
        encode_all(&self.elements, &mut self.bytes);
        pointees.push(self.bytes);
    }
}

impl<T: Plain> Argument for ConstPointer<T> {
    type Lent<'a> = &'a [T];

    fn describe(parameters: &mut Vec<Parameter>) {
        parameters.push(Parameter { bytes: POINTER_BYTES, pointee: Some(Role::Bytes) });
    }

    fn unpack(packed: &mut &[u8], pointees: &mut Pointees) -> Result<Self, String> {
        elements(&take_pointee(packed, pointees)?).map(Self)
    }

    fn lend(&mut self) -> Self::Lent<'_> {
        &self.0
    }

    fn give_back(self, pointees: &mut Vec<Vec<u8>>) {
        // Release 23's client stores whatever comes back, even into read-only memory.
        pointees.push(Vec::new());
    }
}

impl Argument for Text {
    type Lent<'a> = Option<&'a CStr>;

    fn describe(parameters: &mut Vec<Parameter>) {
        parameters.push(Parameter { bytes: POINTER_BYTES, pointee: Some(Role::String) });
    }

    fn unpack(packed: &mut &[u8], pointees: &mut Pointees) -> Result<Self, String> {
        let bytes = take_pointee(packed, pointees)?;
        let text =
            (!bytes.is_empty()).then(|| CStr::from_bytes_until_nul(&bytes).map(CString::from));
        text.transpose().map(Self).map_err(|_| "a string has no NUL".to_owned())
    }

    fn lend(&mut self) -> Self::Lent<'_> {
        self.0.as_deref()
    }

    fn give_back(self, pointees: &mut Vec<Vec<u8>>) {
        pointees.push(Vec::new());
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($part:ident)+) => {
        #[allow(non_snake_case)]
        impl<$($part: Argument),+> Argument for ($($part,)+) {
            type Lent<'a> = ($($part::Lent<'a>,)+);

            fn describe(parameters: &mut Vec<Parameter>) {
                $($part::describe(parameters);)+
            }

            fn unpack(packed: &mut &[u8], pointees: &mut Pointees) -> Result<Self, String> {
                Ok(($($part::unpack(packed, pointees)?,)+))
            }

            fn lend(&mut self) -> Self::Lent<'_> {
                let ($($part,)+) = self;
                ($($part.lend(),)+)
            }

            fn give_back(self, pointees: &mut Vec<Vec<u8>>) {
                let ($($part,)+) = self;
                $($part.give_back(pointees);)+
            }
        }
    };
}

tuples!(A B C D E F G H I J K L);
