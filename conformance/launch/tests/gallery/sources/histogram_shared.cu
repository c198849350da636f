// A block counts into bins of its own in shared memory.
// launch: --grid 1 --block 128 --arg buf:64 --arg u32:7
// build: nvcc12-lines
// mistake: No barrier after the bins are cleared
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned BINS = 16, ITEMS = 256;

KERNEL(unsigned) {
  __shared__ unsigned bins[BINS];
  if (threadIdx.x < BINS) bins[threadIdx.x] = 0;  // party A
#ifndef BROKEN
  __syncthreads();
#endif
  for (unsigned at = threadIdx.x; at < ITEMS; at += blockDim.x) {
    atomicAdd(&bins[input(at, salt) % BINS], 1);  // party B
  }
  __syncthreads();
  if (threadIdx.x < BINS) {
    state[threadIdx.x] = bins[threadIdx.x];
    assert(state[threadIdx.x] == ITEMS / BINS);
  }
}
