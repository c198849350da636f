// A TCP echo server, in one block. Each thread serves one connection at a time.
#include <warpcall/libc.cuh>
#include <warpcall/ring_calls.cuh>

using namespace warpcall;

__device__ void serve(ring::Io& io, ring::Socket connection) {
  alignas(8) u8 buffer[4096];
  for (;;) {
    const ring::Result<u32> got = io.recv(connection, buffer, sizeof buffer).wait();
    if (!got || got.value == 0) break;
    if (io.send(connection, buffer, got.value).wait().value != got.value) break;
  }
  io.close(connection).wait();
}

// It exits once `connections_max` connections have ended, or never if that is 0.
extern "C" __global__ void echo(ring::Client ring, ports::Client ports, u32 port,
                                u32 connections_max) {
  __shared__ ring::Result<ring::Listener> listener;
  __shared__ u32 connections;
  ring::Io io = ring::Io::for_thread(ring);
  if (thread_id() == 0) {
    connections = 0;
    listener = io.listen(port).wait();
    if (listener) {
      libc::printf(ports, "listening on 127.0.0.1:%u\n", listener.value.port);
    } else {
      libc::fprintf(ports, libc::standard_error(), "echo: cannot listen on port %u\n", port);
      ring.set_exit_code(1);
    }
  }
  __syncthreads();

  // After an exit, each thread ends in the call that it is waiting for.
  while (listener) {
    const ring::Result<ring::Socket> connection = io.accept(listener.value.socket).wait();
    if (!connection) {
      // The host may be out of descriptors, until another connection ends.
      io.timeout(100000).wait();
      continue;
    }
    serve(io, connection.value);
    if (atomicAdd(&connections, 1) + 1 == connections_max && connections_max != 0) io.exit(0);
  }
}
