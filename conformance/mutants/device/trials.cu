// Small kernels for the parts of the headers that no conformance case runs. src/device/trials.rs
// is their host, which raises the stop word while they run. A wrong result is a trap.
#include <warpcall/libc.cuh>
#include <warpcall/lz4.cuh>

using namespace warpcall;

#define TRIAL(name) extern "C" __global__ void name(ring::Client ring, ports::Client ports, u8* scratch)

__device__ void require(bool holds) {
  if (!holds) __trap();
}

// Nobody serves the ring.
TRIAL(stop_a_wait) { ring.call({ring::NOP}); }

// A port whose inbox is its outbox is always the client's, as if a server answered at once for ever.
TRIAL(stop_an_endless_call) {
  ports.inboxes = ports.outboxes;
  for (ports::Port port = ports::Port::open(ports, 0);;) port.send({});
}

// Block 0 calls once it has seen the stop, and block 1 watches that nothing is sent.
TRIAL(call_after_a_stop) {
  while (!is_stopped(ports.stop)) {}
  if (blockIdx.x == 0) {
    ports::Port::open(ports, 0).send({});
    __trap();
  }
  for (u32 look = 0; look < 64; look++) require(detail::load_relaxed_system(ports.outboxes) == 0);
}

TRIAL(exit_through_a_port) { libc::exit(ports, 7); }

TRIAL(share_the_rings_header) {
  if (!ring.has_exited()) ring.set_exit_code(ring.runs());
  ring.set_rerun(ring::Rerun::NO);
}

// The lowest lane reads what all have written, and then all read what it has.
TRIAL(work_once) {
  const Group group = Group::warp();
  u8* const total = scratch + group.size();
  scratch[group.rank()] = 1;
  const u32 returned = group.once([&] {
    for (u32 lane = 0; lane < group.size(); lane++) *total += scratch[lane];
    return u32{*total};
  });
  require(returned == group.size() && *total == returned);
}

// Three literals, a match of eight bytes that repeats them, and five literals.
#define BLOCK 0x34, 'a', 'b', 'c', 3, 0, 0x50, 'v', 'w', 'x', 'y', 'z'
__device__ const char TEXT[] = "abcabcabcabvwxyz";
__device__ const u8 RAW_BLOCK[] = {BLOCK};
// It ends with the checksum of its content.
__device__ const u8 FRAME[] = {0x04, 0x22, 0x4D, 0x18, 0x64, 0x40, 0xA7, 12, 0, 0, 0, BLOCK,
                               0, 0, 0, 0, 0x90, 0xDE, 0xB3, 0x24};

// The lanes share the copying of the input, and each reads all of the output.
__device__ __noinline__ void decode(const u8* encoded, u32 length, u32 compression, u8* scratch) {
  const Group group = Group::warp();
  for (u32 at = group.rank(); at < length; at += group.size()) scratch[at] = encoded[at];
  u8* const output = scratch + length;
  const lz4::Decoded decoded = lz4::Decoder(group, output, sizeof TEXT).feed(scratch, length, compression, true);
  require(decoded && decoded.bytes == sizeof TEXT - 1);
  for (u32 at = 0; at < decoded.bytes; at++) require(output[at] == TEXT[at]);
}

TRIAL(decode_a_block) { decode(RAW_BLOCK, sizeof RAW_BLOCK, ring::LZ4_BLOCK, scratch); }
TRIAL(decode_a_frame) { decode(FRAME, sizeof FRAME, ring::LZ4_FRAME, scratch); }
