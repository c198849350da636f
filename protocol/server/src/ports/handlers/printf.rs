//! printf: fetching what a format needs from the device, and writing each lane's text whole.

use warpcall_wire::ports::Packet;
use warpcall_wire::ports::opcodes::{self, tag};
use warpcall_wire::ports::printf::{Format, Packing, TooLong};

use super::{FAILED, canonical, destinations, lookup};
use crate::stream::Turn;
use crate::{Awaiting, Builder, Call, Context, Quarantine};

/// Texts up to this long are made on the driver, and written together.
const SHORT_TEXT_BYTES_MAX: usize = 64 << 10;
/// A longer format is rendered on a worker, and before parsing it the driver looks at other ports.
const SHORT_FORMAT_BYTES_MAX: usize = 4096;

pub(super) fn add(builder: Builder) -> Builder {
    [
        (&opcodes::PRINTF_TO_STDOUT, Some(tag::STDOUT), Packing::Aligned),
        (&opcodes::PRINTF_TO_STDERR, Some(tag::STDERR), Packing::Aligned),
        (&opcodes::PRINTF_TO_STREAM, None, Packing::Aligned),
        (&opcodes::PRINTF_TO_STDOUT_PACKED, Some(tag::STDOUT), Packing::Packed),
        (&opcodes::PRINTF_TO_STDERR_PACKED, Some(tag::STDERR), Packing::Packed),
        (&opcodes::PRINTF_TO_STREAM_PACKED, None, Packing::Packed),
    ]
    .into_iter()
    .fold(builder, |builder, (opcode, standard, packing)| {
        builder.port_opcode(opcode, move |call| printf(call, standard, packing))
    })
}

/// What one lane wants printed.
struct Print {
    handle: u64,
    packing: Packing,
    /// `None` if it is over the limit.
    format: Option<Vec<u8>>,
    arguments: Vec<u8>,
    strings: Vec<Vec<u8>>,
}

impl Print {
    async fn format(&self, context: &Context) -> Format<'_> {
        let text = self.format.as_deref().unwrap_or_default();
        if text.len() > SHORT_FORMAT_BYTES_MAX {
            context.yield_now().await;
        }
        Format::new(text, self.packing)
    }

    fn render(&self, bytes_max: usize) -> Result<Vec<u8>, TooLong> {
        let format = Format::new(self.format.as_ref().ok_or(TooLong)?, self.packing);
        format.render(&self.arguments, &self.strings, bytes_max)
    }
}

async fn receive(
    call: &mut Call,
    standard: Option<u64>,
    packing: Packing,
) -> Result<Vec<Print>, Quarantine> {
    let (context, handles) = (call.context().clone(), destinations(call, standard).await?);
    let (mut prints, mut sizes, mut addresses) = (Vec::new(), Vec::new(), Vec::new());
    for (handle, format) in handles.into_iter().zip(call.recv_stream().await?) {
        let format = Some(format)
            .filter(|text| text.len().saturating_sub(1) <= context.limits().text_bytes_max);
        let print = Print { handle, packing, format, arguments: Vec::new(), strings: Vec::new() };
        sizes.push(Packet::of(print.format(&context).await.argument_bytes() as u64));
        prints.push(print);
    }
    call.send(sizes).await?;
    // A client from before release 19 sends as many bytes as it likes.
    for (print, arguments) in prints.iter_mut().zip(call.recv_stream().await?) {
        print.arguments = arguments;
        addresses.push(
            print.format(&context).await.string_addresses(&print.arguments).collect::<Vec<_>>(),
        );
    }
    for round in 0..addresses.iter().map(Vec::len).max().unwrap_or(0) {
        let asks =
            addresses.iter().map(|lane| Packet::ZERO.with_word(1, *lane.get(round).unwrap_or(&0)));
        call.send(asks).await?;
        for ((print, string), lane) in
            prints.iter_mut().zip(call.recv_stream().await?).zip(&addresses)
        {
            // A lane that was asked for nothing sends a filler.
            print.strings.extend((round < lane.len()).then_some(string));
        }
    }
    Ok(prints)
}

/// Writes `texts` in one go, and gives each its length, or -1 if it did not all land.
async fn flush(turn: &Turn, texts: &mut Vec<Vec<u8>>, results: &mut Vec<u64>) {
    let (written, mut end) = (turn.write(texts.concat()).await, 0);
    for text in texts.drain(..) {
        end += text.len();
        results.push(if end <= written.done { text.len() as u64 } else { FAILED });
    }
}

async fn print_long(context: &Context, turn: &Turn, print: Print) -> Option<u64> {
    let _room = context.see_through(Awaiting::Turn, context.shared().long_texts.reserve(1)).await;
    let bytes_max = context.limits().printf_bytes_max;
    let text = context.blocking(move |_| print.render(bytes_max)).await.ok()?;
    Some(turn.write(text).await.whole().ok()? as u64)
}

async fn printf(mut call: Call, standard: Option<u64>, packing: Packing) -> Result<(), Quarantine> {
    let mut prints = receive(&mut call, standard, packing).await?.into_iter().peekable();
    let (context, mut results) = (call.context(), Vec::new());
    let short = SHORT_TEXT_BYTES_MAX.min(context.limits().printf_bytes_max);
    while let Some(handle) = prints.peek().map(|print| print.handle) {
        // The turn comes first, so that calls which wait for a stream hold no text.
        let turn = async { lookup(context, handle)?.turn(context).await.ok() };
        let Some(turn) = turn.await else {
            results.extend(prints.next().map(|_| FAILED));
            continue;
        };
        let mut texts = Vec::new();
        while let Some(print) = prints.next_if(|print| canonical(print.handle) == canonical(handle))
        {
            let is_short =
                print.format.as_ref().is_some_and(|text| text.len() <= SHORT_FORMAT_BYTES_MAX);
            let text = is_short.then(|| print.render(short).ok()).flatten();
            if text.is_none() || texts.iter().map(Vec::len).sum::<usize>() > SHORT_TEXT_BYTES_MAX {
                flush(&turn, &mut texts, &mut results).await;
            }
            match text {
                Some(text) => texts.push(text),
                None => results.push(print_long(context, &turn, print).await.unwrap_or(FAILED)),
            }
        }
        flush(&turn, &mut texts, &mut results).await;
    }
    call.send(results.into_iter().map(Packet::of)).await
}
