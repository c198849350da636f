// Lanes of one warp that work on one thing together.
#pragma once

#include <warpcall/common.cuh>

namespace warpcall {

// Every lane of the group must make the same calls on it, and no other lane any.
class Group {
 public:
  __device__ explicit Group(u32 mask) : mask_(detail::per_lane(mask)) {}

  // All of the calling warp. A block's last warp may have fewer than 32 lanes.
  __device__ static Group warp() {
    const u32 first = detail::thread_in_block() / WARP_LANES * WARP_LANES;
    const u32 lanes = detail::threads_per_block() - first;
    return Group(lanes >= WARP_LANES ? ~0u : (1u << lanes) - 1);
  }

  // The calling lane on its own.
  __device__ static Group alone() { return Group(1u << lane_id()); }

  __device__ u32 mask() const { return mask_; }
  __device__ u32 size() const { return __popc(mask_); }
  // How many of the group's lanes are below this one.
  __device__ u32 rank() const { return __popc(mask_ & ((1u << lane_id()) - 1)); }
  __device__ bool leads() const { return lane_id() == leader_of(mask_); }
  // A barrier, which also orders the lanes' accesses.
  __device__ void sync() const { __syncwarp(mask_); }

  // Runs `work` in the lowest lane, between two barriers, and gives each lane what it returns.
  // If that lane ends inside it, as a wait does when the host stops the kernel, the others end too.
  template <typename Work>
  __device__ auto once(Work work) const {
    decltype(work()) value{};
    sync();
    if (leads()) value = work();
    if (!__any_sync(mask_, leads())) end_thread();
    u32 words[(sizeof value + 3) / 4] = {};
    memcpy(words, &value, sizeof value);
    for (u32& word : words) word = __shfl_sync(mask_, word, leader_of(mask_));
    memcpy(&value, words, sizeof value);
    sync();
    return value;
  }

 private:
  u32 mask_;
};

}  // namespace warpcall
