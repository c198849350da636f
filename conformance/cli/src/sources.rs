//! The lines of source that findings name.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::{Deserialize, Serialize};
use warpcall_cuda::HEADERS;
use warpcall_suite::kernel;

const FILE_BYTES_MAX: u64 = 16 << 20;
const PATH_BYTES_MAX: usize = 512;
const LINE_BYTES_MAX: usize = 1000;
/// A hang can list many more, and each costs a file's reading.
const EXCERPTS_MAX: usize = 8;
/// An image can call any file its source.
const EXTENSIONS: [&str; 12] =
    ["c", "cc", "cpp", "cu", "cuh", "cxx", "h", "hh", "hpp", "inl", "ptx", "rs"];
/// What stands before a file's name, as in `(a.cuh:1, inlined at b.cuh:2, from c.cu:3; c.ptx:4)`.
const OPENERS: [&str; 4] = ["(", ", inlined at ", ", from ", "; "];
/// It only wraps single instructions, so its caller's line says more.
const INSTRUCTIONS_HEADER: &str = "ptx.cuh";

/// One line of a file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    /// Which line of the finding's message names it, from 0.
    pub(crate) row: usize,
    /// As the finding has it.
    pub(crate) file: String,
    /// Where it was found, from the working folder if it lies below that.
    pub(crate) path: String,
    pub(crate) number: usize,
    pub(crate) text: String,
}

/// A file's path and its text.
type Found = (String, String);

/// Where files are looked for. By default a name is a path, from this folder or one above it.
#[derive(Default)]
pub(crate) struct Sources {
    /// An image and what it was compiled from, which findings give by name alone.
    paths: Vec<PathBuf>,
    is_shut: bool,
}

fn read(path: &Path) -> Option<Found> {
    let extension = path.extension()?.to_str()?.to_ascii_lowercase();
    let size = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let is_source = EXTENSIONS.contains(&&*extension) && size <= FILE_BYTES_MAX;
    let bytes = fs::read(is_source.then_some(path)?).ok()?;
    let shown = path.strip_prefix(env::current_dir().unwrap_or_default()).unwrap_or(path);
    Some((shown.display().to_string(), encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
}

/// The device headers and the suite's kernel, which the command carries.
fn built_in(name: &str) -> Option<Found> {
    let files = HEADERS.iter().chain([&("script.cu", kernel::SOURCE)]);
    let mut named = files.filter(|(path, _)| path.rsplit('/').next() == Some(name));
    let &(path, text) = named.next().filter(|_| name != INSTRUCTIONS_HEADER)?;
    Some((path.to_owned(), text.to_owned()))
}

/// Each `:NUMBER` up to the first that closes a parenthesis, with where it stands.
fn line_numbers(text: &str) -> Vec<(usize, usize)> {
    let mut numbers = Vec::new();
    for (colon, _) in text.match_indices(':') {
        let rest = &text[colon + 1..];
        let after = rest.trim_start_matches(|it: char| it.is_ascii_digit());
        let Ok(number) = rest[..rest.len() - after.len()].parse() else { continue };
        // A buffer's name can quote its option, as in `(--arg buf:16)`.
        if text[..colon].rsplit_once(" (").is_some_and(|(_, inside)| inside.starts_with("--")) {
            continue;
        }
        numbers.extend(after.starts_with([',', ';', ')']).then_some((colon, number)));
        if after.starts_with(')') {
            break;
        }
    }
    numbers
}

/// Where the name that ends at `end` may lie, shortest first: it can hold an opener itself.
fn names_before(text: &str, end: usize) -> impl Iterator<Item = Range<usize>> {
    let is_start = |&start: &usize| {
        text.get(..start).is_some_and(|before| OPENERS.iter().any(|it| before.ends_with(it)))
    };
    (end.saturating_sub(PATH_BYTES_MAX)..end).rev().filter(is_start).map(move |start| start..end)
}

impl Sources {
    /// `paths` starts with the image's own.
    pub(crate) fn of_image(paths: Vec<PathBuf>) -> Self {
        Self { paths, is_shut: false }
    }

    /// For findings that quote another process, which must not choose what goes into a report.
    pub(crate) fn none() -> Self {
        Self { paths: Vec::new(), is_shut: true }
    }

    /// At most one for each line of `message`. Lines that are set in go on from the one before.
    pub(crate) fn excerpts(&self, message: &str) -> Vec<Excerpt> {
        let rows =
            message.lines().enumerate().filter(|(_, line)| !line.starts_with([' ', '+', '-']));
        let found = rows.filter_map(|(row, line)| self.excerpt(row, line));
        found.take(if self.is_shut { 0 } else { EXCERPTS_MAX }).collect()
    }

    fn on_disk(&self, name: &str) -> Option<Found> {
        let named = self.paths.iter().filter(|path| path.ends_with(name));
        let named: BTreeSet<_> = named.map(|it| it.canonicalize().unwrap_or(it.clone())).collect();
        match (named.first(), self.paths.first()) {
            _ if named.len() > 1 => None,
            // An image that was compiled elsewhere may have its source beside it. A bare name does
            // not say which folder that was, so the one beside it goes first.
            (Some(path), Some(image)) => {
                let beside = || read(&image.with_file_name(name));
                match self.paths.iter().any(|it| it == Path::new(name)) {
                    true => beside().or_else(|| read(path)),
                    false => read(path).or_else(beside),
                }
            }
            _ if !name.contains('/') => read(name.as_ref()),
            _ => env::current_dir().ok()?.ancestors().find_map(|it| read(&it.join(name))),
        }
    }

    /// The first line that `text` names and that can be found. The user's own files come first.
    fn excerpt(&self, row: usize, text: &str) -> Option<Excerpt> {
        let find = |load: &dyn Fn(&str) -> Option<Found>| {
            line_numbers(text).into_iter().find_map(|(colon, number)| {
                let mut names = names_before(text, colon).map(|name| &text[name]);
                let (file, (path, source)) = names.find_map(|name| Some((name, load(name)?)))?;
                let line = source.lines().nth(number.checked_sub(1)?)?.trim_end();
                let excerpt =
                    || Excerpt { row, file: file.to_owned(), path, number, text: line.to_owned() };
                (1..=LINE_BYTES_MAX).contains(&line.len()).then(excerpt)
            })
        };
        find(&|name| self.on_disk(name)).or_else(|| find(&built_in))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(files: &[&str], text: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        let paths: Vec<_> = files.iter().map(|name| folder.path().join(name)).collect();
        for (path, name) in paths.iter().zip(files) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("\u{FEFF}one of {name}\r\n\r\nthree of {name}")).unwrap();
        }
        Sources::of_image(paths).excerpts(text).pop().map(|it| it.text)
    }

    #[test]
    fn the_innermost_line_that_can_be_found_is_taken() {
        let text = "a writes it (atomic.h:55, inlined at é (2).cuh:3, from k.cu:1; k.ptx:1)";
        assert_eq!(found(&["k.ptx", "k.cu", "é (2).cuh"], text).unwrap(), "three of é (2).cuh");
        assert_eq!(found(&["k.ptx", "k.cu"], text).unwrap(), "one of k.cu");
        assert_eq!(found(&["k.ptx"], text).unwrap(), "one of k.ptx");
    }

    #[test]
    fn a_buffers_option_is_not_taken_for_a_line() {
        let text = "writes beyond parameter 0's buffer (--arg buf:16) (k.cu:3; k.ptx:1)";
        assert_eq!(found(&["k.ptx", "k.cu"], text).unwrap(), "three of k.cu");
    }

    #[test]
    fn two_paths_to_one_file_are_no_doubt() {
        assert!(found(&["k.cu", "a/../k.cu"], "(k.cu:1)").is_some());
    }

    #[test]
    fn a_doubtful_line_is_not_shown() {
        for (files, text) in [
            (&["k.ptx", "a/k.cu", "b/k.cu"][..], "writes it (k.cu:1)"),
            (&["k.ptx"], "waits (lost.cu:1) on a word, last written by another (k.ptx:1)"),
            (&["k.ptx"], "(k.ptx:0)"),
            (&["k.ptx"], "(k.ptx:2)"),
            (&["k.ptx"], "(k.ptx:99999999999999999999999)"),
            (&["k.ptx", "secret.txt"], "it printed (secret.txt:1)"),
        ] {
            assert_eq!(found(files, text), None, "{text}");
        }
    }

    #[test]
    fn the_device_headers_need_no_checkout() {
        let line = found(&[], "(ptx.cuh:1, inlined at ports.cuh:1, from script.cu:1)").unwrap();
        assert!(built_in("ports.cuh").unwrap().1.starts_with(&line));
    }
}
