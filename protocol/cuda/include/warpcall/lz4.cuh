// LZ4 decoders for a group of lanes: one block, the ring's block stream, and one frame.
//
// Every lane parses the same bytes, so all take the same branches, and they share the copying.
// Whatever the input holds, nothing outside it is read and nothing outside the output is touched.
#pragma once

#include <warpcall/group.cuh>
#include <warpcall/ring.cuh>
#include <warpcall/xxh32.cuh>

namespace warpcall::lz4 {

enum class Error : u32 {
  NONE,
  // The input ends before its format does.
  TRUNCATED,
  // Something follows the end of a frame or of a block stream.
  TRAILING_BYTES,
  // The data is longer than the output, or a block than its format allows.
  TOO_LONG,
  // A match starts at no byte that it may refer to.
  BAD_OFFSET,
  // A block is cut short, or is not the size that its stream or frame says.
  BAD_BLOCK,
  BAD_HEADER,
  BAD_CHECKSUM,
  // Another codec, or a frame that needs a dictionary.
  UNSUPPORTED,
};

// It is true on success. After an error, `bytes` is how far the output got.
struct Decoded {
  u32 bytes;
  Error error;

  __device__ explicit operator bool() const { return error == Error::NONE; }
};

// Decodes input that may come in instalments. All lanes of the group pass the same arguments.
class Decoder {
 public:
  __device__ Decoder(Group group, void* output, u32 capacity)
      : group_(group), output_(static_cast<u8*>(output)), capacity_(capacity) {}

  // Decodes what it can of the first `length` bytes of an input, in the format that a ring's
  // compression word names. Call it again as the input grows, and at last with `is_whole`. On
  // return, every lane may read the output so far.
  __device__ __noinline__ Decoded feed(const void* input, u32 length, u32 compression,
                                       bool is_whole) {
    input_ = static_cast<const u8*>(input);
    length_ = max(length, read_);
    group_.sync();
    if (error_ == Error::NONE) error_ = decode(compression, is_whole);
    // Each step starts only once all of its input is there, so it can be taken again.
    if (error_ == Error::TRUNCATED && !is_whole) error_ = Error::NONE;
    group_.sync();
    return {written_, error_};
  }

 private:
  static constexpr u32 MATCH_BYTES_MIN = 4;
  static constexpr u32 FRAME_MAGIC = 0x184D2204;
  static constexpr u32 STORED_BLOCK = 1u << 31;

  enum FrameFlag : u32 {
    DICTIONARY = 0x01,
    RESERVED = 0x02,
    CONTENT_CHECKSUM = 0x04,
    CONTENT_SIZE = 0x08,
    BLOCK_CHECKSUMS = 0x10,
    INDEPENDENT_BLOCKS = 0x20,
    VERSION_1 = 0x40,
    VERSION = 0xC0,
  };

  // The end of a block's input, and the part of the output that it may match in and fill.
  struct Bounds {
    u32 input_end;
    u32 window_start;
    u32 output_end;
  };

  __device__ u32 left() const { return length_ - read_; }

  __device__ Error decode(u32 compression, bool is_whole) {
    switch (ring::codec_of(compression)) {
      case ring::RAW:
        return store(left(), capacity_);
      case ring::LZ4_BLOCK:
        return sequences({length_, 0, capacity_}, is_whole);
      case ring::LZ4_BLOCK_STREAM:
        return block_stream(ring::block_bytes_of(compression), is_whole);
      case ring::LZ4_FRAME:
        return frame();
      default:
        return Error::UNSUPPORTED;
    }
  }

  __device__ void copy_literals(u32 from, u32 count) {
    const u8* const source = input_ + from;
    u8* const target = output_ + written_;
    for (u64 at = group_.rank(); at < count; at += group_.size()) target[at] = source[at];
    written_ += count;
  }

  __device__ void copy_match(u32 offset, u32 count) {
    // The match may cover anything that another lane has written up to here.
    group_.sync();
    u8* const target = output_ + written_;
    const u8* const source = target - offset;
    // A match that overlaps itself repeats its first `offset` bytes, so no lane waits for another.
    for (u64 at = group_.rank(); at < count; at += group_.size()) {
      target[at] = source[at < offset ? at : static_cast<u32>(at) % offset];
    }
    written_ += count;
  }

  __device__ Error store(u32 count, u32 output_end) {
    if (count > output_end - written_) return Error::TOO_LONG;
    // Each load crosses the bus, so they are as wide as they can be.
    const detail::Pair* const source = reinterpret_cast<const detail::Pair*>(input_ + read_);
    detail::Pair* const target = reinterpret_cast<detail::Pair*>(output_ + written_);
    const bool is_aligned = (reinterpret_cast<u64>(source) | reinterpret_cast<u64>(target)) % 16 == 0;
    const u32 pairs = is_aligned ? count / 16 : 0;
    for (u32 at = group_.rank(); at < pairs; at += group_.size()) target[at] = source[at];
    written_ += 16 * pairs;
    copy_literals(read_ + 16 * pairs, count - 16 * pairs);
    read_ += count;
    return Error::NONE;
  }

  // A nibble of 15 goes on in the bytes at `at`, up to the first that is not 255.
  __device__ bool extend(u64& length, u32& at, u32 end) const {
    for (bool goes_on = length == 15; goes_on; goes_on = input_[at++] == 255) {
      if (at == end) return false;
      length += input_[at];
    }
    return true;
  }

  __device__ Error sequences(Bounds bounds, bool is_whole) {
    const u32 end = bounds.input_end;
    for (u32 at = read_; at != end; read_ = at) {
      const u32 token = input_[at++];
      u64 literal_bytes = token >> 4;
      if (!extend(literal_bytes, at, end) || literal_bytes > end - at) return Error::TRUNCATED;
      if (literal_bytes > bounds.output_end - written_) return Error::TOO_LONG;
      const u32 literals = at;
      at += literal_bytes;
      // A block's last sequence has no match.
      if (at == end && is_whole) {
        read_ = literals;
        return store(literal_bytes, bounds.output_end);
      }

      if (end - at < 2) return Error::TRUNCATED;
      const u32 offset = input_[at] | input_[at + 1] << 8;
      at += 2;
      u64 match_bytes = token & 15;
      if (!extend(match_bytes, at, end)) return Error::TRUNCATED;
      match_bytes += MATCH_BYTES_MIN;
      const u32 match_start = written_ + literal_bytes;
      if (offset == 0 || offset > match_start - bounds.window_start) return Error::BAD_OFFSET;
      if (match_bytes > bounds.output_end - match_start) return Error::TOO_LONG;
      copy_literals(literals, literal_bytes);
      copy_match(offset, match_bytes);
    }
    return Error::TRUNCATED;
  }

  __device__ u32 output_end_after(u32 block_bytes) const {
    return written_ + min(block_bytes, capacity_ - written_);
  }

  // A block whose `encoded_bytes` are all there, so that more input cannot mend it.
  __device__ Error block(u32 encoded_bytes, u32 window_start, u32 block_bytes) {
    const Bounds bounds{read_ + encoded_bytes, window_start, output_end_after(block_bytes)};
    const Error error = sequences(bounds, true);
    return error == Error::TRUNCATED ? Error::BAD_BLOCK : error;
  }

  __device__ Error block_stream(u32 block_bytes, bool is_whole) {
    if (length_ < ring::TABLE_BYTES) return Error::TRUNCATED;
    if (read_ == 0) read_ = ring::TABLE_BYTES;
    for (; blocks_ < ring::TABLE_ENTRIES; blocks_++) {
      // The server may be writing this entry until some of its block has arrived.
      if (left() == 0 && !is_whole) return Error::TRUNCATED;
      const u32 encoded_bytes = word_at(input_ + 4 * blocks_);
      if (encoded_bytes == 0) break;
      if (encoded_bytes > left()) return Error::TRUNCATED;
      // Only the last block may be short.
      if (written_ != blocks_ * block_bytes) return Error::BAD_BLOCK;
      const Error error = block(encoded_bytes, written_, block_bytes);
      if (error != Error::NONE) return error;
    }
    return left() == 0 ? Error::NONE : Error::TRAILING_BYTES;
  }

  __device__ Error frame_header() {
    if (length_ < 7) return Error::TRUNCATED;
    flags_ = input_[4];
    const u32 size_code = input_[5];
    const bool is_known = word_at(input_) == FRAME_MAGIC &&
                          (flags_ & (VERSION | RESERVED)) == VERSION_1 &&
                          (size_code & 0xCF) == 0x40;
    if (!is_known) return Error::BAD_HEADER;
    if ((flags_ & DICTIONARY) != 0) return Error::UNSUPPORTED;
    const u32 check_at = (flags_ & CONTENT_SIZE) != 0 ? 14 : 6;
    if (length_ <= check_at) return Error::TRUNCATED;
    if (input_[check_at] != (xxh32(input_ + 4, check_at - 4) >> 8 & 0xFF)) {
      return Error::BAD_CHECKSUM;
    }
    // The codes 4 to 7 stand for 64 KiB to 4 MiB.
    frame_block_bytes_ = 1u << (8 + 2 * (size_code >> 4));
    read_ = check_at + 1;
    return Error::NONE;
  }

  __device__ Error frame_block(u32 size_word) {
    const u32 encoded_bytes = size_word & ~STORED_BLOCK;
    const u32 checksum_bytes = (flags_ & BLOCK_CHECKSUMS) != 0 ? 4 : 0;
    if (encoded_bytes > frame_block_bytes_) return Error::BAD_BLOCK;
    if (4 + encoded_bytes + checksum_bytes > left()) return Error::TRUNCATED;
    read_ += 4;
    const u8* const encoded = input_ + read_;
    if (checksum_bytes != 0 && word_at(encoded + encoded_bytes) != xxh32(encoded, encoded_bytes)) {
      return Error::BAD_CHECKSUM;
    }
    const u32 window_start = (flags_ & INDEPENDENT_BLOCKS) != 0 ? written_ : 0;
    const Error error = (size_word & STORED_BLOCK) != 0
                            ? store(encoded_bytes, capacity_)
                            : block(encoded_bytes, window_start, frame_block_bytes_);
    read_ += checksum_bytes;
    return error;
  }

  // It leaves the end mark unread, so that every later call comes back to it.
  __device__ Error frame_end() const {
    const u32 end_bytes = (flags_ & CONTENT_CHECKSUM) != 0 ? 8 : 4;
    if (left() != end_bytes) return left() < end_bytes ? Error::TRUNCATED : Error::TRAILING_BYTES;
    if ((flags_ & CONTENT_SIZE) != 0 &&
        (word_at(input_ + 6) != written_ || word_at(input_ + 10) != 0)) {
      return Error::BAD_HEADER;
    }
    if ((flags_ & CONTENT_CHECKSUM) == 0) return Error::NONE;
    // Each lane hashes what all of them wrote.
    group_.sync();
    const bool is_intact = word_at(input_ + read_ + 4) == xxh32(output_, written_);
    return is_intact ? Error::NONE : Error::BAD_CHECKSUM;
  }

  __device__ Error frame() {
    Error error = read_ == 0 ? frame_header() : Error::NONE;
    while (error == Error::NONE) {
      if (left() < 4) return Error::TRUNCATED;
      const u32 size_word = word_at(input_ + read_);
      if (size_word == 0) return frame_end();
      error = frame_block(size_word);
    }
    return error;
  }

  Group group_;
  u8* output_;
  u32 capacity_;
  u32 written_ = 0;
  const u8* input_ = nullptr;
  u32 length_ = 0;
  u32 read_ = 0;
  u32 blocks_ = 0;
  u32 flags_ = 0;
  u32 frame_block_bytes_ = 0;
  Error error_ = Error::NONE;
};

// These decode a whole input at once.

__device__ inline Decoded decode_block(Group group, const void* input, u32 length, void* output,
                                       u32 capacity) {
  return Decoder(group, output, capacity).feed(input, length, ring::LZ4_BLOCK, true);
}

__device__ inline Decoded decode_block_stream(Group group, const void* input, u32 length,
                                              u32 block_bytes, void* output, u32 capacity) {
  const u32 compression = ring::lz4_block_stream(block_bytes);
  return Decoder(group, output, capacity).feed(input, length, compression, true);
}

__device__ inline Decoded decode_frame(Group group, const void* input, u32 length, void* output,
                                       u32 capacity) {
  return Decoder(group, output, capacity).feed(input, length, ring::LZ4_FRAME, true);
}

}  // namespace warpcall::lz4
