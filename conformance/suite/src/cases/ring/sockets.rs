//! LISTEN, CONNECT, ACCEPT, SEND and RECV. Each case is both ends of its connections, on loopback.

use warpcall_wire::Permission;
use warpcall_wire::ring::opcodes::{
    ACCEPT, CLOSE, CONNECT, CREATE, LISTEN, NOP, OPEN, READ, RECV, SEND, WRITE, flag,
};
use warpcall_world::LaneMask;

use super::read::read_of;
use super::{case_of, code, done, error, named, open, result, write};
use crate::cases::ALL;
use crate::cases::data::noise;
use crate::{Case, Request, Ring, RingWarp, Scenario, Value};

const ONE: LaneMask = LaneMask::only(0);

fn case(name: &str, describe: fn(&mut Scenario<Ring>)) -> Case {
    case_of("TCP, as Linux's socket calls have it", name, describe).allowing(Permission::Sockets)
}

fn listen(warp: &mut RingWarp) {
    warp.request_one(&LISTEN, named("listener").expect_offset(Value::Handle("port")));
}

fn connect() -> Request {
    named("client").text("127.0.0.1").base("port")
}

fn accept() -> Request {
    named("server").socket("listener")
}

/// Leaves lane 0 with both ends of a connection.
fn connect_pair(warp: &mut RingWarp) {
    listen(warp);
    warp.request_one(&CONNECT, connect());
    warp.request_one(&ACCEPT, accept());
}

fn send(bytes: impl AsRef<[u8]>) -> Request {
    write(bytes).socket("client")
}

fn received(bytes: impl AsRef<[u8]>, count: usize) -> Request {
    result(bytes, count).socket("server")
}

fn connections() -> Vec<Case> {
    vec![
        case("listen/one_port_through_many_handles", |case| {
            case.warp(|warp| {
                let lanes = LaneMask::first(4);
                listen(warp);
                warp.share("port", lanes);
                warp.request(&LISTEN, lanes, |_| {
                    named("again").base("port").expect_offset(Value::Handle("same"))
                });
                warp.request_one(&CLOSE, done().socket("listener"));
                warp.request(&CONNECT, lanes, |_| connect().base("same"));
                warp.request(&ACCEPT, lanes, |_| accept().socket("again"));
            });
        }),
        case("listen/only_on_its_own_address", |case| {
            case.warp(|warp| {
                listen(warp);
                warp.request_one(&CONNECT, error().text("127.0.0.2").base("port"));
            });
        }),
        case("listen/failures", |case| {
            case.warp(|warp| {
                [65_536, -1]
                    .into_iter()
                    .for_each(|port| warp.request_one(&LISTEN, error().offset(port)));
                listen(warp);
                warp.request_one(&LISTEN, error());
            });
        })
        .with_limits(|limits| limits.handles_max = 1),
        case("connect/both_ways", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                warp.request_one(&SEND, send("ping"));
                warp.request_one(&RECV, received("ping", 9));
                warp.request_one(&SEND, write("pong").socket("server"));
                warp.request_one(&RECV, result("pong", 9).socket("client"));
                ["client", "server", "listener"]
                    .into_iter()
                    .for_each(|name| warp.request_one(&CLOSE, done().socket(name)));
            });
        }),
        case("connect/failures", |case| {
            case.warp(|warp| {
                listen(warp);
                for address in [&b"localhost"[..], b"127.0.0.1:80", b"127.0.0.1\0", b"\xff", b""] {
                    warp.request_one(&CONNECT, error().text(address).base("port"));
                }
                warp.request_one(&CONNECT, error().text("127.0.0.1").base("port").offset(65_536));
                warp.request_one(&CONNECT, error().text("127.0.0.1").offset(-1));
            });
        }),
        case("accept/waits_for_a_connection", |case| {
            case.warp(|warp| {
                let lanes = LaneMask::first(4);
                listen(warp);
                ["listener", "port"].into_iter().for_each(|name| warp.share(name, lanes));
                let accepts = warp.submit(&ACCEPT, lanes, |_| accept());
                warp.request(&CONNECT, lanes, |_| connect());
                warp.collect(accepts);
                warp.request(&SEND, lanes, |_| send("hello"));
                warp.request(&RECV, lanes, |_| received("hello", 9));
            });
        }),
        case("accept/and_receives", |case| {
            case.warp(|warp| {
                listen(warp);
                for (sent, count, first) in
                    [("GET /", 100, "GET /"), ("longer", 4, "long"), ("", 4, "")]
                {
                    let accepting =
                        warp.submit(&ACCEPT, ONE, |_| accept().count(count).expect_second(first));
                    warp.request_one(&CONNECT, connect());
                    warp.request_one(&SEND, send(sent).progress(-1));
                    warp.collect(accepting);
                    warp.request_one(&RECV, received(&sent[first.len()..], 9));
                }
            });
        }),
        case("accept/beyond_the_handle_limit", |case| {
            case.warp(|warp| {
                listen(warp);
                warp.request_one(&CONNECT, connect());
                warp.request_one(&ACCEPT, code(-1).socket("listener"));
            });
        })
        .with_limits(|limits| limits.handles_max = 2),
        case("accept/failures", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                let on_listener = || error().socket("listener");
                for request in [
                    error().socket("client"),
                    error().name([1, -2]),
                    on_listener().count(-1),
                    on_listener().count(4).offset(1),
                ] {
                    warp.request_one(&ACCEPT, request);
                }
            });
        }),
        case("accept/a_thousand_wait_and_others_are_served", |case| {
            case.slots(2048);
            case.warp(|warp| {
                warp.request(&LISTEN, ALL, |_| {
                    named("listener").expect_offset(Value::Handle("port"))
                });
                let waiting =
                    [(); 32].map(|()| warp.submit(&ACCEPT, ALL, |_| error().socket("listener")));
                warp.stall(LaneMask::only(31));
                warp.sync(ALL);
                warp.request_one(&WRITE, write("served").path("new"));
                warp.request_one(&READ, read_of(b"served", 0, 9).path("new"));
                warp.request(&NOP, ALL, |_| done());
                waiting.into_iter().for_each(|pending| warp.leave(pending));
            });
            case.expect_file("new", "served");
        })
        .large(),
        case("close/ends_the_waits_on_a_socket", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                let waiting = [(&RECV, "server"), (&RECV, "server"), (&ACCEPT, "listener")].map(
                    |(opcode, name)| warp.submit(opcode, ONE, |_| error().socket(name).count(4)),
                );
                ["server", "listener"]
                    .into_iter()
                    .for_each(|name| warp.request_one(&CLOSE, done().socket(name)));
                waiting.into_iter().for_each(|pending| warp.collect(pending));
                warp.request_one(&RECV, result("", 4).socket("client"));
            });
        }),
        case("hostile/sockets_and_files_are_not_mixed_up", |case| {
            case.file("data", "kept");
            case.warp(|warp| {
                connect_pair(warp);
                warp.request_one(&OPEN, open("data", 1));
                for request in [error().socket("client"), error().handle("client")] {
                    warp.request_one(&READ, request.clone().count(4));
                    warp.request_one(&WRITE, request.clone().payload("lost"));
                    warp.request_one(&CREATE, request);
                }
                warp.request_one(&SEND, error().socket("file").payload("lost"));
                warp.request_one(&RECV, error().socket("file").count(4));
                warp.request_one(&CLOSE, error().socket("file"));
                warp.request_one(&CLOSE, error().handle("client"));
            });
        }),
    ]
}

fn transfers() -> Vec<Case> {
    vec![
        case("send/more_than_the_connection_holds", |case| {
            let content = noise(1, 300_000);
            case.warp(|warp| {
                connect_pair(warp);
                let sending = warp.submit(&SEND, ONE, |_| send(&content).misaligned_by(1));
                warp.request_one(&RECV, received(&content, content.len()).offset(flag::WAIT_ALL));
                warp.collect(sending);
            });
        }),
        case("send/and_closes", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                warp.request_one(&SEND, send("").offset(flag::NO_SIGNAL | flag::MORE));
                warp.request_one(&SEND, send("bye").offset(flag::DONT_WAIT).progress(-1));
                warp.request_one(&SEND, error().socket("client").payload("lost"));
                warp.request_one(&RECV, received("bye", 9).offset(flag::WAIT_ALL));
                warp.request_one(&RECV, received("", 9));
            });
        }),
        case("send/to_a_peer_that_has_reset", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                warp.request_one(&SEND, send("x"));
                // Closing a socket that has unread bytes resets its connection.
                warp.request_one(&RECV, received("x", 1).offset(flag::PEEK));
                warp.request_one(&CLOSE, done().socket("server"));
                warp.request_one(&RECV, error().socket("client").count(4));
                warp.request_one(&SEND, error().socket("client").payload("lost"));
            });
        }),
        case("send/failures", |case| {
            case.heap_bytes(4096);
            case.warp(|warp| {
                connect_pair(warp);
                for request in [
                    error().socket("listener"),
                    error().socket("client").offset(flag::PEEK),
                    error().name([400, -2]).data_at(0),
                ] {
                    warp.request_one(&SEND, request.payload("lost"));
                }
                warp.request_one(&SEND, error().socket("client").count(4).data_at(4093));
            });
        }),
        case("recv/waits_and_takes_what_is_there", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                warp.request_one(&RECV, received("", 0));
                let waiting = warp.submit(&RECV, ONE, |_| received("abc", 3).misaligned_by(1));
                warp.request_one(&SEND, send("abcde"));
                warp.collect(waiting);
                warp.request_one(&RECV, received("de", 100));
            });
        }),
        case("recv/flags", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                warp.request_one(&RECV, error().socket("server").count(4).offset(flag::DONT_WAIT));
                let waiting =
                    warp.submit(&RECV, ONE, |_| received("abcd", 4).offset(flag::WAIT_ALL));
                ["ab", "cdef"].into_iter().for_each(|piece| warp.request_one(&SEND, send(piece)));
                warp.collect(waiting);
                warp.request_one(&RECV, received("ef", 9).offset(flag::PEEK));
                warp.request_one(&RECV, received("ef", 9).offset(flag::DONT_WAIT));
            });
        }),
        case("recv/the_peers_address_goes_to_the_down_heap", |case| {
            let address = [2, 0, 0, 0, 127, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0];
            case.warp(|warp| {
                connect_pair(warp);
                warp.request_one(&SEND, send("xxx"));
                for room in [128, 16, 6] {
                    let request = received("x", 1).room2(room as i32).ignoring(2..4);
                    warp.request_one(&RECV, request.expect_second(&address[..room.min(16)]));
                }
            });
        }),
        case("recv/failures", |case| {
            case.heap_bytes(4096);
            case.warp(|warp| {
                connect_pair(warp);
                let on_server = || error().socket("server");
                for request in [
                    error().socket("listener"),
                    // Upstream's server would answer with the -1 that its client waits on.
                    error().name([400, -2]).data_at(0),
                    on_server().offset(1),
                    on_server().offset(flag::PEEK | flag::WAIT_ALL),
                    on_server().room2(-1),
                    on_server().data_at(4093),
                ] {
                    warp.request_one(&RECV, request.count(4));
                }
            });
        }),
        case("recv/a_reset_behind_bytes_is_no_clean_end", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                warp.request_one(&SEND, write("x").socket("server"));
                warp.request_one(&RECV, result("x", 1).socket("client").offset(flag::PEEK));
                warp.request_one(&SEND, send("part").progress(1));
                warp.request_one(&RECV, received("part", 9).offset(flag::WAIT_ALL));
                warp.request_one(&RECV, error().socket("server").count(9));
            });
        }),
        case("send/closes_although_it_fails", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                warp.request_one(
                    &SEND,
                    error().socket("client").payload("lost").offset(1).progress(1),
                );
                warp.request_one(&RECV, received("", 9));
            });
        }),
        case("recv/left_to_the_shutdown", |case| {
            case.warp(|warp| {
                connect_pair(warp);
                let waiting =
                    warp.submit(&RECV, ONE, |_| error().socket("server").count(4).room2(16));
                warp.leave(waiting);
            });
        }),
    ]
}

pub(super) fn cases() -> Vec<Case> {
    [connections(), transfers()].concat()
}
