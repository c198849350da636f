//! Whatever is written into a queue pair's memory, and whenever, nothing panics, no unregistered byte
//! changes, and the NIC goes on serving other queue pairs.

use std::sync::Arc;

use arbitrary::Arbitrary;
use warpcall_sim::{SimThreads, Simulation};
use warpcall_streams::{Executor, Message, Nic, QueueOptions, Receive, Status};
use warpcall_world::{MemoryKind, Place};

const STEPS_MAX: usize = 200;

#[derive(Arbitrary)]
enum Step {
    Send(u8),
    Receive(u8),
    Poll(bool),
    Scribble { word: u8, value: Value },
}

#[derive(Arbitrary)]
enum Value {
    Any(u32),
    /// As the doorbell and the records hold one.
    Count(u8),
    /// The low half of an address in or near the buffers.
    Address {
        is_unregistered: bool,
        offset: i8,
    },
}

fn drive(steps: &[Step]) {
    let (device, cpu) = (warpcall_sim::device(), Executor::cpu(Arc::new(SimThreads)));
    let [buffer, secret] =
        [(); 2].map(|()| Place::new(device.allocate(MemoryKind::Device, 64).unwrap()));
    buffer.write(&[0xff; 64]).unwrap();
    let nic = Nic::start(device, Arc::new(SimThreads)).unwrap();
    nic.register(&buffer).unwrap();
    let [victim, bystander] =
        [(); 2].map(|()| nic.loopback(QueueOptions::default().depth(2)).unwrap());
    for step in steps.iter().take(STEPS_MAX) {
        match *step {
            Step::Send(length) => {
                _ = cpu.send(&victim, &[Message::new(0, buffer.clone(), length.into())])
            }
            Step::Receive(length) => {
                _ = victim.post_receives(&[Receive::new(0, buffer.clone(), length.into())])
            }
            Step::Poll(true) => _ = victim.send_completions().poll(),
            Step::Poll(false) => _ = victim.receive_completions().poll(),
            Step::Scribble { word, ref value } => {
                let value = match *value {
                    Value::Any(value) => value,
                    Value::Count(count) => u32::from(count % 8).swap_bytes(),
                    Value::Address { is_unregistered, offset } => {
                        let near = if is_unregistered { &secret } else { &buffer };
                        (near.address() as u32).wrapping_add_signed(offset.into())
                    }
                };
                let at = 4 * usize::from(word) % victim.memory().allocation().size();
                victim.memory().plus(at).write(&value.to_le_bytes()).unwrap();
            }
        }
    }
    bystander.post_receives(&[Receive::new(0, buffer.clone(), 8)]).unwrap();
    cpu.send(&bystander, &[Message::inline(0, b"unharmed")]).unwrap();
    cpu.wait(bystander.send_completions()).unwrap();
    assert_eq!(bystander.send_completions().poll().map(|it| it.status), Some(Status::Success));
    drop((victim, bystander, nic));
    let mut bytes = [1; 64];
    secret.read(&mut bytes).unwrap();
    assert_eq!(bytes, [0; 64]);
}

pub(super) fn check(input: &[u8]) {
    let (seed, steps): (u8, Vec<Step>) = crate::structured(input);
    super::simulate(Simulation::seeded(seed.into()).tolerating_races(), move || drive(&steps));
}
