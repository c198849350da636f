//! The lists of forms that a unit test holds against the decoder: `arithmetic.txt`, and the atomics.

pub const ATOMICS: [&str; 6] = [
    "{and,or,xor,exch}.{b32,b64}",
    "cas.{b16,b32,b64}",
    "{inc,dec}.u32",
    "add.{u32,s32,u64,f32,f64}",
    "{min,max}.{u32,s32,u64,s64}",
    "add.noftz.{f16,f16x2,bf16,bf16x2}",
];
pub const VECTOR_ATOMICS: [&str; 3] = [
    "{add,min,max}.noftz.{v2,v4}.{f16,bf16,f16x2,bf16x2}",
    "{add,min,max}.noftz.v8.{f16,bf16}",
    "add.{v2,v4}.f32",
];

/// One form of an instruction.
pub struct Listed {
    /// The opcode with its modifiers.
    pub instruction: String,
    /// The kind of the result, then those of the sources.
    pub operands: Vec<String>,
    pub rows: usize,
}

/// Every text that `pattern` stands for, where `{a,b}` is `a` or `b`.
pub fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (choices, after) = rest.split_once('}').expect("braces are closed");
    let tails = expand(after);
    let texts = |choice| tails.iter().map(move |tail| format!("{before}{choice}{tail}"));
    choices.split(',').flat_map(texts).collect()
}

pub fn listed() -> Vec<Listed> {
    let (mut sets, mut rows, mut forms) = (Vec::<(String, String)>::new(), 0, Vec::new());
    let lines = include_str!("arithmetic.txt").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let line = sets.iter().fold(line.to_owned(), |line, (name, set)| line.replace(name, set));
        if let Some((name, set)) = line.split_once(" = ") {
            sets.push((name.to_owned(), set.to_owned()));
        } else if let Some(count) = line.strip_prefix("rows ") {
            rows = count.parse().expect("a number of rows");
        } else {
            forms.extend(expand(&line).iter().map(|line| resolve(line, rows)));
        }
    }
    forms
}

fn resolve(line: &str, rows: usize) -> Listed {
    let (instruction, operands) = line.split_once(' ').expect("a form has operands");
    let modifiers: Vec<&str> = instruction.split('.').skip(1).collect();
    let is_type = |name: &&&str| {
        let size = name.trim_start_matches(['u', 's', 'b', 'f']);
        ["pred", "8", "16", "16x2", "32", "64"].contains(&size)
    };
    let types: Vec<&&str> = modifiers.iter().filter(is_type).collect();
    let mut operands: Vec<String> = operands
        .split_whitespace()
        .map(|kind| match kind {
            "1" => types[0].to_string(),
            "2" => types[1].to_string(),
            "wide" => types[0].replace("32", "64").replace("16", "32"),
            _ => kind.to_owned(),
        })
        .collect();
    if modifiers.iter().any(|name| ["and", "or", "xor"].contains(name)) {
        operands.push("pred".to_owned());
    }
    Listed { instruction: instruction.to_owned(), operands, rows }
}
