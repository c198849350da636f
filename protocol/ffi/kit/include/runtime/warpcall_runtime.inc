/* What CUDA's runtime and HIP have in common. Each header includes this once, after its own types,
 * with GPU_(name) defined to add its prefix. */

#ifdef __cplusplus
#define WARPCALL_OR(value) = value
extern "C" {
#else
#define WARPCALL_OR(value)
#endif

enum {
    GPU_(DeviceScheduleAuto) = 0,
    GPU_(DeviceScheduleSpin) = 1,
    GPU_(DeviceScheduleYield) = 2,
    GPU_(DeviceScheduleBlockingSync) = 4,
    GPU_(DeviceMapHost) = 8,
    GPU_(HostAllocDefault) = 0,
    GPU_(HostAllocPortable) = 1,
    GPU_(HostAllocMapped) = 2,
    GPU_(HostAllocWriteCombined) = 4,
    GPU_(HostRegisterDefault) = 0,
    GPU_(HostRegisterPortable) = 1,
    GPU_(HostRegisterMapped) = 2,
    GPU_(MemAttachGlobal) = 1,
    GPU_(MemAttachHost) = 2,
    GPU_(StreamDefault) = 0,
    GPU_(StreamNonBlocking) = 1,
    GPU_(EventDefault) = 0,
    GPU_(EventBlockingSync) = 1,
    GPU_(EventDisableTiming) = 2,
    GPU_(EventInterprocess) = 4
};

typedef enum GPU_(MemcpyKind) {
    GPU_(MemcpyHostToHost),
    GPU_(MemcpyHostToDevice),
    GPU_(MemcpyDeviceToHost),
    GPU_(MemcpyDeviceToDevice),
    GPU_(MemcpyDefault)
} GPU_(MemcpyKind);

typedef enum GPU_(StreamCaptureStatus) {
    GPU_(StreamCaptureStatusNone),
    GPU_(StreamCaptureStatusActive),
    GPU_(StreamCaptureStatusInvalidated)
} GPU_(StreamCaptureStatus);

typedef void (*GPU_(HostFn_t))(void *data);
typedef void (*GPU_(StreamCallback_t))(GPU_(Stream_t) stream, GPU_(Error_t) status, void *data);

GPU_(Error_t) GPU_(GetLastError)(void);
GPU_(Error_t) GPU_(PeekAtLastError)(void);
const char *GPU_(GetErrorName)(GPU_(Error_t) error);
const char *GPU_(GetErrorString)(GPU_(Error_t) error);

GPU_(Error_t) GPU_(RuntimeGetVersion)(int *version);
GPU_(Error_t) GPU_(DriverGetVersion)(int *version);
GPU_(Error_t) GPU_(GetDeviceCount)(int *count);
GPU_(Error_t) GPU_(GetDevice)(int *device);
GPU_(Error_t) GPU_(SetDevice)(int device);
GPU_(Error_t) GPU_(GetDeviceFlags)(unsigned *flags);
GPU_(Error_t) GPU_(SetDeviceFlags)(unsigned flags);
GPU_(Error_t) GPU_(DeviceGetPCIBusId)(char *text, int room, int device);
GPU_(Error_t) GPU_(DeviceCanAccessPeer)(int *can, int device, int peer);
GPU_(Error_t) GPU_(DeviceEnablePeerAccess)(int peer, unsigned flags);
GPU_(Error_t) GPU_(DeviceDisablePeerAccess)(int peer);
GPU_(Error_t) GPU_(DeviceSynchronize)(void);
GPU_(Error_t) GPU_(DeviceReset)(void);

GPU_(Error_t) GPU_(Malloc)(void **memory, size_t size);
GPU_(Error_t) GPU_(MallocAsync)(void **memory, size_t size, GPU_(Stream_t) stream);
GPU_(Error_t) GPU_(MallocManaged)(void **memory, size_t size, unsigned flags WARPCALL_OR(1));
GPU_(Error_t) GPU_(MallocPitch)(void **memory, size_t *pitch, size_t width, size_t height);
GPU_(Error_t) GPU_(MallocHost)(void **memory, size_t size);
GPU_(Error_t) GPU_(HostAlloc)(void **memory, size_t size, unsigned flags);
GPU_(Error_t) GPU_(Free)(void *memory);
GPU_(Error_t) GPU_(FreeAsync)(void *memory, GPU_(Stream_t) stream);
GPU_(Error_t) GPU_(FreeHost)(void *memory);
GPU_(Error_t) GPU_(HostRegister)(void *memory, size_t size, unsigned flags);
GPU_(Error_t) GPU_(HostUnregister)(void *memory);
GPU_(Error_t) GPU_(HostGetDevicePointer)(void **on_device, void *on_host, unsigned flags);
GPU_(Error_t) GPU_(HostGetFlags)(unsigned *flags, void *memory);
GPU_(Error_t) GPU_(MemGetInfo)(size_t *free_bytes, size_t *total_bytes);
GPU_(Error_t) GPU_(MemPrefetchAsync)(const void *memory, size_t size, int device,
                                     GPU_(Stream_t) stream WARPCALL_OR(0));

GPU_(Error_t) GPU_(Memset)(void *to, int byte, size_t size);
GPU_(Error_t) GPU_(MemsetAsync)(void *to, int byte, size_t size, GPU_(Stream_t) stream WARPCALL_OR(0));
GPU_(Error_t) GPU_(Memcpy)(void *to, const void *from, size_t size, GPU_(MemcpyKind) kind);
GPU_(Error_t) GPU_(MemcpyAsync)(void *to, const void *from, size_t size, GPU_(MemcpyKind) kind,
                                GPU_(Stream_t) stream WARPCALL_OR(0));
GPU_(Error_t) GPU_(MemcpyPeer)(void *to, int to_device, const void *from, int from_device, size_t size);
GPU_(Error_t) GPU_(MemcpyPeerAsync)(void *to, int to_device, const void *from, int from_device,
                                    size_t size, GPU_(Stream_t) stream WARPCALL_OR(0));
GPU_(Error_t) GPU_(Memset2D)(void *to, size_t pitch, int byte, size_t width, size_t height);
GPU_(Error_t) GPU_(Memset2DAsync)(void *to, size_t pitch, int byte, size_t width, size_t height,
                                  GPU_(Stream_t) stream WARPCALL_OR(0));
GPU_(Error_t) GPU_(Memcpy2D)(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                             size_t width, size_t height, GPU_(MemcpyKind) kind);
GPU_(Error_t) GPU_(Memcpy2DAsync)(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                  size_t width, size_t height, GPU_(MemcpyKind) kind,
                                  GPU_(Stream_t) stream WARPCALL_OR(0));

GPU_(Error_t) GPU_(StreamCreate)(GPU_(Stream_t) *stream);
GPU_(Error_t) GPU_(StreamCreateWithFlags)(GPU_(Stream_t) *stream, unsigned flags);
GPU_(Error_t) GPU_(StreamCreateWithPriority)(GPU_(Stream_t) *stream, unsigned flags, int priority);
GPU_(Error_t) GPU_(StreamDestroy)(GPU_(Stream_t) stream);
GPU_(Error_t) GPU_(StreamSynchronize)(GPU_(Stream_t) stream);
GPU_(Error_t) GPU_(StreamQuery)(GPU_(Stream_t) stream);
GPU_(Error_t) GPU_(StreamWaitEvent)(GPU_(Stream_t) stream, GPU_(Event_t) event,
                                    unsigned flags WARPCALL_OR(0));
GPU_(Error_t) GPU_(StreamGetFlags)(GPU_(Stream_t) stream, unsigned *flags);
GPU_(Error_t) GPU_(StreamGetPriority)(GPU_(Stream_t) stream, int *priority);
GPU_(Error_t) GPU_(StreamGetDevice)(GPU_(Stream_t) stream, int *device);
GPU_(Error_t) GPU_(StreamIsCapturing)(GPU_(Stream_t) stream, GPU_(StreamCaptureStatus) *status);
GPU_(Error_t) GPU_(DeviceGetStreamPriorityRange)(int *least_urgent, int *most_urgent);
GPU_(Error_t) GPU_(LaunchHostFunc)(GPU_(Stream_t) stream, GPU_(HostFn_t) function, void *data);
GPU_(Error_t) GPU_(StreamAddCallback)(GPU_(Stream_t) stream, GPU_(StreamCallback_t) callback, void *data,
                                      unsigned flags);

GPU_(Error_t) GPU_(EventCreate)(GPU_(Event_t) *event);
GPU_(Error_t) GPU_(EventCreateWithFlags)(GPU_(Event_t) *event, unsigned flags);
GPU_(Error_t) GPU_(EventDestroy)(GPU_(Event_t) event);
GPU_(Error_t) GPU_(EventRecord)(GPU_(Event_t) event, GPU_(Stream_t) stream WARPCALL_OR(0));
GPU_(Error_t) GPU_(EventSynchronize)(GPU_(Event_t) event);
GPU_(Error_t) GPU_(EventQuery)(GPU_(Event_t) event);
GPU_(Error_t) GPU_(EventElapsedTime)(float *milliseconds, GPU_(Event_t) start, GPU_(Event_t) end);

#ifdef __cplusplus
}

extern "C++" {
template <class T> GPU_(Error_t) GPU_(Malloc)(T **memory, size_t size) {
    return GPU_(Malloc)((void **)memory, size);
}
template <class T> GPU_(Error_t) GPU_(MallocAsync)(T **memory, size_t size, GPU_(Stream_t) stream) {
    return GPU_(MallocAsync)((void **)memory, size, stream);
}
template <class T> GPU_(Error_t) GPU_(MallocManaged)(T **memory, size_t size, unsigned flags = 1) {
    return GPU_(MallocManaged)((void **)memory, size, flags);
}
template <class T>
GPU_(Error_t) GPU_(MallocPitch)(T **memory, size_t *pitch, size_t width, size_t height) {
    return GPU_(MallocPitch)((void **)memory, pitch, width, height);
}
template <class T> GPU_(Error_t) GPU_(MallocHost)(T **memory, size_t size, unsigned flags = 0) {
    return GPU_(HostAlloc)((void **)memory, size, flags);
}
template <class T> GPU_(Error_t) GPU_(HostAlloc)(T **memory, size_t size, unsigned flags) {
    return GPU_(HostAlloc)((void **)memory, size, flags);
}
template <class T> GPU_(Error_t) GPU_(HostGetDevicePointer)(T **on_device, void *on_host, unsigned flags) {
    return GPU_(HostGetDevicePointer)((void **)on_device, on_host, flags);
}
inline GPU_(Error_t) GPU_(EventCreate)(GPU_(Event_t) *event, unsigned flags) {
    return GPU_(EventCreateWithFlags)(event, flags);
}
}
#endif
