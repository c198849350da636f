// A test-and-set lock around a total.
// launch: --grid 4 --block 2 --arg buf:12 --arg u32:7
// build: nvcc12-lines
// mistake: No fence after taking the lock
// finding: race
// missing: an acquire
#include "common.cuh"

struct Account {
  unsigned lock, total, finished;
};

KERNEL(Account) {
  while (atomicCAS(&state->lock, 0, 1) != 0) keep_waiting();
#ifndef BROKEN
  __threadfence();
#endif
  state->total += input(rank(), salt);  // party A
  __threadfence();
  atomicExch(&state->lock, 0);

  unsigned threads = gridDim.x * blockDim.x;
  if (finishes_last(&state->finished, threads)) assert(state->total == sum_below(threads, salt));
}
