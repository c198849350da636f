// What src/headers calls in the device headers, as one lane.
#include <vector>
#include <warpcall/libc_format.cuh>
#include <warpcall/lz4.cuh>

using namespace warpcall;

extern "C" lz4::Decoder* decoder_new(u8* output, u32 capacity) {
  return new lz4::Decoder(Group::alone(), output, capacity);
}

extern "C" void decoder_delete(lz4::Decoder* decoder) { delete decoder; }

// Returns the error's number.
extern "C" u32 decoder_feed(lz4::Decoder* decoder, const u8* input, u32 length, u32 compression,
                            bool is_whole, u32* bytes) {
  const lz4::Decoded decoded = decoder->feed(input, length, compression, is_whole);
  *bytes = decoded.bytes;
  return static_cast<u32>(decoded.error);
}

// Lays out `count` arguments, all strings, in as many `words`. Returns how many bytes they took.
extern "C" u32 lay_out_strings(const char* format, u32 format_bytes, bool is_packed, u64* words,
                               u32 count) {
  const std::vector<libc::Argument> arguments(count, libc::Argument("text"));
  std::vector<Text> strings(count);
  libc::ArgumentList list(arguments.data(), count, words, strings.data());
  list.lay_out({format, format_bytes}, is_packed ? libc::Packing::PACKED : libc::Packing::ALIGNED);
  return list.length();
}
