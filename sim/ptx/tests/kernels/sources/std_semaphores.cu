// launch: --grid 2 --block 6
// builds: nvcc12 nvcc13-sm90 nvrtc clang
#include <cuda/atomic>
#include <cuda/latch>
#include <cuda/semaphore>

#include "common.cuh"

__device__ cuda::binary_semaphore<cuda::thread_scope_device> mutex(1);
__device__ cuda::counting_semaphore<cuda::thread_scope_device, 3> seats(3);
__device__ cuda::latch<cuda::thread_scope_device> all_done(12);
__device__ cuda::atomic<int, cuda::thread_scope_device> seated;
__device__ unsigned total;

KERNEL {
  mutex.acquire();
  total += noise();
  mutex.release();

  seats.acquire();
  out[rank()] = ++seated <= 3;
  --seated;
  seats.release();

  if (rank() % 2 == 1) return all_done.count_down();
  all_done.arrive_and_wait();
  out[12 + rank()] = total;
  if (rank() == 0) printf("%u\n", total);
}
