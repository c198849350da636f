// A layer norm's two sums, each by shuffles and then a word for each warp.
// launch: --grid 1 --block 64 --arg buf:256 --arg u32:7
// build: nvcc12-lines
// mistake: A second sum reuses the staging words with no barrier
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned WARPS = 2, THREADS = WARPS * 32;

__device__ unsigned block_sum(unsigned value) {
  __shared__ unsigned staged[WARPS];
  for (unsigned offset = 16; offset > 0; offset /= 2) {
    value += __shfl_xor_sync(ALL_LANES, value, offset);
  }
  if (threadIdx.x % 32 == 0) staged[threadIdx.x / 32] = value;  // party A
  __syncthreads();
  unsigned sum = 0;
  for (unsigned warp = 0; warp < WARPS; warp++) sum += staged[warp];  // party B
#ifndef BROKEN
  __syncthreads();
#endif
  return sum;
}

KERNEL(unsigned) {
  unsigned value = input(threadIdx.x, salt);
  unsigned mean = block_sum(value) / THREADS;
  unsigned spread = block_sum(value > mean ? value - mean : mean - value);
  state[threadIdx.x] = spread;
  assert(mean == salt + THREADS / 2 - 1 && spread == THREADS * THREADS / 4);
}
