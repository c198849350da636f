//! Release 23's typed dispatch. The words are worked out here from C's layouts, not by the library.

use warpcall_server::{Builder, Event};
use warpcall_wire::ports::PortOpcode;
use warpcall_wire::ports::Release;
use warpcall_wire::ports::dispatch::{ConstPointer, Function, Pointer, Text};
use warpcall_wire::{Permission, c_struct};
use warpcall_world::LaneMask;

use crate::cases::ALL;
use crate::{Case, Ports, Scenario, Talk};

const BASIS: &str = "C's layouts, and LLVM 23's typed dispatch as docs/ports.md states it";
/// The addresses of a call's first and second pointee.
const FIRST: u64 = 1 << 32;
const SECOND: u64 = 2 << 32;

c_struct! {
    struct Padded { flag: bool, count: u16, wide: u64 }
}

static NOTHING: Function<(), ()> = Function::new("NOTHING", 0x9100);
static SUM: Function<(i8, i64, f32, u16), f64> = Function::new("SUM", 0x9101);
static REVERSE: Function<[u64; 9], [u64; 9]> = Function::new("REVERSE", 0x9102);
static ADD_TO: Function<(ConstPointer<i16>, u8, Pointer<i32>), i32> =
    Function::new("ADD_TO", 0x9103);
static LENGTH: Function<Text, i32> = Function::new("LENGTH", 0x9104);
static COUNT_UP: Function<Pointer<Padded>, ()> = Function::new("COUNT_UP", 0x9105);
static GUARDED: Function<Pointer<u8>, i32> =
    Function::new("GUARDED", 0x9106).needs(Permission::HostCalls);

fn functions(server: Builder) -> Builder {
    server
        .function(&NOTHING, |()| ())
        .function(&SUM, |(a, b, c, d)| f64::from(a) + b as f64 + f64::from(c) + f64::from(d))
        .function(&REVERSE, |words| std::array::from_fn(|index| words[8 - index]))
        .function(&ADD_TO, |(terms, times, sums)| {
            for (sum, term) in sums.iter_mut().zip(terms) {
                *sum = sum.wrapping_add(i32::from(*term) * i32::from(times));
            }
            sums.len() as i32
        })
        .function(&LENGTH, |text| text.map_or(-1, |text| text.count_bytes() as i32))
        .function(&COUNT_UP, |all| {
            for Padded { flag, count, wide } in all {
                (*flag, *count, *wide) = (!*flag, count.wrapping_add(1), !*wide);
            }
        })
        .function(&GUARDED, |bytes| bytes.len() as i32)
}

fn case(name: &str, describe: fn(&mut Scenario<Ports>)) -> Case {
    Case::ports(format!("ports/dispatch/{name}"), BASIS, describe).with_server(functions)
}

fn one_call(case: &mut Scenario<Ports>, function: &'static PortOpcode, talk: Talk) {
    case.warp(|warp| warp.call_one(function, talk));
}

/// A call whose one argument is a pointer.
fn pointing(pointee: impl AsRef<[u8]>, changed: impl AsRef<[u8]>) -> Talk {
    let address = if pointee.as_ref().is_empty() { 0 } else { FIRST };
    let talk = Talk::new().send("pointee0", pointee.as_ref()).expect("address0", address);
    talk.send("arguments0", address).expect("changed0", changed.as_ref())
}

/// `ADD_TO` with `count` elements. The byte between the pointers shifts the second out of its word.
fn add_to(count: i16) -> Talk {
    let terms: Vec<u8> = (0..count).flat_map(|index| (-index).to_le_bytes()).collect();
    let sums = |step: i32| -> Vec<u8> {
        (0..i32::from(count)).flat_map(|index| (1000 + step * index).to_le_bytes()).collect()
    };
    let [first, second] = if count == 0 { [0, 0] } else { [FIRST, SECOND] };
    (Talk::new().send("pointee0", terms).expect("address0", first))
        .send("pointee2", sums(0))
        .expect("address2", second)
        .send("arguments0", first)
        .send("arguments1", second << 8 | 3)
        .send("arguments2", second >> 56)
        .expect("changed0", "")
        .expect("changed2", sums(-3))
        .expect("result0", i32::from(count))
}

fn over_one_packet(case: &mut Scenario<Ports>) {
    let talk = |lane: u32| {
        let items = REVERSE.items();
        let words = items[..9].iter().zip(items[9..].iter().rev()).zip(100 * lane..);
        words.fold(Talk::new(), |talk, ((argument, result), value)| {
            talk.send(argument.name, value).expect(result.name, value)
        })
    };
    case.warp(|warp| warp.call(&REVERSE, LaneMask(0b1010)).each(talk));
}

fn misuse(opcode: &PortOpcode, why: &str) -> Event {
    Event::Misuse { opcode: opcode.name, problem: format!("was not called, because {why}") }
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        case("no_arguments_and_no_result", |case| {
            case.warp(|warp| warp.call(&NOTHING, ALL).rounds(|_| 2).each(|_| Talk::new()));
        }),
        case("arguments_have_no_padding", |case| {
            // -2, 1 << 56, 0.5 and 0x0102, in 1 + 8 + 4 + 2 bytes, and one stale byte behind them.
            let talk = Talk::new().send("arguments0", 0xFE);
            let talk = talk.send("arguments1", 0xEE01_023F_0000_0001_u64);
            one_call(case, &SUM, talk.expect("result0", (2_f64.powi(56) + 256.0).to_bits()));
        }),
        case("values_over_one_packet", over_one_packet),
        case("spans_of_every_length", |case| {
            case.warps(2, |_, warp| warp.call(&ADD_TO, ALL).each(|lane| add_to(lane as i16)));
        }),
        case("sparse_mask_of_64_lanes", |case| {
            case.layout(Release::Llvm23, 1, 64);
            let lanes = LaneMask(1 << 63 | 1 << 32 | 2);
            case.warp(|warp| warp.call(&ADD_TO, lanes).each(|lane| add_to(lane as i16)));
        }),
        case("strings_and_null", |case| {
            let texts = [("", -1), ("\0", 0), ("dispatch\0", 8)];
            case.warp(|warp| {
                warp.call(&LENGTH, LaneMask::first(3)).each(|lane| {
                    let (text, length) = texts[lane as usize];
                    pointing(text, "").expect("result0", length)
                });
            });
        }),
        case("padding_comes_back_unchanged", |case| {
            let (before, after) = (b"\0P\xFF\x01PPPP\0\0\0\0\0\0\0\xFF", b"\x01P\0\x02PPPP");
            one_call(case, &COUNT_UP, pointing(before, [&after[..], &[0xFF; 7], &[0]].concat()));
        }),
        case("pointee_of_another_size", |case| {
            one_call(case, &COUNT_UP, pointing([0; 24], ""));
            let why = "a pointee of 24 bytes is not made of elements of 16";
            case.expect_event(misuse(&COUNT_UP, why));
        }),
        case("string_without_its_nul", |case| {
            case.warp(|warp| {
                warp.call(&LENGTH, LaneMask::first(2)).each(|lane| match lane {
                    0 => pointing("open", "").expect("result0", 0),
                    _ => pointing("shut\0", "").expect("result0", 4),
                });
            });
            case.expect_event(misuse(&LENGTH, "a string has no NUL"));
        }),
        case("forged_address_reaches_nothing", |case| {
            let talk = Talk::new().send("pointee0", "own\0").expect("address0", FIRST);
            let talk = talk.send("arguments0", 0x7FFF_0000_1000_u64).expect("changed0", "");
            one_call(case, &LENGTH, talk.expect("result0", 3));
        }),
        case("refused_without_its_permission", |case| {
            let talk = Talk::new().send("pointee0", "kept").expect("address0", 0);
            let talk = talk.send("arguments0", 0).expect("changed0", "").expect("result0", -1);
            one_call(case, &GUARDED, talk);
            let permission = Permission::HostCalls;
            case.expect_event(Event::OpcodeRefused { opcode: GUARDED.name, permission });
        }),
    ]
}
