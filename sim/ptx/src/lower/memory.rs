//! Loads, stores, atomics and fences.

use warpcall_world::{Order, Scope};

use super::function::Lowering;
use super::modifiers::Modifiers;
use super::names::Name;
use super::operands::exactly;
use super::{Outcome, malformed};
use crate::arithmetic::{self, Combination, Formula};
use crate::code::{Address, Change, Operation, Ordering, SINK, Source, Transfer};
use crate::syntax::tree::Operand;
use crate::types::{Space, Type};

/// The widest access that there is.
pub(crate) const ACCESS_BYTES_MAX: u32 = 32;

/// What every access says.
struct Form<'o, 'a> {
    space: Option<Space>,
    shape: (Type, usize),
    operands: &'o [Operand<'a>],
}

impl<'o, 'a> Form<'o, 'a> {
    fn read(modifiers: &mut Modifiers, operands: &'o [Operand<'a>]) -> Outcome<Self> {
        let policies = usize::from(modifiers.drop_cache_hints());
        let form = Self {
            space: modifiers.space(),
            shape: (modifiers.element()?, modifiers.vector()),
            operands: &operands[..operands.len().saturating_sub(policies)],
        };
        if form.shape.0 == Type::Pred || form.bytes() > ACCESS_BYTES_MAX {
            return malformed("memory cannot be accessed at that width");
        }
        Ok(form)
    }

    fn bytes(&self) -> u32 {
        self.shape.0.bytes() * self.shape.1 as u32
    }

    fn element(&self) -> Type {
        if self.shape.0 == Type::B128 { Type::B64 } else { self.shape.0 }
    }
}

/// How a load or a store is ordered, unless it is weak. It may be relaxed, or `strongest`.
fn ordering(modifiers: &mut Modifiers, strongest: Order) -> Outcome<Option<Ordering>> {
    modifiers.take("mmio");
    if modifiers.take("volatile") {
        return Ok(Some(Ordering { order: Order::Relaxed, scope: Scope::System }));
    }
    let Some(order) = modifiers.order() else {
        modifiers.take("weak");
        return Ok(None);
    };
    match modifiers.scope() {
        _ if ![Order::Relaxed, strongest].contains(&order) => {
            malformed("it cannot have that order")
        }
        Some(scope) => Ok(Some(Ordering { order, scope })),
        None => malformed("an order needs a scope: `.cta`, `.gpu` or `.sys`"),
    }
}

impl Lowering<'_> {
    pub(super) fn load(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        let is_read_only = modifiers.take("nc");
        let (form, ordering) =
            (Form::read(modifiers, operands)?, ordering(modifiers, Order::Acquire)?);
        let ([to, from], element) = (exactly(form.operands)?, form.element());
        let (results, address) =
            (self.vector_result(to, form.shape)?, self.address(from, form.space, form.bytes())?);
        if is_read_only {
            self.emit(Operation::RequireUnwritten { address, bytes: form.bytes() });
        }
        if let Operand::Address { base: Some(name), .. } = *from
            && matches!(self.find(name), Some(Name::Shared(_) | Name::Variable(_)))
        {
            // PTX takes an ordinary vector for so many scalars. A misaligned one stays whole, to fault.
            if let (Address::Computed { base, offset, space }, [_, _, ..]) = (address, &results[..])
                && ordering.is_none()
                && !is_read_only
                && offset % i64::from(form.bytes()) == 0
            {
                for (index, to) in (0..).zip(results) {
                    let offset = offset.wrapping_add(i64::from(index * element.bytes()));
                    self.suspects.loads.push(self.steps.len());
                    self.suspects.elements.push(self.steps.len());
                    let address = Address::Computed { base, offset, space };
                    self.emit(Operation::Read { to, element, address });
                }
                return Ok(());
            }
            self.suspects.loads.push(self.steps.len());
        }
        self.emit(match (&results[..], ordering) {
            (&[to], None) => match address {
                Address::Argument(offset) => Operation::Argument { to, element, offset },
                _ => Operation::Read { to, element, address },
            },
            _ => Operation::Load(Box::new(Transfer {
                address,
                element,
                ordering,
                results,
                sources: Vec::new(),
            })),
        });
        Ok(())
    }

    pub(super) fn store(&mut self, modifiers: &mut Modifiers, operands: &[Operand]) -> Outcome {
        let (form, ordering) =
            (Form::read(modifiers, operands)?, ordering(modifiers, Order::Release)?);
        let ([to, from], element) = (exactly(form.operands)?, form.element());
        let (sources, address) =
            (self.vector_source(from, form.shape)?, self.address(to, form.space, form.bytes())?);
        if matches!(address, Address::Argument(_)) || form.space == Some(Space::Constant) {
            return malformed("constants and a kernel's parameters cannot be written");
        }
        self.emit(match (&sources[..], ordering) {
            (&[from], None) => Operation::Write { from, element, address },
            _ => Operation::Store(Box::new(Transfer {
                address,
                element,
                ordering,
                results: Vec::new(),
                sources,
            })),
        });
        Ok(())
    }

    pub(super) fn update(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
        has_result: bool,
    ) -> Outcome {
        let form = Form::read(modifiers, operands)?;
        let (order, scope) = (
            modifiers.order().unwrap_or(Order::Relaxed),
            modifiers.scope().unwrap_or(Scope::Device),
        );
        modifiers.take("noftz");
        let names = ["add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"];
        let name = modifiers.required(&names.map(|name| (name, name)))?;
        let change = match (name, form.shape.0) {
            ("cas", Type::B128) => Change::WideSwap,
            ("exch", _) => Change::Elementwise(arithmetic::combination(name, form.element())?),
            (_, Type::B128) => return malformed("only `.cas` and `.exch` have 128 bits"),
            (_, element) => Change::Elementwise(arithmetic::combination(name, element)?),
        };
        let count = usize::from(has_result) + if name == "cas" { 3 } else { 2 };
        if form.operands.len() != count {
            return malformed(format!("it takes {count} operands, not {}", form.operands.len()));
        }
        if !matches!(form.space, None | Some(Space::Global | Space::Shared)) {
            return malformed("only global and shared memory have atomics");
        }
        let (result, rest) = form.operands.split_at(has_result.into());
        let sources = rest[1..]
            .iter()
            .map(|it| self.vector_source(it, form.shape))
            .collect::<Outcome<Vec<_>>>()?;
        let results = match result {
            [] | [Operand::Sink] => vec![SINK; sources[0].len()],
            _ => self.vector_result(&result[0], form.shape)?,
        };
        let address = self.address(&rest[0], form.space, form.bytes())?;
        let ordering = Some(Ordering { order, scope });
        // This is how a warp arrives at the barrier of a cooperative group of several warps. Those
        // count on shuffles and votes to order a warp's accesses, which PTX does not promise.
        if name == "or" && order.releases() && scope == Scope::Block {
            self.emit(Operation::OrderExchanges);
        }
        let transfer = Transfer {
            address,
            element: form.element(),
            ordering,
            results,
            sources: sources.concat(),
        };
        self.swaps.extend((name == "cas").then_some(self.steps.len()));
        self.emit(Operation::Update(Box::new(transfer), change));
        Ok(())
    }

    pub(super) fn fence(&mut self, modifiers: &mut Modifiers, is_membar: bool) -> Outcome {
        if modifiers.take("proxy") {
            // Only instructions that are refused go through another proxy.
            modifiers.drop_all();
            return Ok(());
        }
        let device = if is_membar { "gl" } else { "gpu" };
        let scope = modifiers.required(&[
            ("cta", Scope::Block),
            (device, Scope::Device),
            ("sys", Scope::System),
        ])?;
        let operation = if is_membar || modifiers.take("sc") {
            Operation::TotalFence(scope)
        } else {
            Operation::Fence(Ordering { order: modifiers.order().unwrap_or(Order::AcqRel), scope })
        };
        self.emit(operation);
        Ok(())
    }

    /// An `mbarrier` is one atomic word, as [`phased`] lays it out.
    pub(super) fn memory_barrier(
        &mut self,
        modifiers: &mut Modifiers,
        operands: &[Operand],
    ) -> Outcome {
        let names =
            ["init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait", "pending_count"];
        let name = modifiers.required(&names.map(|name| (name, name)))?;
        modifiers.required(&[("b64", ())])?;
        modifiers.take("noComplete");
        let (space, order, scope) =
            (modifiers.space(), modifiers.order(), modifiers.scope().unwrap_or(Scope::Block));
        let transfer = |this: &mut Self, at, default, results, sources| -> Outcome<_> {
            let ordering = Some(Ordering { order: order.unwrap_or(default), scope });
            let address = this.address(at, space, 8)?;
            Ok(Box::new(Transfer { address, element: Type::B64, ordering, results, sources }))
        };
        match (name, operands) {
            ("init", [at, count]) => {
                let count = self.source(count, Type::U32)?;
                let state = self.computed(phased::FRESH, &[count]);
                let store = transfer(self, at, Order::Relaxed, Vec::new(), vec![state])?;
                self.emit(Operation::Store(store));
            }
            ("inval", [at]) => _ = self.address(at, space, 8)?,
            ("arrive" | "arrive_drop", [state, at, count @ ..]) if count.len() < 2 => {
                let count = count
                    .first()
                    .map_or(Ok(Source::constant(1)), |it| self.source(it, Type::U32))?;
                let state = self.result(state, Type::B64)?;
                let update = transfer(self, at, Order::Release, vec![state], vec![count])?;
                let formula = Formula::new(phased::arrive, (name == "arrive_drop").into());
                let change =
                    Change::Elementwise(Combination { in_global: formula, in_shared: formula });
                self.emit(Operation::Update(update, change));
            }
            ("test_wait" | "try_wait", [done, at, since, hint @ ..]) if hint.len() < 2 => {
                let (formula, element) = match modifiers.take("parity") {
                    true => (phased::HAS_LEFT_PARITY, Type::U32),
                    false => (phased::HAS_LEFT_PHASE, Type::B64),
                };
                let (done, since, now) = (
                    self.result(done, Type::Pred)?,
                    self.source(since, element)?,
                    self.temporary(),
                );
                let load = transfer(self, at, Order::Acquire, vec![now], Vec::new())?;
                self.emit(Operation::Load(load));
                self.compute(formula, done, &[Source::of(now), since]);
            }
            ("pending_count", [count, state]) => {
                let (count, state) =
                    (self.result(count, Type::U32)?, self.source(state, Type::B64)?);
                self.compute(phased::PENDING, count, &[state]);
            }
            _ => return malformed(format!("it cannot take {} operands", operands.len())),
        }
        Ok(())
    }
}

/// From the low bits up: 20 for the arrivals that are pending, 20 for those of a phase, and the phase.
mod phased {
    use super::Formula;

    const COUNT: u64 = (1 << 20) - 1;

    pub(super) const FRESH: Formula =
        Formula::new(|_, count, _, _, _| (count & COUNT) << 20 | count & COUNT, 0);
    pub(super) const PENDING: Formula = Formula::new(|_, state, _, _, _| state & COUNT, 0);
    pub(super) const HAS_LEFT_PHASE: Formula =
        Formula::new(|_, now, then, _, _| (now >> 40 != then >> 40).into(), 0);
    pub(super) const HAS_LEFT_PARITY: Formula =
        Formula::new(|_, now, parity, _, _| (now >> 40 ^ parity) & 1, 0);

    pub(super) fn arrive(drops: u32, state: u64, count: u64, _: u64, _: u64) -> u64 {
        let expected = (state >> 20).wrapping_sub(count.wrapping_mul(drops.into())) & COUNT;
        match state.wrapping_sub(count) & COUNT {
            0 => ((state >> 40) + 1) << 40 | expected << 20 | expected,
            pending => state >> 40 << 40 | expected << 20 | pending,
        }
    }
}
