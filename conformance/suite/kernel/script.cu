// Runs a case's scripts through the device headers. src/script/ defines the instructions and
// structs, and has the interpreter that the other devices use.
#include <warpcall/ports.cuh>
#include <warpcall/ring.cuh>

using namespace warpcall;

enum class Op : u8 {
  Set,
  Add,
  Load,
  Store,
  StoreHalf,
  Jump,
  JumpIfZero,
  JumpUnlessIn,
  Ballot,
  Shuffle,
  Sync,
  Mark,
  Find,
  Open,
  Send,
  Recv,
  SendStream,
  RecvStream,
  Close,
  Stage,
  Claim,
  Publish,
  PublishStartFirst,
  StartPassing,
  Await,
  Fetch,
  Release,
  ReleasePassed,
  Exit,
  End,
};

struct alignas(8) Instruction {
  Op op;
  u8 reg;
  u16 stride;
  // The operand's address for lane 0, a jump's target, or a small number.
  u32 operand;
  u64 immediate;
};

struct Span {
  u32 at;
  u32 length;
  // An offset in a heap, or the length that was received.
  u64 other;
};

struct Sample {
  u32 status;
  u32 progress;
  u32 compression;
  u32 table_sum;
  u64 hash;
};

struct Frame {
  ring::Record record;
  u32 ticket;
  u32 room;
  u64 result_hash;
  u32 samples;
  u32 samples_max;
};

struct Warp {
  u64 code;
  u64 memory;
};

static_assert(sizeof(Instruction) == 16 && sizeof(Span) == 16, "as in src/script/");
static_assert(sizeof(Frame) == 88 && sizeof(Sample) == 24, "as in src/script/");

constexpr u64 HASH_START = 0xCBF29CE484222325;

__device__ u64 hash_bytes(u64 hash, const u8* bytes, u32 from, u32 to) {
  for (u32 at = from; at < to; at++) hash = (hash ^ bytes[at]) * 0x100000001B3;
  return hash;
}

// Waits for an answer, and logs each status and progress value on the way.
__device__ __noinline__ void await_answer(const ring::Client& client, Frame& frame, bool streamed) {
  const ring::Ticket ticket{frame.ticket};
  const u32 start = frame.record.data[0];
  Sample seen{0, 0, 0, 0, HASH_START};
  u32 hashed = 0;
  u32 blocks = 0;
  for (Backoff backoff(client.stop);;) {
    const u32 status = client.status(ticket);
    const u32 progress = streamed ? client.progress(ticket) : 0;
    if (progress > seen.progress) {
      seen.compression = client.compression(ticket);
      if (ring::has_table(seen.compression) && start % 4 == 0 && frame.room >= ring::TABLE_BYTES) {
        hashed = max(hashed, ring::TABLE_BYTES);
        for (u32 length; blocks < ring::TABLE_ENTRIES && (length = client.block_length(start, blocks)); blocks++) {
          seen.table_sum += length;
        }
      }
      const u32 covered = max(hashed, min(progress, frame.room));
      seen.hash = hash_bytes(seen.hash, client.down + start, hashed, covered);
      hashed = covered;
    }
    if (frame.samples == 0 || status != seen.status || progress != seen.progress) {
      seen.status = status;
      seen.progress = progress;
      frame.samples = min(frame.samples + 1, frame.samples_max);
      reinterpret_cast<Sample*>(&frame + 1)[frame.samples - 1] = seen;
    }
    if (ring::ends_wait(status)) break;
    if (!backoff.pause()) end_thread();
  }
  frame.record = client.answer(ticket);
  const i64 length = i64{frame.record.data[1]} - frame.record.data[0];
  frame.result_hash = hash_bytes(HASH_START, client.down + start, 0, min(max(length, 0ll), i64{frame.room}));
}

// Publishes as upstream's client does: word by word in address order, so START comes early.
__device__ __noinline__ void publish_start_first(const ring::Client& client, Frame& frame, bool in_order) {
  frame.record.status = ring::START;
  u32* const slot = reinterpret_cast<u32*>(&client.slots[frame.ticket & (client.slot_count - 1)]);
  for (u32 word = 0; word < sizeof(ring::Record) / 4; word++) {
    const u32 value = reinterpret_cast<const u32*>(&frame.record)[word];
    // Release keeps each store behind the last. Relaxed is the defect that a case may ask for.
    in_order ? detail::store_release_system(slot + word, value) : detail::store_relaxed_system(slot + word, value);
  }
}

__device__ void find_span(Span* spans, u32 count, u64 key) {
  spans[0] = {};
  for (u32 index = count; index > 0; index--) {
    if (spans[index].other == key) spans[0] = spans[index];
  }
}

// Delays some lanes and some whole warps, by the seed, so that they diverge and overtake.
__device__ void jitter(u64 seed, u32 position) {
  const auto mix = [](u64 value) -> u64 {
    value = (value ^ value >> 31) * 0x9E3779B97F4A7C15;
    return (value ^ value >> 29) * 0xBF58476D1CE4E5B9 >> 32;
  };
  const u64 of_warp = mix(mix(seed) << 32 ^ u64{warp_id()} << 16 ^ position);
  const u64 roll = of_warp % 2 == 0 ? of_warp : mix(of_warp << 8 ^ lane_id());
  if (roll / 2 % 4 == 0) __nanosleep(roll / 8 % 20000);
}

// The bounds keep the kernel to 32 registers, so that a card can be filled with warps.
extern "C" __global__ void __launch_bounds__(128, 16)
    run_scripts(const __grid_constant__ ring::Client ring, const __grid_constant__ ports::Client ports,
                const Warp* warps, const Instruction* code, u8* memory, u32 warp_count, u32 lanes, u64 seed) {
  const u32 lane = lane_id();
  if (warp_id() >= warp_count || lane >= lanes) return;
  code += warps[warp_id()].code;
  memory += warps[warp_id()].memory;

  u64 registers[4] = {};
  ports::Port port;
  Backoff loops(ring.stop != nullptr ? ring.stop : ports.stop);
  for (u32 next = 0, executed = 0;; executed++) {
    const Instruction instruction = code[next++];
    u64& reg = registers[instruction.reg % 4];
    const u32 mask = instruction.immediate;
    void* const cell = memory + (instruction.operand + lane * instruction.stride);
    const auto span = [cell]() -> Span& { return *static_cast<Span*>(cell); };
    const auto frame = [cell]() -> Frame& { return *static_cast<Frame*>(cell); };
    if (instruction.op >= Op::Open) jitter(seed, executed);

    switch (instruction.op) {
      case Op::Set: reg = instruction.immediate; break;
      case Op::Add: reg += instruction.immediate; break;
      case Op::Load: reg = *static_cast<u64*>(cell); break;
      case Op::Store: *static_cast<u64*>(cell) = reg; break;
      case Op::StoreHalf: *static_cast<u32*>(cell) = reg; break;
      case Op::Jump:
        if (!loops.keeps_going()) return;
        next = instruction.operand;
        break;
      case Op::JumpIfZero: next = reg == 0 ? instruction.operand : next; break;
      case Op::JumpUnlessIn: next = mask >> lane & 1 ? next : instruction.operand; break;
      case Op::Ballot: reg = __ballot_sync(mask, reg != 0); break;
      case Op::Shuffle: reg = __shfl_sync(mask, reg, instruction.operand); break;
      case Op::Sync: __syncwarp(mask); break;
      case Op::Mark: *static_cast<u32*>(cell) = instruction.immediate; break;
      case Op::Find: find_span(&span(), instruction.immediate, reg); break;
      case Op::Open:
        port = reg == 0 ? ports::Port::open(ports, instruction.operand)
                        : ports::Port::open_as(ports, reg, instruction.operand);
        break;
      case Op::Send: port.send(*static_cast<ports::Packet*>(cell)); break;
      case Op::Recv: *static_cast<ports::Packet*>(cell) = port.recv(); break;
      case Op::SendStream: port.send_stream(memory + span().at, span().length); break;
      case Op::RecvStream: span().other = port.recv_stream(memory + span().at, span().length); break;
      case Op::Close: port.close(); break;
      case Op::Stage: ring.stage(span().other, memory + span().at, span().length); break;
      case Op::Claim: frame().ticket = (instruction.immediate ? ring.claim_or_pass() : ring.claim()).number; break;
      case Op::Publish: ring.publish({frame().ticket}, frame().record); break;
      case Op::PublishStartFirst: publish_start_first(ring, frame(), instruction.immediate != 0); break;
      case Op::StartPassing: ring.start_passing({frame().ticket}); break;
      case Op::Await: await_answer(ring, frame(), instruction.immediate != 0); break;
      case Op::Fetch: ring.fetch(span().other, memory + span().at, span().length); break;
      case Op::Release: ring.release({frame().ticket}); break;
      case Op::ReleasePassed: ring.release({frame().ticket}, ring.stop_passing({frame().ticket})); break;
      case Op::Exit: ring.set_exit_code(instruction.immediate); break;
      case Op::End: return;
    }
  }
}
