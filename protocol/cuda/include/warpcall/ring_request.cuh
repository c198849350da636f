// One typed request's life: it takes heap space and a slot, and gives both back with its answer.
#pragma once

#include <warpcall/ring.cuh>
#include <warpcall/ring_heap.cuh>
#include <warpcall/ring_values.cuh>

namespace warpcall::ring {

// A ring, and the shares of its heaps that one thread allocates from.
struct Channel {
  Client client;
  Heap up;
  Heap down;
};

// What a call asks for. The heap offsets are filled in when it is submitted.
struct Request {
  Record record{};
  Text name{nullptr, 0};
  bool has_name = false;
  // The payload is these two, end to end.
  const void* prefix = nullptr;
  u32 prefix_bytes = 0;
  const void* payload = nullptr;
  u32 payload_bytes = 0;
  // The down heap that data and data2 need, and where the caller wants a result of varying length.
  u32 room = 0;
  u32 room2 = 0;
  void* into = nullptr;
  bool may_wait_for_ever = false;

  __device__ explicit Request(u32 opcode, i64 offset = 0, i64 count = 0) {
    record.opcode = opcode;
    record.offset = offset;
    record.count = count;
  }

  __device__ Request& on(Target target) {
    name = target.path;
    has_name = target.is_path;
    record.name[0] = target.handle.number;
    may_wait_for_ever |= target.handle.is_pipe;
    return *this;
  }

  __device__ Request& on(Socket socket) {
    record.name[0] = socket.number;
    record.name[1] = SOCKET_MARK;
    return *this;
  }

  __device__ Request& sending(const void* bytes, u32 count) {
    payload = bytes;
    payload_bytes = count;
    record.count = i64{prefix_bytes} + count;
    return *this;
  }

  __device__ Request& receiving(void* buffer, u32 count) {
    into = buffer;
    room = count;
    record.count = count;
    return *this;
  }

  // Room for a result of a fixed size, which count says nothing about.
  __device__ Request& with_room(u32 bytes) {
    room = bytes;
    return *this;
  }

  __device__ Request& with_second_range(u32 bytes, void* buffer) {
    room2 = bytes;
    into = buffer;
    return *this;
  }

  // Marks one whose answer depends on something other than the server, such as a peer.
  __device__ Request& unhurried() {
    may_wait_for_ever = true;
    return *this;
  }
};

// A request in flight, whatever its type.
class Exchange {
 public:
  // One that was never sent.
  Exchange() = default;

  __device__ __noinline__ static Exchange submit(Channel& channel, const Request& request) {
    const Client& client = channel.client;
    Exchange exchange{};
    if (!exchange.take_space(channel, request)) return {};
    const Record record = exchange.stage(request);
    exchange.ticket_ = client.claim_or_pass();
    client.publish(exchange.ticket_, record);
    // Until it waits for this request, the thread may do anything, for any length of time.
    client.start_passing(exchange.ticket_);
    return exchange;
  }

  __device__ bool is_open() const { return channel_ != nullptr; }
  __device__ const Client& client() const { return channel_->client; }
  __device__ Ticket ticket() const { return ticket_; }
  __device__ const u8* result() const { return client().down + down_.start; }
  __device__ u32 room() const { return room_; }

  // How many bytes of an answer's data hold the result, or were used of the payload.
  __device__ u32 data_bytes(const Record& answer) const {
    const u32 bytes = length_of(answer.data);
    return room_ != 0 ? min(bytes, room_) : bytes;
  }

  // Each of these reads a COMPLETE answer as one type, and returns whether it means success.

  __device__ bool read(const Record& answer, u32& bytes) const {
    bytes = room2_ != 0 ? fetch_second(answer, into_) : fetch_first(answer);
    return true;
  }
  __device__ bool read(const Record& answer, Done&) const { return answer.data[0] == 0; }
  __device__ bool read(const Record& answer, i32& code) const {
    code = answer.data[0];
    return true;
  }
  __device__ bool read(const Record& answer, i64& offset) const {
    offset = answer.offset;
    return true;
  }
  __device__ bool read(const Record& answer, u64& count) const {
    count = answer.count;
    return true;
  }
  __device__ bool read(const Record& answer, Record& whole) const {
    whole = answer;
    fetch_first(answer);
    return true;
  }
  __device__ bool read(const Record& answer, Errno& error) const {
    return (error.number = answer.data[0]) == 0;
  }
  __device__ bool read(const Record& answer, WaitStatus& status) const {
    return (status.raw = answer.data[0]) != -1;
  }
  __device__ bool read(const Record& answer, Handle& handle) const {
    handle = {fixed<i32>(), answer.opcode == POPEN};
    return true;
  }
  __device__ bool read(const Record&, Library& library) const {
    return (library.number = fixed<u64>()) != 0;
  }
  __device__ bool read(const Record&, HostAddress& address) const {
    return (address.number = fixed<u64>()) != 0;
  }
  __device__ bool read(const Record&, Stat& stat) const {
    stat = fixed<Stat>();
    return stat.error == 0;
  }
  __device__ bool read(const Record& answer, Listing& listing) const {
    listing = {static_cast<const u8*>(into_), fetch_first(answer), static_cast<u64>(answer.offset),
               static_cast<u64>(answer.count)};
    return true;
  }
  __device__ bool read(const Record& answer, Socket& socket) const {
    return (socket.number = answer.data[0]) != -1;
  }
  __device__ bool read(const Record& answer, Listener& listener) const {
    listener.port = static_cast<u32>(answer.offset);
    return read(answer, listener.socket);
  }
  __device__ bool read(const Record& answer, Accepted& accepted) const {
    if (!read(answer, accepted.socket)) return false;
    accepted.bytes = fetch_second(answer, into_);
    return true;
  }
  __device__ bool read(const Record& answer, Received& received) const {
    received.bytes = fetch_first(answer);
    received.peer_bytes = fetch_second(answer, received.peer);
    return true;
  }

  __device__ __noinline__ Record wait() {
    // A slot that is about to be free is worth queueing for.
    if (!may_wait_for_ever_) tickets_left_ = client().stop_passing(ticket_);
    const Record answer = client().wait(ticket_);
    if (may_wait_for_ever_) tickets_left_ = client().stop_passing(ticket_);
    return answer;
  }

  // Frees the slot and the heap space, after wait().
  __device__ __noinline__ void close() {
    client().release(ticket_, tickets_left_);
    channel_->up.give_back(up_);
    channel_->down.give_back(down_);
    channel_ = nullptr;
  }

 private:
  __device__ static u64 aligned(u64 bytes) {
    return (bytes + Heap::ALIGNMENT - 1) / Heap::ALIGNMENT * Heap::ALIGNMENT;
  }

  __device__ static u32 length_of(const i32 (&range)[2]) {
    return range[1] > range[0] ? static_cast<u32>(range[1]) - range[0] : 0;
  }

  __device__ bool take_space(Channel& channel, const Request& request) {
    const u64 payload_bytes = u64{request.prefix_bytes} + request.payload_bytes;
    if (!channel.up.take(aligned(payload_bytes) + request.name.length, up_)) return false;
    if (!channel.down.take(aligned(request.room) + request.room2, down_)) {
      channel.up.give_back(up_);
      return false;
    }
    channel_ = &channel;
    into_ = request.into;
    room_ = request.room;
    room2_ = request.room2;
    may_wait_for_ever_ = request.may_wait_for_ever;
    return true;
  }

  __device__ Record stage(const Request& request) const {
    Record record = request.record;
    const u32 payload_bytes = request.prefix_bytes + request.payload_bytes;
    client().stage(up_.start, request.prefix, request.prefix_bytes);
    client().stage(up_.start + request.prefix_bytes, request.payload, request.payload_bytes);
    if (request.has_name) {
      // An empty name at the start of the heap would be (0, 0), which is standard input.
      const u32 start = request.name.length == 0 ? 1 : up_.start + aligned(payload_bytes);
      client().stage(start, request.name.bytes, request.name.length);
      record.name[0] = start;
      record.name[1] = start + request.name.length;
    }
    // As in PINGPONG, a payload beside a result starts at offset.
    if (room_ != 0 && payload_bytes != 0) record.offset = up_.start;
    if (room_ != 0 || payload_bytes != 0) record.data[0] = room_ != 0 ? down_.start : up_.start;
    if (room2_ != 0) {
      record.data2[0] = second_start();
      record.data2[1] = second_start() + room2_;
    }
    return record;
  }

  __device__ u32 second_start() const { return down_.start + aligned(room_); }

  __device__ u32 fetch_first(const Record& answer) const {
    const u32 bytes = data_bytes(answer);
    if (room_ != 0 && into_ != nullptr) client().fetch(down_.start, into_, bytes);
    return bytes;
  }

  __device__ u32 fetch_second(const Record& answer, void* into) const {
    const u32 bytes = min(length_of(answer.data2), room2_);
    client().fetch(second_start(), into, bytes);
    return bytes;
  }

  template <typename T>
  __device__ T fixed() const {
    T value;
    client().fetch(down_.start, &value, sizeof value);
    return value;
  }

  Channel* channel_;
  void* into_;
  Heap::Space up_;
  Heap::Space down_;
  Ticket ticket_;
  u32 room_;
  u32 room2_;
  u32 tickets_left_;
  bool may_wait_for_ever_;
};

// A request that has been submitted. It keeps its slot and its heap space until wait(), which must
// be called once, while its Io and the buffer for its result are still where they were.
template <typename T>
class [[nodiscard]] Pending {
 public:
  Pending() = default;
  __device__ Pending(const Exchange& exchange) : exchange_(exchange) {}

  // Whether the answer is there. A loop around this must itself watch the stop word.
  __device__ bool ready() const {
    return !exchange_.is_open() || ends_wait(exchange_.client().status(exchange_.ticket()));
  }

  __device__ Result<T> wait() {
    if (!exchange_.is_open()) return {{}, Failure::NO_ROOM};
    const Record answer = exchange_.wait();
    Result<T> result{{}, Failure::REJECTED};
    if (answer.status == COMPLETE) {
      result.failure = exchange_.read(answer, result.value) ? Failure::NONE : Failure::HOST;
    }
    exchange_.close();
    return result;
  }

 private:
  Exchange exchange_;
};

// The part of a READ's reply that may be used already, where it lies in the down heap.
struct Arrived {
  const u8* bytes;
  u32 length;
  // How the bytes are encoded, which is RAW if the server fell back to that. It means nothing
  // until there are some, or the reply has ended.
  u32 compression;
  // Whether no more will come, because the reply is whole or the read has failed.
  bool has_ended;
};

// A READ whose reply is used in place, while it arrives. finish() must be called once.
class [[nodiscard]] Arriving {
 public:
  Arriving() = default;
  __device__ Arriving(const Exchange& exchange) : exchange_(exchange) {}

  // What has arrived by now. A read that has failed has nothing.
  __device__ Arrived look() const {
    if (!exchange_.is_open()) return {nullptr, 0, RAW, true};
    const Client& client = exchange_.client();
    const Ticket ticket = exchange_.ticket();
    const u32 status = client.status(ticket);
    if (status == COMPLETE) {
      const Record answer = client.answer(ticket);
      return {exchange_.result(), min(exchange_.data_bytes(answer), exchange_.room()),
              answer.compression, true};
    }
    if (ends_wait(status)) return {nullptr, 0, RAW, true};
    const u32 length = min(client.progress(ticket), exchange_.room());
    // The server may still rewrite the compression word until it publishes progress.
    return {exchange_.result(), length, length != 0 ? client.compression(ticket) : u32{RAW}, false};
  }

  // Waits until more than `length` bytes have arrived, or the reply has ended.
  __device__ Arrived wait_past(u32 length) const {
    Arrived arrived = look();
    if (arrived.has_ended) return arrived;
    for (Backoff backoff(exchange_.client().stop); !arrived.has_ended && arrived.length <= length;
         arrived = look()) {
      if (!backoff.pause()) end_thread();
    }
    return arrived;
  }

  // Waits for the end, and gives the reply's bytes back. The value is how many bytes of the file
  // were read. After a failure, whatever had arrived is void.
  __device__ Result<u64> finish() {
    const Exchange exchange = exchange_;
    exchange_ = {};
    return Pending<u64>(exchange).wait();
  }

 private:
  Exchange exchange_;
};

}  // namespace warpcall::ring
