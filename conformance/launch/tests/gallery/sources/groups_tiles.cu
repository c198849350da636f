// Tiles of 16 threads reduce, and the first of them adds up their sums.
// launch: --grid 1 --block 64 --arg buf:4 --arg u32:7
// build: nvcc13-lines
// mistake: Synchronises the tile, not the block
// finding: race
// missing: a barrier
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "common.cuh"

namespace cg = cooperative_groups;

KERNEL(unsigned) {
  __shared__ unsigned sums[4];
  auto block = cg::this_thread_block();
  auto tile = cg::tiled_partition<16>(block);
  unsigned sum = cg::reduce(tile, input(block.thread_rank(), salt), cg::plus<unsigned>());
  if (tile.thread_rank() == 0) sums[tile.meta_group_rank()] = sum;  // party A
#ifdef BROKEN
  tile.sync();
#else
  block.sync();
#endif
  if (tile.meta_group_rank() != 0) return;
  sum = tile.thread_rank() < tile.meta_group_size() ? sums[tile.thread_rank()] : 0;  // party B
  sum = cg::reduce(tile, sum, cg::plus<unsigned>());
  if (tile.thread_rank() == 0) *state = sum;
  assert(sum == sum_below(block.size(), salt));
}
