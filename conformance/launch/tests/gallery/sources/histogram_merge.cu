// Blocks add their own bins to the grid's.
// launch: --grid 3 --block 32 --arg buf:36 --arg u32:7
// build: nvcc13-lines
// mistake: Merges into global bins with `atomicAdd_block`
// finding: race
// missing: device scope
#include "common.cuh"

constexpr unsigned BINS = 8;

struct Histogram {
  unsigned bins[BINS], finished;
};

KERNEL(Histogram) {
  __shared__ unsigned bins[BINS];
  unsigned me = threadIdx.x;
  if (me < BINS) bins[me] = 0;
  __syncthreads();
  atomicAdd_block(&bins[input(rank(), salt) % BINS], 1);
  __syncthreads();
#ifdef BROKEN
  if (me < BINS) atomicAdd_block(&state->bins[me], bins[me]);  // party A
#else
  if (me < BINS) atomicAdd(&state->bins[me], bins[me]);
#endif
  __syncthreads();
  if (me == 0 && finishes_last(&state->finished, gridDim.x)) {
    for (unsigned count : state->bins) assert(count == gridDim.x * blockDim.x / BINS);
  }
}
