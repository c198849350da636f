// Each half of a warp sums a row of 16.
// launch: --grid 1 --block 64 --arg buf:16 --arg u32:7
// build: nvcc13-lines
// mistake: The upper half-warp shuffles with the lower half's mask
// finding: fault
#include "common.cuh"

KERNEL(unsigned) {
  unsigned row = threadIdx.x / 16, sum = input(threadIdx.x, salt);
#ifdef BROKEN
  unsigned mask = 0xffff;
#else
  unsigned mask = 0xffffu << (threadIdx.x & 16);
#endif
  for (unsigned offset = 8; offset > 0; offset /= 2) {
    sum += __shfl_down_sync(mask, sum, offset, 16);  // party A
  }
  if (threadIdx.x % 16 == 0) {
    state[row] = sum;
    assert(sum == sum_below(16, input(row * 16, salt)));
  }
}
