//! A stream that passes its work on, and can note it, refuse it or seem to lack a capability.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use warpcall_world::{Allocation, Capabilities, DeviceError, MemoryOp, Place, RelayStep, Stream};

/// `CUDA_ERROR_UNKNOWN`.
pub(super) const FAILURE: DeviceError = DeviceError::Driver(999);

struct State {
    capabilities: Capabilities,
    batches_until_failure: Option<usize>,
    batches: Vec<Vec<String>>,
}

pub(super) struct Tap {
    pub(super) inner: Arc<dyn Stream>,
    /// It is never held across a switch point.
    state: Mutex<State>,
}

/// A star marks a flush, and a bar a barrier.
fn describe(op: &MemoryOp) -> String {
    let mark = |is_set: bool, mark: &'static str| if is_set { mark } else { "" };
    match *op {
        MemoryOp::Wait { condition, flush, .. } => format!("{condition}{}", mark(flush, "*")),
        MemoryOp::Write32 { barrier, .. } => format!("{}store", mark(barrier, "|")),
        MemoryOp::Write64 { barrier, .. } => format!("{}store64", mark(barrier, "|")),
        MemoryOp::Barrier => "|".to_owned(),
        _ => "*".to_owned(),
    }
}

/// The software NIC's own writes need no flush on a GPU, so a card that has none can do without.
fn without_flush(op: &MemoryOp) -> Option<MemoryOp> {
    match op.clone() {
        MemoryOp::Wait { word, condition, operand, .. } => {
            Some(MemoryOp::Wait { word, condition, operand, flush: false })
        }
        MemoryOp::Flush => None,
        other => Some(other),
    }
}

impl Tap {
    pub(super) fn new(inner: Arc<dyn Stream>) -> Arc<Self> {
        let capabilities = Capabilities::FULL;
        let state = State { capabilities, batches_until_failure: None, batches: Vec::new() };
        Arc::new(Self { inner, state: Mutex::new(state) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn mask(&self, change: impl FnOnce(&mut Capabilities)) {
        change(&mut self.state().capabilities);
    }

    /// Lets `batches` through, and fails the one after.
    pub(super) fn fail_after(&self, batches: usize) {
        self.state().batches_until_failure = Some(batches);
    }

    /// The lengths of the batches since the last look.
    pub(super) fn take_lengths(&self) -> Vec<usize> {
        self.state().batches.drain(..).map(|batch| batch.len()).collect()
    }

    /// Their operations.
    pub(super) fn take_ops(&self) -> String {
        std::mem::take(&mut self.state().batches).concat().join(" ")
    }
}

impl Stream for Tap {
    fn capabilities(&self) -> Capabilities {
        self.state().capabilities
    }

    fn batch(&self, batch: &[MemoryOp]) -> Result<(), DeviceError> {
        {
            let mut state = self.state();
            state.capabilities.admit(batch)?;
            if let Some(left) = state.batches_until_failure.take() {
                state.batches_until_failure = Some(left.checked_sub(1).ok_or(FAILURE)?);
            }
            state.batches.push(batch.iter().map(describe).collect());
        }
        match self.inner.capabilities().flush {
            true => self.inner.batch(batch),
            false => self.inner.batch(&batch.iter().filter_map(without_flush).collect::<Vec<_>>()),
        }
    }

    fn require_own(&self, place: &Place) -> Result<(), DeviceError> {
        self.inner.require_own(place)
    }

    fn id(&self) -> u64 {
        self.inner.id()
    }

    fn fill(&self, to: &Place, length: usize, byte: u8) -> Result<(), DeviceError> {
        self.inner.fill(to, length, byte)
    }

    fn copy(&self, to: &Place, from: &Place, length: usize) -> Result<(), DeviceError> {
        self.inner.copy(to, from, length)
    }

    fn call(&self, function: Box<dyn FnOnce() + Send>) -> Result<(), DeviceError> {
        self.inner.call(function)
    }

    fn relay(
        &self,
        memory: &Arc<dyn Allocation>,
        staging_bytes: usize,
        legs: usize,
        step: RelayStep,
    ) -> Result<(), DeviceError> {
        self.inner.relay(memory, staging_bytes, legs, step)
    }

    fn is_idle(&self) -> Result<bool, DeviceError> {
        self.inner.is_idle()
    }

    fn synchronize(&self) -> Result<(), DeviceError> {
        self.inner.synchronize()
    }
}
