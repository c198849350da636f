// A fair lock, whose waiters sleep for longer the further back they are.
// launch: --grid 4 --block 2 --arg buf:16 --arg u32:7
// build: nvcc13-lines
// mistake: Unlocks after `__threadfence_block`
// finding: race
// missing: device scope
#include "common.cuh"

struct Account {
  unsigned tickets;
  volatile unsigned serving;
  unsigned total, finished;
};

KERNEL(Account) {
  unsigned ticket = atomicAdd(&state->tickets, 1);
  while (unsigned ahead = ticket - state->serving) {
    __nanosleep(20 * ahead);
    keep_waiting();
  }
  __threadfence();
  state->total += input(rank(), salt);  // party A
#ifdef BROKEN
  __threadfence_block();
#else
  __threadfence();
#endif
  state->serving = ticket + 1;

  unsigned threads = gridDim.x * blockDim.x;
  if (finishes_last(&state->finished, threads)) assert(state->total == sum_below(threads, salt));
}
