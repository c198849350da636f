// The request ring's client. It makes the same accesses as warpcall_wire::ring::RingClient.
//
// Any thread may make requests on its own. A thread that waits when the host stops the ring ends.
#pragma once

#include <warpcall/common.cuh>

namespace warpcall::ring {

enum Status : u32 { NONE = 0, START = 1, IN_PROGRESS = 3, COMPLETE = 4, ERROR = 5, HANDLED = 255 };

enum Opcode : u32 {
  READ = 1,
  WRITE = 2,
  CREATE = 3,
  DELETE = 4,
  TRUNCATE = 5,
  LISTEN = 6,
  ACCEPT = 7,
  CLOSE = 8,
  OPEN = 9,
  FSYNC = 10,
  SEND = 11,
  RECV = 12,
  TIMENOW = 13,
  TIMEOUT = 14,
  CD = 15,
  LS = 16,
  RMDIR = 17,
  CONNECT = 24,
  GETCWD = 25,
  STAT = 26,
  MOVE = 27,
  COPY = 28,
  COPY_RANGE = 29,
  MKDIR = 30,
  RUN_CMD = 31,
  EXIT = 32,
  POPEN = 33,
  PCLOSE = 34,
  RUNSPV = 35,
  CHROOT = 36,
  SECCOMP = 37,
  DLOPEN = 38,
  DLCALL = 39,
  DLCLOSE = 40,
  READLINE = 41,
  MALLOC = 42,
  MEMREAD = 43,
  MEMWRITE = 44,
  MEMFREE = 45,
  NOP = 250,
  PINGPONG = 251,
};

// Whether the host should launch the program again. It forgets the wish before each launch.
enum class Rerun : u32 { NO = 0, NOW = 1, ON_IO = 2 };

struct Header {
  u32 tickets;
  u32 exit_code;
  u32 slot_count;
  u32 runs;
  u32 rerun;
  u32 exited;
  // The program's own. They are zero when the server starts, and it never touches them again.
  u32 scratch[10];
};
static_assert(sizeof(Header) == 64, "the header is 64 bytes on the wire");

constexpr u32 TABLE_ENTRIES = 128;
constexpr u32 TABLE_BYTES = 4 * TABLE_ENTRIES;

// The second word of a name, or of an answer's data, beside a socket's handle.
constexpr i32 SOCKET_MARK = -2;

// The top byte of a compression word. Each but the block stream is a whole word already.
enum Codec : u32 {
  RAW = 0,
  LZ4_FRAME = 1 << 24,
  LZ4_BLOCK = 2 << 24,
  LZ4_BLOCK_STREAM = 3 << 24,
  ZSTD = 4 << 24,
};

constexpr u32 BLOCK_BYTES_MAX = (1 << 20) - 1;

__device__ inline u32 codec_of(u32 compression) { return compression & 0xFF000000; }
__device__ inline u32 block_bytes_of(u32 compression) { return compression & BLOCK_BYTES_MAX; }

// The compression word for a block stream, on auto.
__device__ inline u32 lz4_block_stream(u32 block_bytes) {
  return LZ4_BLOCK_STREAM | min(block_bytes, u32{BLOCK_BYTES_MAX});
}

// A compression word at a fixed speed: 0 compresses hardest, and 9 is the fastest.
__device__ inline u32 at_speed(u32 compression, u32 speed) {
  return (compression & 0xFF0FFFFF) | (min(speed, 14u) + 1) << 20;
}

// Whether a reply with this compression word starts with a table of block lengths.
__device__ inline bool has_table(u32 compression) {
  return codec_of(compression) == LZ4_BLOCK_STREAM;
}

__device__ inline bool ends_wait(u32 status) { return static_cast<i32>(status) >= i32{COMPLETE}; }

struct Record {
  u32 opcode;
  u32 status;
  i64 offset;
  i64 count;
  i32 name[2];
  i32 data[2];
  u32 compression;
  u32 progress;
  i32 data2[2];
  u32 padding[2];
};
static_assert(sizeof(Record) == 64, "a record is 64 bytes on the wire");

// One thread's right to a slot, from claim() until release().
struct Ticket {
  u32 number;
};

// PTX keeps only the size and the alignment of a parameter's type. This variable and the unusual
// alignment below are how `warpcall run` tells a Client from other structs.
__attribute__((used)) static __device__ u8 warpcall_ring_client;

// A kernel argument: warpcall_cuda::RingClientArgument.
struct alignas(32) Client {
  Header* header;
  Record* slots;
  u8* up;
  const u8* down;
  u32* laps;
  const u32* stop;
  u32 slot_count;
  u32 first_ticket;
  u32 up_bytes;
  u32 down_bytes;

  // Copies a path or a payload to the up heap.
  __device__ void stage(u32 at, const void* bytes, u32 length) const {
    detail::copy(up + at, bytes, length);
  }

  // Takes a ticket and waits until its slot is this thread's alone. A free status is not enough
  // for that: tickets a lap apart would both see it, and both write.
  __device__ Ticket claim() const {
    const Ticket ticket = take_ticket();
    // Acquire: the slot's previous holder has finished reading it.
    for (Backoff backoff(stop); detail::load_acquire_device(lap_counter(ticket)) != lap(ticket);) {
      if (!backoff.pause()) end_thread();
    }
    return ticket;
  }

  // The same, but if the slot's holder has called start_passing(), it leaves its ticket to that
  // holder and takes another.
  __device__ Ticket claim_or_pass() const {
    Ticket ticket = take_ticket();
    const u32 first = ticket.number;
    Backoff backoff(stop);
    for (u32 turns = 0, patience = PATIENCE_MIN;; turns++) {
      u32* const counter = lap_counter(ticket);
      // Acquire: the slot's previous holder has finished reading it.
      const u32 seen = detail::load_acquire_device(counter);
      if (seen == lap(ticket)) return ticket;
      // Each pass costs a NOP later. Once the tickets have gone round, the whole ring may be held,
      // so this thread passes ever more rarely.
      const bool is_late = ticket.number - first >= slot_count;
      const bool is_due = !is_late || turns >= patience;
      // Relaxed: this thread never touches the slot that it passes.
      if (is_due && slot_count > 1 && seen == lap(ticket) - slot_count + PASSABLE &&
          atomicCAS(counter, seen, seen + slot_count) == seen) {
        ticket = take_ticket();
        turns = 0;
        if (is_late) patience = min(2 * patience, PATIENCE_MAX);
      }
      if (!backoff.pause()) end_thread();
    }
  }

  // Lets later tickets pass this thread's slot. A slot that is held for long, as by an idle ACCEPT,
  // would otherwise stop each thread that draws it on a later lap, even its own holder.
  __device__ void start_passing(Ticket ticket) const {
    // Relaxed: it publishes nothing. A ring of one slot has no spare bit, and nowhere to pass to.
    if (slot_count > 1) detail::store_relaxed_device(lap_counter(ticket), lap(ticket) + PASSABLE);
  }

  // Ends that, and returns how many tickets were left to this thread. Give that to release().
  __device__ u32 stop_passing(Ticket ticket) const {
    if (slot_count == 1) return 0;
    // Relaxed: no thread waits for the value that this leaves, so the slot stays this thread's.
    return (atomicAnd(lap_counter(ticket), ~PASSABLE) - lap(ticket)) / slot_count;
  }

  // Hands a request to the server. Its status and padding are ignored.
  __device__ void publish(Ticket ticket, const Record& request) const {
    Record& slot = record(ticket);
    slot.opcode = request.opcode;
    slot.offset = request.offset;
    detail::Pair pairs[PAIRS];
    memcpy(pairs, &request, sizeof request);
    pairs[PAIRS - 1].high = 0;
    // Each store crosses the bus, so all but those beside the status are as wide as they can be.
    for (u32 pair = 1; pair < PAIRS; pair++) reinterpret_cast<detail::Pair*>(&slot)[pair] = pairs[pair];
    // Release, and last: the server reads the record and the up heap once it sees START.
    detail::store_release_system(&slot.status, START);
  }

  __device__ u32 status(Ticket ticket) const {
    // Acquire: a final status publishes the answer.
    return detail::load_acquire_system(&record(ticket).status);
  }

  // How many bytes of a streamed result may be read already.
  __device__ u32 progress(Ticket ticket) const {
    // Acquire: progress publishes the bytes that it covers, and the compression word.
    return detail::load_acquire_system(&record(ticket).progress);
  }

  // How the result is encoded. Valid once there is progress or a final status.
  __device__ u32 compression(Ticket ticket) const { return record(ticket).compression; }

  // An entry of the block stream's table at `table`: 0 until that block has been encoded. Valid
  // once there is progress.
  __device__ u32 block_length(u32 table, u32 block) const {
    // Atomic because the server is still filling the table; relaxed because progress orders it.
    return detail::load_relaxed_system(reinterpret_cast<const u32*>(down + table) + block);
  }

  // Valid once the status is final.
  __device__ Record answer(Ticket ticket) const {
    const detail::Pair* const slot = reinterpret_cast<const detail::Pair*>(&record(ticket));
    const detail::Pair pairs[PAIRS] = {slot[0], slot[1], slot[2], slot[3]};
    Record copy;
    memcpy(&copy, pairs, sizeof copy);
    return copy;
  }

  __device__ Record wait(Ticket ticket) const {
    for (Backoff backoff(stop); !ends_wait(status(ticket));) {
      if (!backoff.pause()) end_thread();
    }
    return answer(ticket);
  }

  // Copies a result from the down heap.
  __device__ void fetch(u32 at, void* into, u32 length) const {
    detail::copy(into, down + at, length);
  }

  // Frees the slot for the next lap.
  __device__ void release(Ticket ticket) const {
    // Relaxed: the next holder waits on the lap counter, not on this.
    detail::store_relaxed_system(&record(ticket).status, HANDLED);
    // Release: this thread's reads of the slot come before the next holder's writes.
    detail::store_release_device(lap_counter(ticket), lap(ticket) + slot_count);
  }

  // The same after stop_passing(). The server expects a request for every ticket, so those that
  // were left to this thread are first spent on NOPs.
  __device__ void release(Ticket ticket, u32 tickets_left) const {
    for (; tickets_left > 0; tickets_left--) {
      end_if_stopped(stop);
      // Relaxed: START follows it in the same word.
      detail::store_relaxed_system(&record(ticket).status, HANDLED);
      ticket.number += slot_count;
      publish(ticket, Record{NOP});
      wait(ticket);
    }
    release(ticket);
  }

  // Makes one whole request and returns its answer.
  __device__ Record call(const Record& request) const {
    const Ticket ticket = claim();
    publish(ticket, request);
    const Record result = wait(ticket);
    release(ticket);
    return result;
  }

  // Leaves the program's exit code in the header and marks it as exited, so that it is not launched
  // again. Unlike EXIT, this takes no slot and stops no thread.
  __device__ void set_exit_code(int code) const {
    // Relaxed: the flag publishes it.
    detail::store_relaxed_system(&header->exit_code, static_cast<u32>(code));
    // Release: it publishes the code.
    detail::store_release_system(&header->exited, 1);
  }

  // Whether any thread has set an exit code.
  __device__ bool has_exited() const {
    // Relaxed: nothing is read on the strength of it.
    return detail::load_relaxed_system(&header->exited) != 0;
  }

  // The last wish of a launch counts. Tickets stay good from one launch to the next.
  __device__ void set_rerun(Rerun wish) const {
    // Relaxed: the host reads it after the kernel has ended.
    detail::store_relaxed_system(&header->rerun, static_cast<u32>(wish));
  }

  // How many launches ended before this one.
  __device__ u32 runs() const {
    // Relaxed: the host writes it before the launch.
    return detail::load_relaxed_system(&header->runs);
  }

 private:
  static constexpr u32 PAIRS = sizeof(Record) / sizeof(detail::Pair);
  // Laps are multiples of the slot count, which leaves a lap counter's low bit free.
  static constexpr u32 PASSABLE = 1;
  // In turns of a spin.
  static constexpr u32 PATIENCE_MIN = 64;
  static constexpr u32 PATIENCE_MAX = 1 << 18;

  __device__ Ticket take_ticket() const {
    // A thread whose requests are all answered at once never spins, and so would never see a stop.
    end_if_stopped(stop);
    // An addition crosses the bus, so lanes that are here together share one.
    const u32 group =
        detail::per_lane(__match_any_sync(__activemask(), reinterpret_cast<u64>(header)));
    u32 first = 0;
    // Relaxed: the counter only tells the server where to look. The status publishes.
    if (lane_id() == leader_of(group)) {
      first = detail::add_relaxed_system(&header->tickets, __popc(group));
    }
    first = __shfl_sync(group, first, leader_of(group));
    return {first + __popc(group & ((1u << lane_id()) - 1))};
  }

  __device__ u32 slot_of(Ticket ticket) const { return ticket.number & (slot_count - 1); }
  __device__ Record& record(Ticket ticket) const { return slots[slot_of(ticket)]; }
  __device__ u32* lap_counter(Ticket ticket) const { return laps + slot_of(ticket); }
  __device__ u32 lap(Ticket ticket) const {
    return (ticket.number - first_ticket) & ~(slot_count - 1);
  }
};

}  // namespace warpcall::ring
