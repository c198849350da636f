//! The numbers by which devices name open streams.

use std::collections::BTreeMap;

use warpcall_world::{Output, Threads};

use crate::stream::Stream;

/// Ports keep a handle's low two bits for tags, and the ring has 31 bits for it.
const STRIDE: u32 = 4;
const HANDLE_MAX: u32 = i32::MAX as u32 / STRIDE * STRIDE;

/// Handles count up and are not reused until they wrap, so a stale one fails instead of reaching
/// someone else's file. 0, 1 and 2 are the standard streams.
pub(crate) struct Handles {
    open: BTreeMap<u32, Stream>,
    files: usize,
    files_max: usize,
    last: u32,
}

impl Handles {
    pub(crate) fn new(threads: &dyn Threads, files_max: usize) -> Self {
        let standard = [None, Some(Output::Stdout), Some(Output::Stderr)];
        let open = (0..).zip(standard.map(|output| Stream::standard(threads, output))).collect();
        // Some number must stay free, or the search for one would never end.
        let files_max = files_max.min((HANDLE_MAX / STRIDE) as usize);
        Self { open, files: 0, files_max, last: 0 }
    }

    pub(crate) fn insert(&mut self, stream: Stream) -> Option<u32> {
        if self.files == self.files_max {
            return None;
        }
        loop {
            self.last = self.last % HANDLE_MAX + STRIDE;
            if !self.open.contains_key(&self.last) {
                self.open.insert(self.last, stream);
                self.files += 1;
                return Some(self.last);
            }
        }
    }

    pub(crate) fn get(&self, handle: u32) -> Option<Stream> {
        self.open.get(&handle).cloned()
    }

    pub(crate) fn remove(&mut self, handle: u32) -> Option<Stream> {
        let stream = self.open.remove(&handle)?;
        self.files -= usize::from(handle >= STRIDE);
        Some(stream)
    }
}

#[cfg(test)]
mod tests {
    use warpcall_world::OsThreads;

    use super::*;

    #[test]
    fn numbers_wrap_around_those_in_use_and_stop_at_the_limit() {
        let mut handles = Handles::new(&OsThreads, 3);
        let stream = handles.get(1).unwrap();
        assert_eq!(handles.insert(stream.clone()), Some(4));
        handles.last = HANDLE_MAX - STRIDE;
        let next = [(); 3].map(|()| handles.insert(stream.clone()));
        assert_eq!(next, [Some(0x7FFF_FFFC), Some(8), None]);
        handles.remove(8);
        assert_eq!(handles.insert(stream), Some(12));
    }
}
