// launch: --grid 2 --block 80
// builds: nvcc13 nvcc13-sm90 nvrtc
// With 80 threads the raking reduction of CUDA 12 has a race, which a __syncwarp in CUDA 13 mends.
#include <cub/block/block_reduce.cuh>

#include "common.cuh"

struct Best {
  unsigned value, rank;
};
struct Better {
  __device__ Best operator()(Best a, Best b) const { return b.value > a.value ? b : a; }
};

template <cub::BlockReduceAlgorithm ALGORITHM>
__device__ void reduce(Digest& digest) {
  using Sum = cub::BlockReduce<float, 80, ALGORITHM>;
  using Search = cub::BlockReduce<Best, 80, ALGORITHM>;
  __shared__ union {
    typename Sum::TempStorage sum;
    typename Search::TempStorage search;
  } storage;
  float items[] = {float(noise() % 100), float(noise(1) % 100)};
  float whole = Sum(storage.sum).Sum(items);
  __syncthreads();
  float part = Sum(storage.sum).Sum(items[0], 45);
  __syncthreads();
  Best best = Search(storage.search).Reduce(Best{noise(2), rank()}, Better());
  if (threadIdx.x == 0) digest << whole << part << best;
  if (rank() == 0) printf("%g %g %u\n", whole, part, best.rank);
}

KERNEL {
  Digest digest(out);
  reduce<cub::BLOCK_REDUCE_WARP_REDUCTIONS>(digest);
  reduce<cub::BLOCK_REDUCE_RAKING>(digest);
  reduce<cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>(digest);
}
