//! Waking drivers that sleep on LLVM 23's doorbell.

use crate::shared::Shared;

/// Where a device's interrupts arrive, for [`Builder::doorbell`](crate::Builder::doorbell).
pub trait Interrupts: Send + Sync {
    /// Sleeps until an interrupt has come since the last return, and returns true. That acquires
    /// what the device released before it. It may also return true early.
    /// Once [`close`](Self::close) has been called it returns false.
    fn wait(&self) -> bool;

    /// Ends the current wait, and all later ones.
    fn close(&self);
}

/// An interrupt does not say which port it is for, so it wakes every driver. Their mail's lock passes
/// on what the wait acquired.
pub(crate) fn relay(interrupts: &dyn Interrupts, shared: &Shared) {
    while interrupts.wait() {
        shared.doorbells.iter().for_each(|driver| driver.ring(|_| ()));
    }
}
