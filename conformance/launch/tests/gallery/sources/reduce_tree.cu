// A block sums its inputs by halving in shared memory.
// launch: --grid 1 --block 128 --arg buf:4 --arg u32:7
// build: nvcc12-lines
// mistake: The barrier is after the loop, not in it
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned THREADS = 128;

KERNEL(unsigned) {
  __shared__ unsigned partial[THREADS];
  unsigned me = threadIdx.x;
  partial[me] = input(me, salt);
  __syncthreads();
  for (unsigned stride = THREADS / 2; stride > 0; stride /= 2) {
    if (me < stride) partial[me] += partial[me + stride];  // party A
#ifndef BROKEN
    __syncthreads();
#endif
  }
  __syncthreads();
  if (me == 0) {
    *state = partial[0];
    assert(*state == sum_below(THREADS, salt));
  }
}
