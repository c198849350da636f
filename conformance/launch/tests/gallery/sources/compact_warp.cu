// Keeps two inputs in three, with one atomic for each group of converged lanes.
// launch: --grid 1 --block 48 --arg buf:136 --arg u32:7
// build: nvcc12-lines
// mistake: Calls `__activemask` twice, and expects one answer
// finding: fault
#include "common.cuh"

constexpr unsigned KEPT = 32;

struct Output {
  unsigned count, finished, uses[KEPT];
};

__device__ unsigned next_place(unsigned* count) {
  unsigned group = __activemask(), lane = threadIdx.x % 32, leader = __ffs(group) - 1, base = 0;
#ifdef BROKEN
  unsigned size = __popc(__activemask());
#else
  unsigned size = __popc(group);
#endif
  if (lane == leader) base = atomicAdd(count, size);
  return __shfl_sync(group, base, leader) + __popc(group & ((1u << lane) - 1));
}

KERNEL(Output) {
  if (input(rank(), salt) % 3 == 0) return;
  unsigned place = next_place(&state->count);
  assert(place < KEPT && atomicAdd(&state->uses[place], 1) == 0);  // party A
  if (finishes_last(&state->finished, KEPT)) assert(state->count == KEPT);  // party A
}
