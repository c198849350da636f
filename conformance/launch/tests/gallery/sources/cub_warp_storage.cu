// Each warp sorts its own keys with CUB.
// launch: --grid 1 --block 64 --arg buf:256 --arg u32:7
// build: nvcc12-lines
// mistake: Two warps share one warp's `TempStorage`
// finding: race
// missing: a barrier
#include <cub/warp/warp_merge_sort.cuh>

#include "common.cuh"

KERNEL(unsigned) {
  using Sort = cub::WarpMergeSort<unsigned, 1>;
  __shared__ Sort::TempStorage storage[2];
  unsigned warp = threadIdx.x / 32;
  unsigned keys[] = {input(warp * 32 + (threadIdx.x * 5 + salt) % 32, salt)};
#ifdef BROKEN
  Sort sort(storage[0]);
#else
  Sort sort(storage[warp]);
#endif
  sort.Sort(keys, [](unsigned left, unsigned right) { return left < right; });  // party A
  state[threadIdx.x] = keys[0];
  assert(keys[0] == input(threadIdx.x, salt));
}
