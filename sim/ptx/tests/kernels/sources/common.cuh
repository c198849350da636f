// What every kernel of the corpus uses. `out` is 4,096 zeroed words.
#pragma once

#ifndef __CUDACC_RTC__
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#endif

#define KERNEL extern "C" __global__ void run(unsigned* out)
#define OUTLINED __device__ __attribute__((noinline))

using u64 = unsigned long long;
constexpr unsigned ALL_LANES = 0xffffffff;

inline __device__ unsigned block_rank() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

inline __device__ unsigned rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

inline __device__ unsigned rank() {
  return block_rank() * blockDim.x * blockDim.y * blockDim.z + rank_in_block();
}

// A value of this thread's that no compiler can fold.
inline __device__ unsigned noise(unsigned salt = 0) {
  unsigned bits = (rank() + 1) * 0x9e3779b1u + salt * 0x85ebca6bu;
  bits = (bits ^ bits >> 15) * 0x2c1b3c6du;
  return bits ^ bits >> 13;
}

inline __device__ u64 wide_noise(unsigned salt = 0) {
  return u64(noise(salt)) << 32 | noise(~salt);
}

// Hashes all that a thread has seen into its word of the output.
class Digest {
 public:
  __device__ explicit Digest(unsigned* out) : word(out + rank()) {}
  __device__ ~Digest() { *word = hash; }

  template <class T>
  __device__ Digest& operator<<(T value) {
    static_assert(sizeof value <= sizeof(u64), "hash its members");
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    mix(unsigned(bits));
    if (sizeof value > sizeof(unsigned)) mix(unsigned(bits >> 32));
    return *this;
  }

  template <class T, int N>
  __device__ Digest& each(const T (&values)[N]) {
    for (const T& value : values) *this << value;
    return *this;
  }

 private:
  __device__ void mix(unsigned bits) { hash = ((hash << 5 | hash >> 27) ^ bits) * 0x01000193u; }

  unsigned* word;
  unsigned hash = 1;
};
