//! What a storage case works with: a library, files, buffers, and two degrees of strictness.
//!
//! Every call goes through cuFile's C interface. Our own library is held to the exact outcome.
//! Another is held only to what the documentation fixes: a refusal may have any code, and a count
//! may be short.

#![allow(unsafe_code)]

mod batches;
mod buffers;
mod calls;
mod files;
mod gate;
mod process;
mod streams;
mod transfers;

use std::fmt::{Debug, Display};
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use warpcall_cufile_abi::{CONFIGURATION_VARIABLE, Code, CuFile, Interface, read_configuration};
use warpcall_storage::{Error, Properties, Storage};

pub(super) use self::batches::{Batch, End};
pub(super) use self::buffers::{Buffer, FILLER};
pub(super) use self::files::{File, Flaw};
use self::process::Table;
pub(super) use self::streams::Queue;
pub(super) use self::transfers::Io;
use crate::Rule;
use crate::program::{Actor, Bench};

/// Enough for entries to overtake each other, and few enough for short schedules.
pub(super) const WORKERS: usize = 3;
/// On every machine, two large reads at once get a worker's help, and a third does not.
const CORES: usize = 8;
const CONFIGURATION_FILE: &str = "cufile.json";

#[derive(Clone)]
pub(super) struct Rig {
    bench: Bench,
    // The library comes first: its threads must end before the memory that the table keeps.
    library: Arc<dyn CuFile>,
    table: Arc<Table>,
}

impl Deref for Rig {
    type Target = Bench;

    fn deref(&self) -> &Bench {
        &self.bench
    }
}

impl Rig {
    pub(super) fn new(bench: &Bench) -> Self {
        let table = Arc::new(Table::new(bench));
        let library = if let Some(foreign) = bench.foreign_library() {
            foreign.enter_thread();
            // Its threads may outlive the case, whose process this is.
            std::mem::forget(table.clone());
            foreign.calls()
        } else {
            let path = bench.folder().join(CONFIGURATION_FILE);
            let storage = Storage::builder()
                .world(bench.threads().clone(), bench.clock().clone())
                .workers(WORKERS)
                .cores(CORES)
                .configuration(move || match path.exists() {
                    true => read_configuration(&path).map_err(|_| Error::BadConfiguration),
                    false => Ok(Properties::default()),
                });
            Arc::new(Interface::new(Arc::new(storage.build()), table.clone()))
        };
        Self { bench: bench.clone(), library, table }
    }

    pub(super) fn is_ours(&self) -> bool {
        self.foreign_library().is_none()
    }

    /// For calls with pointers that no other method would pass.
    pub(super) fn library(&self) -> &dyn CuFile {
        &*self.library
    }

    /// Runs `actor` on `count` threads at once, each with its number, and waits for them.
    pub(super) fn in_threads(
        &self,
        count: usize,
        actor: impl Fn(&Self, usize) + Clone + Send + 'static,
    ) {
        let start = |number| {
            let actor = actor.clone();
            self.beside(&format!("thread {number}"), move |rig| actor(rig, number))
        };
        (0..count).map(start).collect::<Vec<_>>().into_iter().for_each(|thread| thread.join());
    }

    pub(super) fn beside(&self, name: &str, actor: impl FnOnce(&Self) + Send + 'static) -> Actor {
        let rig = self.clone();
        self.spawn(name, move |bench| {
            bench.foreign_library().inspect(|foreign| foreign.enter_thread());
            actor(&Self { bench: bench.clone(), ..rig });
        })
    }

    /// Drops `value` among the destructors that run at exit, if the case has a process to itself.
    pub(super) fn drop_last(&self, value: impl Send + 'static) {
        static LAST: Mutex<Option<Box<dyn Send>>> = Mutex::new(None);
        extern "C" fn drop_it() {
            drop(LAST.lock().map(|mut last| last.take()));
        }
        if let (false, Ok(mut last)) = (self.is_ours(), LAST.lock()) {
            *last = Some(Box::new(value));
            // SAFETY: the function lives as long as the process.
            unsafe { libc::atexit(drop_it) };
        }
    }

    /// Gives the library a `cufile.json`.
    pub(super) fn configure(&self, text: &str) {
        let path = self.folder().join(CONFIGURATION_FILE);
        self.must("writing the configuration", fs::write(&path, text));
        if !self.is_ours() {
            // SAFETY: this process runs one case, whose other threads are waiting for this one.
            unsafe { env::set_var(CONFIGURATION_VARIABLE, path) };
        }
        self.say(format_args!("{CONFIGURATION_FILE}: {text}"));
    }

    /// A step that must succeed, and is not worth a line.
    #[track_caller]
    pub(super) fn given(&self, step: &str, code: Code) {
        self.must(step, if code == Code::SUCCESS { Ok(()) } else { Err(code) });
    }

    #[track_caller]
    pub(super) fn succeeds(&self, what: impl Display, code: Code) {
        self.expect(what, code, Code::SUCCESS);
    }

    /// A call that any library must refuse, and ours with `ours`.
    #[track_caller]
    pub(super) fn refused(&self, what: impl Display, code: Code, ours: Code) {
        if code == Code::SUCCESS {
            self.fail(Rule::Expectation, format_args!("{what} succeeds, and must be refused"));
        }
        self.open_to_choice(what, code, ours);
    }

    /// Something that the documentation leaves open, and in which ours has chosen `ours`.
    #[track_caller]
    pub(super) fn open_to_choice<T: PartialEq + Debug>(
        &self,
        what: impl Display,
        found: T,
        ours: T,
    ) {
        if self.is_ours() {
            self.expect(what, found, ours);
        } else {
            self.say(format_args!("{what} -> {found:?}"));
        }
    }
}
