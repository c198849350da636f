//! Whether a server claims all that a case needs, and moving the case to a layout that it has.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpcall_server::Event;
use warpcall_wire::Permission;
use warpcall_wire::ports::opcodes::pre_19;
use warpcall_wire::ports::{self, PortLayout, PortOpcode, Release};
use warpcall_wire::ring::{self, RingOpcode, TargetKind};

use super::claims::Claims;
use crate::Case;
use crate::case::{Body, Plan, Protocol, Readout, feature};
use crate::script::Op;

/// These are claimed under the standard names.
const OLDER_DIALECT: [&PortOpcode; 3] =
    [&pre_19::PRINTF_TO_STDOUT, &pre_19::PRINTF_TO_STDERR, &pre_19::PRINTF_TO_STREAM];

/// An error is the reason for a skip.
pub(super) fn fit(case: &Case, plan: &Arc<Plan>, claims: &Claims) -> Result<Arc<Plan>, String> {
    let plan = match &plan.protocol {
        Protocol::Ring { .. } if claims.ring.is_empty() => return Err(unclaimed("the ring")),
        Protocol::Ports(_) if claims.ports.is_empty() => return Err(unclaimed("the ports")),
        Protocol::Ports(layout) if layout.is_packed() => return Err(unclaimed("packed lanes")),
        Protocol::Ring { opcodes, .. } => {
            for opcode in opcodes.values() {
                require(claims, claims.ring.has(opcode.name, opcode.number), "", opcode.name)?;
                check_harmless(plan, opcode.name, ring_opcode_reaches_out(opcode))?;
            }
            plan.clone()
        }
        Protocol::Ports(stated) => fit_ports(case, plan, *stated, claims)?,
    };
    for feature in features(case, &plan) {
        require(claims, claims.features.contains(feature), "the feature ", feature)?;
    }
    match &plan.generated {
        Some(generated) if generated.may_wait || !generated.scribbles.is_empty() => {
            Err("only the simulator can tell when these requests have come to rest".to_owned())
        }
        _ => Ok(plan),
    }
}

fn unclaimed(what: &str) -> String {
    format!("the server does not claim {what}")
}

fn require(claims: &Claims, is_claimed: bool, kind: &str, name: &str) -> Result<(), String> {
    if is_claimed {
        return Ok(());
    }
    let instead = claims.misspelling_of(name).map(|near| format!(", but it claims {near:?}"));
    Err(unclaimed(&format!("{kind}{name}{}", instead.unwrap_or_default())))
}

fn features(case: &Case, plan: &Plan) -> impl Iterator<Item = &'static str> {
    let implied = plan.scene.events.iter().filter_map(|event| match event {
        Event::PathRefused { .. } => Some(feature::CONFINEMENT),
        Event::OpcodeRefused { .. } | Event::PermissionGivenUp { .. } => Some(feature::PERMISSIONS),
        _ => None,
    });
    case.setup.features.iter().copied().chain(implied)
}

/// Nothing confines another server, and nobody has read a generated path or command.
fn check_harmless(plan: &Plan, name: &str, reaches_out: bool) -> Result<(), String> {
    match plan.generated.is_some() && reaches_out {
        true => Err(format!("a generated {name} could act outside the case's folder")),
        false => Ok(()),
    }
}

fn ring_opcode_reaches_out(opcode: &'static RingOpcode) -> bool {
    let is_tame = opcode.permission == Permission::Basic && opcode.target == TargetKind::None;
    ring::opcodes::ALL.contains(&opcode) && !is_tame
}

fn port_opcode_reaches_out(opcode: &'static PortOpcode) -> bool {
    ports::opcodes::ALL.contains(&opcode) && opcode.permission != Permission::Basic
}

/// The opcodes that a plan calls, by their numbers in `release`. One that nobody declared is `None`.
fn called(plan: &Plan, release: Release) -> BTreeMap<u32, Option<&'static PortOpcode>> {
    let steps = plan.warps.iter().flat_map(|warp| &warp.steps);
    let declared = steps.filter_map(|step| match step.results.first()?.readout {
        Readout::Ports(opcode, _) | Readout::Improvised { opcode, .. } => {
            Some((opcode.number.in_release(release)?, Some(opcode)))
        }
        Readout::Ring(_) => None,
    });
    let code = plan.warps.iter().flat_map(|warp| &warp.script.code);
    let mut called: BTreeMap<_, _> =
        code.filter(|it| it.op == Op::Open).map(|open| (open.cell.base, None)).collect();
    called.extend(declared);
    for (&number, opcode) in &mut called {
        let is_dialect = opcode.is_some_and(|opcode| OLDER_DIALECT.contains(&opcode));
        if opcode.is_none() || is_dialect {
            *opcode = standard(number, release).or(*opcode);
        }
    }
    called
}

fn standard(number: u32, release: Release) -> Option<&'static PortOpcode> {
    let has_it = |opcode: &&PortOpcode| opcode.number.in_release(release) == Some(number);
    ports::opcodes::ALL.iter().copied().find(has_it)
}

/// What each number becomes in `release`, if every one can mean the same there.
fn renumber(
    called: &BTreeMap<u32, Option<&'static PortOpcode>>,
    release: Release,
) -> Option<BTreeMap<u32, u32>> {
    let renumber = |(&old, opcode): (&u32, &Option<&PortOpcode>)| {
        let new = match opcode {
            Some(opcode) => opcode.number.in_release(release),
            None if standard(old, release).is_some() => None,
            None => ports::Number::Fixed(old).in_release(release),
        };
        Some((old, new?))
    };
    called.iter().map(renumber).collect()
}

fn fit_ports(
    case: &Case,
    plan: &Arc<Plan>,
    stated: PortLayout,
    claims: &Claims,
) -> Result<Arc<Plan>, String> {
    let (called, is_fixed) = (called(plan, stated.release()), case.setup.is_layout_fixed);
    // 20 and 21 are alike in layout and numbers.
    let is_twin = |release| [release, stated.release()] == [Release::Llvm21, Release::Llvm20];
    let others = claims.releases.iter().rev().copied().filter(|&it| !is_fixed || is_twin(it));
    let (release, numbers) = (claims.releases.get(&stated.release()).copied().into_iter())
        .chain(others)
        .find_map(|release| Some((release, renumber(&called, release)?)))
        .ok_or_else(|| match is_fixed {
            true => unclaimed(&stated.release().to_string()),
            false => unclaimed("a release that has the case's opcodes"),
        })?;
    let wide_enough = claims.lanes.range(plan.lanes..).next().filter(|_| !is_fixed);
    let lanes = claims.lanes.get(&stated.lanes()).or(wide_enough);
    let lanes = *lanes.ok_or_else(|| unclaimed(&format!("a lane count of {}", stated.lanes())))?;
    for (old, opcode) in &called {
        match opcode {
            Some(opcode) => {
                require(claims, claims.ports.has(opcode.name, numbers[old]), "", opcode.name)?;
                check_harmless(plan, opcode.name, port_opcode_reaches_out(opcode))?;
            }
            None if claims.ports.has_number(*old) => {
                return Err(format!(
                    "the server claims {old:#x}, which the case takes for unknown"
                ));
            }
            None => {}
        }
    }
    let layout = PortLayout::new(release, stated.ports().min(release.ports_max()), lanes);
    match layout.map_err(|error| error.to_string())? {
        layout if layout == stated => Ok(plan.clone()),
        layout => moved(case, (stated, layout), &numbers).map(Arc::new),
    }
}

/// The case's plan anew, since the one that it has is shared.
fn moved(
    case: &Case,
    (stated, layout): (PortLayout, PortLayout),
    numbers: &BTreeMap<u32, u32>,
) -> Result<Plan, String> {
    let plan =
        if let Body::Scripts(plan) = case.body(None)? { Arc::into_inner(plan) } else { None };
    let mut plan = plan.ok_or("the case cannot be moved to another layout")?;
    let code = plan.warps.iter_mut().flat_map(|warp| &mut warp.script.code);
    for open in code.filter(|instruction| instruction.op == Op::Open) {
        open.cell.base = numbers.get(&open.cell.base).copied().unwrap_or(open.cell.base);
    }
    (plan.protocol, plan.stated_layout) = (Protocol::Ports(layout), Some(stated));
    Ok(plan)
}
