// C's library calls over the ports: one for each of LLVM libc's opcodes.
//
// Any lanes may call. Those that make the same call together share one port, and the server takes
// them in ascending order. The calls return what C's do, and there is no errno.
#pragma once

#include <warpcall/libc_format.cuh>
#include <warpcall/ports.cuh>

namespace warpcall::libc {

// ports::Client::libc_opcode turns these into a release's own numbers.
enum Opcode : u32 {
  NOOP = 0,
  EXIT = 1,
  WRITE_TO_STDOUT = 2,
  WRITE_TO_STDERR = 3,
  WRITE_TO_STREAM = 4,
  WRITE_TO_STDOUT_NEWLINE = 5,
  READ_FROM_STREAM = 6,
  READ_FGETS = 7,
  OPEN_FILE = 8,
  CLOSE_FILE = 9,
  MALLOC = 10,
  FREE = 11,
  HOST_CALL = 12,
  ABORT = 13,
  FEOF = 14,
  FERROR = 15,
  CLEARERR = 16,
  FSEEK = 17,
  FTELL = 18,
  FFLUSH = 19,
  UNGETC = 20,
  PRINTF_TO_STDOUT = 21,
  PRINTF_TO_STDERR = 22,
  PRINTF_TO_STREAM = 23,
  PRINTF_TO_STDOUT_PACKED = 24,
  PRINTF_TO_STDERR_PACKED = 25,
  PRINTF_TO_STREAM_PACKED = 26,
  REMOVE = 27,
  RENAME = 28,
  SYSTEM = 29,
};

constexpr u32 OFFLOAD_HOST_CALL = 0x6F000000;
// warpcall's own, which printf uses on packed ports.
constexpr u32 PRINTF_INLINE = 0x7770;
// The first release that has RENAME, SYSTEM and OFFLOAD_HOST_CALL. Before it, their calls fail.
constexpr u32 RELEASE_WITH_EVERY_OPCODE = 20;

// These stand in for FILE*, EOF and SEEK_SET and its kin, whose names <stdio.h> takes as macros.
struct File {
  u64 handle;

  __device__ explicit operator bool() const { return handle != 0; }
};
constexpr int END_OF_FILE = -1;
enum class Whence : u32 { START = 0, CURRENT = 1, END = 2 };

__device__ inline File standard_input() { return {1}; }
__device__ inline File standard_output() { return {2}; }
__device__ inline File standard_error() { return {3}; }

namespace calls {

// An open port that closes with its scope. Every lane of a group takes the same steps on it.
class Call : public ports::Port {
 public:
  __device__ Call(const ports::Client& client, Opcode opcode)
      : Call(client, client.libc_opcode(opcode)) {}
  __device__ Call(const ports::Client& client, u32 number) : Port(open(client, number)) {}
  Call(const Call&) = delete;
  __device__ ~Call() { close(); }

  template <typename... Words>
  __device__ void send_words(Words... words) {
    send({{static_cast<u64>(words)...}}, sizeof...(Words));
  }
  __device__ u64 recv_word() { return recv(1).words[0]; }
  __device__ int recv_int() { return static_cast<int>(recv_word()); }
};

__device__ __noinline__ inline u64 ask(const ports::Client& client, Opcode opcode, u64 first,
                                       u64 second = 0, u64 third = 0) {
  Call call(client, opcode);
  call.send_words(first, second, third);
  return call.recv_word();
}

__device__ __noinline__ inline u64 write(const ports::Client& client, Opcode opcode, File file,
                                         const void* bytes, u64 count) {
  Call call(client, opcode);
  if (opcode == WRITE_TO_STREAM) call.send_words(file.handle);
  call.send_stream(bytes, count);
  return call.recv_word();
}

__device__ inline int ask_about(const ports::Client& client, Opcode opcode, Text text) {
  Call call(client, opcode);
  call.send_text(text);
  return call.recv_int();
}

__device__ inline u64 call_host(const ports::Client& client, u32 number, u64 function,
                                const void* arguments, u64 count) {
  Call call(client, number);
  call.send_stream(arguments, count);
  call.send_words(function);
  return call.recv_word();
}

__device__ inline void end_program(const ports::Client& client, Opcode opcode, int status) {
  {
    Call call(client, opcode);
    call.send_words();
    call.recv();
    call.send_words(status);
  }
  end_thread();
}

// Picks one of the three opcodes that start at `to_stdout`.
__device__ inline Opcode for_stream(Opcode to_stdout, File file) {
  const u32 step = file.handle == standard_output().handle  ? 0
                   : file.handle == standard_error().handle ? 1
                                                            : 2;
  return static_cast<Opcode>(to_stdout + step);
}

// PRINTF_INLINE's record, as the source of a stream.
class InlineRecord {
 public:
  __device__ InlineRecord(File file, Text format, const ArgumentList& arguments)
      : arguments_(arguments), format_(format) {
    // The bits above a standard stream's tag mean nothing, and no other handle is that wide.
    const u64 handle = file.handle % 4 != 0 ? file.handle % 4 : file.handle;
    head_ = (handle >> 32 == 0 ? handle : 0) | u64{arguments.length()} << 32;
    // A NUL inside would pass for the start of the strings.
    for (format_.length = 0; format_.length < format.length && format.bytes[format_.length];) {
      format_.length++;
    }
  }

  __device__ u64 length() const {
    u64 total = 0;
    for (u32 index = 0; index < parts(); index++) total += length_of(index);
    return total;
  }

  __device__ void take(u8* into, u32 count) {
    while (count > 0) {
      const Text text = part(index_);
      const u32 step = min(u64{count}, length_of(index_) - taken_);
      ports::Bytes(text.bytes + taken_, text.length - taken_).take(into, step);
      into += step;
      count -= step;
      taken_ += step;
      if (taken_ == length_of(index_)) index_++, taken_ = 0;
    }
  }

 private:
  static constexpr u32 FORMAT = 2;

  __device__ u32 parts() const { return FORMAT + 1 + arguments_.string_count(); }
  // From the format on, each part has a NUL.
  __device__ u64 length_of(u32 index) const { return u64{part(index).length} + (index >= FORMAT); }

  __device__ Text part(u32 index) const {
    if (index == 0) return {reinterpret_cast<const char*>(&head_), sizeof head_};
    if (index == 1) return {static_cast<const char*>(arguments_.bytes()), arguments_.length()};
    return index == FORMAT ? format_ : arguments_.string_at(index - FORMAT);
  }

  const ArgumentList& arguments_;
  Text format_;
  u64 head_;
  u32 index_ = 0;
  u32 taken_ = 0;
};

__device__ inline int print_inline(const ports::Client& client, File file, Text format,
                                   ArgumentList& arguments) {
  arguments.lay_out(format, Packing::PACKED);
  const InlineRecord record(file, format, arguments);
  Call call(client, PRINTF_INLINE);
  call.send_stream_from(record, record.length());
  return call.recv_int();
}

__device__ __noinline__ inline int print(const ports::Client& client, File file, Packing packing,
                                         Text format, ArgumentList& arguments) {
  if (client.is_packed) return print_inline(client, file, format, arguments);
  arguments.lay_out(format, packing);
  const Opcode first = packing == Packing::PACKED ? PRINTF_TO_STDOUT_PACKED : PRINTF_TO_STDOUT;
  const Opcode opcode = for_stream(first, file);
  Call call(client, opcode);
  if (opcode == PRINTF_TO_STREAM || opcode == PRINTF_TO_STREAM_PACKED) call.send_words(file.handle);
  call.send_text(format);
  // The server says how many bytes it expects. It gets those that exist, and makes do with them.
  call.recv(0);
  call.send_stream(arguments.bytes(), arguments.length());
  for (;;) {
    const ports::Packet reply = call.recv(2);
    const u64 address = reply.words[1];
    if (!__any_sync(call.group(), address != 0)) return static_cast<int>(reply.words[0]);
    const Text string = arguments.string_at(address);
    call.send_stream(string.bytes, string.length, address != 0);
  }
}

}  // namespace calls

// Formatted output. The arguments are numbers, pointers, strings or Texts.

template <Packing PACKING = Packing::ALIGNED, typename... Values>
__device__ int fprintf(const ports::Client& client, File file, Text format, Values... values) {
  // The spare element keeps the arrays legal when there are no values.
  constexpr u32 COUNT = sizeof...(Values);
  const Argument arguments[COUNT + 1] = {Argument(values)...};
  u64 words[COUNT + 1] = {};
  Text strings[COUNT + 1];
  ArgumentList list(arguments, COUNT, words, strings);
  return calls::print(client, file, PACKING, format, list);
}

template <Packing PACKING = Packing::ALIGNED, typename... Values>
__device__ int printf(const ports::Client& client, Text format, Values... values) {
  return fprintf<PACKING>(client, standard_output(), format, values...);
}

// Streams. fread and fwrite count in bytes.

__device__ inline File fopen(const ports::Client& client, Text path, Text mode) {
  ports::Packet packet{};
  detail::copy(&packet, mode.bytes, min(mode.length, u32{sizeof packet - 1}));
  calls::Call call(client, OPEN_FILE);
  call.send_text(path);
  call.send(packet);
  return {call.recv_word()};
}

__device__ inline int fclose(const ports::Client& client, File file) {
  return static_cast<int>(calls::ask(client, CLOSE_FILE, file.handle));
}

__device__ inline u64 fwrite(const ports::Client& client, const void* bytes, u64 count, File file) {
  return calls::write(client, calls::for_stream(WRITE_TO_STDOUT, file), file, bytes, count);
}

__device__ inline int fputs(const ports::Client& client, Text text, File file) {
  return fwrite(client, text.bytes, text.length, file) == text.length ? 0 : END_OF_FILE;
}

__device__ inline int fputc(const ports::Client& client, int character, File file) {
  const u8 byte = static_cast<u8>(character);
  return fwrite(client, &byte, 1, file) == 1 ? byte : END_OF_FILE;
}

__device__ inline int puts(const ports::Client& client, Text line) {
  const u64 written = calls::write(client, WRITE_TO_STDOUT_NEWLINE, {}, line.bytes, line.length);
  return written == u64{line.length} + 1 ? 0 : END_OF_FILE;
}

__device__ inline u64 fread(const ports::Client& client, void* into, u64 count, File file) {
  calls::Call call(client, READ_FROM_STREAM);
  call.send_words(count, file.handle);
  call.recv_stream(into, count);
  return min(call.recv_word(), count);
}

__device__ inline int fgetc(const ports::Client& client, File file) {
  u8 byte = 0;
  return fread(client, &byte, 1, file) == 1 ? byte : END_OF_FILE;
}

__device__ inline char* fgets(const ports::Client& client, char* into, int capacity, File file) {
  if (capacity < 1) return nullptr;
  calls::Call call(client, READ_FGETS);
  call.send_words(capacity, file.handle);
  return call.recv_stream(into, capacity) != 0 ? into : nullptr;
}

__device__ inline int ungetc(const ports::Client& client, int character, File file) {
  return static_cast<int>(calls::ask(client, UNGETC, character, file.handle));
}

__device__ inline int feof(const ports::Client& client, File file) {
  return static_cast<int>(calls::ask(client, FEOF, file.handle));
}

__device__ inline int ferror(const ports::Client& client, File file) {
  return static_cast<int>(calls::ask(client, FERROR, file.handle));
}

__device__ inline void clearerr(const ports::Client& client, File file) {
  calls::ask(client, CLEARERR, file.handle);
}

__device__ inline int fseek(const ports::Client& client, File file, i64 offset, Whence whence) {
  return static_cast<int>(calls::ask(client, FSEEK, file.handle, offset, static_cast<u64>(whence)));
}

__device__ inline i64 ftell(const ports::Client& client, File file) {
  return static_cast<i64>(calls::ask(client, FTELL, file.handle));
}

// With no file, it flushes them all.
__device__ inline int fflush(const ports::Client& client, File file = {}) {
  return static_cast<int>(calls::ask(client, FFLUSH, file.handle));
}

// Paths and commands.

__device__ inline int remove(const ports::Client& client, Text path) {
  return calls::ask_about(client, REMOVE, path);
}

__device__ inline int rename(const ports::Client& client, Text from, Text to) {
  if (client.release < RELEASE_WITH_EVERY_OPCODE) return -1;
  calls::Call call(client, RENAME);
  call.send_text(from);
  call.send_text(to);
  return call.recv_int();
}

__device__ inline int system(const ports::Client& client, Text command) {
  if (client.release < RELEASE_WITH_EVERY_OPCODE) return -1;
  return calls::ask_about(client, SYSTEM, command);
}

// Device memory, from the heap that the embedder set aside.

__device__ inline void* malloc(const ports::Client& client, u64 bytes) {
  return reinterpret_cast<void*>(calls::ask(client, MALLOC, bytes));
}

// It does not wait, so a malloc right after it may not find the memory free yet.
__device__ inline void free(const ports::Client& client, void* memory) {
  calls::Call(client, FREE).send_words(reinterpret_cast<u64>(memory));
}

// The host. A function is a number under which the embedder registered one, and ~0 is failure.

__device__ inline u64 host_call(const ports::Client& client, u64 function, const void* arguments,
                                u64 count) {
  return calls::call_host(client, client.libc_opcode(HOST_CALL), function, arguments, count);
}

__device__ inline u64 offload_host_call(const ports::Client& client, u64 function,
                                        const void* arguments, u64 count) {
  if (client.release < RELEASE_WITH_EVERY_OPCODE) return ~u64{0};
  return calls::call_host(client, OFFLOAD_HOST_CALL, function, arguments, count);
}

__device__ inline void noop(const ports::Client& client) {
  calls::Call(client, NOOP).send_words();
}

// These two tell the host, and end the calling thread.

__device__ inline void exit(const ports::Client& client, int status) {
  calls::end_program(client, EXIT, status);
}

__device__ inline void abort(const ports::Client& client) { calls::end_program(client, ABORT, 0); }

}  // namespace warpcall::libc
