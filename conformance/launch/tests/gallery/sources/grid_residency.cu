// A grid that may not fit the GPU: the blocks that are running sign up, and only they meet.
// launch: --grid 6 --block 1 --resident-blocks 4 --arg buf:16 --arg u32:7
// on a GPU: --grid 5000
// build: nvcc13-lines
// mistake: The barrier waits for blocks that cannot start
// finding: hang
#include "common.cuh"

constexpr unsigned ITEMS = 16;

struct Grid {
  unsigned roll;
  volatile unsigned members;
  unsigned arrived, total;
};

KERNEL(Grid) {
#ifdef BROKEN
  unsigned me = blockIdx.x, members = gridDim.x;
#else
  constexpr unsigned CLOSED = 1u << 31;
  unsigned me = atomicAdd(&state->roll, 1), members;
  if (me & CLOSED) return;
  if (unsigned roll = atomicOr(&state->roll, CLOSED); roll < CLOSED) state->members = roll;
  while ((members = state->members) == 0) keep_waiting();
#endif
  for (unsigned at = me; at < ITEMS; at += members) atomicAdd(&state->total, input(at, salt));
  __threadfence();
  atomicAdd(&state->arrived, 1);
  while (*(volatile unsigned*)&state->arrived < members) keep_waiting();  // party A
  __threadfence();
  assert(state->total == sum_below(ITEMS, salt));
}
