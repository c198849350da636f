// What the ring's and the ports' clients share: lanes, strings, and spins that can be stopped.
// These headers include only each other, so NVRTC compiles them as well as nvcc.
#pragma once

#include <warpcall/ptx.cuh>

namespace warpcall {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;

constexpr u32 WARP_LANES = 32;

namespace detail {

__device__ inline u32 block_id() {
  return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}
__device__ inline u32 block_count() { return gridDim.x * gridDim.y * gridDim.z; }
__device__ inline u32 thread_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}
__device__ inline u32 threads_per_block() { return blockDim.x * blockDim.y * blockDim.z; }
__device__ inline u32 warps_per_block() {
  return (threads_per_block() + WARP_LANES - 1) / WARP_LANES;
}

}  // namespace detail

// The calling thread's and warp's numbers within the launch, and how many the launch has.
__device__ inline u32 thread_id() {
  return detail::block_id() * detail::threads_per_block() + detail::thread_in_block();
}
__device__ inline u32 warp_id() {
  return detail::block_id() * detail::warps_per_block() + detail::thread_in_block() / WARP_LANES;
}
__device__ inline u32 thread_count() { return detail::block_count() * detail::threads_per_block(); }
__device__ inline u32 warp_count() { return detail::block_count() * detail::warps_per_block(); }

// The lowest lane of a group, which acts for it.
__device__ inline u32 leader_of(u32 group) { return __ffs(group) - 1; }

// A string that need not end in a NUL, such as an entry of a listing.
struct Text {
  const char* bytes;
  u32 length;

  Text() = default;
  __device__ Text(const char* bytes, u32 length) : bytes(bytes), length(length) {}
  __device__ Text(const char* string) : bytes(string), length(0) {
    while (string != nullptr && string[length] != '\0') length++;
  }
};

namespace detail {

// The same mask, since a group includes its caller, but one that ptxas cannot take to be the same
// in every lane. It assumes that of a mask from __activemask(), and then tests one lane's copy to
// learn whether a group has diverged. Groups that formed apart can run together later, and then
// lanes of one group take different copies of a warp barrier, where they wait for ever.
__device__ inline u32 per_lane(u32 group) { return group | 1u << lane_id(); }

// The most that one lane can move in one access.
struct alignas(16) Pair {
  u64 low, high;
};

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

// The host keeps a copy of the stop word in each of many cache lines, because all of a GPU's loads of
// one line of host memory take turns, a microsecond each.
constexpr u32 STOP_COPIES = 128, STOP_STRIDE_WORDS = 32;

namespace detail {

// This warp's copy. A thread waits for it only where it uses the value.
__device__ inline u32 load_stop(const u32* stop) {
  // Relaxed: the stop word publishes nothing.
  return load_relaxed_system(stop + warp_id() % STOP_COPIES * STOP_STRIDE_WORDS);
}

}  // namespace detail

// Whether the host has raised this stop word.
__device__ inline bool is_stopped(const u32* stop) { return detail::load_stop(stop) != 0; }

__device__ inline void end_if_stopped(const u32* stop) {
  if (is_stopped(stop)) end_thread();
}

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
    return ++checks_ % TURNS_PER_STOP_CHECK != 0 || !is_stopped(stop_);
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
