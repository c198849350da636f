// The lockstep ports' client. It makes the same accesses as warpcall_wire::ports::PortClient, but
// spares a look in lock_any(), and flips with a fence and a store in place of a releasing store.
//
// Only a group's lowest lane touches the mailboxes and the lock. Warp barriers extend what it
// acquires to the other lanes, and gather their accesses before what it releases. A group that
// waits when the host stops the ports ends.
#pragma once

#include <warpcall/common.cuh>

namespace warpcall::ports {

constexpr u32 PACKET_WORDS = 8;

struct Packet {
  u64 words[PACKET_WORDS];
};

struct Header {
  u64 lanes;
  union {
    u16 narrow_opcode;  // LLVM 19
    u32 opcode;
  };
};
static_assert(sizeof(Packet) == 64 && sizeof(Header) == 16, "these sizes are on the wire");

// PTX keeps only the size and the alignment of a parameter's type. This variable and the unusual
// alignment below are how `warpcall run` tells a Client from other structs.
__attribute__((used)) static __device__ u8 warpcall_ports_client;

// A kernel argument: warpcall_cuda::PortClientArgument.
struct alignas(64) Client {
  const u32* inboxes;
  u32* outboxes;
  Header* headers;
  Packet* slots;
  u32* locks;
  const u32* stop;
  u32 port_count;
  // 32, or 1 if only lane 0 of each warp makes calls.
  u32 lanes;
  // The LLVM release whose layout and opcode numbers are in use.
  u32 release;
  // Whether the lanes' words lie side by side, which only warpcall's server can serve.
  u32 is_packed;

  // The wire's number for libc's opcode n.
  __device__ u32 libc_opcode(u32 n) const { return release >= 20 ? 0x63000000u + n : n; }
};

// What send_stream() reads from: bytes in one piece, and after them zeros.
class Bytes {
 public:
  __device__ Bytes(const void* bytes, u64 length)
      : next_(static_cast<const u8*>(bytes)), left_(length) {}

  // Fills the zeroed `into` with the next `count` bytes, and returns how many of them it had.
  __device__ u32 take(u8* into, u32 count) {
    const u32 had = min(u64{count}, left_);
    detail::copy(into, next_, had);
    next_ += had;
    left_ -= had;
    return had;
  }

 private:
  const u8* next_;
  u64 left_;
};

// One lane's share of an open port. All lanes of the group make the same calls, and end with
// close(): a port that is not closed stays locked.
class Port {
 public:
  Port() = default;

  // Opens a port together with whichever lanes are here with the same client and opcode.
  __device__ static Port open(const Client& client, u32 opcode) {
    const u32 here = __match_any_sync(__activemask(), reinterpret_cast<u64>(client.outboxes));
    return open_as(client, __match_any_sync(here, opcode), opcode);
  }

  // Opens a port for exactly the lanes of `group`, all of which must call this.
  __device__ static Port open_as(const Client& client, u32 group, u32 opcode) {
    group = detail::per_lane(group);
    // A lane that is late may need a port in order to get here, so none is locked until all are.
    __syncwarp(group);
    Port port;
    port.client_ = &client;
    port.group_ = group;
    const bool locked = port.leads() && port.lock_any();
    if (locked) {
      Header& header = client.headers[port.index_];
      header.lanes = group;
      if (client.release >= 20) {
        header.opcode = opcode;
      } else {
        header.narrow_opcode = static_cast<u16>(opcode);
      }
    }
    port.end_unless_any(locked);
    port.index_ = __shfl_sync(group, port.index_, leader_of(group));
    __syncwarp(group);
    return port;
  }

  __device__ u32 group() const { return group_; }

  // Sends this lane's packet, of which only the first `words` need arrive. It does not wait for the
  // server to take it.
  __device__ void send(const Packet& packet, u32 words = PACKET_WORDS) {
    await_turn();
    put(packet, words);
    flip();
  }

  // The words after the first `words` are zero.
  __device__ Packet recv(u32 words = PACKET_WORDS) {
    await_packet();
    return get(words);
  }

  // Sends `length` bytes and, if it is `terminated`, a NUL that need not follow them in memory.
  __device__ void send_stream(const void* bytes, u64 length, bool terminated = false) {
    send_stream_from(Bytes(bytes, length), length + terminated);
  }

  // Sends `total` bytes, which it takes from something like a Bytes.
  template <typename Source>
  __device__ void send_stream_from(Source source, u64 total) {
    u64 done = 0;
    for (u32 skip = LENGTH_BYTES;; skip = 0) {
      // Gathered here, the bytes cross the bus as whole words.
      Packet packet{{skip != 0 ? total : 0}};
      const u64 part = min(total - done, u64{sizeof(Packet) - skip});
      source.take(reinterpret_cast<u8*>(&packet) + skip, part);
      send(packet, words_in(skip + part));
      done += part;
      // A lane that has finished stays in step until the longest stream has.
      if (!__any_sync(group_, done < total)) return;
    }
  }

  __device__ void send_text(Text text) { send_stream(text.bytes, text.length, true); }

  // Returns how many bytes were sent to this lane. Those beyond `capacity` are dropped.
  __device__ u64 recv_stream(void* into, u64 capacity) {
    u64 length = 0;
    u64 done = 0;
    for (u32 skip = LENGTH_BYTES;; skip = 0) {
      const Packet packet = recv(skip != 0 ? PACKET_WORDS : words_in(length - done));
      if (skip != 0) length = packet.words[0];
      const u64 part = min(length - done, u64{sizeof(Packet) - skip});
      if (done < capacity) {
        const u8* const from = reinterpret_cast<const u8*>(&packet) + skip;
        detail::copy(static_cast<u8*>(into) + done, from, min(part, capacity - done));
      }
      done += part;
      if (!__any_sync(group_, done < length)) return length;
    }
  }

  // Gives up the port. It neither flips nor waits for the server.
  __device__ void close() {
    // Every lane must have left its slot before another group can have the port.
    __syncwarp(group_);
    if (leads()) unlock(owns_ ? IDLE + outbox_ * OUTBOX : 0);
  }

 private:
  static constexpr u32 LENGTH_BYTES = 8;
  static constexpr u32 FLIPS_PER_STOP_CHECK = 1024;
  // The bits of a port's lock. If its last holder left the port the client's, it says so and what the
  // outbox holds, which spares the next one a look across the bus.
  static constexpr u32 LOCKED = 1, IDLE = 2, OUTBOX = 4;

  __device__ static u32 words_in(u64 bytes) { return (min(bytes, u64{sizeof(Packet)}) + 7) / 8; }
  __device__ bool leads() const { return lane_id() == leader_of(group_); }
  __device__ u32* lock_word() const { return client_->locks + index_; }
  __device__ u32 word_stride() const { return client_->is_packed ? client_->lanes : 1; }

  __device__ u64* first_word() const {
    Packet* const slots = client_->slots + index_ * client_->lanes;
    return reinterpret_cast<u64*>(slots) + lane_id() * (client_->is_packed ? 1 : PACKET_WORDS);
  }

  __device__ void put(const Packet& packet, u32 words) const {
    u64* const first = first_word();
    if (!client_->is_packed && words > 1 && reinterpret_cast<u64>(first) % 16 == 0) {
      detail::Pair* const pairs = reinterpret_cast<detail::Pair*>(first);
      for (u32 word = 0; word < words; word += 2) {
        pairs[word / 2] = {packet.words[word], packet.words[word + 1]};
      }
    } else {
      for (u32 word = 0; word < words; word++) first[word * word_stride()] = packet.words[word];
    }
  }

  __device__ Packet get(u32 words) const {
    const u64* const first = first_word();
    Packet packet;
    // With a fixed count the loop is unrolled, and all its loads cross the bus together.
    for (u32 word = 0; word < PACKET_WORDS; word++) {
      packet.words[word] = word < words ? first[word * word_stride()] : 0;
    }
    return packet;
  }

  // The lowest lane learns of a stop alone, and the others must not go on without it.
  __device__ void end_unless_any(bool goes_on) const {
    if (!__any_sync(group_, goes_on)) end_thread();
  }

  __device__ bool lock_any() {
    // Each warp starts at a port of its own, so that a full GPU does not queue at port 0.
    const u32 first = warp_id() % client_->port_count;
    index_ = first;
    // A look lasts as long as locking. Where warps share ports it is what gives a waiter its chance.
    if (warp_count() <= client_->port_count && try_lock()) return true;
    for (Backoff backoff(client_->stop);;) {
      for (u32 step = 0; step < client_->port_count; step++) {
        index_ = (first + step) % client_->port_count;
        if (looks_free() && try_lock()) return true;
        if (!backoff.keeps_going()) return false;
      }
      if (!backoff.pause()) return false;
    }
  }

  // Looking first keeps waiting warps from fighting over locks that are of no use to them.
  __device__ bool looks_free() {
    // Relaxed: try_lock() takes the lock, and checks the port again.
    const u32 seen = detail::load_relaxed_device(lock_word());
    return (seen & LOCKED) == 0 && is_clients(seen);
  }

  __device__ bool try_lock() {
    // Acquire: the previous holder's accesses, and all that it acquired, come first.
    const u32 old = detail::or_acquire_device(lock_word(), LOCKED);
    if ((old & LOCKED) != 0) return false;
    if (is_clients(old)) return true;
    unlock(old);
    return false;
  }

  // An unlocked port is still the server's after a call that ended on a send.
  __device__ bool is_clients(u32 lock) {
    outbox_ = (lock & OUTBOX) != 0;
    if ((lock & IDLE) != 0) return true;
    // Relaxed: only lock holders write it, so the lock orders it. Device scope covers them all,
    // and the server's loads cannot conflict with a load.
    outbox_ = detail::load_relaxed_device(client_->outboxes + index_);
    return inbox() == outbox_;
  }

  __device__ u32 inbox() const {
    // Acquire: the server's flip publishes its writes, and ends its reads.
    return detail::load_acquire_system(client_->inboxes + index_);
  }

  __device__ void unlock(u32 lock) const {
    // Release: this group's accesses come before the next holder's.
    detail::store_release_device(lock_word(), lock);
  }

  __device__ void await_turn() {
    if (owns_) return;
    bool goes_on = leads();
    for (Backoff backoff(client_->stop); goes_on && inbox() != outbox_;) goes_on = backoff.pause();
    end_unless_any(goes_on);
    __syncwarp(group_);
    owns_ = true;
  }

  __device__ void flip() {
    // Without the barrier, the lowest lane could flip while another is still at its slot.
    __syncwarp(group_);
    outbox_ ^= 1;
    u32 stop = 0;
    if (leads()) {
      // A group that is always answered at once never spins, so this is where it sees a stop.
      if (flips_++ % FLIPS_PER_STOP_CHECK == 0) stop = detail::load_stop(client_->stop);
      // Release: with the store, it publishes the group's writes, and ends its reads.
      detail::fence_release_system();
    }
    // The load and the fence cross the bus side by side. With a vote, ptxas would wait between them.
    if (__shfl_sync(group_, stop, leader_of(group_)) != 0) end_thread();
    // Relaxed: it follows the fence.
    if (leads()) detail::store_relaxed_system(client_->outboxes + index_, outbox_);
    owns_ = received_ = false;
  }

  __device__ void await_packet() {
    // Two packets in one direction have an acknowledgement between them.
    if (received_) flip();
    await_turn();
    received_ = true;
  }

  const Client* client_ = nullptr;
  u32 group_ = 0;
  u32 index_ = 0;
  // These two mean something in the group's lowest lane only.
  u32 outbox_ = 0;
  u32 flips_ = 0;
  bool owns_ = true;
  bool received_ = false;
};

}  // namespace warpcall::ports
