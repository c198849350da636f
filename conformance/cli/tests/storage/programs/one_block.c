/* Through hipFile's names: batches of 1 to 16 small reads, and then of writes that all share one
 * disk block, each through a descriptor of its own. */
#include "check.h"
#include <hip/hip_runtime.h>
#include <hipfile.h>

enum { MOST = 16, PIECE = 16, BUFFER_BYTES = 4096 };

static void move(hipFileOpcode_t opcode, const char *path, void **buffers, unsigned count) {
    hipFileIOParams_t entries[MOST];
    hipFileIOEvents_t events[MOST];
    hipFileBatchHandle_t batch;
    int fds[MOST];
    unsigned collected = count, seen = 0;
    for (unsigned i = 0; i < count; i++) {
        hipFileDescr_t description = {hipFileHandleTypeOpaqueFD, {fds[i] = open_direct(path)}, NULL};
        entries[i] = (hipFileIOParams_t){hipFileBatch, {{buffers[i], i * PIECE, 0, PIECE}}, NULL, opcode, &entries[i]};
        DONE(hipFileHandleRegister(&entries[i].fh, &description));
    }
    DONE(hipFileBatchIOSetUp(&batch, count));
    DONE(hipFileBatchIOSubmit(batch, count, entries, 0));
    DONE(hipFileBatchIOGetStatus(batch, count, &collected, events, NULL));
    CHECK(collected == count);
    for (unsigned i = 0; i < count; i++) {
        CHECK(events[i].status == hipFileComplete && events[i].ret == PIECE);
        seen |= 1u << ((hipFileIOParams_t *)events[i].cookie - entries);
    }
    CHECK(seen == (1u << count) - 1);
    hipFileBatchIODestroy(batch);
    for (unsigned i = 0; i < count; i++) {
        hipFileHandleDeregister(entries[i].fh);
        OK(close(fds[i]));
    }
}

static void copy_pieces(unsigned count) {
    void *buffers[MOST];
    unsigned char bytes[BUFFER_BYTES];
    for (unsigned i = 0; i < count; i++) {
        OK(hipMalloc(&buffers[i], BUFFER_BYTES));
        OK(hipMemset(buffers[i], 0, BUFFER_BYTES));
        DONE(hipFileBufRegister(buffers[i], BUFFER_BYTES, 0));
    }
    DONE(hipFileDriverOpen());
    CHECK(hipFileUseCount() == 2);
    make_file("output", 0);
    move(hipFileBatchRead, "input", buffers, count);
    move(hipFileBatchWrite, "output", buffers, count);
    for (unsigned i = 0; i < count; i++) {
        OK(hipMemcpy(bytes, buffers[i], BUFFER_BYTES, hipMemcpyDeviceToHost));
        CHECK(has_pattern(bytes, PIECE, i * PIECE) && is_all(bytes + PIECE, BUFFER_BYTES - PIECE, 0));
        DONE(hipFileBufDeregister(buffers[i]));
        OK(hipFree(buffers[i]));
    }
    FILE *output = fopen("output", "r");
    CHECK(fread(bytes, 1, sizeof bytes, output) == count * PIECE && has_pattern(bytes, count * PIECE, 0));
    OK(fclose(output));
    DONE(hipFileDriverClose());
    DONE(hipFileDriverClose());
}

int main(void) {
    hipFileDriverProps_t properties;
    unsigned minor;
    DONE(hipFileDriverSetMaxPinnedMemSize((size_t)1 << 33));
    DONE(hipFileDriverGetProperties(&properties));
    CHECK(properties.max_device_pinned_mem_size == (size_t)1 << 33);
    CHECK(properties.per_buffer_cache_size == 1024 && properties.max_batch_io_count == 128);
    DONE(hipFileGetVersion(NULL, &minor, NULL));
    CHECK(minor == HIPFILE_VERSION_MINOR && strcmp(HIPFILE_ERRSTR(-5037), "batch full") == 0);
    make_file("input", BUFFER_BYTES);
    for (unsigned count = 1; count <= MOST; count++) copy_pieces(count);
    return 0;
}
