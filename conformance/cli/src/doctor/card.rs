//! What a GPU and its link to the host can do.

use std::fs;

use warpcall_cuda::cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
    CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
};
use warpcall_cuda::{CudaDevice, Gpu, GpuError};
use warpcall_world::{Capabilities, Device};

use super::Piece;

pub(super) const ANY_GPU_ALLOWS: &str = "--device cuda, for `conformance` and `run`";
/// What the suite's kernel is compiled for.
const CAPABILITY_MIN: (i32, i32) = (7, 5);

pub(super) struct Card {
    name: String,
    capability: (i32, i32),
    driver: Option<String>,
    /// Its speed and its width, unless a virtual machine hides them.
    link: Option<(String, String)>,
    maps_host_memory: bool,
    has_host_atomics: bool,
    has_watchdog: bool,
    streams: Capabilities,
}

fn kernel_fact(path: &str) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

impl Card {
    pub(super) fn of(gpu: &Gpu) -> Result<Self, GpuError> {
        let context = gpu.stream().context();
        // A driver that does not know an attribute lacks the feature.
        let attribute = |name| context.attribute(name).unwrap_or(0);
        let [domain, bus, slot] = [
            CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID,
            CU_DEVICE_ATTRIBUTE_PCI_BUS_ID,
            CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID,
        ]
        .map(attribute);
        let of_link = |fact| {
            kernel_fact(&format!("/sys/bus/pci/devices/{domain:04x}:{bus:02x}:{slot:02x}.0/{fact}"))
        };
        Ok(Self {
            name: gpu.name()?,
            capability: context.compute_capability()?,
            driver: kernel_fact("/sys/module/nvidia/version"),
            link: of_link("current_link_speed").zip(of_link("current_link_width")),
            maps_host_memory: attribute(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY) != 0,
            has_host_atomics: attribute(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) != 0,
            has_watchdog: attribute(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT) != 0,
            streams: CudaDevice::new(gpu)?.stream()?.capabilities(),
        })
    }

    pub(super) fn pieces(&self) -> Vec<Piece> {
        let (major, minor) = self.capability;
        let driver = self.driver.as_ref().map(|it| format!(", driver {it}")).unwrap_or_default();
        let card = format!("{}, compute capability {major}.{minor}{driver}", self.name);
        let card = match self.capability >= CAPABILITY_MIN {
            true => Ok(card),
            false => {
                Err(format!("{card}. The suite needs {}.{}", CAPABILITY_MIN.0, CAPABILITY_MIN.1))
            }
        };
        let link = self.link.as_ref().map(|(speed, lanes)| format!("{speed}, {lanes} lanes"));
        let feature = |name, is_there: bool, allows: &'static str| {
            let state =
                is_there.then(|| format!("which allows {allows}")).ok_or("not on this card".into());
            Piece::new(name, state, allows)
        };
        vec![
            Piece::new("GPU", card, ANY_GPU_ALLOWS),
            Piece::new("link", Ok(link.unwrap_or("the system does not give its speed".into())), ""),
            feature("mapped host memory", self.maps_host_memory, "the ring and the ports"),
            feature(
                "host atomics",
                self.has_host_atomics,
                "host and device to update one word, as LLVM 23's doorbell does",
            ),
            feature(
                "no watchdog",
                !self.has_watchdog,
                "kernels that wait for their host for over a few seconds",
            ),
            feature(
                "64-bit stream writes",
                self.streams.write64,
                "stream descriptors that write 8 bytes at once",
            ),
            feature("NOR waits", self.streams.nor, "stream descriptors that wait with NOR"),
            feature(
                "ordered remote writes",
                self.streams.flush,
                "stream descriptors that flush a NIC's writes",
            ),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_lack_of_a_card_is_its_own_piece() {
        let lacks = |change: fn(&mut Card)| {
            let mut card = Card {
                name: "A card".into(),
                capability: (7, 5),
                driver: None,
                link: None,
                maps_host_memory: true,
                has_host_atomics: true,
                has_watchdog: false,
                streams: Capabilities::FULL,
            };
            change(&mut card);
            Vec::from_iter(card.pieces().iter().filter(|it| it.state.is_err()).map(|it| it.name))
        };
        assert!(lacks(|_| ()).is_empty());
        assert_eq!(lacks(|card| card.capability = (7, 0)), ["GPU"]);
        assert_eq!(lacks(|card| card.has_host_atomics = false), ["host atomics"]);
        assert_eq!(lacks(|card| card.has_watchdog = true), ["no watchdog"]);
        assert_eq!(lacks(|card| card.streams.nor = false), ["NOR waits"]);
    }
}
