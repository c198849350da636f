//! Requests as `tracing` events, decoded by their declarations. What a device wrote is escaped.

use std::fmt::{self, Display};
use std::panic::Location;

use tracing::Level;
use tracing::level_filters::LevelFilter;
use warpcall_wire::ports::{Field, Packet, Role};
use warpcall_wire::ring::{Data, Data2, Record, Reply, RingOpcode, Scalar};
use warpcall_world::LaneMask;

use crate::{Context, Place};

const SHOWN_BYTES_MAX: usize = 80;

pub(crate) type Narrator = Box<dyn Fn(fmt::Arguments) + Send + Sync>;
/// A line of a handler.
pub(crate) type Site = &'static Location<'static>;

impl Context {
    fn narrate(&self, line: fmt::Arguments) {
        if let Some(narrator) = &self.shared().settings.narrator {
            narrator(line);
        }
    }

    fn with_tracer(&self, emit: impl FnOnce()) {
        match &self.shared().settings.tracer {
            Some(tracer) => tracing::dispatcher::with_default(tracer, emit),
            None => emit(),
        }
    }

    /// Whether anybody may listen. It is far cheaper than putting an event together.
    #[inline]
    pub(crate) fn is_traced(&self) -> bool {
        let settings = &self.shared().settings;
        settings.narrator.is_some()
            || settings.tracer.is_some()
            || LevelFilter::current() >= Level::INFO
    }

    /// `text` is not formatted unless somebody listens.
    pub(crate) fn trace(&self, place: Place, opcode: &str, text: impl Display) {
        self.with_tracer(|| tracing::info!(target: "warpcall", "{place}: {opcode} {text}"));
        self.narrate(format_args!("{place}: {opcode} {text}"));
    }

    /// One line for the lowest lane, and at the debug level one for each of the others.
    pub(crate) fn trace_lanes<T: Display>(
        &self,
        place: Place,
        opcode: &str,
        (lanes, site): (LaneMask, Site),
        text: impl Fn(usize) -> T,
    ) {
        let (leader, file, line) = (lanes.leader(), site.file(), site.line());
        self.narrate(format_args!("{place}: {opcode} lane {leader} {} ({file}:{line})", text(0)));
        self.with_tracer(|| {
            tracing::info!(target: "warpcall", "{place}: {opcode} lane {leader} {}", text(0));
            if tracing::enabled!(target: "warpcall", Level::DEBUG) {
                for (rank, lane) in lanes.lanes().enumerate().skip(1) {
                    tracing::debug!(target: "warpcall", "{place}: {opcode} lane {lane} {}", text(rank));
                }
            }
        });
    }
}

pub(crate) fn bytes(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| match bytes.split_at_checked(SHOWN_BYTES_MAX) {
        Some((shown, [_, ..])) => {
            write!(f, "\"{}\"... ({} bytes)", shown.escape_ascii(), bytes.len())
        }
        _ => write!(f, "\"{}\"", bytes.escape_ascii()),
    })
}

pub(crate) fn packet(fields: &[Field], packet: &Packet) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_str("{")?;
        for (index, field) in fields.iter().enumerate() {
            write!(f, "{}{}=", if index > 0 { " " } else { "" }, field.name)?;
            let word = packet.word(field.word);
            match field.role {
                Role::Int => write!(f, "{}", word as i32),
                Role::Address | Role::NewAddress | Role::Pointer => write!(f, "{word:#x}"),
                Role::Text => {
                    let text = packet.0[8 * field.word..].split(|&byte| byte == 0).next();
                    bytes(text.unwrap_or_default()).fmt(f)
                }
                _ => write!(f, "{}", word.cast_signed()),
            }?;
        }
        f.write_str("}")
    })
}

/// The fields that `opcode` reads, apart from its target.
pub(crate) fn request(opcode: &RingOpcode, request: &Record) -> impl Display {
    fmt::from_fn(move |f| {
        for (name, role, value) in
            [("offset", opcode.offset, request.offset), ("count", opcode.count, request.count)]
        {
            match role {
                Scalar::Unused | Scalar::Output => {}
                Scalar::Address => write!(f, " {name}={value:#x}")?,
                _ => write!(f, " {name}={value}")?,
            }
        }
        if opcode.data == Data::StreamedResult && request.compression != 0 {
            write!(f, " compression={:#x}", request.compression)?;
        }
        Ok(())
    })
}

/// The fields that `opcode` writes.
pub(crate) fn answer(opcode: &RingOpcode, answer: &Record) -> impl Display {
    fmt::from_fn(move |f| {
        answer.status.fmt(f)?;
        match opcode.reply {
            Reply::Code => write!(f, " code={}", answer.data[0])?,
            Reply::Socket => write!(f, " socket={}", answer.data[0])?,
            Reply::Range if opcode.data != Data::None => {
                write!(f, " bytes={}", answer.data_length().max(0))?
            }
            _ => {}
        }
        if opcode.data2 != Data2::None {
            write!(f, " bytes2={}", answer.data2[1].wrapping_sub(answer.data2[0]))?;
        }
        let scalars =
            [("offset", opcode.offset, answer.offset), ("count", opcode.count, answer.count)];
        let mut outputs = scalars.into_iter().filter(|(_, role, _)| role.is_output());
        outputs.try_for_each(|(name, _, value)| write!(f, " {name}={value}"))
    })
}
