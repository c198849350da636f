// Hillis and Steele's inclusive scan, in one shared array.
// launch: --grid 1 --block 64 --arg buf:256 --arg u32:7
// build: nvcc12-lines
// mistake: No barrier between a round's reads and its writes
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned THREADS = 64;

KERNEL(unsigned) {
  __shared__ unsigned sums[THREADS];
  unsigned me = threadIdx.x;
  sums[me] = input(me, salt);
  for (unsigned offset = 1; offset < THREADS; offset *= 2) {
    __syncthreads();
    unsigned left = me >= offset ? sums[me - offset] : 0;  // party A
#ifndef BROKEN
    __syncthreads();
#endif
    sums[me] += left;  // party B
  }
  state[me] = sums[me];
  assert(state[me] == sum_below(me + 1, salt));
}
