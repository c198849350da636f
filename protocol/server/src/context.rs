//! What a handler can reach: the host, blocking jobs and the embedder.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use warpcall_wire::Permission;
use warpcall_world::{Host, Lock, Threads};

use crate::log::Log;
use crate::refusal::Refusal;
use crate::shared::Shared;
use crate::stream::Batches;
use crate::tasks::{Doorbell, Task};
use crate::waiting::Waits;
use crate::{Awaiting, Event, Limits};

struct Local {
    shared: Arc<Shared>,
    doorbell: Arc<Doorbell>,
    waits: Waits,
    log: RefCell<Log>,
    batches: Batches,
    new_chores: RefCell<Vec<Task<()>>>,
}

/// A handler's way to the host.
#[derive(Clone)]
pub struct Context(Rc<Local>);

impl Context {
    pub(crate) fn new(shared: Arc<Shared>, doorbell: Arc<Doorbell>) -> Self {
        let waits = Waits::new(&*shared.threads);
        let (log, batches, new_chores) = Default::default();
        Self(Rc::new(Local { shared, doorbell, waits, log, batches, new_chores }))
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    pub(crate) fn threads(&self) -> &dyn Threads {
        &*self.shared().threads
    }

    pub(crate) fn doorbell(&self) -> &Arc<Doorbell> {
        &self.0.doorbell
    }

    pub(crate) fn waits(&self) -> &Waits {
        &self.0.waits
    }

    pub(crate) fn log(&self) -> &RefCell<Log> {
        &self.0.log
    }

    pub(crate) fn batches(&self) -> &Batches {
        &self.0.batches
    }

    /// Has the driver start `chore` at the end of its pass.
    pub(crate) fn add_chore(&self, chore: impl Future<Output = ()> + 'static) {
        self.0.new_chores.borrow_mut().push(Box::pin(chore));
    }

    pub(crate) fn take_new_chores(&self) -> Vec<Task<()>> {
        self.0.new_chores.take()
    }

    pub(crate) fn now(&self) -> Duration {
        self.host().clock.monotonic()
    }

    /// The host. Those of its calls that may block belong in [`blocking`](Self::blocking).
    pub fn host(&self) -> &Host {
        &self.shared().host
    }

    /// The server's limits.
    pub fn limits(&self) -> &Limits {
        &self.shared().settings.limits
    }

    /// Tells the embedder.
    pub fn raise(&self, event: Event) {
        let settings = &self.shared().settings;
        if let Some(code) = event.exit_code() {
            self.shared().exit_code.with(|first| _ = first.get_or_insert(code));
        }
        for listener in settings.listeners.iter().chain(&settings.exit_watchers) {
            // The panic hook has reported it, and a device must not be able to end a driver.
            _ = catch_unwind(AssertUnwindSafe(|| listener(event.clone())));
        }
        let watched = matches!(event, Event::Exit { .. }) && !settings.exit_watchers.is_empty();
        if settings.listeners.is_empty() && !watched {
            self.log().borrow_mut().add(&event);
        }
    }

    /// Lets the driver serve other requests, in the middle of long work that has to stay on it.
    pub async fn yield_now(&self) {
        futures_lite::future::yield_now().await;
    }

    /// Whether `permission` is held. If not, the embedder is told that `opcode` was refused.
    pub(crate) fn permits(&self, opcode: &'static str, permission: Permission) -> bool {
        if !self.shared().settings.granted.contains(&permission) {
            self.raise(Event::OpcodeRefused { opcode, permission });
            return false;
        }
        self.require_kept(permission).is_ok()
    }

    /// Fails, and tells the embedder, if the device has given `permission` up. A request that has
    /// waited asks again just before it acts.
    pub(crate) fn require_kept(&self, permission: Permission) -> io::Result<()> {
        let bit = permission.bit();
        if bit == 0 || self.shared().kept_permissions.with(|kept| *kept & bit != 0) {
            return Ok(());
        }
        self.raise(Event::PermissionGivenUp { permission });
        Err(Refusal::GivenUp.into())
    }

    /// Runs `work` on a worker. Anything that can block, or takes long, belongs there.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Host) -> T + Send + 'static,
    ) -> T {
        if self.shared().settings.runs_jobs_in_place {
            return work(self.host());
        }
        let result = Arc::new(Lock::new(self.threads(), None));
        let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
        // Weak, because the job lies in the pool, which `Shared` owns.
        let (shared, outlet) = (Arc::downgrade(self.shared()), result.clone());
        self.shared().pool.submit(Box::new(move || {
            let Some(shared) = shared.upgrade() else { return };
            // A job's panic becomes its handler's, so that the worker lives on.
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&shared.host)));
            outlet.with(|result| *result = Some(outcome));
            waker.wake();
        }));
        let outcome = poll_fn(|_| result.with(Option::take).map_or(Poll::Pending, Poll::Ready));
        self.see_through(Awaiting::Job, outcome).await.unwrap_or_else(|panic| resume_unwind(panic))
    }
}
