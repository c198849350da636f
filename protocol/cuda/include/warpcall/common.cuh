// What the ring's and the ports' clients share: scoped atomics, and spins that can be stopped.
// These headers include nothing, so NVRTC compiles them as well as nvcc. They need sm_70 and C++17.
#pragma once

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "warpcall needs sm_70 or later, where lanes make progress independently"
#endif

namespace warpcall {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;

constexpr u32 WARP_LANES = 32;

__device__ inline u32 lane_id() {
  u32 lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// The warp's number within the launch.
__device__ inline u32 warp_id() {
  const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const u32 warps_per_block = (blockDim.x * blockDim.y * blockDim.z + WARP_LANES - 1) / WARP_LANES;
  return block * warps_per_block + thread / WARP_LANES;
}

// The lowest lane of a group, which acts for it.
__device__ inline u32 leader_of(u32 group) { return __ffs(group) - 1; }

namespace detail {

#define WARPCALL_LOAD(name, qualifiers)                                          \
  __device__ inline u32 name(const u32* at) {                                    \
    u32 value;                                                                   \
    asm volatile("ld." qualifiers ".u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory"); \
    return value;                                                                \
  }
#define WARPCALL_STORE(name, qualifiers)                                         \
  __device__ inline void name(u32* at, u32 value) {                              \
    asm volatile("st." qualifiers ".u32 [%0], %1;" : : "l"(at), "r"(value) : "memory"); \
  }
#define WARPCALL_UPDATE(name, qualifiers)                                        \
  __device__ inline u32 name(u32* at, u32 operand) {                             \
    u32 old;                                                                     \
    asm volatile("atom." qualifiers " %0, [%1], %2;" : "=r"(old) : "l"(at), "r"(operand) : "memory"); \
    return old;                                                                  \
  }

WARPCALL_LOAD(load_relaxed_device, "relaxed.gpu")
WARPCALL_LOAD(load_acquire_device, "acquire.gpu")
WARPCALL_LOAD(load_relaxed_system, "relaxed.sys")
WARPCALL_LOAD(load_acquire_system, "acquire.sys")
WARPCALL_STORE(store_release_device, "release.gpu")
WARPCALL_STORE(store_relaxed_system, "relaxed.sys")
WARPCALL_STORE(store_release_system, "release.sys")
WARPCALL_UPDATE(add_relaxed_system, "relaxed.sys.add.u32")
WARPCALL_UPDATE(or_acquire_device, "acquire.gpu.or.b32")
WARPCALL_UPDATE(and_release_device, "release.gpu.and.b32")

#undef WARPCALL_LOAD
#undef WARPCALL_STORE
#undef WARPCALL_UPDATE

// Each access to host memory crosses the bus, so this copies words where it can.
__device__ inline void copy(void* to, const void* from, u64 length) {
  u64 done = 0;
  if ((reinterpret_cast<u64>(to) | reinterpret_cast<u64>(from)) % 8 == 0) {
    for (; done + 8 <= length; done += 8) {
      memcpy(__builtin_assume_aligned(static_cast<u8*>(to) + done, 8),
             __builtin_assume_aligned(static_cast<const u8*>(from) + done, 8), 8);
    }
  }
  for (; done < length; done++) static_cast<u8*>(to)[done] = static_cast<const u8*>(from)[done];
}

}  // namespace detail

// Ends the calling thread, and nothing else. Unlike a trap it leaves the context usable.
__device__ inline void end_thread() { asm volatile("exit;" : : : "memory"); }

// Paces a spin, and gives it a way out: the host can raise a stop word in its own memory.
class Backoff {
 public:
  __device__ explicit Backoff(const u32* stop) : stop_(stop) {}

  // Ends one turn of a spin. Returns false once the host has asked the kernel to stop.
  __device__ bool pause() {
    // A full GPU that polls flat out would leave no room on the bus for the answers.
    if (++turns_ > EAGER_TURNS) __nanosleep(min((turns_ - EAGER_TURNS) * 64u, SLEEP_NS_MAX));
    return keeps_going();
  }

  // The same for a loop that does work, and should not sleep.
  __device__ bool keeps_going() {
    // Relaxed: the stop word publishes nothing.
    return ++checks_ % TURNS_PER_STOP_CHECK != 0 || detail::load_relaxed_system(stop_) == 0;
  }

 private:
  static constexpr u32 EAGER_TURNS = 8;
  static constexpr u32 SLEEP_NS_MAX = 32768;
  static constexpr u32 TURNS_PER_STOP_CHECK = 256;

  const u32* stop_;
  u32 turns_ = 0;
  u32 checks_ = 0;
};

}  // namespace warpcall
