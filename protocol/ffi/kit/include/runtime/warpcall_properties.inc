/* The fields of CUDA 12's device properties, with which HIP's begin too. */
char name[256];
struct {
    char bytes[16];
} uuid;
char luid[8];
unsigned luidDeviceNodeMask;
size_t totalGlobalMem, sharedMemPerBlock;
int regsPerBlock, warpSize;
size_t memPitch;
int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
size_t totalConstMem;
int major, minor;
size_t textureAlignment, texturePitchAlignment;
int deviceOverlap, multiProcessorCount, kernelExecTimeoutEnabled, integrated, canMapHostMemory;
int computeMode, unnamed_texture_limits[42];
int concurrentKernels, ECCEnabled, pciBusID, pciDeviceID, pciDomainID, tccDriver, asyncEngineCount;
int unifiedAddressing, memoryClockRate, memoryBusWidth, l2CacheSize, persistingL2CacheMaxSize;
int maxThreadsPerMultiProcessor, streamPrioritiesSupported, unnamed_cache_features[2];
size_t sharedMemPerMultiprocessor;
int regsPerMultiprocessor, managedMemory, isMultiGpuBoard, unnamed_board_features[3];
int pageableMemoryAccess, concurrentManagedAccess, unnamed_kernel_features[12];
int hostRegisterSupported, unnamed_interop_features[3], memoryPoolsSupported, gpuDirectRDMASupported;
int reserved[70];
