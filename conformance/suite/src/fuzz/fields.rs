//! What an opcode's declaration says about the values that its client sends.

use warpcall_wire::ports::{Message, Role, Step};
use warpcall_wire::ring::{Data, Data2, Reply, RingOpcode, Scalar, TargetKind};

use crate::Declaration;

/// Something that one request makes and later ones name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Resource {
    File,
    Socket,
    Address,
}

/// What to draw for a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Number,
    Length,
    Flag,
    Misalignment,
    Compression,
    Bytes,
    Text,
    Path,
    Names(Resource),
}

impl Shape {
    pub(super) fn takes_bytes(self) -> bool {
        matches!(self, Self::Bytes | Self::Text | Self::Path)
    }
}

#[derive(Clone, Copy)]
pub(super) struct ClientField {
    pub(super) name: &'static str,
    pub(super) shape: Shape,
    /// It lies in a repetition, so it may be sent several times.
    pub(super) repeats: bool,
    /// It is one of the ways to name a ring request's target, of which a request uses one.
    pub(super) is_target: bool,
}

/// Tells `visit` of each field and stream: its name, its role, whether the client sends it, and
/// whether it repeats.
fn walk(steps: &[Step], repeats: bool, visit: &mut impl FnMut(&'static str, Role, bool, bool)) {
    for step in steps {
        match *step {
            Step::Client(message) | Step::Server(message) => {
                let is_clients = matches!(step, Step::Client(_));
                match message {
                    Message::Stream(name, role) => visit(name, role, is_clients, repeats),
                    Message::Packet(fields) => {
                        fields
                            .iter()
                            .for_each(|field| visit(field.name, field.role, is_clients, repeats));
                    }
                }
            }
            Step::Choice { set, clear, .. } => {
                [set, clear].iter().for_each(|steps| walk(steps, repeats, visit))
            }
            Step::Repeat { first, then, .. } => {
                [first, then].iter().for_each(|steps| walk(steps, true, visit))
            }
            _ => {}
        }
    }
}

fn shape_of(role: Role) -> Shape {
    match role {
        Role::Length => Shape::Length,
        Role::Handle => Shape::Names(Resource::File),
        Role::Address => Shape::Names(Resource::Address),
        Role::Path => Shape::Path,
        Role::Bytes => Shape::Bytes,
        Role::Text | Role::String | Role::Pointee => Shape::Text,
        _ => Shape::Number,
    }
}

fn ring_fields(opcode: &RingOpcode) -> Vec<ClientField> {
    const PATH: (&str, Shape) = ("path", Shape::Path);
    const HANDLE: (&str, Shape) = ("handle", Shape::Names(Resource::File));
    const SOCKET: (&str, Shape) = ("socket", Shape::Names(Resource::Socket));
    let targets: &[_] = match opcode.target {
        TargetKind::Path => &[PATH],
        TargetKind::Handle => &[HANDLE],
        TargetKind::PathOrHandle => &[PATH, HANDLE],
        TargetKind::Socket => &[SOCKET],
        TargetKind::HandleOrSocket => &[HANDLE, SOCKET],
        TargetKind::Text => &[("text", Shape::Text)],
        _ => &[],
    };
    let scalar = |role| match role {
        Scalar::Value => Some(Shape::Number),
        Scalar::Length | Scalar::LengthInOut => Some(Shape::Length),
        Scalar::Address => Some(Shape::Names(Resource::Address)),
        _ => None,
    };
    let has_payload = opcode.has_payload();
    let count = match opcode.count {
        _ if opcode.count_is_room() => Some(Shape::Length),
        // A script can put an earlier answer in `offset` only.
        Scalar::Address => Some(Shape::Number),
        role => scalar(role),
    };
    let others = [
        ("offset", scalar(opcode.offset)),
        ("count", count.filter(|_| !has_payload)),
        ("payload", has_payload.then_some(Shape::Bytes)),
        ("compression", (opcode.data == Data::StreamedResult).then_some(Shape::Compression)),
        ("progress", (opcode.target == TargetKind::Socket && has_payload).then_some(Shape::Flag)),
        ("room2", (opcode.data2 == Data2::Range).then_some(Shape::Length)),
        ("misaligned_by", (opcode.data != Data::None).then_some(Shape::Misalignment)),
    ];
    let field = |(name, shape), is_target| ClientField { name, shape, repeats: false, is_target };
    let others = others.into_iter().filter_map(|(name, shape)| Some(field((name, shape?), false)));
    targets.iter().map(|&target| field(target, true)).chain(others).collect()
}

pub(super) fn client_fields(opcode: Declaration) -> Vec<ClientField> {
    match opcode {
        Declaration::Ring(opcode) => ring_fields(opcode),
        Declaration::Port(opcode) => {
            let mut fields = Vec::new();
            walk(opcode.exchange, false, &mut |name, role, is_clients, repeats| {
                let field = ClientField { name, shape: shape_of(role), repeats, is_target: false };
                fields.extend(is_clients.then_some(field));
            });
            fields
        }
    }
}

pub(super) fn makes(opcode: Declaration) -> Option<Resource> {
    match opcode {
        Declaration::Ring(opcode) => match (opcode.reply, opcode.data) {
            (Reply::Socket, _) => Some(Resource::Socket),
            (_, Data::NewHandle) => Some(Resource::File),
            (_, Data::NewAddress) => Some(Resource::Address),
            _ => None,
        },
        Declaration::Port(opcode) => {
            let mut made = None;
            walk(opcode.exchange, false, &mut |_, role, _, _| match role {
                Role::NewHandle => made = Some(Resource::File),
                Role::NewAddress => made = Some(Resource::Address),
                _ => {}
            });
            made
        }
    }
}

pub(super) fn uses(opcode: Declaration) -> Vec<Resource> {
    let named = |field: ClientField| {
        if let Shape::Names(resource) = field.shape { Some(resource) } else { None }
    };
    client_fields(opcode).into_iter().filter_map(named).collect()
}
