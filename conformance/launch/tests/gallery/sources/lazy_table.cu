// The first block to need a table fills it, and the others wait.
// launch: --grid 3 --block 64 --arg buf:264 --arg u32:7
// build: nvcc12-lines
// mistake: Thread 0 publishes the table before its block has filled it
// finding: race
// missing: a barrier
#include "common.cuh"

constexpr unsigned ENTRIES = 64;

struct Table {
  unsigned is_claimed;
  volatile unsigned is_ready;
  unsigned entries[ENTRIES];
};

KERNEL(Table) {
  unsigned me = threadIdx.x;
  if (__syncthreads_or(me == 0 && atomicExch(&state->is_claimed, 1) == 0)) {
    state->entries[me] = input(me, salt);  // party A
    __threadfence();
#ifndef BROKEN
    __syncthreads();
#endif
    if (me == 0) {
      __threadfence();
      state->is_ready = 1;
    }
    return;
  }
  if (me == 0) {
    while (!state->is_ready) keep_waiting();
    __threadfence();
  }
  __syncthreads();
  assert(state->entries[ENTRIES - 1 - me] == input(ENTRIES - 1 - me, salt));  // party B
}
