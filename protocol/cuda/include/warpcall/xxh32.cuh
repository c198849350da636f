// The 32-bit xxHash with a seed of 0, which is an LZ4 frame's checksum.
#pragma once

#include <warpcall/common.cuh>

namespace warpcall {

// A little-endian word at any alignment.
__device__ inline u32 word_at(const u8* bytes) {
  return bytes[0] | bytes[1] << 8 | bytes[2] << 16 | static_cast<u32>(bytes[3]) << 24;
}

__device__ inline u32 xxh32(const u8* bytes, u32 length) {
  constexpr u32 P1 = 2654435761u, P2 = 2246822519u, P3 = 3266489917u;
  constexpr u32 P4 = 668265263u, P5 = 374761393u;
  const auto rotate = [](u32 word, u32 bits) { return word << bits | word >> (32 - bits); };

  u32 at = 0;
  u32 hash = P5;
  if (length >= 16) {
    u32 sums[4] = {P1 + P2, P2, 0, 0 - P1};
    while (length - at >= 16) {
      for (u32& sum : sums) {
        sum = rotate(sum + word_at(bytes + at) * P2, 13) * P1;
        at += 4;
      }
    }
    hash = rotate(sums[0], 1) + rotate(sums[1], 7) + rotate(sums[2], 12) + rotate(sums[3], 18);
  }
  hash += length;
  for (; length - at >= 4; at += 4) hash = rotate(hash + word_at(bytes + at) * P3, 17) * P4;
  for (; at < length; at++) hash = rotate(hash + bytes[at] * P5, 11) * P1;
  hash = (hash ^ hash >> 15) * P2;
  hash = (hash ^ hash >> 13) * P3;
  return hash ^ hash >> 16;
}

}  // namespace warpcall
