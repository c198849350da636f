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
      return lz4::decode_block_stream(group, fenced(input, length), length, block_bytes, output,
                                      capacity);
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

// The command holds the end of `input` back until the kernel has saved what it decoded first.
KERNEL(lz4_read_while_arriving) {
  Read& read = *reinterpret_cast<Read*>(data);
  const Group warp = Group::warp();
  ring::Io io = ring::Io::for_warp(ring);
  const ring::Result<ring::Handle> pipe = warp.once([&] {
    return io.popen("head -c 200000 input;"
                    "until [ -e early ] || [ ! -e input ]; do sleep 0.01; done;"
                    "tail -c +200001 input").wait();
  });
  CHECK(pipe);
  lz4::Reader reader(warp, io, pipe.value, 0, &read + 1, read.count, read.compression);
  CHECK(reader.advance());
  CHECK(warp.once([&] { return io.create("early", &read + 1, reader.ready()).wait(); }));
  const ring::Result<u32> got = reader.finish();
  CHECK(got && warp.once([&] { return io.pclose(pipe.value).wait(); }));
  if (warp.leads()) read.bytes = got.value;
}

// One lane waits inside the reader for a command that says nothing, while another warp exits.
KERNEL(lz4_read_stopped) {
  const Group warp = Group::warp();
  ring::Io io = ring::Io::for_warp(ring);
  if (warp_id() != 0) {
    if (!warp.leads()) return;
    CHECK(io.timeout(50000).wait());
    io.exit(9);
  }
  const ring::Handle pipe = warp.once([&] { return io.popen("sleep 3").wait().value; });
  lz4::Reader(warp, io, pipe, 0, data, 1, ring::LZ4_FRAME).advance();
  CHECK(!"a lane went on without the one that was stopped");
}
