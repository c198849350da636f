// The decoders, and reads that go through them.

// `data` starts with a count of these. Their offsets are in `data`.
struct Case {
  u32 compression;
  u32 input_at, input_bytes;
  u32 output_at, capacity;
  // How many bytes arrive at a time, or 0 for all of them.
  u32 instalment;
  // The results.
  u32 bytes, error;
};

__device__ lz4::Decoded decode(Group group, const Case& known, u8* data) {
  const u8* const input = data + known.input_at;
  u8* const output = data + known.output_at;
  const u32 length = known.input_bytes, capacity = known.capacity;
  if (known.instalment != 0) {
    lz4::Decoder decoder(group, output, capacity);
    for (u32 part = 0; part < length; part += known.instalment) {
      decoder.feed(fenced(input, part), part, known.compression, false);
    }
    return decoder.feed(fenced(input, length), length, known.compression, true);
  }
  switch (known.compression) {
    case ring::LZ4_BLOCK:
      return lz4::decode_block(group, fenced(input, length), length, output, capacity);
    case ring::LZ4_FRAME:
      return lz4::decode_frame(group, fenced(input, length), length, output, capacity);
    default:
      const u32 block_bytes = ring::block_bytes_of(known.compression);
      return lz4::decode_block_stream(group, fenced(input, length), length, block_bytes, output, capacity);
  }
}

// Even warps decode as one group. Odd ones split into two ragged groups, which take turns.
KERNEL(lz4_cases) {
  const u32 count = *reinterpret_cast<u32*>(data);
  Case* const cases = reinterpret_cast<Case*>(data + 4);
  const u32 warp = Group::warp().mask(), some = 0x80F31245;
  const bool splits = warp_id() % 2 == 1 && (warp & ~some) != 0;
  const bool in_some = (some >> lane_id() & 1) != 0;
  const Group group(!splits ? warp : in_some ? warp & some : warp & ~some);
  for (u32 index = warp_id(), turn = 0; index < count; index += warp_count(), turn++) {
    if (splits && in_some != (turn % 2 == 0)) continue;
    const lz4::Decoded decoded = decode(group, cases[index], data);
    CHECK(group.once([&] { return decoded.bytes; }) == decoded.bytes);
    if (!group.leads()) continue;
    cases[index].bytes = decoded.bytes;
    cases[index].error = static_cast<u32>(decoded.error);
  }
}

// `data` starts with one of these, and the bytes follow it.
struct Read {
  u32 compression, count;
  // The results.
  u32 reply_compression, bytes, failure;
};

// Reads the file `input`, from its second byte on.
KERNEL(lz4_read) {
  Read& read = *reinterpret_cast<Read*>(data);
  const Group warp = Group::warp();
  ring::Io io = ring::Io::for_warp(ring);
  lz4::Reader reader(warp, io, "input", 1, &read + 1, read.count, read.compression);
  const ring::Result<u32> got = reader.finish();
  if (!warp.leads()) return;
  read.bytes = got.value;
  read.failure = static_cast<u32>(got.failure);
  ring::Arriving again = io.read_in_place("input", 1, read.count, read.compression);
  read.reply_compression = again.wait_past(0).compression;
  CHECK(again.finish().failure == got.failure || got.failure == Failure::UNDECODABLE);
}

// The host holds the end of `input` back until the kernel, having decoded some of it, prints that.
KERNEL(lz4_read_while_arriving) {
  Read& read = *reinterpret_cast<Read*>(data);
  const Group warp = Group::warp();
  ring::Io io = ring::Io::for_warp(ring);
  lz4::Reader reader(warp, io, "input", 1, &read + 1, read.count, read.compression);
  CHECK(reader.advance() && reader.ready() < read.count);
  if (warp.leads()) libc::fwrite(ports, &read + 1, reader.ready(), libc::standard_output());
  const ring::Result<u32> got = reader.finish();
  CHECK(got);
  if (warp.leads()) read.bytes = got.value;
}

// Lane 0 waits inside the reader for standard input, which never comes, until the host stops it.
KERNEL(lz4_read_stopped) {
  ring::Io io = ring::Io::for_warp(ring);
  if (warp_id() == 0) {
    lz4::Reader(Group::warp(), io, ring::standard_input(), 0, data, 1, ring::LZ4_FRAME).finish();
  } else if (lane_id() == 0) {
    CHECK(io.timeout(20000).wait());
    io.exit(9);
  }
}
