// A one-pass scan over the grid, with decoupled look-back.
// launch: --grid 4 --block 32 --arg buf:52 --arg u32:7
// build: nvcc13-lines
// mistake: Polls a tile's status with a relaxed load
// finding: race
// missing: an acquire
#include <cuda/atomic>

#include "common.cuh"

enum Status : unsigned { PENDING, HAS_SUM, HAS_PREFIX };

struct Tile {
  cuda::atomic<unsigned, cuda::thread_scope_device> status;
  unsigned sum, prefix;
};

struct Scan {
  unsigned tickets;
  Tile tiles[4];
};

#ifdef BROKEN
constexpr auto POLL = cuda::memory_order_relaxed;
#else
constexpr auto POLL = cuda::memory_order_acquire;
#endif

__device__ unsigned look_back(Tile* tiles, unsigned mine, unsigned sum) {
  tiles[mine].sum = sum;  // party A
  tiles[mine].status.store(HAS_SUM, cuda::memory_order_release);
  unsigned before = 0, status = HAS_SUM;
  for (int at = int(mine) - 1; at >= 0 && status != HAS_PREFIX; at--) {
    while ((status = tiles[at].status.load(POLL)) == PENDING) keep_waiting();
    before += status == HAS_PREFIX ? tiles[at].prefix : tiles[at].sum;  // party B
  }
  tiles[mine].prefix = before + sum;  // party A
  tiles[mine].status.store(HAS_PREFIX, cuda::memory_order_release);
  return before;
}

KERNEL(Scan) {
  unsigned lane = threadIdx.x;
  unsigned tile = __shfl_sync(ALL_LANES, lane == 0 ? atomicAdd(&state->tickets, 1) : 0, 0);
  unsigned sum = input(tile * 32 + lane, salt);
  for (unsigned offset = 1; offset < 32; offset *= 2) {
    unsigned left = __shfl_up_sync(ALL_LANES, sum, offset);
    if (lane >= offset) sum += left;
  }
  sum += __shfl_sync(ALL_LANES, lane == 31 ? look_back(state->tiles, tile, sum) : 0, 31);
  assert(sum == sum_below(tile * 32 + lane + 1, salt));
}
