// The GPU's half of each benchmark. Every kernel leaves a word for each thread, for the host to check.
#include <warpcall/libc.cuh>
#include <warpcall/lz4_reader.cuh>

using namespace warpcall;

constexpr u32 TEST_INCREMENT = 0x8000;

extern "C" __global__ void increments(const __grid_constant__ ports::Client client, u64* values,
                                      u32 rounds) {
  u64 value = thread_id();
  for (u32 round = 0; round < rounds; round++) {
    ports::Port port = ports::Port::open(client, client.libc_opcode(TEST_INCREMENT));
    port.send({{value}}, 1);
    value = port.recv(1).words[0];
    port.close();
  }
  values[thread_id()] = value;
}

extern "C" __global__ void create_lines(const __grid_constant__ ports::Client client, u64* handle) {
  if (thread_id() == 0) *handle = libc::fopen(client, "lines", "w").handle;
}

extern "C" __global__ void print_lines(const __grid_constant__ ports::Client client, u64* printed,
                                       u32 rounds, u64 handle) {
  u64 lines = 0;
  for (u32 round = 0; round < rounds; round++) {
    lines += libc::fprintf(client, {handle}, "%d %s\n", round * thread_count() + thread_id(), "hello") > 0;
  }
  printed[thread_id()] = lines;
}

extern "C" __global__ void print_lines_with_cuda(u64* printed, u32 rounds) {
  u64 lines = 0;
  for (u32 round = 0; round < rounds; round++) {
    lines += printf("%d %s\n", round * thread_count() + thread_id(), "hello") > 0;
  }
  printed[thread_id()] = lines;
}

extern "C" __global__ void nops(const __grid_constant__ ring::Client client, u64* answered,
                                u32 rounds) {
  u64 count = 0;
  for (u32 round = 0; round < rounds; round++) {
    count += client.call({ring::NOP}).status == ring::COMPLETE;
    __syncwarp();
  }
  answered[thread_id()] = count;
}

__device__ void await_status(const u32* status, u32 one, u32 other, u32 pause_ns, const u32* stop) {
  for (Backoff backoff(stop);;) {
    const u32 seen = detail::load_relaxed_system(status);
    if (seen == one || seen == other) return;
    if (pause_ns != 0) __nanosleep(pause_ns);
    if (!backoff.keeps_going()) end_thread();
  }
}

// The ring's traffic and nothing else: no lap counters, and no look at the stop word between requests.
extern "C" __global__ void bare_nops(const __grid_constant__ ring::Client client, u64* answered,
                                     u32 rounds, u32 pause_ns) {
  u64 count = 0;
  for (u32 round = 0; round < rounds; round++) {
    u32 first = 0;
    if (lane_id() == 0) first = detail::add_relaxed_system(&client.header->tickets, WARP_LANES);
    ring::Record& slot = client.slots[(__shfl_sync(~0u, first, 0) + lane_id()) % client.slot_count];
    await_status(&slot.status, ring::NONE, ring::HANDLED, pause_ns, client.stop);
    for (u32 pair = 0; pair < 4; pair++) {
      reinterpret_cast<detail::Pair*>(&slot)[pair] = {pair == 0 ? u64{ring::HANDLED} << 32 : round};
    }
    detail::store_release_system(&slot.status, ring::START);
    await_status(&slot.status, ring::COMPLETE, ring::COMPLETE, pause_ns, client.stop);
    asm volatile("fence.acq_rel.sys;" : : : "memory");
    count += slot.data[0] == round + 1;
    detail::store_relaxed_system(&slot.status, ring::HANDLED);
    __syncwarp();
  }
  answered[thread_id()] = count;
}

extern "C" __global__ void open_data(const __grid_constant__ ring::Client client, u64* handle) {
  if (thread_id() == 0) *handle = ring::Io::for_warp(client).open("data").wait().value.number;
}

__device__ ring::Handle file(u64 handle) { return {static_cast<i32>(handle), false}; }

// Warp w reads piece w + `turn` of the file, so that no run can pass on what the last one left.
__device__ i64 piece_start(u32 piece_bytes, u32 turn) {
  return i64{(warp_id() + turn) % warp_count()} * piece_bytes;
}

extern "C" __global__ void read_in_place(const __grid_constant__ ring::Client client, u64* lengths,
                                         u64 handle, u32 piece_bytes, u32 turn) {
  u64 length = 0;
  if (lane_id() == 0) {
    ring::Io io = ring::Io::for_warp(client);
    length = io.read_in_place(file(handle), piece_start(piece_bytes, turn), piece_bytes).finish().value;
  }
  lengths[thread_id()] = __shfl_sync(~0u, length, 0);
}

extern "C" __global__ void read_to_device(const __grid_constant__ ring::Client client, u64* lengths,
                                          u64 handle, u32 piece_bytes, u32 turn, u8* into,
                                          u32 compression) {
  ring::Io io = ring::Io::for_warp(client);
  lz4::Reader reader(Group::warp(), io, file(handle), piece_start(piece_bytes, turn),
                     into + u64{warp_id()} * piece_bytes, piece_bytes, compression);
  lengths[thread_id()] = reader.finish().value;
}

// Each lane's share of the checksum of its warp's piece.
extern "C" __global__ void checksums(const u64* words, u64* sums, u32 piece_bytes) {
  u64 sum = 0;
  for (u32 at = lane_id(); at < piece_bytes / 8; at += WARP_LANES) {
    sum += words[u64{warp_id()} * (piece_bytes / 8) + at] * (2 * at + 1);
  }
  sums[thread_id()] = sum;
}

extern "C" __global__ void down_heap(const __grid_constant__ ring::Client client, u64* address) {
  *address = reinterpret_cast<u64>(client.down);
}
