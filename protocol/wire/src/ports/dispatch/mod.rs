//! LLVM 23's typed dispatch: the exchange that `rpc::dispatch` makes of a function's signature.
//!
//! | In C++ | Declared as | The function gets |
//! |---|---|---|
//! | A number, an enum, or a struct by value | A [`Plain`] type | The value |
//! | `T *`, or a span for it | [`Pointer<T>`] | `&mut [T]`, empty for null |
//! | `const T *`, or a span for it | [`ConstPointer<T>`] | `&[T]`, empty for null |
//! | `const char *` | [`Text`] | `Option<&CStr>` |
//! | `void *`, or a pointer to a function or an incomplete type | `u64` | Its bits |
//! | `void`, or no arguments | `()` | |

mod argument;
mod plain;

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::OnceLock;

pub use argument::{Argument, ConstPointer, Parameter, Pointer, Text};
pub use plain::Plain;

use super::{Field, Message, Number, Packet, PortOpcode, Role, Step};
use crate::Permission;

/// A function that takes the tuple `A` and returns `R`. It dereferences to its opcode's
/// declaration, which has these names, with *i* an argument's position and *w* a word's:
///
/// 1. for each pointer, the client's stream `pointee`*i* and the server's field `address`*i*;
/// 2. the client's fields `arguments`*w*: the arguments with no padding between them;
/// 3. for each pointer, the server's stream `changed`*i*, which is empty for a pointer to const;
/// 4. the server's fields `result`*w*.
pub struct Function<A, R> {
    name: &'static str,
    number: u32,
    permission: Permission,
    declaration: OnceLock<PortOpcode>,
    signature: PhantomData<fn(A) -> R>,
}

impl<A: Argument, R: Plain> Function<A, R> {
    /// A function that needs no permission. Keep it in a `static`: its declaration is made once, and
    /// never freed.
    pub const fn new(name: &'static str, number: u32) -> Self {
        let permission = Permission::Basic;
        Self { name, number, permission, declaration: OnceLock::new(), signature: PhantomData }
    }

    /// Sets the permission that it needs.
    pub const fn needs(mut self, permission: Permission) -> Self {
        self.permission = permission;
        self
    }

    /// How many of its arguments have a pointee.
    pub fn pointees(&self) -> usize {
        parameters::<A>().iter().filter(|parameter| parameter.pointee.is_some()).count()
    }

    /// How many packets its arguments take.
    pub fn argument_packets(&self) -> usize {
        packet_count(argument_bytes::<A>())
    }
}

impl<A: Argument, R: Plain> Deref for Function<A, R> {
    type Target = PortOpcode;

    fn deref(&self) -> &PortOpcode {
        self.declaration.get_or_init(|| {
            let exchange = exchange(&parameters::<A>(), argument_bytes::<A>(), size_of::<R>());
            PortOpcode::new(self.name, Number::Fixed(self.number), exchange.leak())
                .needs(self.permission)
        })
    }
}

fn parameters<A: Argument>() -> Vec<Parameter> {
    let mut parameters = Vec::new();
    A::describe(&mut parameters);
    parameters
}

fn argument_bytes<A: Argument>() -> usize {
    parameters::<A>().iter().map(|parameter| parameter.bytes).sum()
}

/// Even nothing takes a packet, so that every call waits for its function.
fn packet_count(bytes: usize) -> usize {
    bytes.div_ceil(Packet::BYTES).max(1)
}

/// A value whose size both sides know, cut into packets with no length before it.
pub fn fixed_size_packets(bytes: &[u8]) -> Vec<Packet> {
    let mut packets = vec![Packet::ZERO; packet_count(bytes.len())];
    for (packet, part) in packets.iter_mut().zip(bytes.chunks(Packet::BYTES)) {
        packet.0[..part.len()].copy_from_slice(part);
    }
    packets
}

fn numbered(stem: &str, number: usize) -> &'static str {
    format!("{stem}{number}").leak()
}

fn fixed_size_messages(stem: &str, bytes: usize) -> impl Iterator<Item = Message> {
    let field = move |word: usize| {
        let role = if bytes - 8 * word == size_of::<i32>() { Role::Int } else { Role::Value };
        Field::new(numbered(stem, word), word % Packet::WORDS, role)
    };
    (0..packet_count(bytes)).map(move |packet| {
        let words = (Packet::WORDS * packet..bytes.div_ceil(8)).take(Packet::WORDS);
        Message::Packet(words.map(field).collect::<Vec<_>>().leak())
    })
}

fn exchange(parameters: &[Parameter], argument_bytes: usize, result_bytes: usize) -> Vec<Step> {
    let pointers =
        (parameters.iter().enumerate()).filter_map(|(position, it)| Some((position, it.pointee?)));
    let mut steps = Vec::new();
    for (position, role) in pointers.clone() {
        let address = vec![Field::new(numbered("address", position), 0, Role::Value)];
        steps.push(Step::Client(Message::Stream(numbered("pointee", position), role)));
        steps.push(Step::Server(Message::Packet(address.leak())));
    }
    steps.extend(fixed_size_messages("arguments", argument_bytes).map(Step::Client));
    let changed = |(position, _)| Message::Stream(numbered("changed", position), Role::Bytes);
    steps.extend(pointers.map(changed).map(Step::Server));
    steps.extend(fixed_size_messages("result", result_bytes).map(Step::Server));
    steps
}
