//! Any sequence of file requests does to its folder what `std::fs` does to a twin.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use warpcall_server::ManualServer;
use warpcall_wire::ring::{Record, RingOpcode, Status, opcodes};

use warpcall_world::Fault;

use crate::fixture::{Fixture, run_dry};

type Name = &'static str;

#[derive(Clone, Debug)]
enum Op {
    Read(Name, u64, usize),
    Write(Name, i64, Vec<u8>),
    Create(Name, Vec<u8>),
    Truncate(Name, u64),
    Delete(Name),
    MakeFolder(Name),
    RemoveFolder(Name),
    Move(Name, Name),
    Copy(Name, Name),
    CopyRange(Name, u64, u64, Name, i64),
    List(Name),
    Size(Name),
}

fn op() -> impl Strategy<Value = Op> {
    let name = || prop::sample::select(vec!["a", "b", "d", "d/a", "d/../b", "e"]);
    let bytes = || prop::collection::vec(any::<u8>(), 0..20);
    prop_oneof![
        3 => (name(), 0..30_u64, 0..40_usize).prop_map(|(name, offset, count)| Op::Read(name, offset, count)),
        4 => (name(), -4..30_i64, bytes()).prop_map(|(name, offset, bytes)| Op::Write(name, offset, bytes)),
        2 => (name(), bytes()).prop_map(|(name, bytes)| Op::Create(name, bytes)),
        1 => (name(), 0..40_u64).prop_map(|(name, size)| Op::Truncate(name, size)),
        1 => name().prop_map(Op::Delete),
        2 => name().prop_map(Op::MakeFolder),
        1 => name().prop_map(Op::RemoveFolder),
        2 => (name(), name()).prop_map(|(from, to)| Op::Move(from, to)),
        2 => (name(), name()).prop_map(|(from, to)| Op::Copy(from, to)),
        2 => (name(), 0..20_u64, 0..30_u64, name(), -3..20_i64)
            .prop_map(|(from, start, length, to, offset)| Op::CopyRange(from, start, length, to, offset)),
        1 => name().prop_map(Op::List),
        1 => name().prop_map(Op::Size),
    ]
}

fn write(path: &Path, offset: i64, bytes: &[u8]) -> io::Result<Vec<u8>> {
    let file = OpenOptions::new().write(true).create(true).truncate(false).open(path)?;
    let at = if offset < 0 { file.metadata()?.len() + (-1 - offset) as u64 } else { offset as u64 };
    file.write_all_at(bytes, at).map(|()| Vec::new())
}

fn part(path: &Path, start: u64, length: usize) -> io::Result<Vec<u8>> {
    Ok(fs::read(path)?.into_iter().skip(start as usize).take(length).collect())
}

/// The result's bytes, unless it fails.
fn with_std(root: &Path, op: &Op) -> io::Result<Vec<u8>> {
    let (at, nothing) = (|name: &str| root.join(name), |()| Vec::new());
    match op {
        Op::Read(name, offset, count) => part(&at(name), *offset, *count),
        Op::Write(name, offset, bytes) => write(&at(name), *offset, bytes),
        Op::Create(name, bytes) => fs::write(at(name), bytes).map(nothing),
        Op::Truncate(name, size) => {
            OpenOptions::new().write(true).open(at(name))?.set_len(*size).map(nothing)
        }
        Op::Delete(name) => {
            fs::remove_file(at(name)).or_else(|_| fs::remove_dir(at(name))).map(nothing)
        }
        Op::MakeFolder(name) => fs::create_dir(at(name)).map(nothing),
        Op::RemoveFolder(name) => fs::remove_dir(at(name)).map(nothing),
        Op::Move(from, to) => fs::rename(at(from), at(to)).map(nothing),
        Op::Copy(from, to) => {
            let bytes = fs::read(at(from))?;
            File::create_new(at(to))?.write_all_at(&bytes, 0).map(nothing)
        }
        Op::CopyRange(from, start, length, to, offset) => {
            write(&at(to), *offset, &part(&at(from), *start, *length as usize)?)
        }
        Op::List(name) => {
            let names = fs::read_dir(at(name))?
                .map(|entry| format!("{name}/{}", entry.unwrap().file_name().display()));
            let mut names: Vec<_> = names.collect();
            names.sort();
            Ok(names
                .iter()
                .flat_map(|name| [&(name.len() as u32).to_le_bytes(), name.as_bytes()].concat())
                .collect())
        }
        Op::Size(name) => Ok(fs::metadata(at(name))?.len().to_le_bytes().to_vec()),
    }
}

fn with_ring(fixture: &Fixture, server: &mut ManualServer, op: &Op) -> Option<Vec<u8>> {
    let zeros = |count| vec![0; count];
    let (opcode, name, offset, payload): (&RingOpcode, _, _, _) = match op.clone() {
        Op::Read(name, offset, count) => (&opcodes::READ, name, offset as i64, zeros(count)),
        Op::Write(name, offset, bytes) => (&opcodes::WRITE, name, offset, bytes),
        Op::Create(name, bytes) => (&opcodes::CREATE, name, 0, bytes),
        Op::Truncate(name, size) => (&opcodes::TRUNCATE, name, 0, zeros(size as usize)),
        Op::Delete(name) => (&opcodes::DELETE, name, 0, Vec::new()),
        Op::MakeFolder(name) => (&opcodes::MKDIR, name, 0, Vec::new()),
        Op::RemoveFolder(name) => (&opcodes::RMDIR, name, 0, Vec::new()),
        Op::Move(from, to) => (&opcodes::MOVE, from, 0, to.into()),
        Op::Copy(from, to) => (&opcodes::COPY, from, 0, to.into()),
        Op::CopyRange(from, start, length, to, offset) => (
            &opcodes::COPY_RANGE,
            from,
            offset,
            [&start.to_le_bytes(), &length.to_le_bytes(), to.as_bytes()].concat(),
        ),
        Op::List(name) => (&opcodes::LS, name, 0, zeros(200)),
        Op::Size(name) => (&opcodes::STAT, name, 0, zeros(104)),
    };
    let slot = fixture.submit(opcode, name, offset, &payload);
    run_dry(server);
    let Record { status, data: [code, _], .. } = fixture.record(slot);
    match op {
        _ if status == Status::ERROR => None,
        Op::Read(..) | Op::List(_) => Some(fixture.result(slot)),
        Op::Size(_) => Some(fixture.result(slot))
            .filter(|stat| stat[100] == 0)
            .map(|stat| stat[56..64].to_vec()),
        Op::MakeFolder(_) | Op::RemoveFolder(_) | Op::Move(..) | Op::Copy(..) => {
            (code == 0).then(Vec::new)
        }
        _ => Some(Vec::new()),
    }
}

/// Every file's bytes, and `None` for a folder.
fn tree(root: &Path, below: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(root.join(below)).into_iter().flatten() {
        let path = below.join(entry.unwrap().file_name());
        found.extend(tree(root, &path));
        found.insert(path.clone(), fs::read(root.join(path)).ok());
    }
    found
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn files_behave_as_std_has_them(ops in prop::collection::vec(op(), 0..40)) {
        let ((fixture, builder), twin) = (Fixture::new(), tempfile::tempdir().unwrap());
        let mut server = builder.manual().unwrap();
        for op in &ops {
            prop_assert_eq!(with_ring(&fixture, &mut server, op), with_std(twin.path(), op).ok(), "{:?}", op);
        }
        prop_assert_eq!(tree(fixture.folder.path(), "".as_ref()), tree(twin.path(), "".as_ref()));
    }
}

#[test]
fn stat_has_every_field_in_its_place() {
    let (fixture, builder) = Fixture::new();
    let path = fixture.folder.path().join("file");
    fs::write(&path, [1; 5000]).unwrap();
    let at = |seconds, nanoseconds| {
        std::time::UNIX_EPOCH + std::time::Duration::new(seconds, nanoseconds)
    };
    File::open(&path)
        .unwrap()
        .set_times(fs::FileTimes::new().set_accessed(at(1, 2)).set_modified(at(3, 4)))
        .unwrap();
    let (server, slot) =
        (builder.manual().unwrap(), fixture.submit(&opcodes::STAT, "file", 0, &[0; 104]));
    server.shutdown();

    let file = fs::metadata(path).unwrap();
    let times = [
        file.atime(),
        file.atime_nsec(),
        file.mtime(),
        file.mtime_nsec(),
        file.ctime(),
        file.ctime_nsec(),
    ];
    let wide = times.map(i64::cast_unsigned).into_iter().chain([file.ino(), 5000, file.blocks()]);
    let narrow =
        [file.dev() as u32, file.mode(), 1, file.uid(), file.gid(), 0, file.blksize() as u32, 0];
    let expected: Vec<_> = wide
        .flat_map(u64::to_le_bytes)
        .chain(narrow.into_iter().flat_map(u32::to_le_bytes))
        .collect();
    assert_eq!(fixture.result(slot), expected);
}

#[test]
fn a_copy_has_its_sources_permissions() {
    let (fixture, builder) = Fixture::new();
    let (mut server, path) = (builder.manual().unwrap(), |name| fixture.folder.path().join(name));
    fs::write(path("from"), "secret").unwrap();
    fs::set_permissions(path("from"), fs::Permissions::from_mode(0o4700)).unwrap();
    with_ring(&fixture, &mut server, &Op::Copy("from", "to")).unwrap();
    assert_eq!(fs::metadata(path("to")).unwrap().mode() & 0o7777, 0o700);
}

#[test]
fn a_failed_copy_removes_its_own_file_and_no_other() {
    const ENOSPC: i32 = 28;
    let meanwhile: [(_, _, &[u8], _); 2] =
        [(&opcodes::CD, "inner", b"", false), (&opcodes::MOVE, "inner/to", b"to", true)];
    for (opcode, target, payload, replaced) in meanwhile {
        let (fixture, builder) = Fixture::new();
        let (mut server, path) =
            (builder.manual().unwrap(), |name| fixture.folder.path().join(name));
        File::create(path("from")).unwrap().set_len(4 << 20).unwrap();
        fs::create_dir(path("inner")).unwrap();
        fs::write(path("inner/to"), "kept").unwrap();
        let copy = fixture.submit(&opcodes::COPY, "from", 0, b"to");
        let mut serve_until = |done: &dyn Fn() -> bool| {
            while !done() {
                server.poll();
                server.run_job();
            }
        };
        serve_until(&|| path("to").exists());
        let other = fixture.submit(opcode, target, 0, payload);
        serve_until(&|| fixture.record(other).status.is_final());
        fixture.mood.faults.lock().unwrap().push_back(Fault::NoSpace);
        run_dry(&mut server);
        assert_eq!((fixture.record(copy).data[0], path("to").exists()), (ENOSPC, replaced));
        assert_eq!(fs::read(path(if replaced { "to" } else { "inner/to" })).unwrap(), b"kept");
    }
}
