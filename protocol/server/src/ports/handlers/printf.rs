//! printf: fetching what a format needs from the device, and writing each lane's text whole.

use warpcall_wire::ports::opcodes::{self, tag};
use warpcall_wire::ports::printf::{Format, Inline, Packing, TooLong};
use warpcall_wire::ports::{Packet, Release};

use super::{FAILED, canonical, destinations, lookup};
use crate::stream::{BATCHED_BYTES_MAX, Turn};
use crate::{Awaiting, Builder, Call, Context, Quarantine};

/// Texts up to this long are made on the driver, and written together.
const SHORT_TEXT_BYTES_MAX: usize = BATCHED_BYTES_MAX;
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
    .port_opcode(&opcodes::PRINTF_INLINE, printf_inline)
}

/// What one lane wants printed.
trait Printable: Send + 'static {
    fn handle(&self) -> u64;
    /// A format of more than `format_bytes_max` is too long as well.
    fn render(&self, format_bytes_max: usize, bytes_max: usize) -> Result<Vec<u8>, TooLong>;
}

/// One that came as a single record.
struct Record {
    release: Release,
    /// Empty if its format is over the limit.
    bytes: Vec<u8>,
}

impl Printable for Record {
    fn handle(&self) -> u64 {
        self.bytes.first_chunk().map_or(0, |&handle| u32::from_le_bytes(handle).into())
    }

    fn render(&self, format_bytes_max: usize, bytes_max: usize) -> Result<Vec<u8>, TooLong> {
        let inline = Inline::decode(&self.bytes).filter(|it| it.format.len() <= format_bytes_max);
        inline.ok_or(TooLong)?.render(self.release, bytes_max)
    }
}

/// One whose parts were asked for in turn.
struct Print {
    handle: u64,
    packing: Packing,
    release: Release,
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
}

impl Printable for Print {
    fn handle(&self) -> u64 {
        self.handle
    }

    fn render(&self, format_bytes_max: usize, bytes_max: usize) -> Result<Vec<u8>, TooLong> {
        let text = self.format.as_ref().filter(|it| it.len() <= format_bytes_max);
        let format = Format::new(text.ok_or(TooLong)?, self.packing);
        format.of_release(self.release).render(&self.arguments, &self.strings, bytes_max)
    }
}

async fn receive(
    call: &mut Call,
    standard: Option<u64>,
    packing: Packing,
) -> Result<Vec<Print>, Quarantine> {
    let (context, handles) = (call.context().clone(), destinations(call, standard).await?);
    let (mut prints, mut sizes, mut addresses) = (Vec::new(), Vec::new(), Vec::new());
    let release = call.port.borrow().release();
    for (handle, format) in handles.into_iter().zip(call.recv_stream().await?) {
        let format = Some(format)
            .filter(|text| text.len().saturating_sub(1) <= context.limits().text_bytes_max);
        let print =
            Print { handle, packing, release, format, arguments: Vec::new(), strings: Vec::new() };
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

/// Each text's length, or -1 if it did not all land among the first `written` bytes.
fn results_of(texts: &[Vec<u8>], written: usize) -> impl Iterator<Item = u64> {
    texts.iter().scan(0, move |end, text| {
        *end += text.len();
        Some(if *end <= written { text.len() as u64 } else { FAILED })
    })
}

async fn print_long(context: &Context, turn: &Turn, print: impl Printable) -> Option<u64> {
    let _room = context.see_through(Awaiting::Turn, context.shared().long_texts.reserve(1)).await;
    let bytes_max = context.limits().printf_bytes_max;
    let text = context.blocking(move |_| print.render(usize::MAX, bytes_max)).await.ok()?;
    Some(turn.write(text).await.whole().ok()? as u64)
}

/// The texts of the first of `prints`, for as long as they are short together.
fn short_texts(context: &Context, prints: &[impl Printable]) -> Vec<Vec<u8>> {
    let (mut room, mut texts) = (SHORT_TEXT_BYTES_MAX, Vec::with_capacity(prints.len()));
    texts.extend(prints.iter().map_while(|print| {
        let bytes_max = room.min(context.limits().printf_bytes_max);
        let text = print.render(SHORT_FORMAT_BYTES_MAX, bytes_max).ok()?;
        room -= text.len();
        Some(text)
    }));
    texts
}

/// Prints lanes that name one stream, with nothing else between their texts.
async fn print_run(context: &Context, mut prints: Vec<impl Printable>) -> Option<Vec<u64>> {
    let stream = lookup(context, prints[0].handle())?;
    let mut texts = short_texts(context, &prints);
    if texts.len() == prints.len() {
        let written = stream.write_in_company(context, texts.concat()).await;
        return Some(results_of(&texts, written).collect());
    }
    // The turn comes first, so that calls which wait for a stream hold no long text.
    let (turn, mut results) = (stream.turn(context).await.ok()?, Vec::new());
    while !prints.is_empty() {
        if texts.is_empty() {
            results.push(print_long(context, &turn, prints.remove(0)).await.unwrap_or(FAILED));
        } else {
            results.extend(results_of(&texts, turn.write(texts.concat()).await.done));
            prints.drain(..texts.len());
        }
        texts = short_texts(context, &prints);
    }
    Some(results)
}

async fn print_all(mut call: Call, mut prints: Vec<impl Printable>) -> Result<(), Quarantine> {
    let mut results = Vec::with_capacity(prints.len());
    while let Some(handle) = prints.first().map(|print| canonical(print.handle())) {
        let count = prints.iter().take_while(|print| canonical(print.handle()) == handle).count();
        let later = prints.split_off(count);
        let printed = print_run(call.context(), std::mem::replace(&mut prints, later)).await;
        results.extend(printed.unwrap_or_else(|| vec![FAILED; count]));
    }
    call.send(results.into_iter().map(Packet::of)).await
}

async fn printf(mut call: Call, standard: Option<u64>, packing: Packing) -> Result<(), Quarantine> {
    let prints = receive(&mut call, standard, packing).await?;
    print_all(call, prints).await
}

async fn printf_inline(mut call: Call) -> Result<(), Quarantine> {
    let (release, limit) = (call.port.borrow().release(), call.context().limits().text_bytes_max);
    let record = |bytes: Vec<u8>| {
        let fits = bytes.len() <= limit
            || Inline::decode(&bytes).is_some_and(|inline| inline.format.len() <= limit);
        Record { release, bytes: if fits { bytes } else { Vec::new() } }
    };
    let records = call.recv_stream().await?.into_iter().map(record).collect();
    print_all(call, records).await
}
