// launch: --grid 1 --block 64
// builds: nvcc12-lines nvcc13-sm90 nvrtc clang-debug
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "common.cuh"

namespace cg = cooperative_groups;

__device__ unsigned tickets;

// Which threads are together is open, but each gets a ticket of its own all the same.
__device__ unsigned take_ticket() {
  cg::coalesced_group together = cg::coalesced_threads();
  unsigned first;
  if (together.thread_rank() == 0) first = atomicAdd(&tickets, together.size());
  return together.shfl(first, 0) + together.thread_rank();
}

KERNEL {
  Digest digest(out);
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  cg::coalesced_group labelled = cg::labeled_partition(warp, noise() % 5);
  digest << labelled.size() << labelled.thread_rank() << labelled.shfl(noise(), labelled.size() - 1);
  digest << cg::reduce(labelled, noise(), cg::greater<unsigned>()) << cg::exclusive_scan(labelled, noise(1));
  cg::coalesced_group side = cg::binary_partition(warp, (noise(2) & 1) != 0);
  digest << side.ballot(noise(3) & 1) << cg::reduce(side, double(noise()), cg::plus<double>());
  if (noise(4) % 3 == 0) out[64 + take_ticket()] += 1;
  __syncthreads();
  if (rank() == 0) printf("%u\n", tickets);
}
