//! What a device may not do: without a permission, outside its folder, or after SECCOMP.

use warpcall_server::Event;
use warpcall_wire::Permission;
use warpcall_wire::ring::RingOpcode;
use warpcall_wire::ring::opcodes::{
    CD, CHROOT, CONNECT, COPY, COPY_RANGE, DLCALL, DLOPEN, FSYNC, GETCWD, LISTEN, LS, MALLOC,
    MEMFREE, MEMREAD, MEMWRITE, MKDIR, MOVE, OPEN, POPEN, READ, RMDIR, RUN_CMD, SECCOMP, STAT,
    WRITE,
};

use super::copies::range;
use super::read::read_of;
use super::{case_of, done, error, name_for, named, open};
use crate::{Case, Request, Ring, Scenario};

const TRUST: &str = "the permissions and the confinement in docs/server.md";
const ESCAPES: [&str; 4] =
    ["../outer", "folder/../../outer", "upward/outer", "/proc/self/cwd/../outer"];

fn refused(opcode: &'static RingOpcode, request: Request) -> Case {
    Case::ring(name_for(opcode, "refused_by_default"), TRUST, move |case| {
        case.warp(|warp| warp.request_one(opcode, request.clone()));
        case.expect_event(Event::OpcodeRefused {
            opcode: opcode.name,
            permission: opcode.permission,
        });
    })
}

/// Tries each way out of the folder, in each of the requests that `tries` makes of a path.
fn confined(opcode: &'static RingOpcode, tries: fn(&str) -> Vec<Request>) -> Case {
    Case::ring(name_for(opcode, "cannot_leave_the_folder"), TRUST, move |case| {
        case.folder("../outer");
        case.folder("folder");
        case.file("data", "kept");
        case.link("upward", "..");
        for path in ESCAPES {
            case.warp(|warp| {
                tries(path).into_iter().for_each(|request| warp.request_one(opcode, request))
            });
            tries(path)
                .iter()
                .for_each(|_| case.expect_event(Event::PathRefused { path: path.into() }));
        }
    })
}

fn as_the_target(path: &str) -> Vec<Request> {
    vec![error().path(path)]
}

fn at_either_end(path: &str) -> Vec<Request> {
    vec![error().path(path).payload("new"), error().path("data").payload(path)]
}

fn given_up(case: &mut Scenario<Ring>, permission: Permission, times: usize) {
    (0..times).for_each(|_| case.expect_event(Event::PermissionGivenUp { permission }));
}

pub(super) fn cases() -> Vec<Case> {
    vec![
        refused(&LISTEN, error()),
        refused(&CONNECT, error().text("127.0.0.1")),
        refused(&RUN_CMD, error().text("echo > new")),
        refused(&POPEN, error().text("echo > new")),
        refused(&DLOPEN, error().text("libresolv.so.2")),
        refused(&DLCALL, error().offset(4).text("symbol").room2(8)),
        refused(&MALLOC, error().count(8)),
        refused(&MEMREAD, error().count(8)),
        refused(&MEMWRITE, error().payload("x")),
        refused(&MEMFREE, error()),
        confined(&CD, as_the_target),
        confined(&CHROOT, as_the_target),
        confined(&MKDIR, as_the_target),
        confined(&RMDIR, as_the_target),
        confined(&FSYNC, as_the_target),
        confined(&LS, |path| vec![error().path(path).count(100)]),
        confined(&STAT, |path| {
            [0, 1].map(|offset| error().path(path).offset(offset).count(104)).into()
        }),
        confined(&MOVE, at_either_end),
        confined(&COPY, at_either_end),
        confined(&COPY_RANGE, |path| {
            vec![range(error().path(path), 0, 1, "new"), range(error().path("data"), 0, 1, path)]
        }),
        case_of(TRUST, "seccomp/gives_up_files_and_keeps_what_is_open", |case| {
            case.file("data", "content");
            case.warp(|warp| {
                warp.request_one(&OPEN, open("data", 0));
                warp.request_one(&SECCOMP, done().offset(!Permission::Files.bit()));
                warp.request_one(&READ, read_of(b"content", 0, 9).handle("file"));
                warp.request_one(&READ, error().path("data").count(9));
                warp.request_one(&WRITE, error().path("new").payload("lost"));
                warp.request_one(&COPY_RANGE, range(error().handle("file"), 0, 1, "new"));
                warp.request_one(&MKDIR, error().path("new"));
                warp.request_one(&GETCWD, error().count(100));
            });
            given_up(case, Permission::Files, 5);
        }),
        case_of(TRUST, "seccomp/is_for_good_and_grants_nothing", |case| {
            case.warp(|warp| {
                warp.request_one(&SECCOMP, done().offset(Permission::HostMemory.bit()));
                warp.request_one(&MALLOC, named("block").count(1));
                warp.request_one(&RUN_CMD, error().text("echo > new"));
                warp.request_one(&SECCOMP, done().offset(0));
                warp.request_one(&SECCOMP, done().offset(-1));
                warp.request_one(&MALLOC, error().count(1));
                warp.request_one(&LISTEN, error());
            });
            given_up(case, Permission::Commands, 1);
            given_up(case, Permission::HostMemory, 1);
            case.expect_event(Event::OpcodeRefused {
                opcode: LISTEN.name,
                permission: Permission::Sockets,
            });
        })
        .allowing(Permission::Commands)
        .allowing(Permission::HostMemory),
    ]
}
