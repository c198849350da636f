// launch: --grid 1 --block 40
// builds: nvcc12 nvcc13-debug nvrtc clang
#include "common.cuh"

__device__ unsigned triangle(unsigned n) {
  unsigned sum;
  asm("{.reg.pred p;.reg.b32 i,step<2>; mov.b32 %0,0; mov.b32 i,%1; mov.b32 step1,-1;\n"
      "again: setp.eq.u32 p,i,0; @p bra done; add.u32 %0,%0,i; /* down */ add.s32 i,i,step1;\n"
      "bra again; done: }"
      : "=&r"(sum) : "r"(n));
  return sum;
}

__device__ unsigned pick(unsigned index) {
  unsigned value;
  asm("{ table: .branchtargets L<2>, last; brx.idx %1, table;\n"
      "L0: mov.b32 %0, 010; bra end; L1: mov.b32 %0, 0b101; bra end;\n"
      "last: mov.b32 %0, (WARP_SZ << 2) + 0x10U; end: }"
      : "=r"(value) : "r"(index));
  return value;
}

KERNEL {
  Digest digest(out);
  unsigned a = noise(), b = noise(1), low, high, top;
  digest << triangle(rank() % 6) << triangle(3) << pick(rank() % 3);
  asm("add.cc.u32 %0, %3, %4; madc.hi.cc.u32 %1, %3, %4, %4; addc.u32 %2, 0, 0;"
      : "=&r"(low), "=&r"(high), "=r"(top) : "r"(a), "r"(b));
  digest << low << high << top;
  asm("{ .reg .b16 x, y; mov.b32 {x, y}, %1; { .reg .b16 x; not.b16 x, y; mov.b16 y, x; }"
      "mov.b32 %0, {y, x}; }" : "=r"(low) : "r"(a));
  asm("{ .reg .v2 .u32 v; mov.u32 v.x, %1; mov.u32 v.y, %2; sub.u32 %0, v.y, v.x; }"
      : "=r"(high) : "r"(a), "r"(b));
  asm("{ .reg .pred p, q; setp.lt.s32 p|q, %1, %2; setp.gt.and.u32 p, %1, 9, !q; selp.b32 %0, 1, 2, p; }"
      : "=r"(top) : "r"(a), "r"(b));
  digest << low << high << top;
  asm("lop3.b32 %0, %1, %2, 0x0f0f0f0f, (0xf0 & 0xcc) ^ 0xaa;" : "=r"(low) : "r"(a), "r"(b));
  asm("bfi.b32 %0, %1, %2, 5, 9;" : "=r"(high) : "r"(a), "r"(b));
  asm("{ .reg .b32 _unused; mov.b64 {_, %0}, %1; }" : "=r"(top) : "l"(wide_noise()));
  digest << low << high << top;
  asm("mov.u32 %0, %%laneid; mov.u32 %1, %%lanemask_lt; mov.u32 %2, %%lanemask_ge;"
      : "=r"(low), "=r"(high), "=r"(top));
  digest << low << high << top;
  asm volatile("{ .local .align 8 .u32 pair[2]; st.local.v2.u32 [pair], {%1, %2}; ld.local.u32 %0, pair[1]; }"
               : "=r"(low) : "r"(a), "r"(b));
  digest << low;

  __shared__ unsigned words[40];
  unsigned address = __cvta_generic_to_shared(words + rank());
  asm volatile("st.shared.u32 [%0], %1;" ::"r"(address), "r"(a) : "memory");
  __syncthreads();
  if (rank() > 0) asm volatile("ld.shared.u32 %0, [%1+-4];" : "=r"(low) : "r"(address) : "memory");
  digest << low;
  if (rank() == 1) printf("%u %u\n", low, pick(rank() + 1));
}
