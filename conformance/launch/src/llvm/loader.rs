//! What is filled in and launched around a kernel that uses LLVM's libc.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use warpcall_ptx::Launch;
use warpcall_wire::ports::Release;

use super::release::{self, CLIENT, CLIENT_POINTER};
use super::{BEGIN, END, FINI, INIT, START, has_main};
use crate::image::Symbols;
use crate::target::{Interruption, Target};
use crate::{Error, Image, Request};

/// The constructors or the destructors. A cubin has no section for them, so the compiler gives each
/// a variable, and the loader lists those.
struct Table {
    bounds: [String; 2],
    /// In the order of their priorities.
    variables: Vec<String>,
}

impl Table {
    /// `kind` is `init` or `fini`.
    fn find(symbols: &Symbols, kind: &str) -> Result<Self, String> {
        let (prefix, mut entries) = (format!("__{kind}_array_object_"), Vec::new());
        for (name, _) in symbols.variables.iter().filter(|(name, _)| name.starts_with(&prefix)) {
            let priority = name.rsplit('_').next().and_then(|it| it.parse::<u16>().ok());
            entries.push((priority.ok_or(format!("`{name}` does not end in a priority."))?, name));
        }
        entries.sort_by_key(|&(priority, _)| priority);
        Ok(Self {
            bounds: ["start", "end"].map(|bound| format!("__{kind}_array_{bound}")),
            variables: entries.into_iter().map(|(_, name)| name.clone()).collect(),
        })
    }

    fn fill(&self, target: &mut impl Target) -> Result<(), Error> {
        if self.variables.is_empty() {
            return Ok(());
        }
        let functions = self.variables.iter().map(|name| pointer_in(target, name));
        let table = addresses(functions.collect::<Result<Vec<_>, _>>()?);
        let start = target.allocate(&format!("the table at `{}`", self.bounds[0]), &table)?;
        for (name, address) in self.bounds.iter().zip([start, start + table.len() as u64]) {
            target.write(target.variable(name)?, &address.to_le_bytes())?;
        }
        Ok(())
    }
}

fn addresses(list: impl IntoIterator<Item = u64>) -> Vec<u8> {
    list.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn pointer_in(target: &impl Target, variable: &str) -> Result<u64, Error> {
    let mut bytes = [0; 8];
    target.read(target.variable(variable)?, &mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

/// C's `argv` or `envp`. It takes two allocations whatever it holds, so that a schedule does not
/// depend on the environment's size.
fn strings(target: &mut impl Target, name: &str, texts: &[Vec<u8>]) -> Result<Vec<u8>, Error> {
    let (mut all, mut starts) = (Vec::new(), Vec::new());
    for text in texts {
        starts.push(all.len() as u64);
        all.extend(text.iter().chain(b"\0"));
    }
    let base = target.allocate(&format!("the strings of {name}"), &all)?;
    let table = addresses(starts.into_iter().map(|start| base + start).chain([0]));
    Ok(target.allocate(name, &table)?.to_le_bytes().into())
}

pub(crate) struct Loader {
    /// That of its client, unless it makes no calls.
    pub(crate) release: Option<Release>,
    /// The kernel to launch is the one that calls `main`.
    pub(crate) runs_main: bool,
    symbols: Symbols,
    tables: [Table; 2],
    /// Up to release 22, `_begin` and `_end` go through the tables themselves.
    launches_tables: bool,
    command_line: Vec<Vec<u8>>,
    environment: Vec<Vec<u8>>,
    is_strict: bool,
}

impl Loader {
    /// The one for `image`, unless that has nothing of LLVM's libc.
    pub(crate) fn new(image: &Image, request: &Request) -> Result<Option<Self>, Error> {
        let (symbols, file) = (image.symbols(), image.path.display());
        let unknown = |found| Error(format!("{file} is from an unknown release of LLVM: {found}"));
        let release = release::identify(&symbols).map_err(unknown)?;
        let has_main = has_main(&symbols);
        if release.is_none() && !has_main {
            return Ok(None);
        }
        let [init, fini] = ["init", "fini"].map(|it| Table::find(&symbols, it).map_err(unknown));
        let tables = [init?, fini?];
        let launches_tables = !has_main || release.is_none_or(|it| it >= Release::Llvm23);
        for (table, kernel) in tables.iter().zip([INIT, FINI]) {
            if launches_tables
                && !table.variables.is_empty()
                && symbols.parameters(kernel).is_none()
            {
                return Err(Error(format!(
                    "{file} has constructors or destructors, and no kernel that runs them. Link it \
                     with -Wl,-mllvm,-nvptx-emit-init-fini-kernel."
                )));
            }
        }
        let words = request.command_line.iter().flatten().cloned();
        let words = [image.path.clone().into()].into_iter().chain(words);
        let setting = |(name, value)| OsString::from_iter([name, "=".into(), value]).into_vec();
        Ok(Some(Self {
            release,
            runs_main: has_main && request.kernel.as_deref().is_none_or(|it| it == START),
            symbols,
            tables,
            launches_tables,
            command_line: words.map(OsString::into_vec).collect(),
            environment: env::vars_os().map(setting).collect(),
            is_strict: request.is_strict,
        }))
    }

    /// Fills in the client `object`, and runs the program with `kernel` at its middle. Gives what
    /// `main` returned.
    pub(crate) fn run(
        &self,
        target: &mut impl Target,
        object: &[u8],
        (kernel, mut launch): (&str, Launch),
    ) -> Result<i32, Interruption> {
        self.connect(target, object)?;
        self.tables.iter().try_for_each(|table| table.fill(target))?;
        let count = (self.command_line.len() as u32).to_le_bytes().into();
        let argv = strings(target, "argv", &self.command_line)?;
        let arguments = vec![count, argv, strings(target, "envp", &self.environment)?];
        let result = target.allocate("the result of `main`", &[0; 4])?;
        if self.runs_main {
            launch.arguments = [&arguments[..], &[addresses([result])]].concat();
        }

        self.launch_alone(target, INIT, &[])?;
        self.launch_alone(target, BEGIN, &arguments)?;
        target.launch(kernel, &launch)?;
        let mut status = [0; 4];
        target.read(result, &mut status)?;
        self.launch_alone(target, END, &[status.into()])?;
        self.launch_alone(target, FINI, &[])?;
        Ok(i32::from_le_bytes(status))
    }

    fn connect(&self, target: &impl Target, object: &[u8]) -> Result<(), Error> {
        let address = match self.release {
            None => return Ok(()),
            Some(Release::Llvm19) => pointer_in(target, CLIENT_POINTER)?,
            Some(_) => target.variable(CLIENT)?,
        };
        target.write(address, object)?;
        if !self.is_strict {
            // The locks lie in the object, and its first pointer leads to the mailboxes.
            let region = object.as_chunks().0.get(1).copied().map_or(0, u64::from_le_bytes);
            [address, region].into_iter().for_each(|it| target.expect_polls_by_llvm(it));
        }
        Ok(())
    }

    /// Runs a kernel on one thread, if the program has use for it, with the `arguments` that it takes.
    fn launch_alone(
        &self,
        target: &impl Target,
        kernel: &str,
        arguments: &[Vec<u8>],
    ) -> Result<(), Interruption> {
        let is_used = if super::is_generated(kernel) {
            self.launches_tables
        } else {
            has_main(&self.symbols)
        };
        let Some(sizes) = self.symbols.parameters(kernel).filter(|_| is_used) else {
            return Ok(());
        };
        let mut launch = Launch::new([1; 3], [1; 3]);
        launch.arguments = arguments[..sizes.len()].to_vec();
        target.launch(kernel, &launch)
    }
}
