// launch: --grid 1 --block 64
// builds: nvcc12 nvcc13-sm90 nvrtc clang
#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_histogram.cuh>
#include <cub/block/block_shuffle.cuh>

#include "common.cuh"

struct Differs {
  __device__ bool operator()(int a, int b) const { return a != b; }
};
struct Minus {
  __device__ int operator()(int a, int b) const { return a - b; }
};

template <cub::BlockHistogramAlgorithm ALGORITHM>
__device__ unsigned count() {
  using Histogram = cub::BlockHistogram<unsigned char, 64, 3, 64, ALGORITHM>;
  __shared__ typename Histogram::TempStorage storage;
  __shared__ unsigned bins[64];
  unsigned char samples[3];
  for (unsigned i = 0; i < 3; ++i) samples[i] = noise(i) % 64;
  Histogram(storage).Histogram(samples, bins);
  __syncthreads();
  return bins[rank()];
}

KERNEL {
  Digest digest(out);
  unsigned by_atomics = count<cub::BLOCK_HISTO_ATOMIC>(), by_sorting = count<cub::BLOCK_HISTO_SORT>();
  __shared__ cub::BlockDiscontinuity<int, 64>::TempStorage edges;
  __shared__ cub::BlockAdjacentDifference<int, 64>::TempStorage steps;
  __shared__ cub::BlockShuffle<int, 64>::TempStorage moves;
  int items[] = {int(noise() % 2), int(noise(1) % 3)}, heads[2], tails[2], differences[2], moved;
  cub::BlockDiscontinuity<int, 64>(edges).FlagHeadsAndTails(heads, tails, items, Differs());
  cub::BlockAdjacentDifference<int, 64>(steps).SubtractLeft(items, differences, Minus());
  cub::BlockShuffle<int, 64>(moves).Rotate(int(noise(2)), moved, 5);
  digest.each(heads).each(tails).each(differences) << moved << by_atomics << by_sorting;
  if (rank() == 0) printf("%u %u\n", by_atomics, by_sorting);
}
