// launch: --grid 1 --block 96
// builds: nvcc12-lines nvcc13 nvrtc clang
#include <cub/block/block_scan.cuh>

#include "common.cuh"

struct Running {
  u64 total;
  __device__ u64 operator()(u64 tile) {
    total += tile;
    return total - tile;
  }
};

// Composition of affine maps, which does not commute.
struct Compose {
  __device__ uint2 operator()(uint2 a, uint2 b) const { return make_uint2(a.x * b.x, a.y * b.x + b.y); }
};

template <cub::BlockScanAlgorithm ALGORITHM>
__device__ void scan(Digest& digest) {
  using Sums = cub::BlockScan<u64, 96, ALGORITHM>;
  using Maps = cub::BlockScan<uint2, 96, ALGORITHM>;
  __shared__ typename Sums::TempStorage sums;
  __shared__ typename Maps::TempStorage maps;
  Running running = {5};
  for (unsigned tile = 0; tile < 2; ++tile) {
    u64 items[] = {noise(tile), noise(tile + 2), 1};
    Sums(sums).ExclusiveSum(items, items, running);
    __syncthreads();
    digest.each(items);
  }
  uint2 map, whole;
  Maps(maps).InclusiveScan(make_uint2(noise() | 1, noise(1)), map, Compose(), whole);
  digest << map << whole;
  if (rank() == 0) printf("%llu %u\n", running.total, whole.y);
}

KERNEL {
  Digest digest(out);
  scan<cub::BLOCK_SCAN_RAKING>(digest);
  scan<cub::BLOCK_SCAN_RAKING_MEMOIZE>(digest);
  scan<cub::BLOCK_SCAN_WARP_SCANS>(digest);
}
