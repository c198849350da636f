/* Moves bytes between two files and device memory in each of cuFile's ways, and prints a checksum
 * after each step. Every correct library prints the same, however it orders or shortens transfers.
 *
 *     checksums FOLDER
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <cuda_runtime.h>
#include <cufile.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define CUDA(call) REQUIRE((call) == cudaSuccess)
#define CUFILE(call) succeed(call, __LINE__)

enum { MIB = 1 << 20, BUFFER_BYTES = 4 * MIB, FILE_BYTES = 3 * MIB + 777, PIECES = 12 };

typedef struct {
    CUfileOpcode_t opcode;
    CUfileHandle_t file;
    size_t size;
    off_t file_offset, buffer_offset;
} Span;

static unsigned char host[BUFFER_BYTES];
static void *device;

static void require(int holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s is false (errno %d)\n", line, condition, errno);
        exit(1);
    }
}

static void succeed(CUfileError_t result, int line) {
    if (result.err != CU_FILE_SUCCESS) {
        fprintf(stderr, "line %d: %s (%d)\n", line, cufileop_status_error(result.err), result.err);
        exit(1);
    }
}

/* Takes off what has been moved. Returns whether there is more to ask for. */
static int advance(Span *span, ssize_t moved) {
    REQUIRE(moved >= 0);
    span->size -= moved;
    span->file_offset += moved;
    span->buffer_offset += moved;
    int is_at_end = span->opcode == CUFILE_READ && span->file_offset >= FILE_BYTES;
    REQUIRE(moved > 0 || is_at_end);
    return span->size > 0 && !is_at_end;
}

static void blocking(Span span) {
    ssize_t moved;
    do {
        moved = span.opcode == CUFILE_READ
                    ? cuFileRead(span.file, device, span.size, span.file_offset, span.buffer_offset)
                    : cuFileWrite(span.file, device, span.size, span.file_offset, span.buffer_offset);
    } while (advance(&span, moved));
}

static void submit(CUfileBatchHandle_t batch, CUfileIOParams_t *entry, Span *span) {
    memset(entry, 0, sizeof *entry);
    entry->mode = CUFILE_BATCH;
    entry->opcode = span->opcode;
    entry->fh = span->file;
    entry->u.batch.devPtr_base = device;
    entry->u.batch.size = span->size;
    entry->u.batch.file_offset = span->file_offset;
    entry->u.batch.devPtr_offset = span->buffer_offset;
    entry->cookie = span;
    CUFILE(cuFileBatchIOSubmit(batch, 1, entry, 0));
}

/* The span as equal pieces, all in flight at once. */
static void batched(Span span) {
    Span pieces[PIECES];
    CUfileIOParams_t entries[PIECES];
    CUfileBatchHandle_t batch;
    CUFILE(cuFileBatchIOSetUp(&batch, PIECES));
    span.size /= PIECES;
    for (int i = 0; i < PIECES; i++) {
        pieces[i] = span;
        pieces[i].file_offset += i * span.size;
        pieces[i].buffer_offset += i * span.size;
        submit(batch, &entries[i], &pieces[i]);
    }
    for (int unfinished = PIECES; unfinished > 0;) {
        CUfileIOEvents_t events[PIECES];
        unsigned count = PIECES;
        CUFILE(cuFileBatchIOGetStatus(batch, 1, &count, events, NULL));
        for (unsigned i = 0; i < count; i++) {
            Span *piece = (Span *)events[i].cookie;
            REQUIRE(events[i].status == CUFILE_COMPLETE);
            if (advance(piece, (ssize_t)events[i].ret))
                submit(batch, &entries[piece - pieces], piece);
            else
                unfinished--;
        }
    }
    cuFileBatchIODestroy(batch);
}

static void ordered(Span span) {
    cudaStream_t stream;
    ssize_t moved;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUFILE(cuFileStreamRegister(stream, 0));
    /* The stream orders this before the read, with no wait here. */
    if (span.opcode == CUFILE_READ) CUDA(cudaMemsetAsync(device, 0x33, BUFFER_BYTES, stream));
    do {
        moved = 0;
        CUFILE((span.opcode == CUFILE_READ ? cuFileReadAsync : cuFileWriteAsync)(
            span.file, device, &span.size, &span.file_offset, &span.buffer_offset, &moved, stream));
        CUDA(cudaStreamSynchronize(stream));
    } while (advance(&span, moved));
    CUFILE(cuFileStreamDeregister(stream));
    CUDA(cudaStreamDestroy(stream));
}

/* FNV-1a. */
static unsigned long long checksum(size_t size) {
    unsigned long long sum = 0xcbf29ce484222325;
    for (size_t at = 0; at < size; at++) sum = (sum ^ host[at]) * 0x100000001b3;
    return sum;
}

/* Makes a file that nobody else can see, and opens it twice. */
static CUfileHandle_t create(const char *folder, int *buffered) {
    char path[4096];
    CUfileDescr_t description;
    CUfileHandle_t file;
    snprintf(path, sizeof path, "%s/checksums-XXXXXX", folder);
    REQUIRE((*buffered = mkstemp(path)) >= 0);
    memset(&description, 0, sizeof description);
    description.type = CU_FILE_HANDLE_TYPE_OPAQUE_FD;
    description.handle.fd = open(path, O_RDWR | O_DIRECT);
    if (description.handle.fd < 0) description.handle.fd = open(path, O_RDWR);
    CUFILE(cuFileHandleRegister(&file, &description));
    unlink(path);
    return file;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*move)(Span);
    } ways[] = {{"blocking", blocking}, {"batch", batched}, {"stream", ordered}};
    static const struct {
        const char *name;
        size_t size;
        off_t file_offset, buffer_offset;
    } shapes[] = {{"aligned", 3 * MIB, 0, 4096}, {"unaligned", PIECES * 100003, 4099, 13},
                  {"past the end", PIECES * 8192, 3 * MIB - (PIECES - 1) * 8192, 0}};
    if (argc != 2) {
        fprintf(stderr, "usage: checksums FOLDER\n");
        return 2;
    }
    int input_fd, output_fd;
    CUDA(cudaSetDevice(0));
    CUDA(cudaMalloc(&device, BUFFER_BYTES));
    CUFILE(cuFileDriverOpen());
    CUFILE(cuFileBufRegister(device, BUFFER_BYTES, 0));
    CUfileHandle_t input = create(argv[1], &input_fd), output = create(argv[1], &output_fd);
    for (unsigned at = 0; at < FILE_BYTES; at++) host[at] = (at * 2654435761u) >> 24;
    REQUIRE(write(input_fd, host, FILE_BYTES) == FILE_BYTES);
    setvbuf(stdout, NULL, _IOLBF, 0);

    for (int step = 0; step < 9; step++) {
        int way = step / 3, shape = step % 3;
        Span span = {CUFILE_READ, input, shapes[shape].size, shapes[shape].file_offset,
                     shapes[shape].buffer_offset};
        CUDA(cudaMemset(device, 0x11, BUFFER_BYTES));
        CUDA(cudaDeviceSynchronize());
        ways[way].move(span);
        /* What a short read leaves in the rest of its range is unspecified, and libraries differ. */
        size_t available = FILE_BYTES - span.file_offset;
        if (available < span.size) {
            CUDA(cudaMemset((char *)device + span.buffer_offset + available, 0, span.size - available));
            CUDA(cudaDeviceSynchronize());
        }
        CUDA(cudaMemcpy(host, device, BUFFER_BYTES, cudaMemcpyDeviceToHost));
        printf("%-8s %-12s memory %016llx", ways[way].name, shapes[shape].name, checksum(BUFFER_BYTES));

        REQUIRE(ftruncate(output_fd, 0) == 0);
        span.opcode = CUFILE_WRITE;
        span.file = output;
        ways[way].move(span);
        ssize_t size = pread(output_fd, host, BUFFER_BYTES, 0);
        REQUIRE(size >= 0);
        printf(" file %016llx (%zd bytes)\n", checksum(size), size);
    }

    cuFileHandleDeregister(input);
    cuFileHandleDeregister(output);
    CUFILE(cuFileBufDeregister(device));
    CUDA(cudaFree(device));
    CUFILE(cuFileDriverClose());
    return 0;
}
