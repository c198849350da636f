// launch: --grid 1 --block 64
// builds: nvcc12 nvcc13-sm90 nvrtc clang
#include <cub/warp/warp_exchange.cuh>
#include <cub/warp/warp_merge_sort.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "common.cuh"

struct Larger {
  __device__ long long operator()(long long a, long long b) const { return a > b ? a : b; }
};
struct Before {
  __device__ bool operator()(unsigned a, unsigned b) const { return a < b; }
};

KERNEL {
  Digest digest(out);
  unsigned warp = rank() / 32, lane = rank() % 32;
  __shared__ cub::WarpReduce<int>::TempStorage sums[2];
  int sum = cub::WarpReduce<int>(sums[warp]).Sum(noise() % 1000);
  if (lane == 0) digest << sum;
  __syncwarp();
  bool is_head = lane % 5 == 0;
  int segment = cub::WarpReduce<int>(sums[warp]).HeadSegmentedSum(noise(1) % 1000, is_head);
  if (is_head) digest << segment;

  // A width that is no power of two goes through shared memory.
  __shared__ cub::WarpReduce<long long, 7>::TempStorage sevens[2];
  if (lane < 7) {
    long long most = cub::WarpReduce<long long, 7>(sevens[warp]).Reduce((long long)wide_noise(), Larger());
    if (lane == 0) digest << most;
  }

  __shared__ cub::WarpScan<double, 16>::TempStorage scans[4];
  double prefix, total;
  cub::WarpScan<double, 16>(scans[rank() / 16]).ExclusiveSum(double(noise()), prefix, total);
  digest << prefix << total;

  using Sort = cub::WarpMergeSort<unsigned, 3, 8>;
  using Exchange = cub::WarpExchange<unsigned, 3, 8>;
  __shared__ Sort::TempStorage sorts[8];
  __shared__ Exchange::TempStorage exchanges[8];
  unsigned keys[] = {noise(2), noise(3), noise(4)}, striped[3];
  Sort(sorts[rank() / 8]).Sort(keys, Before());
  Exchange(exchanges[rank() / 8]).BlockedToStriped(keys, striped);
  digest.each(striped);
  if (rank() == 0) printf("%d %.0f %u\n", sum, total, keys[0]);
}
