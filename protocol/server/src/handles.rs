//! The numbers by which devices name what they have opened.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use warpcall_world::{Library, Lock, Output, Threads};

use crate::budget::{Budget, Reservation};
use crate::refusal::Refusal;
use crate::socket::Socket;
use crate::{Awaiting, Context, Stream};

/// Ports keep a handle's low two bits for tags, and the ring has 31 bits for it.
const STRIDE: u32 = 4;
const HANDLE_MAX: u32 = i32::MAX as u32 / STRIDE * STRIDE;

#[derive(Clone)]
pub(crate) enum Resource {
    Stream(Stream),
    Socket(Arc<Socket>),
    Library(Arc<dyn Library>),
}

impl Resource {
    pub(crate) fn stream(&self) -> Option<Stream> {
        if let Self::Stream(stream) = self { Some(stream.clone()) } else { None }
    }

    pub(crate) fn socket(&self) -> Option<Arc<Socket>> {
        if let Self::Socket(socket) = self { Some(socket.clone()) } else { None }
    }

    pub(crate) fn library(&self) -> Option<Arc<dyn Library>> {
        if let Self::Library(library) = self { Some(library.clone()) } else { None }
    }
}

struct Table {
    open: BTreeMap<u32, (Resource, Option<Reservation>)>,
    last: u32,
}

/// Handles count up and are not reused until they wrap, so a stale one fails instead of reaching
/// someone else's file. 0, 1 and 2 are the standard streams.
pub(crate) struct Handles {
    table: Lock<Table>,
    vacancies: Budget,
}

/// The right to one handle. It is taken before opening, which may empty a file or start a command.
pub(crate) struct Vacancy<'a>(&'a Handles, Reservation);

impl Handles {
    pub(crate) fn new(threads: &dyn Threads, handles_max: usize) -> Self {
        let output = |output| Stream::output(threads, output, Awaiting::Output);
        let standard = [Stream::input(threads), output(Output::Stdout), output(Output::Stderr)];
        let open = (0..).zip(standard.map(|stream| (Resource::Stream(stream), None))).collect();
        // Some number must stay free, or the search for one would never end.
        let vacancies = Budget::new(threads, handles_max.min((HANDLE_MAX / STRIDE) as usize));
        Self { table: Lock::new(threads, Table { open, last: 0 }), vacancies }
    }

    pub(crate) fn vacancy(&self) -> io::Result<Vacancy<'_>> {
        let reservation = self.vacancies.try_reserve(1);
        Ok(Vacancy(self, reservation.ok_or_else(|| io::Error::other("too many handles are open"))?))
    }

    pub(crate) fn get<T>(
        &self,
        handle: u32,
        kind: impl FnOnce(&Resource) -> Option<T>,
    ) -> io::Result<T> {
        let found = self.table.with(|table| kind(&table.open.get(&handle)?.0));
        Ok(found.ok_or(Refusal::UnknownHandle)?)
    }

    /// Removes a handle, if it is of the right kind.
    pub(crate) fn take<T>(
        &self,
        handle: u32,
        kind: impl FnOnce(&Resource) -> Option<T>,
    ) -> io::Result<T> {
        let taken = self
            .table
            .with(|table| Some((kind(&table.open.get(&handle)?.0)?, table.open.remove(&handle))));
        Ok(taken.ok_or(Refusal::UnknownHandle)?.0)
    }

    /// How many are open, apart from the standard streams.
    pub(crate) fn count(&self) -> usize {
        self.table.with(|table| table.open.range(STRIDE..).count())
    }
}

impl Vacancy<'_> {
    pub(crate) fn fill(self, resource: Resource) -> u32 {
        self.0.table.with(|table| {
            loop {
                table.last = table.last % HANDLE_MAX + STRIDE;
                if !table.open.contains_key(&table.last) {
                    table.open.insert(table.last, (resource, Some(self.1)));
                    return table.last;
                }
            }
        })
    }
}

impl Context {
    pub(crate) fn handles(&self) -> &Handles {
        &self.shared().handles
    }

    /// Gives `stream` a handle: a non-zero multiple of 4, valid on the ring and on the ports.
    pub fn register(&self, stream: Stream) -> io::Result<u32> {
        Ok(self.handles().vacancy()?.fill(Resource::Stream(stream)))
    }

    /// The stream that `handle` names. 0, 1 and 2 are the standard streams.
    pub fn stream(&self, handle: u32) -> io::Result<Stream> {
        self.handles().get(handle, Resource::stream)
    }

    /// Ends a stream's handle. Waits for its input fail, and other transfers finish first. Closing a
    /// standard stream affects this server's devices, never the process.
    pub async fn close(&self, handle: u32) -> io::Result<()> {
        self.handles().take(handle, Resource::stream)?.close(self).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use warpcall_world::OsThreads;

    use super::*;

    #[test]
    fn numbers_wrap_around_those_in_use_and_stop_at_the_limit() {
        let handles = Handles::new(&OsThreads, 3);
        let insert =
            || Some(handles.vacancy().ok()?.fill(Resource::Stream(Stream::input(&OsThreads))));
        assert_eq!(insert(), Some(4));
        handles.table.with(|table| table.last = HANDLE_MAX - STRIDE);
        assert_eq!([insert(), insert(), insert()], [Some(0x7FFF_FFFC), Some(8), None]);
        assert!(handles.take(8, Resource::socket).is_err() && insert().is_none());
        handles.take(8, Resource::stream).unwrap();
        assert_eq!((insert(), handles.count()), (Some(12), 3));
    }
}
