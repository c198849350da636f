// Persistent blocks take tiles from a counter until none is left.
// launch: --grid 2 --block 64 --arg buf:32 --arg u32:7
// build: nvcc12-lines
// mistake: Fetches the next tile before all have read the last
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned TILES = 6;

struct Work {
  unsigned next, finished, sums[TILES];
};

KERNEL(Work) {
  __shared__ unsigned fetched;
  while (true) {
    if (threadIdx.x == 0) fetched = atomicAdd(&state->next, 1);  // party A
    __syncthreads();
    unsigned tile = fetched;  // party B
    if (tile >= TILES) break;
    unsigned sum = __reduce_add_sync(ALL_LANES, input(threadIdx.x, salt + tile));
    if (threadIdx.x % 32 == 0) atomicAdd(&state->sums[tile], sum);
#ifndef BROKEN
    __syncthreads();
#endif
  }
  if (threadIdx.x == 0 && finishes_last(&state->finished, gridDim.x)) {
    for (unsigned tile = 0; tile < TILES; tile++) {
      assert(state->sums[tile] == sum_below(blockDim.x, salt + tile));
    }
  }
}
