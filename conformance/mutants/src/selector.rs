//! The switch that the scratch copy gains. Product code never has it.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, fs};

/// Names the mutant that is switched on.
pub const MUTANT_VARIABLE: &str = "WARPCALL_MUTANT";
/// Names a file, which gets a line `NAME COUNT` each time that the visits to a mutant's code
/// reach a power of two.
pub const VISITS_VARIABLE: &str = "WARPCALL_MUTANT_VISITS";

type Visits = (fs::File, BTreeMap<&'static str, u64>);

static SELECTED: LazyLock<Option<String>> = LazyLock::new(|| env::var(MUTANT_VARIABLE).ok());
/// Never held across a switch point, so no simulated schedule can tell that it is there.
static VISITS: LazyLock<Option<Mutex<Visits>>> = LazyLock::new(|| {
    let file = fs::OpenOptions::new().append(true).open(env::var_os(VISITS_VARIABLE)?).ok()?;
    Some(Mutex::new((file, BTreeMap::new())))
});

/// Whether the mutant `name` takes the place of the original.
#[allow(dead_code, reason = "only the scratch copy calls it")]
pub fn is_on(name: &'static str) -> bool {
    if let Some(visits) = &*VISITS {
        let (file, counts) = &mut *visits.lock().unwrap_or_else(PoisonError::into_inner);
        let count = counts.entry(name).or_default();
        *count += 1;
        if count.is_power_of_two() {
            _ = file.write_all(format!("{name} {count}\n").as_bytes());
        }
    }
    SELECTED.as_deref() == Some(name)
}
