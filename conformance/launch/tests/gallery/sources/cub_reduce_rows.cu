// CUB's block reduction, for one row after another.
// launch: --grid 1 --block 64 --arg buf:12 --arg u32:7
// build: nvcc12-lines
// mistake: Reuses `TempStorage` with no barrier
// finding: race
// missing: a barrier
#include <cub/block/block_reduce.cuh>

#include "common.cuh"

constexpr unsigned THREADS = 64, ROWS = 3;

KERNEL(unsigned) {
  using Reduce = cub::BlockReduce<unsigned, THREADS>;
  __shared__ Reduce::TempStorage storage;
  for (unsigned row = 0; row < ROWS; row++) {
    unsigned sum = Reduce(storage).Sum(input(threadIdx.x, salt + row));  // party A
    if (threadIdx.x == 0) state[row] = sum;
#ifndef BROKEN
    __syncthreads();
#endif
  }
  if (threadIdx.x != 0) return;
  for (unsigned row = 0; row < ROWS; row++) assert(state[row] == sum_below(THREADS, salt + row));
}
