//! The simulated host: its time, its network against the real one, and its faults.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::block_on;
use warpcall_sim::{FaultMix, SimHost, SimThreads, Simulation, sleep};
use warpcall_world::{
    CapturedStreams, Connection, Direction, Fault, Host, OpenMode, Output, Threads,
};

fn simulated<T: 'static>(seed: u64, mix: FaultMix, main: impl FnOnce(SimHost) -> T + 'static) -> T {
    let folder = tempfile::tempdir().unwrap();
    let real = Host::os(&folder).unwrap().with_streams(Arc::new(CapturedStreams::default()));
    let report = Simulation::seeded(seed).run(move || main(SimHost::new(real, mix)));
    report.value.unwrap_or_else(|| panic!("{:?}", report.finding))
}

#[test]
fn sleepers_wake_in_order_and_a_year_takes_no_time() {
    for seed in 0..20 {
        let (order, elapsed) = simulated(seed, FaultMix::None, |host| {
            let order = Arc::new(Mutex::new(Vec::new()));
            let sleepers = [365, 1, 30].map(|days| {
                let order = order.clone();
                let nap = move || {
                    sleep(Duration::from_hours(24 * days));
                    order.lock().unwrap().push(days);
                };
                SimThreads.spawn("sleeper", Box::new(nap)).unwrap()
            });
            sleepers.into_iter().for_each(|join| join());
            (order.lock().unwrap().clone(), host.host().clock.monotonic())
        });
        assert_eq!((order, elapsed.as_secs()), (vec![1, 30, 365], 365 * 24 * 3600));
    }
}

fn pair(host: &Host) -> std::io::Result<[Box<dyn Connection>; 2]> {
    let listener = host.network.listen((Ipv4Addr::LOCALHOST, 0).into())?;
    let client =
        block_on(host.network.connect(SocketAddr::from((Ipv4Addr::LOCALHOST, listener.port()))))?;
    block_on(listener.ready());
    Ok([client, listener.accept()?])
}

/// Every wait here is for something that has happened already, so none blocks the simulator.
fn story(host: &Host) -> Vec<Result<usize, ErrorKind>> {
    let mut buffer = [0; 8];
    let mut read = |end: &dyn Connection| {
        block_on(end.ready(Direction::Read));
        end.read(&mut buffer)
    };
    let [client, server] = pair(host).unwrap();
    let mut story = vec![
        server.read(&mut [0]),
        client.write(b"0123456789"),
        read(&*server),
        server.peek(&mut [0; 8]),
    ];
    drop(client);
    story.extend([read(&*server), read(&*server), server.write(b"late")]);

    let [client, server] = pair(host).unwrap();
    story.push(client.write(b"unread"));
    block_on(server.ready(Direction::Read));
    drop(server);
    story.extend([read(&*client), read(&*client), client.write(b"late")]);
    story.into_iter().map(|outcome| outcome.map_err(|error| error.kind())).collect()
}

#[test]
fn the_network_does_what_the_real_loopback_does() {
    let real = story(&Host::os(env!("CARGO_TARGET_TMPDIR")).unwrap());
    assert!(real.contains(&Err(ErrorKind::ConnectionReset)), "{real:?}");
    assert_eq!(simulated(0, FaultMix::None, |host| story(&host.host())), real);
}

fn faults_of(seed: u64, mix: FaultMix) -> Vec<Fault> {
    simulated(seed, mix, |simulated| {
        let host = simulated.host();
        let round = || {
            if let Ok(file) = host.files.open("file".as_ref(), OpenMode::WRITE) {
                _ = (file.write_at(b"text", 0), file.append(b"text", 0));
            }
            _ = host.streams.write_output(Output::Stdout, b"text");
            _ = pair(&host);
        };
        (0..600).for_each(|_| round());
        let faults = simulated.faults();
        (0..50).for_each(|_| round());
        assert_eq!(
            (&simulated.faults(), simulated.open_objects()),
            (&faults, 0),
            "the faults stop"
        );
        faults
    })
}

#[test]
fn the_seed_picks_among_all_the_faults_of_a_mix() {
    let kinds = |mix| (0..30).flat_map(|seed| faults_of(seed, mix)).collect::<BTreeSet<_>>();
    let hidden = [Fault::Slow, Fault::Short, Fault::Interrupted, Fault::Busy];
    let visible = [Fault::TornAppend, Fault::Io, Fault::NoSpace, Fault::TooManyFiles, Fault::Reset];
    assert_eq!(faults_of(1, FaultMix::None), []);
    assert_eq!(kinds(FaultMix::Hidden), hidden.into());
    assert_eq!(kinds(FaultMix::All), hidden.into_iter().chain(visible).collect());
    assert_eq!(faults_of(7, FaultMix::All), faults_of(7, FaultMix::All));
}
