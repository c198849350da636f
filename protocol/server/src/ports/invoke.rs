//! The server's half of LLVM 23's typed dispatch.

use warpcall_wire::ports::dispatch::{Argument, Function, Plain, fixed_size_packets};
use warpcall_wire::ports::{Packet, PortOpcode};

use crate::{Call, Quarantine};

/// A pointee's address is its place in the call's table, counted from 1, times this. No type is
/// aligned to more, and no address of the host reaches the device.
const ADDRESS_STRIDE: u64 = 1 << 32;

/// What one lane sends.
#[derive(Clone, Default)]
struct Sent {
    pointees: Vec<Vec<u8>>,
    arguments: Vec<u8>,
}

/// What one lane gets.
struct Answer {
    pointees: Vec<Vec<u8>>,
    result: Vec<Packet>,
    problem: Option<String>,
}

fn answer<A: Argument, R: Plain>(sent: Sent, body: &impl Fn(A::Lent<'_>) -> R) -> Answer {
    let (mut pointees, mut result) = (Vec::new(), vec![0; size_of::<R>()]);
    let count = sent.pointees.len();
    let unpacked = A::unpack(&mut &sent.arguments[..], &mut sent.pointees.into_iter());
    let problem = unpacked.map(|mut arguments| {
        body(arguments.lend()).encode(&mut result);
        arguments.give_back(&mut pointees);
    });
    pointees.resize(count, Vec::new());
    Answer { pointees, result: fixed_size_packets(&result), problem: problem.err() }
}

impl Call {
    /// Serves the whole of a call to `function`. `body` runs on a worker, once for each lane in
    /// ascending order. A lane whose pointees do not fit their types gets a result of zeros instead,
    /// and raises [`Event::Misuse`](crate::Event::Misuse).
    pub async fn invoke<A: Argument, R: Plain>(
        mut self,
        function: &Function<A, R>,
        body: impl Fn(A::Lent<'_>) -> R + Send + 'static,
    ) -> Result<(), Quarantine> {
        let lanes = self.recv_arguments(function.pointees(), function.argument_packets()).await?;
        let work = move |_: &_| lanes.into_iter().map(|sent| answer::<A, R>(sent, &body)).collect();
        let answers: Vec<Answer> = self.context().blocking(work).await;
        if let Some(problem) = answers.iter().find_map(|answer| answer.problem.as_ref()) {
            self.report_misuse(format!("was not called, because {problem}"));
        }
        for index in 0..function.pointees() {
            let streams: Vec<_> = answers.iter().map(|answer| &answer.pointees[index]).collect();
            self.send_stream(&streams).await?;
        }
        for index in 0..answers[0].result.len() {
            self.send(answers.iter().map(|answer| answer.result[index])).await?;
        }
        Ok(())
    }

    async fn recv_arguments(
        &mut self,
        pointees: usize,
        packets: usize,
    ) -> Result<Vec<Sent>, Quarantine> {
        let mut lanes = vec![Sent::default(); self.lanes().count() as usize];
        for place in 1..=pointees as u64 {
            let streams = self.recv_stream().await?;
            let address =
                |bytes: &Vec<u8>| if bytes.is_empty() { 0 } else { place * ADDRESS_STRIDE };
            self.send(streams.iter().map(address).map(Packet::of)).await?;
            lanes.iter_mut().zip(streams).for_each(|(lane, bytes)| lane.pointees.push(bytes));
        }
        for _ in 0..packets {
            for (lane, packet) in lanes.iter_mut().zip(self.recv().await?) {
                lane.arguments.extend(packet.0);
            }
        }
        Ok(lanes)
    }
}

impl crate::Builder {
    /// Adds a function for LLVM 23's `rpc::dispatch`, served as [`Call::invoke`] does.
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use warpcall_server::Server;
    /// # use warpcall_world::{Host, OsThreads};
    /// use warpcall_wire::ports::dispatch::{Function, Pointer};
    ///
    /// // float scale(float *values, float by);
    /// static SCALE: Function<(Pointer<f32>, f32), f32> = Function::new("SCALE", 0x9000);
    ///
    /// # let builder = Server::builder(Host::os(".")?, Arc::new(OsThreads));
    /// let builder = builder.function(&SCALE, |(values, by)| {
    ///     values.iter_mut().for_each(|value| *value *= by);
    ///     values.iter().sum()
    /// });
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn function<A: Argument, R: Plain>(
        self,
        function: &'static Function<A, R>,
        body: impl Fn(A::Lent<'_>) -> R + Clone + Send + Sync + 'static,
    ) -> Self {
        let opcode: &PortOpcode = function;
        self.port_opcode(opcode, move |call| call.invoke(function, body.clone()))
    }
}
