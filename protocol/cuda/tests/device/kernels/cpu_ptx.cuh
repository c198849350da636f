// Takes the place of warpcall/ptx.cuh, and of CUDA's built-ins, so that a C++ compiler can build
// the headers. Each CPU thread is a block of one lane.
#pragma once

#include <sched.h>
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>

#define __device__
#define __global__
#define __noinline__

struct Dimensions {
  unsigned x, y, z;
};
inline thread_local Dimensions blockIdx, gridDim;
constexpr Dimensions threadIdx{0, 0, 0}, blockDim{1, 1, 1};
inline thread_local jmp_buf thread_start;

template <typename T> T min(T left, T right) { return left < right ? left : right; }
template <typename T> T max(T left, T right) { return left < right ? right : left; }
inline unsigned __ffs(unsigned word) { return __builtin_ffs(word); }
inline unsigned __popc(unsigned word) { return __builtin_popcount(word); }
inline unsigned __activemask() { return 1; }
template <typename T> unsigned __match_any_sync(unsigned mask, T) { return mask; }
inline unsigned __shfl_sync(unsigned, unsigned word, unsigned) { return word; }
inline bool __any_sync(unsigned, bool vote) { return vote; }
inline void __syncwarp(unsigned) {}
inline void __nanosleep(unsigned) { sched_yield(); }
inline unsigned atomicAdd(unsigned* at, unsigned word) { return __sync_fetch_and_add(at, word); }
inline unsigned atomicAnd(unsigned* at, unsigned word) { return __sync_fetch_and_and(at, word); }
inline unsigned atomicCAS(unsigned* at, unsigned old, unsigned word) {
  return __sync_val_compare_and_swap(at, old, word);
}

namespace warpcall {

inline unsigned lane_id() { return 0; }
inline void end_thread() { longjmp(thread_start, 1); }

namespace detail {

inline unsigned load(const unsigned* at) { return __atomic_load_n(at, __ATOMIC_ACQUIRE); }
inline void store(unsigned* at, unsigned word) { __atomic_store_n(at, word, __ATOMIC_RELEASE); }
inline unsigned or_acquire_device(unsigned* at, unsigned word) {
  return __sync_fetch_and_or(at, word);
}
inline void fence_release_system() { __atomic_thread_fence(__ATOMIC_ACQ_REL); }
constexpr auto load_relaxed_device = load, load_acquire_device = load;
constexpr auto load_relaxed_system = load, load_acquire_system = load;
constexpr auto store_relaxed_device = store, store_release_device = store;
constexpr auto store_relaxed_system = store, store_release_system = store;
constexpr auto add_relaxed_system = atomicAdd;

}  // namespace detail
}  // namespace warpcall
