// What every kernel of the gallery uses. It comes last, since the harness redefines `assert`.
#pragma once

#include <cassert>

// `state` starts as zeros. On a GPU each launch has another `salt`, so that what the launch before
// left in shared memory is no right answer.
#define KERNEL(State) extern "C" __global__ void run(State* state, unsigned salt)

#ifdef ON_GPU
#include "../harness/checks.cuh"
#else
#define HOST_SIDE(State) extern "C" __global__ void host(State* state, unsigned salt)
// The body of every spin, where the harness puts a deadline.
inline __device__ void keep_waiting() {}
#endif

constexpr unsigned ALL_LANES = 0xffffffff;

inline __device__ unsigned rank() { return blockIdx.x * blockDim.x + threadIdx.x; }

inline __host__ __device__ unsigned input(unsigned index, unsigned salt) { return salt + index; }

// The sum of the first `count` inputs.
inline __host__ __device__ unsigned sum_below(unsigned count, unsigned salt) {
  return count * salt + count * (count - 1) / 2;
}

// True for the last of `count` callers, who may then check what all of them did.
inline __device__ bool finishes_last(unsigned* finished, unsigned count) {
  __threadfence();
  if (atomicAdd(finished, 1) != count - 1) return false;
  __threadfence();
  return true;
}
