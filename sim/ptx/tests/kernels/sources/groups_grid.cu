// launch: --grid 2,2 --block 40
// builds: nvcc12 nvcc13-sm90 nvcc13-debug nvrtc clang
#include <cooperative_groups.h>

#include "common.cuh"

__device__ unsigned cells[2][160];

KERNEL {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  unsigned me = grid.thread_rank(), count = grid.size();
  cells[0][me] = noise();
  for (unsigned round = 0; round < 4; ++round) {
    grid.sync();
    const unsigned* old = cells[round % 2];
    cells[1 - round % 2][me] = old[(me + 41) % count] * 3 + old[count - 1 - me];
  }
  grid.sync();
  out[me] = cells[0][(me + 80) % count];
  if (me == 0) printf("%d %u %u\n", grid.is_valid(), count, out[0]);
}
