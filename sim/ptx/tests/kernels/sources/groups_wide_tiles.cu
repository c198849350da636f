// launch: --grid 1 --block 256
// builds: nvcc12 nvcc13 nvcc13-sm90 nvrtc
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "common.cuh"

namespace cg = cooperative_groups;

KERNEL {
  Digest digest(out);
  // From sm_80 on this is left unused, for shared memory that the driver reserves.
  __shared__ cg::block_tile_memory<256> scratch;
  __shared__ unsigned words[256];
  auto half = cg::tiled_partition<128>(cg::this_thread_block(scratch));
  words[rank()] = noise();
  half.sync();
  unsigned sum = cg::reduce(half, noise() % 1000, cg::plus<unsigned>());
  digest << words[rank() ^ 127] << sum << half.shfl(wide_noise(), 70) << half.any(rank() == 200);
  auto quarter = cg::tiled_partition<64>(half);
  digest << cg::inclusive_scan(quarter, noise(1)) << quarter.all(rank() != 3) << quarter.meta_group_rank();
  if (rank() == 255) printf("%u\n", sum);
}
