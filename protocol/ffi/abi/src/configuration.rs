//! `cufile.json`.

use std::path::Path;
use std::{env, fs};

use json_comments::StripComments;
use serde::Deserialize;
use warpcall_storage::{Error, Properties, Property};

/// The environment variable that names the file.
pub const CONFIGURATION_VARIABLE: &str = "CUFILE_ENV_PATH_JSON";
const SYSTEM_FILE: &str = "/etc/cufile.json";
const FILE_BYTES_MAX: u64 = 1 << 20;

/// Everything else in the file is about hardware that is not driven here.
#[derive(Deserialize)]
struct File {
    #[serde(default)]
    properties: Settings,
}

#[derive(Default, Deserialize)]
struct Settings {
    use_poll_mode: Option<bool>,
    poll_mode_max_size_kb: Option<u64>,
    max_direct_io_size_kb: Option<u64>,
    max_device_cache_size_kb: Option<u64>,
    per_buffer_cache_size_kb: Option<u64>,
    max_device_pinned_mem_size_kb: Option<u64>,
    io_batchsize: Option<u64>,
}

/// The properties that a file sets, or what is wrong with it.
pub fn read_configuration(path: &Path) -> Result<Properties, String> {
    let found = fs::metadata(path).map_err(|error| error.to_string())?;
    if !found.is_file() || found.len() > FILE_BYTES_MAX {
        return Err(format!("it is not a regular file of at most {FILE_BYTES_MAX} bytes"));
    }
    let bytes = fs::read(path).map_err(|error| error.to_string())?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let File { properties: set } = serde_json::from_reader(StripComments::new(text.as_bytes()))
        .map_err(|error| error.to_string())?;
    let mut properties = Properties::default();
    for (key, property, value) in [
        ("use_poll_mode", Property::PollMode, set.use_poll_mode.map(u64::from)),
        ("poll_mode_max_size_kb", Property::PollThresholdKib, set.poll_mode_max_size_kb),
        ("max_direct_io_size_kb", Property::DirectIoKib, set.max_direct_io_size_kb),
        ("max_device_cache_size_kb", Property::CacheKib, set.max_device_cache_size_kb),
        ("per_buffer_cache_size_kb", Property::BounceBufferKib, set.per_buffer_cache_size_kb),
        ("max_device_pinned_mem_size_kb", Property::PinnedKib, set.max_device_pinned_mem_size_kb),
        ("io_batchsize", Property::BatchEntries, set.io_batchsize),
    ] {
        let Some(value) = value else { continue };
        properties.set(property, value).map_err(|error| match error {
            Error::OutOfRange => format!("{key} is {value}, outside {:?}", property.range()),
            _ => format!("{key} is {value}, which is no multiple of 4"),
        })?;
    }
    Ok(properties)
}

/// This process's configuration. An error code cannot say what is wrong, so standard error does.
pub fn configuration() -> Result<Properties, Error> {
    use std::io::Write;
    let named = env::var_os(CONFIGURATION_VARIABLE).filter(|path| !path.is_empty());
    let Some(path) = named.or_else(|| Path::new(SYSTEM_FILE).exists().then(|| SYSTEM_FILE.into()))
    else {
        return Ok(Properties::default());
    };
    read_configuration(path.as_ref()).map_err(|problem| {
        _ = writeln!(
            std::io::stderr(),
            "libcufile: cannot use {path:?}: {}",
            problem.escape_debug()
        );
        Error::BadConfiguration
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Properties, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        read_configuration(file.path())
    }

    #[test]
    fn comments_and_other_keys_are_passed_over_however_the_file_was_saved() {
        let text = "{\n // sizes\n \"logging\": {\"dir\": \"//x\"},\n \"properties\": {\"io_batchsize\": 256 /* most */}\n}";
        for text in [text.to_owned(), format!("\u{FEFF}{}\r\n", text.replace('\n', "\r\n"))] {
            assert_eq!(read(&text).unwrap().get(Property::BatchEntries), 256);
        }
        assert_eq!(read("{}"), Ok(Properties::default()));
    }

    #[test]
    fn a_mistake_is_named() {
        let refusal =
            |setting: &str| read(&format!("{{\"properties\": {{{setting}}}}}")).unwrap_err();
        assert_eq!(refusal("\"io_batchsize\": 257"), "io_batchsize is 257, outside 1..=256");
        assert!(refusal("\"max_direct_io_size_kb\": 65").ends_with("no multiple of 4"));
        assert!(refusal("\"io_batchsize\": -1").contains("line 1 column"));
        assert!(
            read_configuration("/dev/zero".as_ref()).unwrap_err().contains("not a regular file")
        );
    }
}
