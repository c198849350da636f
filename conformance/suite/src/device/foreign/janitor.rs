//! A process that outlives this one just long enough to clean up after it.
//!
//! A library may not take over signals, and nothing can catch SIGKILL. But however this process
//! ends, the janitor's input closes.

use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;
use tempfile::TempDir;

/// Each line of its input is `begun` or `ended`, and a process group.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
live=' '
while read -r news group; do
    case $news$live in
        begun*) live="$live$group " ;;
        *" $group "*) live="${live%% $group *} ${live#* $group }" ;;
    esac
done
for group in $live; do kill -s KILL -- "-$group"; done
rm -rf -- "$1" || { sleep 1; chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }
"#;

pub(super) struct Janitor {
    // The fields drop in this order.
    news: PipeWriter,
    _process: Awaited,
    _folder: TempDir,
    path: PathBuf,
}

struct Awaited(Child);

impl Drop for Awaited {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

impl Janitor {
    pub(super) fn hire() -> io::Result<Self> {
        let (folder, (input, news)) = (TempDir::with_prefix("warpcall-")?, io::pipe()?);
        let path = folder.path().canonicalize()?;
        let process = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "warpcall-janitor"])
            .arg(&path)
            .stdin(input)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of the terminal's reach.
            .process_group(0)
            .spawn()?;
        Ok(Self { news, _process: Awaited(process), _folder: folder, path })
    }

    /// Where every file of the run belongs.
    pub(super) fn folder(&self) -> &Path {
        &self.path
    }

    /// For a new process to [`announce`] itself on.
    pub(super) fn news(&self) -> &PipeWriter {
        &self.news
    }

    /// Call it before the group's leader is reaped, after which its number may be another's.
    pub(super) fn forget(&self, group: Pid) {
        announce(&self.news, "ended", group);
    }
}

/// It allocates nothing, so it may be called between `fork` and `exec`.
pub(super) fn announce(mut news: impl Write, word: &str, group: Pid) {
    let mut line = io::Cursor::new([0; 32]);
    _ = writeln!(line, "{word} {}", group.as_raw_nonzero());
    // In one write, which a pipe keeps whole.
    _ = news.write(&line.get_ref()[..line.position() as usize]);
}
