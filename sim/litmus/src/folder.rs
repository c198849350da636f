//! A folder of tests, and its table of verdicts.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::syntax::TEST_BYTES_MAX;
use crate::{Error, Expected, Row, Test};

const TABLE: &str = "expected.tsv";
const TABLE_BYTES_MAX: usize = 1 << 24;
const COLUMNS: [&str; 3] = ["file", "condition_holds", "terminates"];

/// The tests that a folder's `expected.tsv` lists.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    tests: Vec<(String, Expected)>,
}

impl Folder {
    /// Reads the table, which must list some file that is there.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let table = path.join(TABLE);
        fs::read_dir(path).map_err(|error| Error::new(path.display(), error))?;
        let text = read(&table, TABLE_BYTES_MAX).map_err(|it| Error::new(table.display(), it))?;
        let tests = parse(&text).map_err(|(line, it)| Error::at(table.display(), line, it))?;
        if !tests.iter().any(|(file, _)| path.join(file).is_file()) {
            return Err(Error::new(table.display(), "it lists no test that is in its folder"));
        }
        Ok(Self { path: path.to_owned(), tests })
    }

    /// Runs one test after another, in the table's order.
    pub fn score(&self, seeds: u64) -> impl Iterator<Item = Row> {
        self.tests.iter().map(move |(file, expected)| {
            let text = read(&self.path.join(file), TEST_BYTES_MAX);
            match text.map_err(|it| Error::new(file, it)).and_then(|it| Test::parse(file, &it)) {
                Ok(test) => test.score(*expected, seeds),
                Err(error) => Row::not_run(file, &error),
            }
        })
    }
}

fn read(path: &Path, bytes_max: usize) -> io::Result<String> {
    // Opening a pipe could wait for ever.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(bytes_max as u64 + 1).read_to_end(&mut bytes)? > bytes_max {
        return Err(io::Error::other(format!("it has over {bytes_max} bytes")));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// An error is a line and its cause.
fn parse(text: &str) -> Result<Vec<(String, Expected)>, (u32, String)> {
    let mut rows = (1..).zip(text.lines()).filter(|(_, row)| !row.trim().is_empty());
    let (line, heading) = rows.next().unwrap_or((1, ""));
    let places = COLUMNS.map(|name| cells(heading).position(|it| it.eq_ignore_ascii_case(name)));
    let [Some(file), Some(condition_holds), Some(terminates)] = places else {
        return Err((line, format!("the heading must name {}, between tabs", COLUMNS.join(", "))));
    };
    let mut names = BTreeSet::new();
    let mut parse_row = |row| {
        let cell = |place| {
            let cell = cells(row).nth(place).filter(|cell| !cell.is_empty());
            cell.ok_or_else(|| format!("cell {} is missing, or no tab is before it", place + 1))
        };
        let (name, condition_holds) = (cell(file)?, verdict(cell(condition_holds)?)?);
        let expected = Expected { condition_holds, terminates: verdict(cell(terminates)?)? };
        if !names.insert(name) {
            return Err(format!("{name} is listed twice"));
        }
        Ok((name.to_owned(), expected))
    };
    rows.map(|(line, row)| parse_row(row).map_err(|cause| (line, cause))).collect()
}

fn cells(row: &str) -> impl Iterator<Item = &str> {
    row.split('\t').map(str::trim)
}

fn verdict(cell: &str) -> Result<Option<bool>, String> {
    match cell.to_ascii_lowercase().as_str() {
        "yes" => Ok(Some(true)),
        "no" => Ok(Some(false)),
        "-" => Ok(None),
        _ => Err(format!("a verdict is yes, no or -, and not {cell:?}")),
    }
}
