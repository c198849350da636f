// The instructions that CUDA C++ cannot spell without a header: scoped atomics, and a quiet exit.
#pragma once

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "warpcall needs sm_70 or later, where lanes make progress independently"
#endif

namespace warpcall {

__device__ inline unsigned lane_id() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// Ends the calling thread, and nothing else. Unlike a trap it leaves the context usable.
__device__ inline void end_thread() { asm volatile("exit;" : : : "memory"); }

namespace detail {

#define WARPCALL_LOAD(name, qualifiers)                                                 \
  __device__ inline unsigned name(const unsigned* at) {                                 \
    unsigned value;                                                                     \
    asm volatile("ld." qualifiers ".u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory"); \
    return value;                                                                       \
  }
#define WARPCALL_STORE(name, qualifiers)                                                \
  __device__ inline void name(unsigned* at, unsigned value) {                           \
    asm volatile("st." qualifiers ".u32 [%0], %1;" : : "l"(at), "r"(value) : "memory"); \
  }
#define WARPCALL_UPDATE(name, qualifiers)                                               \
  __device__ inline unsigned name(unsigned* at, unsigned operand) {                     \
    unsigned old;                                                                       \
    asm volatile("atom." qualifiers " %0, [%1], %2;"                                    \
                 : "=r"(old) : "l"(at), "r"(operand) : "memory");                       \
    return old;                                                                         \
  }
#define WARPCALL_FENCE(name, qualifiers)                                                \
  __device__ inline void name() { asm volatile("fence." qualifiers ";" : : : "memory"); }

WARPCALL_LOAD(load_relaxed_device, "relaxed.gpu")
WARPCALL_LOAD(load_acquire_device, "acquire.gpu")
WARPCALL_LOAD(load_relaxed_system, "relaxed.sys")
WARPCALL_LOAD(load_acquire_system, "acquire.sys")
WARPCALL_STORE(store_relaxed_device, "relaxed.gpu")
WARPCALL_STORE(store_release_device, "release.gpu")
WARPCALL_STORE(store_relaxed_system, "relaxed.sys")
WARPCALL_STORE(store_release_system, "release.sys")
WARPCALL_UPDATE(add_relaxed_system, "relaxed.sys.add.u32")
WARPCALL_UPDATE(or_acquire_device, "acquire.gpu.or.b32")
// A fence that only releases needs a newer PTX.
WARPCALL_FENCE(fence_release_system, "acq_rel.sys")

#undef WARPCALL_LOAD
#undef WARPCALL_STORE
#undef WARPCALL_UPDATE
#undef WARPCALL_FENCE

}  // namespace detail
}  // namespace warpcall
