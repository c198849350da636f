//! What an opcode's declaration says about the values that its client sends.

use warpcall_wire::ports::{Item, Role, Side};
use warpcall_wire::ring::{Data, Data2, Reply, RingOpcode, Scalar, TargetKind};

use crate::Declaration;

/// Something that one request makes and later ones name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    File,
    Socket,
    Address,
}

/// What to draw for a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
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
    pub(crate) fn takes_bytes(self) -> bool {
        matches!(self, Self::Bytes | Self::Text | Self::Path)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ClientField {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    /// It lies in a repetition, so it may be sent several times.
    pub(super) repeats: bool,
    /// It is one of the ways to name a ring request's target, of which a request uses one.
    pub(super) is_target: bool,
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

pub(crate) fn client_fields(opcode: Declaration) -> Vec<ClientField> {
    match opcode {
        Declaration::Ring(opcode) => ring_fields(opcode),
        Declaration::Port(opcode) => {
            let sent = opcode.items().into_iter().filter(|item| item.sender == Side::Client);
            sent.map(|Item { name, role, repeats, .. }| ClientField {
                name,
                shape: shape_of(role),
                repeats,
                is_target: false,
            })
            .collect()
        }
    }
}

/// The field that a value is for. An exchange may use one name for a number and for a stream, or in
/// several roles, of which the one that asks the most of its value counts.
pub(super) fn field_of(fields: &[ClientField], name: &str, is_bytes: bool) -> Option<ClientField> {
    let suitable = fields.iter().filter(|it| it.name == name && it.shape.takes_bytes() == is_bytes);
    suitable.copied().min_by_key(|field| match field.shape {
        Shape::Names(_) | Shape::Path => 0,
        Shape::Length => 1,
        _ => 2,
    })
}

pub(super) fn makes(opcode: Declaration) -> Option<Resource> {
    match opcode {
        Declaration::Ring(opcode) => match (opcode.reply, opcode.data) {
            (Reply::Socket, _) => Some(Resource::Socket),
            (_, Data::NewHandle) => Some(Resource::File),
            (_, Data::NewAddress) => Some(Resource::Address),
            _ => None,
        },
        Declaration::Port(opcode) => opcode.items().iter().rev().find_map(|item| match item.role {
            _ if item.sender == Side::Client => None,
            Role::NewHandle => Some(Resource::File),
            Role::NewAddress => Some(Resource::Address),
            _ => None,
        }),
    }
}

pub(super) fn uses(opcode: Declaration) -> Vec<Resource> {
    let named = |field: ClientField| {
        if let Shape::Names(resource) = field.shape { Some(resource) } else { None }
    };
    client_fields(opcode).into_iter().filter_map(named).collect()
}
