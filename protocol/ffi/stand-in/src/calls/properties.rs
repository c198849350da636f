//! What a device says of itself. Whatever is not listed here is 0.

use std::ffi::{c_char, c_int};

use super::Out;
use crate::contexts::device;
use crate::failure::{Outcome, require};
use crate::memory::DEVICE_BYTES;

const NAME: &str = "warpcall stand-in";
const UUID_AT: usize = 256;
const TOTAL_MEMORY_AT: usize = 288;
/// Beyond the last attribute of any release.
const ATTRIBUTES_END: c_int = 256;

/// One `int`: its attribute in CUDA and in HIP, its offset in CUDA 12's structure and in CUDA 13's,
/// and its value. HIP's structure begins as CUDA 12's does.
struct Fact {
    attributes: [c_int; 2],
    offsets: [usize; 2],
    value: c_int,
}

fn facts(device: u32) -> impl Iterator<Item = Fact> {
    [
        ([1, 56], [320, 320], 1024),            // maxThreadsPerBlock
        ([10, 87], [308, 308], 32),             // warpSize
        ([75, 23], [360, 360], 8),              // major
        ([16, 63], [388, 384], 1),              // multiProcessorCount
        ([19, 3], [400, 392], 1),               // canMapHostMemory
        ([33, 67], [584, 568], bus(device)),    // pciBusID
        ([40, 2], [600, 584], 2),               // asyncEngineCount
        ([41, 85], [604, 588], 1),              // unifiedAddressing
        ([83, 24], [652, 636], 1),              // managedMemory
        ([99, ATTRIBUTES_END], [728, 704], 1),  // hostRegisterSupported
        ([115, 88], [744, 720], 1),             // memoryPoolsSupported
        ([116, ATTRIBUTES_END], [748, 724], 1), // gpuDirectRDMASupported
    ]
    .into_iter()
    .map(|(attributes, offsets, value)| Fact { attributes, offsets, value })
}

fn bus(device: u32) -> c_int {
    device as c_int + 1
}

fn uuid(device: u32) -> [u8; 16] {
    let mut uuid = *b"warpcall device ";
    uuid[15] = device as u8;
    uuid
}

fn structure<const SIZE: usize>(number: c_int, layout: usize) -> Outcome<[u8; SIZE]> {
    let (device, mut bytes) = (device(number)?, [0; SIZE]);
    let mut put = |at: usize, field: &[u8]| bytes[at..at + field.len()].copy_from_slice(field);
    put(0, NAME.as_bytes());
    put(UUID_AT, &uuid(device));
    put(TOTAL_MEMORY_AT, &DEVICE_BYTES.to_ne_bytes());
    facts(device).for_each(|fact| put(fact.offsets[layout], &fact.value.to_ne_bytes()));
    Ok(bytes)
}

fn attribute(number: c_int, vendor: usize, attribute: c_int) -> Outcome<c_int> {
    let fact = facts(device(number)?).find(|fact| fact.attributes[vendor] == attribute);
    require((0..ATTRIBUTES_END).contains(&attribute))?;
    Ok(fact.map_or(0, |fact| fact.value))
}

calls! {
    [cudaGetDeviceProperties_v2] (into: Out<[u8; 1032]>, number: c_int) { into.set(structure(number, 0)?) }
    [cudaGetDeviceProperties] (into: Out<[u8; 1008]>, number: c_int) { into.set(structure(number, 1)?) }
    [hipGetDevicePropertiesR0600] (into: Out<[u8; 1472]>, number: c_int) { into.set(structure(number, 0)?) }
    [cudaDeviceGetAttribute cuDeviceGetAttribute] (into: Out<c_int>, which: c_int, number: c_int) {
        into.set(attribute(number, 0, which)?)
    }
    [hipDeviceGetAttribute] (into: Out<c_int>, which: c_int, number: c_int) {
        into.set(attribute(number, 1, which)?)
    }
    [cuDeviceGetName hipDeviceGetName] (into: Out<c_char>, room: c_int, number: c_int) {
        device(number)?;
        into.set_text(room, NAME)
    }
    [cudaDeviceGetPCIBusId cuDeviceGetPCIBusId hipDeviceGetPCIBusId]
    (into: Out<c_char>, room: c_int, number: c_int) {
        into.set_text(room, &format!("0000:{:02X}:00.0", bus(device(number)?)))
    }
    [cuDeviceGetUuid cuDeviceGetUuid_v2 hipDeviceGetUuid] (into: Out<[u8; 16]>, number: c_int) {
        into.set(uuid(device(number)?))
    }
    [cuDeviceTotalMem_v2 hipDeviceTotalMem] (into: Out<usize>, number: c_int) {
        device(number)?;
        into.set(DEVICE_BYTES)
    }
}
