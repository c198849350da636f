// A one-pass reduction: the block that ends last adds up the others' sums.
// launch: --grid 4 --block 32 --arg buf:20 --arg u32:7
// build: nvcc13-lines
// mistake: No fence between a block's sum and its ticket
// finding: race
// missing: a release
#include "common.cuh"

constexpr unsigned BLOCKS = 4;

struct Sums {
  unsigned of_block[BLOCKS], tickets;
};

KERNEL(Sums) {
  __shared__ bool is_last;
  unsigned sum = __reduce_add_sync(ALL_LANES, input(rank(), salt));
  if (threadIdx.x == 0) {
    state->of_block[blockIdx.x] = sum;  // party A
#ifndef BROKEN
    __threadfence();
#endif
    is_last = atomicInc(&state->tickets, BLOCKS - 1) == BLOCKS - 1;
    __threadfence();
  }
  __syncthreads();
  if (!is_last) return;
  sum = threadIdx.x < BLOCKS ? state->of_block[threadIdx.x] : 0;  // party B
  sum = __reduce_add_sync(ALL_LANES, sum);
  assert(sum == sum_below(BLOCKS * 32, salt));
}
