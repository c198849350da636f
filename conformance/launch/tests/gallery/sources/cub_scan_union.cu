// CUB's exchange and scan, which share their storage in a union.
// launch: --grid 1 --block 64 --arg buf:512 --arg u32:7
// build: nvcc13-lines
// mistake: No barrier between two users of a union
// finding: race
// missing: a barrier
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_scan.cuh>

#include "common.cuh"

constexpr unsigned THREADS = 64, EACH = 2;

KERNEL(unsigned) {
  using Exchange = cub::BlockExchange<unsigned, THREADS, EACH>;
  using Scan = cub::BlockScan<unsigned, THREADS>;
  __shared__ union {
    Exchange::TempStorage exchange;
    Scan::TempStorage scan;
  } storage;
  unsigned items[EACH];
  for (unsigned at = 0; at < EACH; at++) items[at] = input(at * THREADS + threadIdx.x, salt);
  Exchange(storage.exchange).StripedToBlocked(items, items);  // party A
#ifndef BROKEN
  __syncthreads();
#endif
  Scan(storage.scan).ExclusiveSum(items, items);  // party B
  for (unsigned at = 0; at < EACH; at++) {
    state[threadIdx.x * EACH + at] = items[at];
    assert(items[at] == sum_below(threadIdx.x * EACH + at, salt));
  }
}
