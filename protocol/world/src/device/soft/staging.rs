//! Staging buffers whose copies another thread makes, so that they overlap their owner's work.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::{SoftDevice, SoftStream};
use crate::device::{AlignedBytes, DeviceError, Place, Staging, Stream};
use crate::os::lock_despite_poison;

type Returned = Option<(AlignedBytes, Result<(), DeviceError>)>;

pub(super) struct SoftStaging {
    engine: SoftStream,
    size: usize,
    /// Empty while the engine has them.
    bytes: AlignedBytes,
    copy: Option<Arc<Mutex<Returned>>>,
}

impl SoftStaging {
    pub(super) fn new(engine: SoftStream, size: usize) -> Self {
        Self { engine, size, bytes: AlignedBytes::zeroed(size), copy: None }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    fn settle(&mut self) -> Result<(), DeviceError> {
        let Some(copy) = self.copy.take() else { return Ok(()) };
        self.engine.synchronize()?;
        let (bytes, result) = lock_despite_poison(&copy).take().ok_or(DeviceError::InvalidValue)?;
        self.bytes = bytes;
        result
    }

    fn start(
        &mut self,
        (staged, place): (Range<usize>, &Place),
        copy: fn(&mut [u8], &Place) -> Result<(), DeviceError>,
    ) -> Result<(), DeviceError> {
        self.settle()?;
        place.require(self.bytes.get(staged.clone()).ok_or(DeviceError::InvalidValue)?.len())?;
        let (mut bytes, place) = (mem::take(&mut self.bytes), place.clone());
        let returned = self.copy.insert(Arc::default()).clone();
        self.engine.enqueue(move || {
            let result = copy(&mut bytes[staged], &place);
            *lock_despite_poison(&returned) = Some((bytes, result));
            Ok(())
        });
        Ok(())
    }
}

/// A staging buffer on loan from its device.
pub(super) struct Pooled {
    pub(super) staging: Option<SoftStaging>,
    pub(super) device: SoftDevice,
}

impl Pooled {
    fn staging(&mut self) -> &mut SoftStaging {
        self.staging.as_mut().expect("only dropping it takes the buffer")
    }
}

impl Staging for Pooled {
    fn bytes(&mut self) -> Result<&mut [u8], DeviceError> {
        let staging = self.staging();
        staging.settle()?;
        Ok(&mut staging.bytes)
    }

    fn upload(&mut self, staged: Range<usize>, to: &Place) -> Result<(), DeviceError> {
        self.staging().start((staged, to), |bytes, to| to.write(bytes))
    }

    fn download(&mut self, staged: Range<usize>, from: &Place) -> Result<(), DeviceError> {
        self.staging().start((staged, from), |bytes, from| from.read(bytes))
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        // A simulated thread cannot wait while it unwinds, and the engine owns all that it needs.
        if !std::thread::panicking() && self.staging().settle().is_ok() {
            lock_despite_poison(&self.device.0.state).idle_staging.extend(self.staging.take());
        }
    }
}
