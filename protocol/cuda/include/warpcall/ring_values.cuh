// What the ring's typed calls take and return.
#pragma once

#include <warpcall/common.cuh>

namespace warpcall::ring {

enum class Failure : u32 {
  NONE,
  // Nothing was sent: the request did not fit in what is free of this thread's share of the heaps.
  NO_ROOM,
  // The server answered ERROR.
  REJECTED,
  // The server answered with the opcode's own value for failure: a code, an errno, a null handle.
  HOST,
  // A compressed reply could not be decoded.
  UNDECODABLE,
};

// It is true on success. After a failure the value is zero, unless the host's answer says more.
template <typename T>
struct Result {
  T value;
  Failure failure;

  __device__ explicit operator bool() const { return failure == Failure::NONE; }
};

// The value of a call that has nothing to report but whether it worked.
struct Done {};

struct Errno {
  i32 number;
};

struct WaitStatus {
  i32 raw;

  // The command's exit code, or -1 if a signal ended it.
  __device__ i32 exit_code() const { return (raw & 0x7F) == 0 ? raw >> 8 & 0xFF : -1; }
};

// An open file, a command's pipe or a standard stream.
struct Handle {
  i32 number;
  // Whether a request on it can wait without limit for another process.
  bool is_pipe;
};

__device__ inline Handle standard_input() { return {0, true}; }
__device__ inline Handle standard_output() { return {1, true}; }
__device__ inline Handle standard_error() { return {2, true}; }

// A path or a handle, for the calls that take either.
struct Target {
  Text path{nullptr, 0};
  Handle handle{};
  bool is_path = true;

  __device__ Target(Text path) : path(path) {}
  __device__ Target(const char* path) : path(path) {}
  __device__ Target(Handle handle) : handle(handle), is_path(false) {}
};

// As the offset of a write: the end of the file.
constexpr i64 AT_END = -1;

enum class OpenMode : u32 { READ = 0, READ_WRITE = 1, REPLACE = 2, APPEND = 3 };
enum class PipeMode : u32 { READ = 0, WRITE = 1 };
enum class Links : u32 { FOLLOW = 0, DO_NOT_FOLLOW = 1 };

// Linux's flags for SEND and RECV.
enum SocketFlag : u32 { PEEK = 0x2, DONT_WAIT = 0x40, WAIT_ALL = 0x100 };

// SECCOMP's bits.
enum Permission : u32 {
  FILES = 1,
  COMMANDS = 2,
  LIBRARIES = 4,
  HOST_CALLS = 8,
  HOST_MEMORY = 16,
  SOCKETS = 32,
};

struct Socket {
  i32 number;
};

struct Listener {
  Socket socket;
  u32 port;
};

// A connection, and how many bytes were received with it.
struct Accepted {
  Socket socket;
  u32 bytes;
};

// How many bytes were received, and their sender's sockaddr_in or sockaddr_in6.
struct Received {
  u32 bytes;
  u32 peer_bytes;
  u8 peer[28];

  __device__ u32 peer_port() const { return peer[2] << 8 | peer[3]; }
};

struct Library {
  u64 number;
};

// An address that only memread, memwrite and memfree understand.
struct HostAddress {
  u64 number;

  __device__ HostAddress operator+(u64 bytes) const { return {number + bytes}; }
};

struct Stat {
  struct Time {
    i64 seconds;
    i64 nanoseconds;
  };
  Time accessed, modified, changed;
  u64 inode, size, blocks;
  u32 device, mode, links, user, group, special_device, block_size;
  // An errno. Unless it is 0, the rest is.
  i32 error;

  __device__ bool is_file() const { return (mode & 0170000) == 0100000; }
  __device__ bool is_folder() const { return (mode & 0170000) == 0040000; }
  __device__ bool is_link() const { return (mode & 0170000) == 0120000; }
};
static_assert(sizeof(Stat) == 104, "STAT's result is 104 bytes on the wire");

// Part of a folder. Iterating over it gives each entry's path, which lies in the caller's buffer.
struct Listing {
  const u8* buffer;
  u32 bytes;
  // How many entries are here, and how many the folder has.
  u64 entries;
  u64 total;

  struct Iterator {
    const u8* at;

    __device__ Text operator*() const {
      u32 length;
      memcpy(&length, at, sizeof length);
      return {reinterpret_cast<const char*>(at) + sizeof length, length};
    }
    __device__ void operator++() { at += sizeof(u32) + (**this).length; }
    __device__ bool operator!=(Iterator end) const { return at < end.at; }
  };

  __device__ Iterator begin() const { return {buffer}; }
  __device__ Iterator end() const { return {buffer + bytes}; }
};

}  // namespace warpcall::ring
