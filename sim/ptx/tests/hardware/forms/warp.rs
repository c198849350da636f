//! What the threads of a warp or a block do together, and the special registers that are fixed.

use super::Form;

/// Two of each kind of `alike` block.
const ROWS: usize = 768;

/// Ways to put the member mask in `%w7`, and the guard that goes with each: the whole warp, each
/// half on its own, and the lanes whose last operand is true.
const MASKS: [(&str, &str); 3] = [
    ("mov.b32 %w7, -1;", ""),
    ("and.b32 %w7, %thread, 16; shl.b32 %w7, 0xffff, %w7;", ""),
    ("vote.sync.ballot.b32 %w7, %p1, -1; mov.b32 %w4, 0; mov.pred %p4, 0;", "@%p1 "),
];

/// The first source, a pattern of code, and the answers.
const COLLECTIVES: &[(&str, &str, &str)] = &[
    ("alike", "vote.sync.{all,any,uni}.pred %p4, {,!}%p0, %w7;", "%p4"),
    ("alike", "vote.sync.ballot.b32 %w4, {,!}%p0, %w7;", "%w4"),
    ("alike", "match.{any,all}.sync.b32 %w4, %w0, %w7;", "%w4"),
    ("alike", "match.{any,all}.sync.b64 %w4, %d0, %w7;", "%w4"),
    ("alike", "match.all.sync.b32 %w4|%p4, %w0, %w7;", "%w4 %p4"),
    ("alike", "match.all.sync.b64 %w4|%p4, %d0, %w7;", "%w4 %p4"),
    ("b32", "redux.sync.{add,min,max}.{u32,s32} %w4, %w0, %w7;", "%w4"),
    ("alike", "redux.sync.{and,or,xor}.b32 %w4, %w0, %w7;", "%w4"),
    ("b32", "elect.sync %w4|%p4, %w7;", "%w4 %p4"),
    ("b32", "elect.sync _|%p4, %w7;", "%p4"),
];

const OTHERS: &[(&str, &str, &str)] = &[
    (
        "b32 count segment",
        "shfl.sync.{up,down,bfly,idx}.b32 %w4|%p4, %w0, %w1, %w2, -1;",
        "%w4 %p4",
    ),
    (
        "b32",
        "shfl.sync.{down,bfly,idx}.b32 %w4, %w0, {0,1,5,16,35}, {31,0x101f,0x1c1f}, -1;",
        "%w4",
    ),
    ("b32", "shfl.sync.up.b32 %w4, %w0, {0,1,5,16,35}, {0,0x1000,0x1c00}, -1;", "%w4"),
    ("b32", "mov.b32 %w4, %w0; shfl.sync.bfly.b32 %w4, %w4, 1, 31, -1;", "%w4"),
    (
        "b32 lane",
        "and.b32 %w7, %thread, 16; shl.b32 %w7, 0xffff, %w7; shfl.sync.{down,idx}.b32 %w4|%p4, %w0, %w1, 0x101f, %w7;",
        "%w4 %p4",
    ),
    ("alike", "{bar,bar.cta,barrier,barrier.cta}.red.popc.u32 %w4, {0,3}, {,!}%p0;", "%w4"),
    ("alike", "{bar,barrier}.red.{and,or}.pred %p4, 0, {,!}%p0;", "%p4"),
    ("alike", "barrier.red.popc.aligned.u32 %w4, 1, 64, %p0;", "%w4"),
    (
        "alike",
        "shr.u32 %w7, %thread, 5; add.u32 %w7, %w7, 4; barrier.red.popc.u32 %w4, %w7, 32, %p0;",
        "%w4",
    ),
    ("", "mov.u32 %w4, %{tid,ntid,ctaid,nctaid}.{x,y,z};", "%w4"),
    ("", "mov.u16 %h4, %{tid,ntid,ctaid,nctaid}.y;", "%h4"),
    ("", "cvt.u64.u32 %d4, %tid.x;", "%d4"),
    (
        "",
        "mov.u32 %w4, %{laneid,lanemask_eq,lanemask_le,lanemask_lt,lanemask_ge,lanemask_gt};",
        "%w4",
    ),
    ("", "mov.u32 %w4, %{dynamic_smem_size,nwarpid,tid.w,ctaid.w};", "%w4"),
];

pub fn forms() -> Vec<Form> {
    let mut forms = Vec::new();
    for (mask, guard) in MASKS {
        for (source, pattern, answers) in COLLECTIVES {
            let (sources, pattern) = (format!("{source} pred"), format!("{mask} {guard}{pattern}"));
            forms.extend(Form::each(ROWS, &sources, &pattern, answers));
        }
    }
    let each = |&(sources, pattern, answers)| Form::each(ROWS, sources, pattern, answers);
    forms.extend(OTHERS.iter().flat_map(each));
    forms
}
