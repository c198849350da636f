/* The runtime's and the driver's calls, by themselves. */
#include "helpers.h"
#include <hip/hip_runtime.h>

cudaError_t cudaLaunchKernel(void);
cudaError_t cudaMemsetAsync_ptsz(void *to, int byte, size_t size, cudaStream_t stream);

static void errors(void) {
    void *memory;
    const char *name;
    CHECK(cudaSetDevice(99) == cudaErrorInvalidDevice && cudaSetDevice(0) == cudaSuccess);
    CHECK(cudaPeekAtLastError() == cudaErrorInvalidDevice && cudaGetLastError() == cudaErrorInvalidDevice);
    CHECK(cuInit(1) == CUDA_ERROR_INVALID_VALUE && cudaGetLastError() == cudaSuccess);
    CHECK(cudaMalloc(&memory, (size_t)1 << 40) == cudaErrorMemoryAllocation);
    CHECK(cudaMemcpy(&memory, &name, 1, 9) == cudaErrorInvalidMemcpyDirection);
    OK(strcmp(cudaGetErrorName(2), "cudaErrorMemoryAllocation"));
    OK(strcmp(hipGetErrorName(2), "hipErrorOutOfMemory"));
    OK(cuGetErrorName(2, &name) || strcmp(name, "CUDA_ERROR_OUT_OF_MEMORY"));
}

static void memory_kinds(void) {
    static char own[8192];
    cudaPointerAttributes found;
    size_t before, after, total;
    void *pinned;
    OK(cudaMemGetInfo(&before, &total));
    char *memory = device_memory(1000, 0);
    OK(cudaMemGetInfo(&after, &total));
    CHECK(before - after == 1000 && (size_t)memory % 256 == 0);
    OK(cudaHostAlloc(&pinned, 10, cudaHostAllocMapped));
    OK(cudaPointerGetAttributes(&found, memory + 999) || found.type != cudaMemoryTypeDevice);
    OK(cudaPointerGetAttributes(&found, pinned) || found.type != cudaMemoryTypeHost);
    OK(cudaHostRegister(own, 4096, 0));
    CHECK(cudaHostRegister(own + 4095, 2, 0) == cudaErrorHostMemoryAlreadyRegistered);
    OK(cudaHostUnregister(own));
    CHECK(cudaHostUnregister(own) == cudaErrorHostMemoryNotRegistered);
    OK(cudaPointerGetAttributes(&found, own) || found.type != cudaMemoryTypeUnregistered);
    CHECK(cudaFree(pinned) == cudaErrorInvalidValue && cudaFree(memory + 1) == cudaErrorInvalidValue);
    OK(cudaFreeHost(pinned) || cudaFree(NULL) || cudaDeviceReset() || cudaMemGetInfo(&after, &total));
    CHECK(after == total);
}

static void driver(void) {
    CUcontext context, current;
    CUdeviceptr memory, base;
    unsigned words[4];
    size_t size;
    OK(cuInit(0) || cuCtxCreate(&context, 0, 0) || cuCtxGetCurrent(&current));
    CHECK(current == context);
    OK(cuMemAlloc(&memory, sizeof words) || cuMemsetD32(memory, 0x01020304, 4));
    OK(cuMemcpyDtoH(words, memory, sizeof words) || cuMemGetAddressRange(&base, &size, memory + 5));
    CHECK(words[3] == 0x01020304 && base == memory && size == sizeof words);
    OK(cuMemFree(memory) || cuCtxDestroy(context));
    CHECK(cuCtxSetCurrent(context) == CUDA_ERROR_INVALID_CONTEXT);
}

static void pointer_attributes(void) {
    CUpointer_attribute wanted[4] = {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                     CU_POINTER_ATTRIBUTE_HOST_POINTER, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    CUcontext context;
    CUdeviceptr memory = (CUdeviceptr)device_memory(1, 0);
    unsigned type;
    int device;
    void *host = &type, *values[4] = {&context, &type, &host, &device};
    OK(cuPointerGetAttributes(4, wanted, values, memory));
    CHECK(context && type == CU_MEMORYTYPE_DEVICE && !host && device == 0);
    OK(cuPointerGetAttributes(4, wanted, values, (CUdeviceptr)&type));
    CHECK(!context && type == 0 && !host && device == -2);
    CHECK(cuPointerGetAttributes(4, wanted, NULL, memory) == CUDA_ERROR_INVALID_VALUE);
    wanted[0] = 999;
    CHECK(cuPointerGetAttributes(1, wanted, values, 0) == CUDA_ERROR_INVALID_VALUE);
}

static void copy_batches(void) {
    char *pinned, *memory = device_memory(3, 0);
    CUstream stream;
    OK(cuMemAllocHost((void **)&pinned, 3) || cuStreamCreate(&stream, 0));
    CUdeviceptr on_device = (CUdeviceptr)memory, on_host = (CUdeviceptr)pinned;
    CUdeviceptr to[3] = {on_device, on_device + 1, on_device + 2}, from[3] = {on_host, on_host + 1, on_host + 2};
    CUmemcpyAttributes orders[2] = {{.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
                                    {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL}};
    size_t sizes[3] = {1, 1, 2}, firsts[2] = {0, 2}, failed = 0;
    memcpy(pinned, "abc", 3);
    CHECK(cuMemcpyBatchAsync(to, from, sizes, 3, orders, firsts, 2, &failed, stream) && failed == 2);
    sizes[2] = 1;
    CHECK(cuMemcpyBatchAsync(to, from, sizes, 3, orders, firsts, 2, &failed, 0) && failed == SIZE_MAX);
    CHECK(cuMemcpyBatchAsync_v2(to, from, sizes, 2, orders, firsts, 2, stream) == CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemcpyBatchAsync_v2(to, NULL, sizes, 3, orders, firsts, 2, stream) == CUDA_ERROR_INVALID_VALUE);
    OK(cuStreamSynchronize(stream) || !is_all(fetch(memory, 3), 3, 0));
    OK(cuMemcpyBatchAsync(to, from, sizes, 3, orders, firsts, 2, &failed, stream));
    pinned[2] = 'x';
    OK(cuStreamSynchronize(stream) || memcmp(fetch(memory, 3), "abc", 3));
    OK(cuMemcpyBatchAsync_v2(to, from, sizes, 3, orders, firsts, 1, stream));
    OK(cuStreamSynchronize(stream) || memcmp(fetch(memory, 3), "abx", 3));
}

/* The default stream takes turns with blocking streams, and a thread's own stream is one. */
static void default_streams(void) {
    char *memory = device_memory(3, 0), bytes[3];
    cudaStream_t stream;
    cudaEvent_t start, end;
    float milliseconds = -1;
    OK(cudaStreamCreate(&stream) || cudaEventCreate(&start) || cudaEventCreate(&end));
    OK(cudaEventRecord(start, 0) || cudaMemsetAsync(memory, 1, 3, stream));
    OK(cudaMemsetAsync(memory + 1, 2, 2, 0) || cudaMemsetAsync_ptsz(memory + 2, 3, 1, 0));
    OK(cudaEventRecord(end, cudaStreamPerThread) || cudaStreamDestroy(stream));
    OK(cudaMemcpy(bytes, memory, 3, cudaMemcpyDeviceToHost) || memcmp(bytes, "\1\2\3", 3));
    OK(cudaEventQuery(end) || cudaEventElapsedTime(&milliseconds, start, end) || milliseconds < 0);
}

static void rows(void) {
    char bytes[6];
    void *memory;
    size_t pitch;
    OK(cudaMallocPitch(&memory, &pitch, 3, 2) || cudaMemset2DAsync(memory, pitch, 7, 2, 2, 0));
    CHECK(cudaMemset2D(memory, pitch, 9, 3, 3) == cudaErrorInvalidValue);
    OK(cudaMemcpy2D(bytes, 3, memory, pitch, 3, 2, cudaMemcpyDeviceToHost));
    OK(memcmp(bytes, "\7\7\0\7\7\0", 6));
}

static void everything(void) {
    errors();
    memory_kinds();
    rows();
    driver();
    pointer_attributes();
    copy_batches();
    default_streams();
}

static void last_device(void) {
    cudaDeviceProp properties;
    hipDeviceProp_t hip_properties;
    cudaPointerAttributes found;
    int count, bus;
    OK(cudaGetDeviceCount(&count) || cudaSetDevice(count - 1));
    OK(cudaGetDeviceProperties(&properties, count - 1) || hipGetDeviceProperties(&hip_properties, 0));
    OK(cudaDeviceGetAttribute(&bus, cudaDevAttrPciBusId, count - 1));
    CHECK(sizeof properties == 1032 && sizeof hip_properties == 1472 && properties.pciBusID == bus);
    OK(cudaPointerGetAttributes(&found, device_memory(1, 0)));
    printf("%s %d has %zu GiB\n", properties.name, found.device, hip_properties.totalGlobalMem >> 30);
}

static void kernel(void) {
    CHECK(cudaLaunchKernel() == cudaErrorNotSupported);
}

int main(int argc, char **argv) {
    static const Scene scenes[] = {
        {"everything", everything}, {"last_device", last_device}, {"kernel", kernel}, {0}};
    return play(scenes, argc, argv);
}
