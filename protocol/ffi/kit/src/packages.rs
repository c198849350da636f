//! What pkg-config and CMake find an installation by. Each file's paths are relative to itself.

use std::path::Path;
use std::{fs, io};

use include_dir::{Dir, include_dir};

static PKG_CONFIG: Dir = include_dir!("$CARGO_MANIFEST_DIR/packages/pkgconfig");
static CMAKE: Dir = include_dir!("$CARGO_MANIFEST_DIR/packages/cmake");

/// Writes `lib/pkgconfig` and `lib/cmake/warpcall` below `folder`.
pub fn write_package_files(folder: &Path) -> io::Result<()> {
    for (files, place) in [(&PKG_CONFIG, "lib/pkgconfig"), (&CMAKE, "lib/cmake/warpcall")] {
        fs::create_dir_all(folder.join(place))?;
        for file in files.files() {
            let text = String::from_utf8_lossy(file.contents());
            let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
            fs::write(folder.join(place).join(file.path().file_name().unwrap_or_default()), text)?;
        }
    }
    Ok(())
}
