// launch: --grid 2 --block 12
// builds: nvcc12 nvcc13 nvcc13-sm90 nvrtc clang
#include <cuda/atomic>

#include "common.cuh"

using cuda::std::memory_order_acq_rel;
using cuda::std::memory_order_acquire;
using cuda::std::memory_order_relaxed;
using cuda::std::memory_order_release;

template <class T, cuda::thread_scope SCOPE>
struct Cells {
  cuda::atomic<T, SCOPE> sum, bits, most, product;

  __device__ void update() {
    sum.fetch_add(T(noise()), memory_order_relaxed);
    sum.fetch_sub(3, memory_order_release);
    bits.fetch_xor(T(wide_noise()), memory_order_acq_rel);
    most.fetch_max(T(noise(1) % 120));
    T old = product.load(memory_order_acquire);
    while (!product.compare_exchange_weak(old, T(u64(old) * 3 + 1))) {}
  }

  __device__ void show() {
    printf("%llx %llx %llx %llx\n", u64(sum.load()), u64(bits.load()), u64(most.load()), u64(product.exchange(0)));
  }
};

__device__ Cells<unsigned char, cuda::thread_scope_device> bytes;
__device__ Cells<unsigned short, cuda::thread_scope_system> shorts;
__device__ Cells<unsigned, cuda::thread_scope_block> words[2];
__device__ Cells<u64, cuda::thread_scope_device> wide;
__device__ double real;
__device__ cuda::std::atomic<int> finished;

KERNEL {
  bytes.update();
  shorts.update();
  words[blockIdx.x].update();
  wide.update();
  cuda::atomic_ref<double, cuda::thread_scope_device>(real).fetch_add(rank());
  cuda::atomic_ref<unsigned, cuda::thread_scope_system>(out[rank() % 3]).fetch_or(1u << rank());
  if (finished.fetch_add(1, memory_order_acq_rel) == 23) {
    bytes.show();
    shorts.show();
    words[0].show();
    words[1].show();
    wide.show();
    printf("%g\n", real);
  }
}
