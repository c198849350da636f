// launch: --grid 1 --block 64
// builds: nvcc12 nvcc13-sm90 nvcc13-debug nvrtc
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "common.cuh"

namespace cg = cooperative_groups;

struct Triple {
  unsigned words[3];
};

OUTLINED unsigned sum_through_memory(cg::thread_group group, unsigned* words, unsigned value) {
  for (unsigned half = group.size() / 2; half > 0; half /= 2) {
    words[group.thread_rank()] = value;
    group.sync();
    if (group.thread_rank() < half) value += words[group.thread_rank() + half];
    group.sync();
  }
  return value;
}

template <unsigned SIZE>
__device__ void use_tile(Digest& digest) {
  auto tile = cg::tiled_partition<SIZE>(cg::this_thread_block());
  digest << tile.thread_rank() << tile.meta_group_rank() << tile.shfl_up(noise(), 1);
  digest.each(tile.shfl(Triple{{noise(), noise(1), noise(2)}}, SIZE - 1).words);
  digest << tile.ballot(noise() & 1) << tile.any(noise() % 9 == 0) << tile.match_any(noise() % 3);
  digest << cg::reduce(tile, noise(), cg::plus<unsigned>()) << cg::reduce(tile, int(noise()), cg::less<int>());
  digest << cg::reduce(tile, noise(), cg::bit_xor<unsigned>());
  digest << cg::inclusive_scan(tile, wide_noise()) << cg::exclusive_scan(tile, float(noise() % 50));
}

KERNEL {
  Digest digest(out);
  __shared__ unsigned words[64];
  use_tile<32>(digest);
  use_tile<4>(digest);
  cg::thread_block block = cg::this_thread_block();
  unsigned sum = sum_through_memory(block, words, noise());
  digest << sum << sum_through_memory(cg::tiled_partition(block, 8), words + rank() / 8 * 8, noise());
  if (rank() == 0) printf("%u\n", sum);
}
