"""A small server for `warpcall conformance --server-cmd "python3 server.py"`.

Python has no atomics, so this relies on x86-64, which keeps loads and stores in order.
"""

import mmap
import os
import select
import sys

CLAIMS = "handover 1\nreleases 22\nlanes 1 32 64\nports NOOP WRITE_TO_STDOUT TEST_INCREMENT\n"
NOOP, WRITE_TO_STDOUT, TEST_INCREMENT = 0x63000000, 0x63000002, 0x63008000
CHANNEL, MEMORY = 3, 4
STREAM_BYTES_MAX = 1 << 28

if os.environ["WARPCALL_TASK"] == "claims":
    os.write(CHANNEL, CLAIMS.encode())
    sys.exit(0)

PORTS, LANES = int(os.environ["WARPCALL_PORTS"]), int(os.environ["WARPCALL_LANES"])
region = memoryview(mmap.mmap(MEMORY, int(os.environ["WARPCALL_BYTES"])))
mailboxes, words = region[: 8 * PORTS].cast("I"), region.cast("Q")


def is_ours(port: int) -> bool:
    return mailboxes[port] != mailboxes[PORTS + port]


def receive_streams(port: int, slots: list[int]) -> list[bytes]:
    lengths = [words[slot] for slot in slots]
    streams = [bytes(region[8 * slot + 8 : 8 * slot + 64]) for slot in slots]
    while len(streams[0]) < max(lengths):
        mailboxes[port] ^= 1
        while not is_ours(port):
            os.sched_yield()
        streams = [old + region[8 * slot : 8 * slot + 64] for old, slot in zip(streams, slots)]
    return [stream[:length] for stream, length in zip(streams, lengths)]


def serve(port: int) -> None:
    mask, opcode = words[PORTS + 2 * port], words[PORTS + 2 * port + 1] & 0xFFFFFFFF
    slots = [3 * PORTS + 8 * (port * LANES + lane) for lane in range(LANES) if mask >> lane & 1]
    if opcode == TEST_INCREMENT:
        for slot in slots:
            words[slot] = (words[slot] + 1) % 2**64
    elif opcode == WRITE_TO_STDOUT and sum(words[slot] for slot in slots) <= STREAM_BYTES_MAX:
        for slot, stream in zip(slots, receive_streams(port, slots)):
            words[slot] = sys.stdout.buffer.write(stream)
    elif opcode != NOOP:
        return  # Giving the port back would pass for an answer.
    mailboxes[port] ^= 1


os.chdir(os.environ["WARPCALL_FOLDER"])
region[: 8 * PORTS] = bytes(8 * PORTS)
os.write(CHANNEL, b"ready " + os.getcwdb() + b"\n")
is_last = False
while not is_last:
    is_last = bool(select.select([CHANNEL], [], [], 0.0001)[0])
    for waiting in filter(is_ours, range(PORTS)):
        serve(waiting)
