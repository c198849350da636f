//! A kernel's signature, and which launches of it are legal.

use warpcall_sim::Grid;

use crate::LaunchError;

/// These three are an H100's.
const BLOCK_MAX: [u32; 3] = [1024, 1024, 64];
const GRID_MAX: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub(crate) const SHARED_BYTES_MAX: u64 = 227 << 10;
const BLOCK_THREADS_MAX: u64 = 1024;
/// The simulator keeps a few bytes for every thread that there has been.
const GRID_THREADS_MAX: u64 = 1 << 27;

/// A kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// As in the PTX, and so perhaps mangled.
    pub name: String,
    /// What it takes.
    pub parameters: Vec<Parameter>,
    /// The block that `.reqntid` demands.
    pub block_required: Option<[u32; 3]>,
    /// It synchronises its grid with cooperative groups, so a GPU must launch it cooperatively.
    pub is_cooperative: bool,
    /// It uses an `extern __shared__` array, whose size the launch sets.
    pub has_dynamic_shared: bool,
    pub(crate) block_max: Option<[u32; 3]>,
    pub(crate) static_shared_bytes: u64,
    pub(crate) function: usize,
}

/// One parameter of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Parameter {
    pub name: String,
    /// Its type without the dot, or that of its elements: `u64`, `f32`, `b8`.
    pub element: &'static str,
    /// A struct is an array of bytes.
    pub is_array: bool,
    pub bytes: usize,
    pub alignment: usize,
}

/// The shape and the arguments of a launch.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// The bytes of each parameter.
    pub arguments: Vec<Vec<u8>>,
}

impl Launch {
    /// A launch with no arguments and no dynamic shared memory yet.
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, dynamic_shared_bytes: 0, arguments: Vec::new() }
    }
}

fn count(dimensions: [u32; 3]) -> u64 {
    dimensions.iter().fold(1, |count, &it| count.saturating_mul(it.into()))
}

fn show([x, y, z]: [u32; 3]) -> String {
    format!("{x},{y},{z}")
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), LaunchError> {
    if holds { Ok(()) } else { Err(LaunchError(otherwise())) }
}

impl Entry {
    /// Checks all that can be checked before a run. [`Loaded::launch`](crate::Loaded::launch) does
    /// this too.
    pub fn check(&self, launch: &Launch) -> Result<(), LaunchError> {
        let Launch { grid, block, .. } = *launch;
        for (what, given, max) in [("grid", grid, GRID_MAX), ("block", block, BLOCK_MAX)] {
            require(given.iter().zip(max).all(|(given, max)| (1..=max).contains(given)), || {
                format!("a {what} of {} is not between 1,1,1 and {}", show(given), show(max))
            })?;
        }
        let threads_max = self.block_max.map_or(u64::MAX, count).min(BLOCK_THREADS_MAX);
        require(count(block) <= threads_max, || {
            format!(
                "a block of `{}` has {threads_max} threads at most, not {}",
                self.name,
                count(block)
            )
        })?;
        let required = self.block_required.unwrap_or(block);
        require(block == required, || {
            format!("`{}` requires a block of {}, not {}", self.name, show(required), show(block))
        })?;
        let shared = self.static_shared_bytes + u64::from(launch.dynamic_shared_bytes);
        require(shared <= SHARED_BYTES_MAX, || {
            format!("a block has {SHARED_BYTES_MAX} bytes of shared memory at most, not {shared}")
        })?;
        require(launch.arguments.len() == self.parameters.len(), || {
            let (wanted, given) = (self.parameters.len(), launch.arguments.len());
            format!("`{}` has {wanted} parameters, and is given {given}", self.name)
        })?;
        self.parameters.iter().zip(&launch.arguments).try_for_each(|(wanted, given)| {
            require(given.len() == wanted.bytes, || {
                format!(
                    "`{}` has {} bytes, and is given {}",
                    wanted.name,
                    wanted.bytes,
                    given.len()
                )
            })
        })
    }
}

impl Launch {
    pub(crate) fn simulated_grid(&self) -> Result<Grid, LaunchError> {
        let threads = count(self.grid).saturating_mul(count(self.block).next_multiple_of(32));
        Grid::of_blocks(self.grid, self.block).filter(|_| threads <= GRID_THREADS_MAX).ok_or_else(|| {
            LaunchError(format!(
                "the simulator runs {GRID_THREADS_MAX} threads at most, in whole warps, not {threads}"
            ))
        })
    }
}
