// A compressed READ that a group of lanes decodes while it is still arriving.
//
//   lz4::Reader reader(Group::warp(), io, "log.txt", 0, buffer, size, ring::LZ4_FRAME);
//   while (reader.advance()) use(buffer, reader.ready());
//   const ring::Result<u32> got = reader.finish();
#pragma once

#include <warpcall/lz4.cuh>
#include <warpcall/ring_calls.cuh>

namespace warpcall::lz4 {

// All lanes of the group make the same calls with the same arguments, and end with finish().
class Reader {
 public:
  // Asks for up to `count` bytes. Only the lowest lane's `io` is used, and it needs room for them.
  // The server may answer raw instead, which makes no difference to the caller.
  __device__ Reader(Group group, ring::Io& io, ring::Target file, i64 offset, void* into, u32 count,
                    u32 compression)
      : group_(group), decoder_(group, into, count) {
    group.once([&] {
      read_ = io.read_in_place(file, offset, count, compression);
      return ring::Done{};
    });
  }
  Reader(const Reader&) = delete;

  // Waits for more of the reply and decodes it. Returns whether ready() has grown, which is false
  // only at the end or after a failure.
  __device__ bool advance() {
    const u32 before = decoded_.bytes;
    while (decoded_.bytes == before && decoded_ && !arrived_.has_ended) {
      // The barrier at the end of once() extends what the lowest lane acquired to the others.
      arrived_ = group_.once([&] { return read_.wait_past(arrived_.length); });
      // A failed read has no bytes, and finish() reports it.
      if (arrived_.bytes == nullptr) break;
      decoded_ =
          decoder_.feed(arrived_.bytes, arrived_.length, arrived_.compression, arrived_.has_ended);
    }
    return decoded_.bytes != before && decoded_;
  }

  // How many bytes at the start of the buffer every lane may use already.
  __device__ u32 ready() const { return decoded_.bytes; }

  // Decodes the rest and frees the request. The value is how many bytes were read. After a
  // failure, whatever had been ready is void.
  __device__ ring::Result<u32> finish() {
    while (advance()) {
    }
    const ring::Result<u64> read = group_.once([&] { return read_.finish(); });
    if (!read) return {0, read.failure};
    if (!decoded_ || decoded_.bytes != read.value) return {0, ring::Failure::UNDECODABLE};
    return {decoded_.bytes, ring::Failure::NONE};
  }

 private:
  Group group_;
  Decoder decoder_;
  // It means something in the group's lowest lane only.
  ring::Arriving read_{};
  ring::Arrived arrived_{};
  Decoded decoded_{};
};

}  // namespace warpcall::lz4
