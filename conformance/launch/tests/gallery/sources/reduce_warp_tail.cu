// The last warp of a reduction finishes through volatile shared memory.
// launch: --grid 1 --block 64 --arg buf:4 --arg u32:7
// build: nvcc13-lines
// mistake: Trusts `volatile` and lockstep, with no `__syncwarp`
// finding: fault
#include "common.cuh"

KERNEL(unsigned) {
  __shared__ volatile unsigned partial[64];
  unsigned me = threadIdx.x;
  partial[me] = input(me, salt);
  __syncthreads();
  if (me >= 32) return;
  for (unsigned stride = 32; stride > 0; stride /= 2) {
#ifdef BROKEN
    partial[me] = partial[me] + partial[me + stride];
#else
    unsigned sum = partial[me] + partial[me + stride];
    __syncwarp();
    partial[me] = sum;
    __syncwarp();
#endif
  }
  if (me == 0) {
    *state = partial[0];
    assert(*state == sum_below(64, salt));  // party A
  }
}
