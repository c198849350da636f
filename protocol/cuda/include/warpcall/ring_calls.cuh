// A typed call for each of the ring's opcodes.
//
// A call copies its path and payload, submits the request and returns at once. The Pending that it
// returns is then polled or waited for:
//
//   ring::Io io = ring::Io::for_thread(client);
//   const ring::Result<u32> got = io.read("notes.txt", 0, buffer, sizeof buffer).wait();
#pragma once

#include <warpcall/ring_request.cuh>

namespace warpcall::ring {

// One thread's calls, and its share of the two heaps. Any lanes may call, in any order.
class Io {
 public:
  Io() = default;
  // Two copies would hand out the same heap space.
  Io(Io&&) = default;
  Io& operator=(Io&&) = default;

  // Share number `index` of `shares` equal ones. One thread at a time may use each.
  __device__ Io(const Client& client, u32 index, u32 shares)
      : channel_{client, {client.up_bytes, index, shares}, {client.down_bytes, index, shares}} {}

  // An equal share for each thread of the launch.
  __device__ static Io for_thread(const Client& client) {
    return Io(client, thread_id(), thread_count());
  }

  // An equal share for each warp, all of which goes to its lane 0. Other lanes get no room.
  __device__ static Io for_warp(const Client& client) {
    return Io(client, lane_id() == 0 ? warp_id() : warp_count(), warp_count());
  }

  __device__ const Client& client() const { return channel_.client; }
  // The most that one request can send, name included, and receive.
  __device__ u32 up_capacity() const { return channel_.up.capacity(); }
  __device__ u32 down_capacity() const { return channel_.down.capacity(); }

  // Submits any request, which is how to call an opcode of the embedder's. Pending<Record> gives
  // its whole answer.
  __device__ Exchange submit(const Request& request) { return Exchange::submit(channel_, request); }

  // Files. A u32 is how many bytes were read or written.

  __device__ Pending<u32> read(Target file, i64 offset, void* into, u32 count) {
    return submit(Request(READ, offset).on(file).receiving(into, count));
  }
  // Leaves the reply in the down heap, encoded as asked. lz4::Reader decodes it.
  __device__ Arriving read_in_place(Target file, i64 offset, u32 count, u32 compression = RAW) {
    Request request(READ, offset, count);
    request.record.compression = compression;
    return submit(request.on(file).with_room(count));
  }
  __device__ Pending<u32> write(Target file, i64 offset, const void* bytes, u32 count) {
    return submit(Request(WRITE, offset).on(file).sending(bytes, count));
  }
  __device__ Pending<u32> create(Target file, const void* bytes = nullptr, u32 count = 0) {
    return submit(Request(CREATE).on(file).sending(bytes, count));
  }
  // DELETE, whose own name C++ has taken.
  __device__ Pending<Done> remove(Text path) { return submit(Request(DELETE).on(path)); }
  __device__ Pending<Done> truncate(Text path, i64 length) {
    return submit(Request(TRUNCATE, 0, length).on(path));
  }
  __device__ Pending<Handle> open(Text path, OpenMode mode = OpenMode::READ) {
    return submit(Request(OPEN, static_cast<i64>(mode)).on(path).with_room(sizeof(i32)));
  }
  __device__ Pending<Done> close(Handle handle) { return submit(Request(CLOSE).on(handle)); }
  __device__ Pending<Done> fsync(Target file) { return submit(Request(FSYNC).on(file)); }
  __device__ Pending<Stat> stat(Text path, Links links = Links::FOLLOW) {
    return submit(Request(STAT, static_cast<i64>(links)).on(path).receiving(nullptr, sizeof(Stat)));
  }
  __device__ Pending<Done> move(Text from, Text to) {
    return submit(Request(MOVE).on(from).sending(to.bytes, to.length));
  }
  __device__ Pending<Errno> copy(Text from, Text to) {
    return submit(Request(COPY).on(from).sending(to.bytes, to.length));
  }
  // The value is how many bytes were copied.
  __device__ Pending<u64> copy_range(Target from, i64 start, i64 length, Text to, i64 offset) {
    const i64 range[2] = {start, length};
    Request request(COPY_RANGE, offset);
    request.prefix = range;
    request.prefix_bytes = sizeof range;
    return submit(request.on(from).sending(to.bytes, to.length));
  }
  // The line comes without its newline. The call fails when nothing is left.
  __device__ Pending<u32> readline(Handle handle, void* into, u32 count) {
    return submit(Request(READLINE).on(handle).receiving(into, count));
  }

  // Folders.

  __device__ Pending<Done> cd(Text path) { return submit(Request(CD).on(path)); }
  // Lists what fits of the folder, after its first `skip` entries.
  __device__ Pending<Listing> ls(Text path, u64 skip, void* into, u32 count) {
    return submit(Request(LS, skip).on(path).receiving(into, count));
  }
  __device__ Pending<Done> rmdir(Text path) { return submit(Request(RMDIR).on(path)); }
  // The path comes without a NUL, and the value is its length.
  __device__ Pending<u32> getcwd(void* into, u32 count) {
    return submit(Request(GETCWD).receiving(into, count));
  }
  __device__ Pending<Done> mkdir(Text path) { return submit(Request(MKDIR).on(path)); }
  __device__ Pending<Done> chroot(Text path) { return submit(Request(CHROOT).on(path)); }

  // Sockets. The flags are SocketFlags.

  // A port of 0 means any.
  __device__ Pending<Listener> listen(u32 port) { return submit(Request(LISTEN, port)); }
  __device__ Pending<Socket> accept(Socket listener) {
    return submit(Request(ACCEPT).on(listener).unhurried());
  }
  // Also receives the connection's first bytes.
  __device__ Pending<Accepted> accept(Socket listener, void* into, u32 count, u32 flags = 0) {
    Request request(ACCEPT, flags, count);
    return submit(request.on(listener).with_second_range(count, into).unhurried());
  }
  // The address is numeric, IPv4 or IPv6.
  __device__ Pending<Socket> connect(Text address, u32 port) {
    return submit(Request(CONNECT, port).on(address).unhurried());
  }
  __device__ Pending<u32> send(Socket socket, const void* bytes, u32 count, u32 flags = 0) {
    return submit(Request(SEND, flags).on(socket).sending(bytes, count).unhurried());
  }
  __device__ Pending<u32> send_and_close(Socket socket, const void* bytes, u32 count) {
    Request request(SEND);
    request.record.progress = 1;
    return submit(request.on(socket).sending(bytes, count).unhurried());
  }
  // The value is 0 at the end of the stream.
  __device__ Pending<u32> recv(Socket socket, void* into, u32 count, u32 flags = 0) {
    return submit(Request(RECV, flags).on(socket).receiving(into, count).unhurried());
  }
  // Also tells who the peer is.
  __device__ Pending<Received> recv_from(Socket socket, void* into, u32 count, u32 flags = 0) {
    Request request(RECV, flags);
    request.room2 = sizeof(Received::peer);
    return submit(request.on(socket).receiving(into, count).unhurried());
  }
  __device__ Pending<Done> close(Socket socket) { return submit(Request(CLOSE).on(socket)); }

  // Commands and libraries.

  __device__ Pending<WaitStatus> run_cmd(Text command) {
    return submit(Request(RUN_CMD).on(command).unhurried());
  }
  __device__ Pending<Handle> popen(Text command, PipeMode mode = PipeMode::READ) {
    return submit(Request(POPEN, static_cast<i64>(mode)).on(command).with_room(sizeof(i32)));
  }
  __device__ Pending<WaitStatus> pclose(Handle pipe) {
    return submit(Request(PCLOSE).on(pipe).unhurried());
  }
  __device__ Pending<Library> dlopen(Text name) {
    return submit(Request(DLOPEN).on(name).with_room(sizeof(u64)));
  }
  // Calls `void symbol(void* payload, uint32_t count, void* result, uint32_t result_bytes)`.
  __device__ Pending<u32> dlcall(Library library, Text symbol, const void* payload, u32 count,
                                 void* result, u32 result_bytes) {
    Request request(DLCALL, library.number);
    request.on(symbol).sending(payload, count).with_second_range(result_bytes, result);
    return submit(request.unhurried());
  }
  __device__ Pending<Done> dlclose(Library library) {
    return submit(Request(DLCLOSE, library.number));
  }

  // Host memory.

  __device__ Pending<HostAddress> malloc(i64 bytes) {
    return submit(Request(MALLOC, 0, bytes).with_room(sizeof(u64)));
  }
  __device__ Pending<u32> memread(HostAddress address, void* into, u32 count) {
    return submit(Request(MEMREAD, address.number).receiving(into, count));
  }
  __device__ Pending<u32> memwrite(HostAddress address, const void* bytes, u32 count) {
    return submit(Request(MEMWRITE, address.number).sending(bytes, count));
  }
  __device__ Pending<Done> memfree(HostAddress address) {
    return submit(Request(MEMFREE, address.number));
  }

  // The rest.

  // The value is microseconds since 1970.
  __device__ Pending<i64> timenow() { return submit(Request(TIMENOW)); }
  __device__ Pending<Done> timeout(i64 microseconds) {
    return submit(Request(TIMEOUT, microseconds).unhurried());
  }
  // Gives the host the exit code, and ends the calling thread.
  __device__ void exit(i32 code) {
    Pending<Done>(submit(Request(EXIT, code))).wait();
    end_thread();
  }
  // The value is the code that the embedder's handler answers with.
  __device__ Pending<i32> runspv(Text kernel, const void* arguments, u32 count) {
    return submit(Request(RUNSPV).on(kernel).sending(arguments, count).unhurried());
  }
  // Gives up, for good, each Permission that is not in `kept`.
  __device__ Pending<Done> seccomp(u32 kept) { return submit(Request(SECCOMP, kept)); }
  __device__ Pending<Done> nop() { return submit(Request(NOP)); }
  __device__ Pending<u32> pingpong(const void* bytes, void* into, u32 count) {
    return submit(Request(PINGPONG).sending(bytes, count).receiving(into, count));
  }

 private:
  Channel channel_;
};

}  // namespace warpcall::ring
