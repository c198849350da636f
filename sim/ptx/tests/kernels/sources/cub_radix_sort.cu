// launch: --grid 1 --block 64
// builds: nvcc12 nvcc13-sm90 nvrtc clang
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_radix_sort.cuh>

#include "common.cuh"

struct LowBits {
  __device__ unsigned Digit(unsigned key) const { return key % 32; }
};

KERNEL {
  Digest digest(out);
  using Pairs = cub::BlockRadixSort<short, 64, 3, unsigned>;
  using Reals = cub::BlockRadixSort<float, 64, 2>;
  using Ranks = cub::BlockRadixRankMatch<64, 5, false>;
  __shared__ union {
    Pairs::TempStorage pairs;
    Reals::TempStorage reals;
    Ranks::TempStorage ranks;
  } storage;
  short keys[] = {short(noise()), short(noise(1)), -7};
  unsigned values[] = {rank(), rank() + 100, rank() + 200};
  Pairs(storage.pairs).Sort(keys, values);
  __syncthreads();
  float reals[] = {float(int(noise(2))), -0.5f * rank()};
  Reals(storage.reals).SortDescendingBlockedToStriped(reals);
  __syncthreads();
  int ranks[3];
  Ranks(storage.ranks).RankKeys(values, ranks, LowBits());
  digest.each(keys).each(values).each(reals).each(ranks);
  if (rank() == 0) printf("%d %u %g\n", keys[0], values[0], reals[0]);
}
