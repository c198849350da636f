// launch: --grid 5 --block 64
// builds: nvcc12 nvcc13 nvcc13-sm90 clang
#include <cooperative_groups.h>

#include <cub/agent/single_pass_scan_operators.cuh>
#include <cub/block/block_scan.cuh>

#include "common.cuh"

#if CUB_VERSION >= 300000
using Add = cuda::std::plus<>;
#else
using Add = cub::Sum;
#endif

// The host would set this up, and another kernel would initialise it.
struct Tiles : cub::ScanTileState<unsigned> {
  __device__ explicit Tiles(TxnWord* words) { d_tile_descriptors = words; }
};
__device__ Tiles::TxnWord descriptors[32 + 5];

KERNEL {
  using Scan = cub::BlockScan<unsigned, 64, cub::BLOCK_SCAN_WARP_SCANS>;
  using LookBack = cub::TilePrefixCallbackOp<unsigned, Add, cub::ScanTileState<unsigned>>;
  __shared__ Scan::TempStorage scan;
  __shared__ LookBack::TempStorage look;
  Tiles tiles(descriptors);
  tiles.InitializeStatus(gridDim.x);
  cooperative_groups::this_grid().sync();

  unsigned item = noise() % 1000, total;
  if (blockIdx.x == 0) {
    Scan(scan).ExclusiveSum(item, item, total);
    if (threadIdx.x == 0) tiles.SetInclusive(0, total);
  } else {
    LookBack look_back(tiles, look, Add(), blockIdx.x);
    Scan(scan).ExclusiveSum(item, item, look_back);
  }
  out[rank()] = item;
  if (rank() == 319) printf("%u\n", item);
}
