//! Golden files: insta snapshots of transcripts, at `<case name>.snap`.
//!
//! insta writes the built-in ones, from a test. It is not used here, because it works only inside a
//! checkout.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::RunError;
use crate::finding::{Rule, Violation};
use crate::transcript::FORMAT;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/golden");

/// Where a run finds its golden files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Goldens {
    /// Those of the built-in cases, which this library carries.
    #[default]
    BuiltIn,
    /// A folder of them.
    Folder(PathBuf),
    /// Nowhere: cases are held to the checkers and to their own expectations alone.
    None,
}

impl Goldens {
    /// The transcript that `case` should give, or `None` if there are no golden files.
    pub(crate) fn load(&self, case: &str) -> Option<Result<String, Violation>> {
        let name = format!("{case}.snap");
        let snapshot = match self {
            Self::None => return None,
            Self::Folder(folder) => {
                fs::read_to_string(folder.join(&name)).map_err(|error| match error.kind() {
                    std::io::ErrorKind::NotFound => format!("{error}; blessing the case writes it"),
                    _ => error.to_string(),
                })
            }
            Self::BuiltIn => {
                let text = BUILT_IN.get_file(&name).and_then(|file| file.contents_utf8());
                text.map(str::to_owned).ok_or_else(|| {
                    "it is not built in; bless it, or choose other `Goldens`".to_owned()
                })
            }
        };
        let transcript = snapshot.and_then(|snapshot| transcript_of(&snapshot));
        Some(transcript.map_err(|problem| {
            Rule::Golden.broken(format!("cannot use the golden file {name:?}: {problem}"))
        }))
    }
}

/// Returns whether that changed what the file says.
pub(crate) fn write(folder: &Path, case: &str, transcript: &str) -> Result<bool, RunError> {
    let known = Goldens::Folder(folder.into()).load(case).and_then(Result::ok);
    if known.is_some_and(|known| compare(&known, transcript).is_ok()) {
        return Ok(false);
    }
    let path = folder.join(format!("{case}.snap"));
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(&path, format!("---\nsource: {case}\n---\n{transcript}")))
        .map_err(|source| RunError::Bless { path, source })?;
    Ok(true)
}

/// A transcript's lines never depend on their endings or on the empty lines between them.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

fn transcript_of(snapshot: &str) -> Result<String, String> {
    let mut body = lines(snapshot).skip_while(|line| !line.starts_with("format:")).peekable();
    match body.peek().and_then(|line| line["format:".len()..].trim().parse().ok()) {
        Some(FORMAT) => Ok(body.flat_map(|line| [line, "\n"]).collect()),
        Some(other) => {
            Err(format!("it has format {other}, and this version reads format {FORMAT}"))
        }
        None => Err("it has no `format:` line with a number".to_owned()),
    }
}

pub(crate) fn compare(golden: &str, transcript: &str) -> Result<(), Violation> {
    if lines(golden).eq(lines(transcript)) {
        return Ok(());
    }
    // A file's own control characters must not reach a terminal.
    let [golden, transcript] = [golden, transcript].map(|text| -> String {
        lines(text).map(|line| line.replace(char::is_control, "\u{FFFD}") + "\n").collect()
    });
    let diff = similar::TextDiff::from_lines(&golden, &transcript);
    let diff = diff.unified_diff().context_radius(2).header("golden file", "this run").to_string();
    let message =
        format!("the server's transcript differs from the golden file\n{}", diff.trim_end());
    Err(Rule::Golden.broken(message).between(golden, transcript))
}
