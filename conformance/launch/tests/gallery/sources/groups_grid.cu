// A cooperative launch rotates an array in place, a block's length each round.
// launch: --grid 3 --block 16 --arg buf:192 --arg u32:7
// on a GPU: --cooperative yes
// build: nvcc12-lines
// mistake: One `grid.sync()` a round, where it takes two
// finding: race
// missing: a barrier
#include <cooperative_groups.h>

#include "common.cuh"

KERNEL(unsigned) {
  auto grid = cooperative_groups::this_grid();
  unsigned me = grid.thread_rank(), value = input(me, salt);
  for (unsigned round = 0; round < gridDim.x; round++) {
    state[me] = value;  // party A
    grid.sync();
    value = state[(me + blockDim.x) % grid.size()];  // party B
#ifndef BROKEN
    grid.sync();
#endif
  }
  assert(value == input(me, salt));
}
