// Every call of ring_calls.cuh.

using ring::Failure;

KERNEL(ring_files) {
  ring::Io io = ring::Io::for_thread(ring);
  const Own first(".first"), second(".second"), third(".third"), missing(".missing");
  char text[32];

  CHECK(gives(io.create(first.text(), "one\ntwo\n", 8).wait(), 8));
  CHECK(gives(io.write(first.text(), ring::AT_END, "three", 5).wait(), 5));
  CHECK(gives(io.read(first.text(), 4, text, sizeof text).wait(), 9));
  CHECK(same({text, 9}, "two\nthree"));
  CHECK(fails(io.read(missing.text(), 0, text, sizeof text).wait(), Failure::REJECTED));
  CHECK(fails(io.read("", 0, text, sizeof text).wait(), Failure::REJECTED));

  const ring::Result<ring::Handle> file = io.open(first.text(), ring::OpenMode::READ_WRITE).wait();
  CHECK(file);
  CHECK(gives(io.write(file.value, 0, "O", 1).wait(), 1));
  CHECK(io.fsync(file.value).wait());
  CHECK(gives(io.readline(file.value, text, sizeof text).wait(), 3) && same({text, 3}, "One"));
  CHECK(gives(io.readline(file.value, text, sizeof text).wait(), 3) && same({text, 3}, "two"));
  CHECK(io.close(file.value).wait());
  CHECK(fails(io.close(file.value).wait(), Failure::REJECTED));

  CHECK(io.copy(first.text(), second.text()).wait());
  const ring::Result<ring::Errno> again = io.copy(first.text(), second.text()).wait();
  CHECK(fails(again, Failure::HOST) && again.value.number == 17);
  CHECK(io.truncate(second.text(), 4).wait());
  CHECK(gives(io.copy_range(first.text(), 8, 100, second.text(), ring::AT_END).wait(), 5));
  CHECK(io.move(second.text(), third.text()).wait());
  CHECK(fails(io.move(second.text(), third.text()).wait(), Failure::HOST));

  const ring::Result<ring::Stat> stat = io.stat(third.text()).wait();
  CHECK(stat && stat.value.is_file() && stat.value.size == 9 && stat.value.links == 1);
  CHECK(stat.value.modified.seconds > 1500000000);
  CHECK(io.remove(first.text()).wait());
  const ring::Result<ring::Stat> gone = io.stat(first.text()).wait();
  CHECK(fails(gone, Failure::HOST) && gone.value.error == 2);
}

// The folder holds `link`, which leads to `a`.
KERNEL(ring_folders) {
  ring::Io io = ring::Io::for_thread(ring);
  char text[512];
  CHECK(io.mkdir("a").wait() && io.mkdir("a/z").wait());
  CHECK(fails(io.mkdir("a").wait(), Failure::HOST));
  CHECK(io.create("a/x").wait() && io.create("a/yy").wait());
  CHECK(io.stat("link").wait().value.is_folder());
  CHECK(io.stat("link", ring::Links::DO_NOT_FOLLOW).wait().value.is_link());

  const char* const names[] = {"a/x", "a/yy", "a/z"};
  u32 seen = 0;
  for (u32 page = 0; page < 2; page++) {
    const ring::Result<ring::Listing> listing = io.ls("a", seen, text, 16).wait();
    CHECK(listing && listing.value.total == 3 && listing.value.entries == 2 - page);
    for (Text entry : listing.value) CHECK(seen < 3 && same(entry, names[seen++]));
  }
  CHECK(seen == 3);

  CHECK(fails(io.rmdir("a").wait(), Failure::HOST));
  CHECK(io.rmdir("a/z").wait());
  CHECK(io.cd("a").wait());
  const ring::Result<u32> length = io.getcwd(text, sizeof text).wait();
  CHECK(length && length.value > 2 && same({text + length.value - 2, 2}, "/a"));
  CHECK(io.chroot(".").wait());
  CHECK(gives(io.getcwd(text, sizeof text).wait(), 1) && text[0] == '/');
  CHECK(io.stat("/yy").wait());
}

KERNEL(ring_sockets) {
  ring::Io io = ring::Io::for_thread(ring);
  const Own message(" hello");
  char text[32];
  const ring::Result<ring::Listener> listener = io.listen(0).wait();
  CHECK(listener && listener.value.port != 0);

  ring::Pending<ring::Socket> accepting = io.accept(listener.value.socket);
  CHECK(io.nop().wait() && !accepting.ready());
  const ring::Result<ring::Socket> near = io.connect("127.0.0.1", listener.value.port).wait();
  const ring::Result<ring::Socket> far = accepting.wait();
  CHECK(near && far);
  CHECK(fails(io.recv(far.value, text, 1, ring::DONT_WAIT).wait(), Failure::REJECTED));
  CHECK(gives(io.send(far.value, message.bytes, 10).wait(), 10));
  CHECK(gives(io.recv(near.value, text, 1, ring::PEEK).wait(), 1));
  const ring::Result<ring::Received> got =
      io.recv_from(near.value, text, 10, ring::WAIT_ALL).wait();
  CHECK(got && same({text, got.value.bytes}, message.text()));
  CHECK(got.value.peer_bytes == 16 && got.value.peer_port() == listener.value.port);
  CHECK(io.close(far.value).wait());
  CHECK(gives(io.recv(near.value, text, sizeof text).wait(), 0));
  CHECK(io.close(near.value).wait());

  ring::Pending<ring::Accepted> greeted = io.accept(listener.value.socket, text, 3, ring::WAIT_ALL);
  const ring::Result<ring::Socket> second = io.connect("127.0.0.1", listener.value.port).wait();
  CHECK(second && gives(io.send_and_close(second.value, "bye", 3).wait(), 3));
  const ring::Result<ring::Accepted> accepted = greeted.wait();
  CHECK(accepted && same({text, accepted.value.bytes}, "bye"));
  CHECK(gives(io.recv(accepted.value.socket, text, sizeof text).wait(), 0));
  CHECK(io.close(accepted.value.socket).wait() && io.close(listener.value.socket).wait());
}

// `data` is the path of a library whose `reverse` turns its payload round.
KERNEL(ring_programs) {
  ring::Io io = ring::Io::for_thread(ring);
  char text[32];
  const ring::Result<ring::WaitStatus> status = io.run_cmd("exit 3").wait();
  CHECK(status && status.value.exit_code() == 3);

  const ring::Result<ring::Handle> input = io.popen("cat >piped", ring::PipeMode::WRITE).wait();
  CHECK(input && gives(io.write(input.value, 0, "through", 7).wait(), 7));
  CHECK(io.pclose(input.value).wait().value.exit_code() == 0);
  const ring::Result<ring::Handle> output = io.popen("cat piped; exit 5").wait();
  CHECK(output && gives(io.read(output.value, 0, text, sizeof text).wait(), 7));
  CHECK(same({text, 7}, "through") && io.pclose(output.value).wait().value.exit_code() == 5);

  CHECK(fails(io.dlopen("/no/such/library.so").wait(), Failure::HOST));
  const ring::Result<ring::Library> library = io.dlopen(reinterpret_cast<char*>(data)).wait();
  CHECK(library && gives(io.dlcall(library.value, "reverse", "abc", 3, text, 4).wait(), 4));
  CHECK(same({text, 4}, {"cba", 4}) && io.dlclose(library.value).wait());

  CHECK(gives(io.runspv("kernel", "12345", 5).wait(), 605));
  CHECK(io.seccomp(ring::FILES).wait());
  CHECK(fails(io.run_cmd("true").wait(), Failure::REJECTED) && io.stat("piped").wait());
}

KERNEL(ring_memory_and_time) {
  ring::Io io = ring::Io::for_thread(ring);
  const Own mark("mark");
  char text[16];
  const ring::Result<ring::HostAddress> memory = io.malloc(1 << 20).wait();
  CHECK(memory && gives(io.memwrite(memory.value + 5001, mark.bytes, 8).wait(), 8));
  CHECK(gives(io.memread(memory.value + 5000, text, 9).wait(), 9));
  CHECK(text[0] == 0 && same({text + 1, 8}, mark.text()));
  CHECK(io.memfree(memory.value).wait());
  CHECK(fails(io.memread(memory.value, text, 1).wait(), Failure::REJECTED));

  const ring::Result<i64> before = io.timenow().wait();
  CHECK(before && before.value > 1500000000000000 && io.timeout(20000).wait());
  CHECK(io.timenow().wait().value - before.value >= 20000);

  ring::Request raw(ring::PINGPONG);
  ring::Pending<ring::Record> echo = io.submit(raw.sending("raw", 3).receiving(text, 3));
  CHECK(echo.wait().value.status == ring::COMPLETE && same({text, 3}, "raw"));
  ring::Pending<ring::Record> now = io.submit(ring::Request(ring::TIMENOW, 0, 8).with_room(8));
  CHECK(now.wait().value.offset >= before.value);
}

// Keeps several requests in flight, for long enough that heap space has to be used again.
KERNEL(ring_pipeline) {
  constexpr u32 DEPTH = 3, ROUNDS = 100;
  ring::Io io = ring::Io::for_thread(ring);
  ring::Pending<u32> pending[DEPTH];
  u32 echoes[DEPTH];
  for (u32 round = 0; round < ROUNDS + DEPTH; round++) {
    const u32 at = round % DEPTH, word = thread_id() * 1000 + round;
    if (round >= DEPTH) CHECK(gives(pending[at].wait(), 4) && echoes[at] == word - DEPTH);
    if (round < ROUNDS) pending[at] = io.pingpong(&word, &echoes[at], 4);
  }

  ring::Pending<u32> whole = io.read(ring::standard_input(), 0, nullptr, io.down_capacity());
  CHECK(fails(io.pingpong(echoes, echoes, 1).wait(), Failure::NO_ROOM));
  CHECK(gives(whole.wait(), 0));
  CHECK(fails(io.write("x", 0, nullptr, io.up_capacity()).wait(), Failure::NO_ROOM));
  CHECK(fails(io.write("x", 0, nullptr, ~0u).wait(), Failure::NO_ROOM));
  CHECK(gives(io.pingpong(echoes, echoes, 4).wait(), 4));
}

KERNEL(ring_queue) {
  ring::Io io = ring::Io::for_thread(ring);
  for (u32 round = 0, echo; round < 10; round++) {
    const u32 word = thread_id() * 10 + round;
    CHECK(gives(io.pingpong(&word, &echo, 4).wait(), 4) && echo == word);
  }
}

// Each thread laps a small ring many times, while it holds a slot for an ACCEPT.
KERNEL(ring_laps_past_a_held_slot) {
  ring::Io io = ring::Io::for_thread(ring);
  const ring::Result<ring::Listener> listener = io.listen(0).wait();
  CHECK(listener);
  ring::Pending<ring::Socket> accepting = io.accept(listener.value.socket);
  for (u32 round = 0; round < 4 * ring.slot_count; round++) CHECK(io.nop().wait());
  CHECK(io.connect("127.0.0.1", listener.value.port).wait() && accepting.wait());
  for (u32 round = 0; round < 2 * ring.slot_count; round++) CHECK(io.nop().wait());
}

// One thread holds every slot for a while, and the others each want one. `data` gets the tickets.
KERNEL(ring_all_held) {
  constexpr u32 SLOTS = 64;
  ring::Io io = ring::Io::for_thread(ring);
  if (thread_id() == 0) {
    ring::Pending<ring::Done> timers[SLOTS];
    for (ring::Pending<ring::Done>& timer : timers) timer = io.timeout(50000);
    for (ring::Pending<ring::Done>& timer : timers) CHECK(timer.wait());
  } else {
    while (detail::load_relaxed_system(&ring.header->tickets) < SLOTS) __nanosleep(1000);
    CHECK(io.nop().wait());
  }
  reinterpret_cast<u32*>(data)[thread_id()] = detail::load_relaxed_system(&ring.header->tickets);
}

// One thread exits, while the others wait for an hour or never stop calling.
KERNEL(ring_exit) {
  ring::Io io = ring::Io::for_thread(ring);
  if (thread_id() == 0) {
    CHECK(io.timeout(10000).wait());
    io.exit(42);
  } else if (thread_id() % 2 == 1) {
    io.timeout(3600000000).wait();
    return;
  } else if (thread_id() % 4 == 2) {
    // No bare ticket is taken once the stop is there.
    while (detail::load_relaxed_system(ring.stop) == 0) __nanosleep(1000);
    ring.claim();
  } else {
    while (io.nop().wait()) {
    }
  }
  CHECK(!"a thread went on after EXIT");
}

// Polls one request across launches. `data` keeps the Io and the request between them.
KERNEL(ring_rerun) {
  struct Kept {
    u32 launches;
    ring::Io io;
    ring::Pending<ring::Done> pending;
  };
  Kept& kept = *reinterpret_cast<Kept*>(data);
  CHECK(!ring.has_exited() && ring.runs() == kept.launches++);
  if (kept.launches < 3) return ring.set_rerun(ring::Rerun::NOW);
  if (kept.launches == 3) {
    kept.io = ring::Io::for_thread(ring);
    kept.pending = kept.io.timeout(200000);
  }
  if (!kept.pending.ready()) return ring.set_rerun(ring::Rerun::ON_IO);
  CHECK(kept.pending.wait());
  ring.set_rerun(ring::Rerun::NOW);
  ring.set_exit_code(7);
  CHECK(ring.has_exited());
}

// Leaves its first ticket in `data`, and a request that it never collects.
KERNEL(ring_abandon) {
  const ring::Ticket ticket = ring.claim();
  memcpy(data, &ticket.number, sizeof ticket.number);
  ring.publish(ticket, ring::Record{ring::NOP});
  ring::Io io = ring::Io::for_thread(ring);
  CHECK(gives(io.write("launches", ring::AT_END, "+", 1).wait(), 1));
}
