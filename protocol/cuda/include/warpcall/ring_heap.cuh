// Hands out space in one thread's share of a ring's heap.
#pragma once

#include <warpcall/common.cuh>

namespace warpcall::ring {

// The share is cut into up to 64 equal parts, so that one word tracks them and requests can end in
// any order.
class Heap {
 public:
  static constexpr u32 PARTS_MAX = 64;
  static constexpr u32 ALIGNMENT = 16;

  struct Space {
    u32 start;
    u64 parts;
  };

  Heap() = default;

  // Share number `index` of `shares` equal ones. An index that is out of range has no room.
  __device__ Heap(u32 heap_bytes, u32 index, u32 shares) {
    const u32 bytes = index < shares ? heap_bytes / shares / ALIGNMENT * ALIGNMENT : 0;
    start_ = index * bytes;
    part_bytes_ = max(parts_of(bytes, PARTS_MAX * ALIGNMENT), 1u) * ALIGNMENT;
    part_count_ = bytes / part_bytes_;
    used_ = 0;
  }

  // The most that one request can have.
  __device__ u32 capacity() const { return part_count_ * part_bytes_; }

  __device__ bool take(u64 bytes, Space& space) {
    space = {};
    if (bytes == 0) return true;
    if (bytes > capacity()) return false;
    const u32 wanted = parts_of(static_cast<u32>(bytes), part_bytes_);
    const u64 run = ~u64{0} >> (PARTS_MAX - wanted);
    for (u32 first = 0; first + wanted <= part_count_; first++) {
      if ((used_ & run << first) != 0) continue;
      space = {start_ + first * part_bytes_, run << first};
      used_ |= space.parts;
      return true;
    }
    return false;
  }

  __device__ void give_back(Space space) { used_ &= ~space.parts; }

 private:
  __device__ static u32 parts_of(u32 bytes, u32 part) { return bytes / part + (bytes % part != 0); }

  u64 used_;
  u32 start_;
  u32 part_bytes_;
  u32 part_count_;
};

}  // namespace warpcall::ring
