//! Loads, stores, atomics and reductions, each thread on its own scratch.

use super::operands::bits;
use super::table::{ATOMICS, VECTOR_ATOMICS};
use super::{Form, expand, register};

const ROWS: usize = 64;
const ATOMIC_ROWS: usize = 384;
const TYPES: &str = "{b8,u8,s8,b16,u16,s16,b32,u32,s32,f32,b64,u64,s64,f64}";

/// A state space, and the register that points to the scratch there.
const ATOMIC_PLACES: [(&str, &str); 4] = [
    (".global", "%global"),
    (".shared", "%shared"),
    ("", "%generic_global"),
    ("", "%generic_shared"),
];
const LOCAL_PLACES: [(&str, &str); 2] = [(".local", "%local"), ("", "%generic_local")];

/// A scalar or a vector that is loaded or stored.
struct Shape {
    suffix: String,
    /// The first letters of its registers' names.
    class: &'static str,
    count: usize,
    /// It is put at the end of the scratch.
    offset: usize,
}

impl Shape {
    /// Every type as a scalar in every register that holds it, and as vectors in the narrowest.
    fn all() -> Vec<Self> {
        let mut shapes = Vec::new();
        for element in expand(TYPES) {
            let (bytes, is_float) = (bits(&element) as usize / 8, element.starts_with('f'));
            let classes = [("%h", 2), ("%w", 4), ("%d", 8)].into_iter().filter(|it| it.1 >= bytes);
            for (index, (class, _)) in classes.enumerate().take(if is_float { 1 } else { 3 }) {
                for (vector, count) in [("", 1), (".v2", 2), (".v4", 4)] {
                    if count * bytes <= 16 && (count == 1 || index == 0) {
                        let suffix = format!("{vector}.{element}");
                        shapes.push(Self { suffix, class, count, offset: 16 - count * bytes });
                    }
                }
            }
        }
        shapes
    }

    fn registers(&self, first: usize) -> Vec<String> {
        (first..first + self.count).map(|number| format!("{}{number}", self.class)).collect()
    }

    fn operand(&self, first: usize) -> String {
        vector(&self.registers(first))
    }

    fn load(&self, before: &str, opcode: &str, base: &str, after: &str) -> Form {
        let Self { suffix, offset, .. } = self;
        let code =
            format!("{before}{opcode}{suffix} {}, [{base}+{offset}];{after}", self.operand(4));
        Form::new(ROWS, "b64 b64 b64 b64", &code, &self.registers(4).join(" "))
    }

    fn store(&self, before: &str, opcode: &str, base: &str, after: &str) -> Form {
        let Self { suffix, offset, .. } = self;
        let code =
            format!("{before}{opcode}{suffix} [{base}+{offset}], {}; {after}", self.operand(0));
        Form::new(ROWS, "b64 b64 b64 b64", &code, "%d4 %d5")
    }
}

fn vector(registers: &[String]) -> String {
    if let [only] = registers { only.clone() } else { format!("{{{}}}", registers.join(", ")) }
}

fn fill(space: &str, base: &str) -> String {
    format!("st{space}.v2.b64 [{base}], {{%d2, %d3}}; ")
}

fn read_back(space: &str, base: &str) -> String {
    format!("ld{space}.v2.b64 {{%d4, %d5}}, [{base}];")
}

fn loads_and_stores() -> Vec<Form> {
    let mut forms = Vec::new();
    let declare = "{ .param .align 16 .b8 sent[16]; .param .align 16 .b8 received[16]; ";
    let (send, call) = (
        declare.to_owned() + &fill(".param", "sent"),
        "call (received), exchange_halves, (sent); ",
    );
    for shape in Shape::all() {
        for (space, base) in ATOMIC_PLACES.into_iter().chain(LOCAL_PLACES) {
            let (before, after) = (fill(space, base), read_back(space, base));
            forms.push(shape.load(&before, &format!("ld{space}"), base, ""));
            forms.push(shape.store(&before, &format!("st{space}"), base, &after));
        }
        forms.push(shape.load("", "ld.global.nc", "%operands", ""));
        forms.push(shape.load("", "ld.const", "constants", ""));
        forms.push(shape.load("", "ld.param", "argument", ""));
        forms.push(shape.load(&format!("{send}{call}"), "ld.param", "received", " }"));
        let after = format!("{call}{} }}", read_back(".param", "received"));
        // ptxas does not merge stores to a parameter that overlap.
        let pad = |at| format!("st.param.b8 [sent+{at}], {at}; ");
        let padding: String = (0..shape.offset).map(pad).collect();
        forms.push(shape.store(&format!("{declare}{padding}"), "st.param", "sent", &after));
    }
    forms
}

/// Modifiers that change no value, and 128-bit registers.
fn qualified() -> Vec<Form> {
    let scopes = "{cta,gpu,sys}";
    let patterns = [
        format!("st.{{relaxed,release}}.{scopes}.global.u32 [%global], %w0; ld.global.u32 %w4, [%global];"),
        format!("st.global.u32 [%global], %w0; ld.{{relaxed,acquire}}.{scopes}.global.u32 %w4, [%global];"),
        "st.{weak,volatile}.shared.u32 [%shared], %w0; ld.{weak,volatile}.shared::cta.u32 %w4, [%shared];".into(),
        "st.global.{wb,cg,cs,wt,L1::no_allocate}.u32 [%global], %w0; ld.global.u32 %w4, [%global];".into(),
        "ld.global.{ca,cg,cs,lu,cv,L1::evict_last,L2::128B,nc.L1::no_allocate}.u32 %w4, [%operands];".into(),
        "ld.param.u64 %d4, [operands]; ldu.u32 %w4, [%d4+32];".into(),
        format!(
            "st.u32 [%generic_global], %w0; atom.{{relaxed,acquire,release,acq_rel}}.{scopes}.add.u32 %w4, [%generic_global], 1;"
        ),
        "st.shared.u32 [%shared], %w0; cvt.u32.u64 %w5, %shared; ld.shared.u32 %w4, [%w5];".into(),
        "cvta.to.shared.u64 %d4, %generic_shared; st.shared.u32 [%d4], %w0; ld.u32 %w4, [%generic_shared];".into(),
        "cvta.to.local.u64 %d4, %generic_local; st.local.u32 [%d4], %w0; ld.u32 %w4, [%generic_local];".into(),
        "cvta.const.u64 %d4, constants; ld.u32 %w4, [%d4+4];".into(),
        "isspacep.{global,shared,local,const} %p4, %generic_{global,shared,local}; selp.b32 %w4, 1, 0, %p4;".into(),
    ];
    let mut forms: Vec<_> =
        patterns.iter().flat_map(|it| Form::each(ROWS, "b32", it, "%w4")).collect();
    for (space, base) in ATOMIC_PLACES {
        let (before, after) = (fill(space, base), read_back(space, base));
        let accesses = [
            format!("ld{space}.b128 %old, [{base}]; st{space}.b128 [{base}], %new;"),
            format!(
                "ld.acquire.gpu{space}.b128 %old, [{base}]; st.release.gpu{space}.b128 [{base}], %new;"
            ),
            format!("atom{space}.exch.b128 %old, [{base}], %new;"),
            format!(
                "mov.b128 %old, {{%d1, %d0}}; atom{space}.cas.b128 %old, [{base}], %old, %new;"
            ),
        ];
        forms.extend(accesses.map(|access| {
            let start = "{ .reg .b128 %old, %new; mov.b128 %new, {%d0, %d1};";
            let code = format!("{start} {before}{access} mov.b128 {{%d6, %d7}}, %old; {after} }}");
            Form::new(ATOMIC_ROWS, "b64 b64 b64 b64", &code, "%d4 %d5 %d6 %d7")
        }));
    }
    forms
}

fn atomics() -> Vec<Form> {
    let mut forms = Vec::new();
    for operation in ATOMICS.into_iter().flat_map(expand) {
        let element = operation.rsplit('.').next().expect("it ends in a type");
        let [old, b, c, returned, stored] = [0, 1, 2, 4, 5].map(|number| register(element, number));
        let is_cas = operation.starts_with("cas");
        let operands = if is_cas { format!("{b}, {c}") } else { b };
        let sources = [element; 3][..2 + usize::from(is_cas)].join(" ");
        for (space, base) in ATOMIC_PLACES {
            let plain = format!("{space}.b{}", bits(element));
            let form = |access: String, answers: &str| {
                let code =
                    format!("st{plain} [{base}], {old}; {access} ld{plain} {stored}, [{base}];");
                Form::new(ATOMIC_ROWS, &sources, &code, answers)
            };
            let atom = format!("atom{space}.{operation} {returned}, [{base}], {operands};");
            forms.push(form(atom, &format!("{returned} {stored}")));
            if !is_cas && !operation.starts_with("exch") {
                forms.push(form(format!("red{space}.{operation} [{base}], {operands};"), &stored));
            }
        }
    }
    forms
}

/// Only global memory has these. Even elements combine the first operand with the second, and odd
/// ones the second with the first.
fn vector_atomics() -> Vec<Form> {
    let mut forms = Vec::new();

    for operation in VECTOR_ATOMICS.into_iter().flat_map(expand) {
        let element = operation.rsplit('.').next().expect("it ends in a type");
        let count = [2, 4, 8]
            .into_iter()
            .find(|it| operation.contains(&format!("v{it}")))
            .expect("it is a vector");
        let list = |number: fn(usize) -> usize| -> Vec<_> {
            (0..count).map(|at| register(element, number(at))).collect()
        };
        let (old, new, answers) =
            (list(|at| at % 2), vector(&list(|at| 1 - at % 2)), list(|at| 4 + at));
        let width = bits(element);
        let offsets = || (0..).step_by(width as usize / 8);
        let store = |(it, at)| format!("st.global.b{width} [%global+{at}], {it}; ");
        let load = |(it, at)| format!(" ld.global.b{width} {it}, [%global+{at}];");
        let before: String = old.iter().zip(offsets()).map(store).collect();
        let after: String = answers.iter().zip(offsets()).map(load).collect();
        let result = vector(&answers);
        let atom = format!("{before}atom.global.{operation} {result}, [%global], {new};");
        let red = format!("{before}red.global.{operation} [%global], {new};");

        forms.extend([atom.clone() + &after, atom, red + &after].map(|code| {
            Form::new(ATOMIC_ROWS, &format!("{element} {element}"), &code, &answers.join(" "))
        }));
    }
    forms
}

pub fn forms() -> Vec<Form> {
    [loads_and_stores(), qualified(), atomics(), vector_atomics()].into_iter().flatten().collect()
}
