//! Models made from declarations, as a user's crate makes them.

use std::future::pending;
use std::path::Path;
use std::sync::atomic::{AtomicU8, Ordering};

use warpcall_models::{Depth, Model, Reason, Rejected};
use warpcall_server::{At, Call, Failure, Quarantine, Request};
use warpcall_wire::Permission;
use warpcall_wire::ports::Message::{Packet as Fields, Stream};
use warpcall_wire::ports::Step::{Choice, Client, Repeat, Server};
use warpcall_wire::ports::{Field, Number, Packet, PortOpcode, Role, Step};
use warpcall_wire::ring::{Data, Piece, RingOpcode, Scalar, TargetKind};
use warpcall_world::OpenMode;

const X: Step = Client(Fields(&[Field::new("x", 0, Role::Value)]));
const Y: Step = Server(Fields(&[Field::new("y", 0, Role::Value)]));

static DOUBLE: PortOpcode = PortOpcode::new("DOUBLE", Number::Fixed(0x9000), &[X, Y]);
static FILL: RingOpcode =
    RingOpcode::new("FILL", 1000).with_offset(Scalar::Value).with_data(Data::Result);

async fn double(mut call: Call) -> Result<(), Quarantine> {
    let packets = call.recv().await?;
    call.send(packets.iter().map(|x| Packet::of(2 * x.word(0)))).await
}

#[track_caller]
fn assert_rejected(model: Model, reason: Reason, words: &str) {
    let rejected: Rejected = model.check().unwrap_err();
    assert!(rejected.reason == reason && rejected.message.contains(words), "{rejected}");
}

#[test]
fn each_lane_sends_its_value_and_is_judged() {
    let model = Model::port_call(&DOUBLE, double).lanes(3).values("x", [1, 20]);
    let right =
        model.clone().expect(|call| assert_eq!(call.got("y"), [2, 40, 2][call.lane() as usize]));
    assert!(right.check().unwrap().executions > 10);
    let wrong = model.expect(|call| assert!(call.got("y") < 40));
    assert_rejected(wrong, Reason::Mismatch, "for lane 1 of warp 0 (x=20), the check panicked at");
}

#[test]
fn a_handler_that_breaks_its_declaration_is_rejected() {
    let twice = async |mut call: Call| call.recv().await.and(call.recv().await).map(drop);
    let words = "receives a packet where its declaration has a packet from the server";
    assert_rejected(Model::port_call(&DOUBLE, twice), Reason::Protocol, words);
    let overfills =
        async |request: Request| request.deliver(&vec![0; request.room().len() + 1]).await;
    assert_rejected(
        Model::ring_request(&FILL, overfills),
        Reason::Protocol,
        "more than the request has room",
    );
}

#[test]
fn a_panic_is_rejected_with_its_line() {
    let in_handler = async |_: Call| panic!("no luck");
    assert_rejected(Model::port_call(&DOUBLE, in_handler), Reason::Panic, "opcodes.rs");
    let in_job = async |request: Request| request.context().blocking(|_| panic!("no luck")).await;
    assert_rejected(Model::ring_request(&FILL, in_job), Reason::Panic, "no luck");
}

#[test]
fn a_hang_is_rejected_however_it_comes_about() {
    let asleep = Model::port_call(&DOUBLE, async |_| pending().await);
    assert_rejected(
        asleep,
        Reason::Hang,
        "the main thread waits for the server's outbox of port 0",
    );
    let busy = async |request: Request| loop {
        request.context().yield_now().await;
    };
    assert_rejected(Model::ring_request(&FILL, busy), Reason::Hang, "still busy");
}

#[test]
fn a_handler_that_blocks_its_thread_does_not_block_the_caller() {
    let blocked = async |_: Request| loop {
        std::thread::park();
    };
    assert_rejected(Model::ring_request(&FILL, blocked), Reason::Hang, "on its own");
}

#[test]
fn the_clients_choices_go_both_ways() {
    const FLAGS: Step =
        Client(Fields(&[Field::new("more", 0, Role::Value), Field::new("reply", 1, Role::Int)]));
    static SUM: PortOpcode = PortOpcode::new(
        "SUM",
        Number::Fixed(0x9001),
        &[Repeat {
            first: &[FLAGS, Choice { on: "reply", set: &[Y], clear: &[] }],
            while_set: "more",
            then: &[],
        }],
    );
    static WAYS: AtomicU8 = AtomicU8::new(0);
    let handler = async |mut call: Call, lanes_heeded: usize| {
        let packets = call.recv().await?;
        let is_set = |word| packets.iter().take(lanes_heeded).any(|packet| packet.word(word) != 0);
        let (more, reply) = (is_set(0), is_set(1));
        // Relaxed: it is read after the model's thread has reported.
        WAYS.fetch_or(1 << (2 * u8::from(more) + u8::from(reply)), Ordering::Relaxed);
        if reply {
            call.send_all(Packet::ZERO).await?;
        }
        if more {
            call.recv().await?;
        }
        Ok(())
    };
    Model::port_call(&SUM, move |call| handler(call, 2)).check().unwrap();
    assert_eq!(WAYS.load(Ordering::Relaxed), 0b1111);
    let first_lane_only = Model::port_call(&SUM, move |call| handler(call, 1));
    assert_rejected(first_lane_only, Reason::Protocol, "where its declaration has");
}

#[test]
fn a_port_handler_reads_the_sample_through_its_handle() {
    static HEAD: PortOpcode = PortOpcode::new(
        "HEAD",
        Number::Fixed(0x9002),
        &[
            Client(Fields(&[Field::new("file", 0, Role::Handle)])),
            Server(Stream("head", Role::Bytes)),
        ],
    );
    let head = async |mut call: Call| {
        let stream =
            call.recv().await.map(|packets| call.context().stream(packets[0].word(0) as u32))?;
        let bytes = stream.unwrap().read(call.context(), At::Offset(0), 3).await.done;
        call.send_stream(&[bytes]).await
    };
    let model = Model::port_call(&HEAD, head).lanes(1).file("sample", "abcdef");
    let explored = model.expect(|call| assert_eq!(call.got_bytes("head"), b"abc")).check();
    explored.unwrap();
}

#[test]
fn a_streamed_result_is_followed() {
    static SPELL: RingOpcode = RingOpcode::new("SPELL", 1001)
        .with_target(TargetKind::Text)
        .with_data(Data::StreamedResult);
    let spell = async |request: Request| {
        request
            .text()
            .into_iter()
            .try_for_each(|letter| request.publish(&Piece::Bytes(vec![letter])))
    };
    let model = Model::ring_request(&SPELL, spell).bytes("name", "ab");
    let explored = model.expect(|request| assert_eq!(request.got_bytes("result"), b"ab")).check();
    explored.unwrap();
}

#[test]
fn two_warps_find_a_lost_update_to_a_file() {
    static BUMP: RingOpcode = RingOpcode::new("BUMP", 1002).needs(Permission::Files);
    async fn bump(request: Request, in_one_job: bool) -> Result<(), Failure> {
        let context = request.context();
        let read = |file: &dyn warpcall_world::File| {
            let mut count = [0];
            file.read_at(&mut count, 0).map(|_| count[0])
        };
        let open =
            |host: &warpcall_world::Host| host.files.open(Path::new("count"), OpenMode::READ_WRITE);
        let earlier = match in_one_job {
            true => None,
            false => Some(context.blocking(move |host| read(&*open(host)?)).await?),
        };
        let write = context.blocking(move |host| {
            let file = open(host)?;
            file.write_at(&[earlier.map_or_else(|| read(&*file), Ok)? + 1], 0)
        });
        Ok(write.await.map(drop)?)
    }
    let model = |in_one_job| {
        let model = Model::ring_request(&BUMP, move |request| bump(request, in_one_job));
        model.warps(2).file("count", "0").expect_file("count", "2")
    };
    assert_rejected(model(false), Reason::Mismatch, r#"the file count is "1", but should be "2""#);
    model(true).check().unwrap();
}

#[test]
fn an_error_is_rejected_unless_it_is_expected() {
    let model = Model::ring_request(&FILL, async |_| Ok(())).value("count", u64::MAX);
    assert_rejected(model.clone(), Reason::Mismatch, "got ERROR");
    model.expect(|request| assert!(!request.succeeded())).check().unwrap();
}

#[test]
fn a_model_that_cannot_run_says_why() {
    static BACKWARDS: PortOpcode = PortOpcode::new("BACKWARDS", Number::Fixed(0x9003), &[Y]);
    static CLASH: RingOpcode = RingOpcode::new("CLASH", 1);
    let model = || Model::port_call(&DOUBLE, double);
    assert_rejected(model().value("z", 1), Reason::Setup, r#"sends no value `z`, only ["x"]"#);
    assert_rejected(model().values("x", []), Reason::Setup, "empty");
    assert_rejected(model().warps(3), Reason::Setup, "not 3 of 2");
    assert_rejected(model().lanes(0), Reason::Setup, "not 1 of 0");
    assert_rejected(model().file("../out", ""), Reason::Setup, "not inside");
    assert_rejected(model().executions_max(5), Reason::TooLarge, "more than 5");
    assert_rejected(Model::port_call(&BACKWARDS, double), Reason::Setup, "starts with");
    assert_rejected(
        Model::ring_request(&CLASH, async |_| Ok(())),
        Reason::Setup,
        "both have the number",
    );
    let huge = Model::ring_request(&FILL, async |_| Ok(())).value("count", 1 << 40);
    assert_rejected(huge, Reason::Setup, "over 4096 bytes");
}

#[test]
fn a_handler_reaches_no_command_library_or_socket() {
    let reach = async |request: Request| {
        let host = request.context().host();
        let errors = [
            host.programs.spawn("true".as_ref(), Path::new("."), None).err(),
            host.programs.load(Path::new("libm.so.6")).err(),
            host.network.listen(([127, 0, 0, 1], 0).into()).err(),
        ];
        request.deliver(&errors.map(|error| error.is_some().into())).await
    };
    let model = Model::ring_request(&FILL, reach).depth(Depth::preemptions(0));
    model.expect(|request| assert_eq!(request.got_bytes("result"), [1, 1, 1])).check().unwrap();
}

#[test]
fn a_fixed_result_gets_its_room() {
    static ID: RingOpcode = RingOpcode::new("ID", 1010).with_data(Data::Fixed(16));
    Model::ring_request(&ID, async |request: Request| request.deliver(&[7; 16]).await)
        .expect(|request| assert_eq!(request.got_bytes("result"), [7; 16]))
        .check()
        .unwrap();
}

#[test]
fn the_requests_of_a_warps_lanes_overlap() {
    static MEET: RingOpcode = RingOpcode::new("MEET", 1011);
    // Relaxed: a model's threads are one OS thread, and the result is read after it has reported.
    static INSIDE: AtomicU8 = AtomicU8::new(0);
    static MOST: AtomicU8 = AtomicU8::new(0);
    let handler = async |request: Request| {
        MOST.fetch_max(INSIDE.fetch_add(1, Ordering::Relaxed) + 1, Ordering::Relaxed);
        request.context().yield_now().await;
        INSIDE.fetch_sub(1, Ordering::Relaxed);
        Ok(())
    };
    Model::ring_request(&MEET, handler).lanes(2).depth(Depth::preemptions(1)).check().unwrap();
    assert_eq!(MOST.load(Ordering::Relaxed), 2);
}
