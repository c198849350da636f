//! Moves, immediates, guards and the other shapes that an operand can have.

use super::Form;

const ROWS: usize = 64;

/// The sources, a pattern of code, and the answers.
const FORMS: &[(&str, &str, &str)] = &[
    ("pred", "mov.pred %p4, {%p0,0,1};", "%p4"),
    ("b16", "mov.{b16,u16,s16} %h4, %h0;", "%h4"),
    ("b32", "mov.{b32,u32,s32,f32} %w4, %w0;", "%w4"),
    ("b64", "mov.{b64,u64,s64,f64} %d4, %d0;", "%d4"),
    // Packing and unpacking.
    ("b16", "mov.b16 <%b4, %b5>, %h0; mov.b16 %h4, <%b5, %b4>; cvt.s32.s8 %w4, %b5;", "%h4 %w4"),
    ("b32", "mov.b32 <%b4, %b5, %b6, %b7>, %w0; mov.b32 %w4, <%b6, %b4, %b7, %b5>;", "%w4"),
    ("b32", "mov.b32 <%h4, %h5>, %w0;", "%h4 %h5"),
    ("b32", "mov.b32 <_, %h4>, %w0; mov.b32 <%h5, _>, %w0;", "%h4 %h5"),
    ("b64", "mov.b64 <%w4, %w5>, %d0;", "%w4 %w5"),
    ("b64", "mov.b64 <%h4, %h5, %h6, %h7>, %d0;", "%h4 %h5 %h6 %h7"),
    ("b16 b16", "mov.b32 %w4, <%h0, {%h1,0,-2}>;", "%w4"),
    ("b32 b32", "mov.b64 %d4, <{%w0,7}, %w1>;", "%d4"),
    ("b16 b16 b16 b16", "mov.b64 %d4, <%h0, %h1, %h2, %h3>;", "%d4"),
    ("s16 s16", "neg.s16 %h4, %h0; neg.s16 %h5, %h1; mov.b32 %w4, <%h4, %h5>;", "%w4"),
    ("s32 s32", "neg.s32 %w4, %w0; neg.s32 %w5, %w1; mov.b64 %d4, <%w4, %w5>;", "%d4"),
    ("b64 b64", "< .reg .b128 %q; mov.b128 %q, <%d0, %d1>; mov.b128 <%d5, %d4>, %q; >", "%d4 %d5"),
    (
        "b32 b32 b32 b32",
        "< .reg .b128 %q; mov.b128 %q, <%w0, %w1, %w2, %w3>; mov.b128 <%d4, %d5>, %q; >",
        "%d4 %d5",
    ),
    (
        "b64 b64",
        "< .reg .b128 %q, %r; mov.b128 %q, <%d0, %d1>; mov.b128 %r, %q; mov.b128 <%w4, %w5, %w6, %w7>, %r; >",
        "%w4 %w5 %w6 %w7",
    ),
    (
        "b32 b32",
        "< .reg .v2 .b32 %v; mov.v2.b32 %v, <%w0, %w1>; mov.b32 %w4, %v.y; mov.b32 %w5, %v.x; >",
        "%w4 %w5",
    ),
    // Immediates.
    ("u16", "{add.u16,min.s16,max.u16} %h4, %h0, {-1,0x8000,65535,7};", "%h4"),
    (
        "u32",
        "{add.u32,min.s32,max.u32} %w4, %w0, {-1,0x80000000,4294967295,017,0b101,5U,WARP_SZ};",
        "%w4",
    ),
    (
        "u64",
        "{add.u64,min.s64,max.u64} %d4, %d0, {-1,0x8000000000000000,4294967296,-2147483649};",
        "%d4",
    ),
    ("u32", "add.u32 %w4, %w0, {(3+4)*5,-7/2,~5,!0,1?2:3,6&3|8};", "%w4"),
    ("s32", "mul.wide.{s32,u32} %d4, %w0, {-4,4,0x80000000};", "%d4"),
    ("s32", "{div,rem}.{s32,u32} %w4, %w0, {1,-1,7,-8,1024};", "%w4"),
    ("s32", "{shl.b32,shr.u32,shr.s32} %w4, %w0, {0,1,31,32,33};", "%w4"),
    ("s64", "{shl.b64,shr.u64,shr.s64} %d4, %d0, {0,1,32,63,64};", "%d4"),
    ("f32", "add.rn.f32 %w4, %w0, {0f3FC00000,0fBF800001,0.1,-2.5e-3,0d3FB999999999999A};", "%w4"),
    ("f64", "add.rn.f64 %d4, %d0, {0d3FB999999999999A,0.1,-2.5e300,0f3DCCCCCD};", "%d4"),
    ("", "mov.f64 %d4, 0f3FC00000;", "%d4"),
    ("", "mov.b32 %w4, {0f3FC00000,-1,0xdeadbeef};", "%w4"),
    ("", "mov.f32 %w4, {0f7FC00001,0f00000001,1.5,0.1,1e39};", "%w4"),
    ("", "mov.{b64,f64} %d4, {0d7FF8000000000001,0d8000000000000000};", "%d4"),
    ("", "mov.{b16,u16,s16} %h4, {0x3c00,-2};", "%h4"),
    ("pred", "selp.{b32,s32} %w4, -1, 7, %p0;", "%w4"),
    ("pred", "selp.f32 %w4, 0f3F800000, -0.5, %p0;", "%w4"),
    // Guards, negated predicates and results that are dropped.
    ("b32 pred", "mov.b32 %w4, 5; @{,!}%p1 mov.b32 %w4, %w0;", "%w4"),
    ("s32 s32 pred", "setp.lt.{and,or,xor}.s32 %p4|%p5, %w0, %w1, !%p2;", "%p4 %p5"),
    ("s32 s32 pred", "mov.pred %p4, %p2; setp.lt.and.s32 %p4|%p5, %w0, %w1, %p4;", "%p4 %p5"),
    ("s32 s32 pred", "set.lt.{and,or,xor}.u32.s32 %w4, %w0, %w1, !%p2;", "%w4"),
    ("s32 s32", "setp.lt.s32 {%p4,%p4|_,_|%p4}, %w0, %w1;", "%p4"),
    ("pred pred", "{and,or,xor}.pred %p4, %p0, !%p1;", "%p4"),
    // Registers that are wider than the type of a conversion.
    ("b64", "cvt.{u8,s8,u16,s16,u32,s32}.{s8,u16,s32,u64} %d4, %d0;", "%d4"),
    ("b32", "cvt.{u8,s8}.{u8,s8,u32} %h4, %w0;", "%h4"),
    ("f32", "cvt.rzi.{u8,s8,u16,s16,u32,s32}.f32 %d4, %w0;", "%d4"),
    // Results that only round up to the smallest normal number.
    ("f32", "fma.{rn,rz,rm,rp}.ftz.f32 %w4, %w0, 0f00800000, %w1;", "%w4"),
    ("f16", "mov.b16 %h4, 0x0400; fma.rn.ftz.f16 %h4, %h0, %h4, %h1;", "%h4"),
    (
        "f32",
        "cvt.f64.f32 %d4, %w0; mul.rn.f64 %d4, %d4, 0d3810000000000000; cvt.{rn,rz,rm,rp}.ftz.f32.f64 %w4, %d4;",
        "%w4",
    ),
    // Chains of carries.
    (
        "u32 u32 u32 u32",
        "{add,sub}.cc.u32 %w4, %w0, %w1; {addc,subc}.cc.u32 %w5, %w2, %w3; {addc,subc}.u32 %w6, 0, 0;",
        "%w4 %w5 %w6",
    ),
    (
        "u32 u32 pred",
        "mov.b32 %w4, %w0; add.cc.u32 %w4, %w4, %w1; @%p2 add.cc.u32 %w4, %w4, %w4; addc.u32 %w5, 0, 0;",
        "%w4 %w5",
    ),
];

pub fn forms() -> Vec<Form> {
    let each = |&(sources, pattern, answers)| Form::each(ROWS, sources, pattern, answers);
    FORMS.iter().flat_map(each).collect()
}
