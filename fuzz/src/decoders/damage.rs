//! Small changes to a sound reply, which get further into a decoder than random bytes do.

use arbitrary::Arbitrary;

use super::judge::Reply;

#[derive(Arbitrary)]
enum Change {
    Set { at: u16, byte: u8 },
    SetNearEnd { back: u8, byte: u8 },
    Insert { at: u16, byte: u8 },
    Remove { at: u16 },
    Truncate { at: u16 },
    Count { by: i8 },
}

#[derive(Arbitrary)]
pub struct Damage(Vec<Change>);

impl Damage {
    pub fn done_to(&self, mut reply: Reply) -> Reply {
        for change in &self.0 {
            let (bytes, length) = (&mut reply.bytes, reply.count);
            let Some(last) = bytes.len().checked_sub(1) else { break };
            let place = |at: u16| usize::from(at) % (last + 1);
            match *change {
                Change::Set { at, byte } => bytes[place(at)] = byte,
                Change::SetNearEnd { back, byte } => bytes[last - place(back.into())] = byte,
                Change::Insert { at, byte } => bytes.insert(place(at) + 1, byte),
                Change::Remove { at } => _ = bytes.remove(place(at)),
                Change::Truncate { at } => bytes.truncate(place(at)),
                Change::Count { by } => reply.count = length.saturating_add_signed(by.into()),
            }
        }
        reply
    }
}
