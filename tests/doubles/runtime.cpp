// The calls to the CUDA runtime, cuBLAS and cuDNN that ONNX Runtime's CUDA provider needs an answer from.
// Memory, streams and graphs are the stand-in driver's. No layer computes anything.

#include <cuda_runtime_api.h>

#include <climits>
#include <cstdint>

#include "device.h"

// The runtime makes the primary context current by itself, and numbers its errors as the driver does.
template <class Call>
static cudaError_t in_context(Call call) {
    CUcontext context;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent(context);
    const CUresult status = call();
    cuCtxPopCurrent(&context);
    return cudaError_t(status);
}

extern "C" {

cudaError_t cudaGetDeviceCount(int* devices) { return *devices = 1, cudaSuccess; }
cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    return *free = *total = size_t(4) << 30, cudaSuccess;
}
const char* cudaGetErrorName(cudaError_t error) { return cudaGetErrorString(error); }

const char* cudaGetErrorString(cudaError_t error) {
    const char* text;
    return cuGetErrorString(CUresult(error), &text), text;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* device, int) {
    *device = {
        .totalGlobalMem = size_t(4) << 30,
        .sharedMemPerBlock = 48 * 1024,
        .warpSize = 32,
        .maxThreadsPerBlock = 1024,
        .maxThreadsDim = {1024, 1024, 64},
        .maxGridSize = {INT_MAX, 65535, 65535},
        .major = 8,
        .minor = 7,
        .multiProcessorCount = 8,
        .maxThreadsPerMultiProcessor = 1536,
    };
    return cudaSuccess;
}

cudaError_t cudaMalloc(void** address, size_t bytes) {
    return cudaError_t(allocate(address, bytes, Memory::device));
}
cudaError_t cudaMallocHost(void** address, size_t bytes) {
    return cudaError_t(allocate(address, bytes, Memory::pinned));
}
cudaError_t cudaHostAlloc(void** address, size_t bytes, unsigned) { return cudaMallocHost(address, bytes); }
cudaError_t cudaFree(void* address) { return address ? cudaError_t(release(address)) : cudaSuccess; }
cudaError_t cudaFreeHost(void* address) { return cudaFree(address); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    if (!stream || !bytes) return cudaSuccess;
    const Span on_device{kind == cudaMemcpyDeviceToHost ? from : to, bytes};
    const Span pinned = is_allocated({from, bytes}) ? Span{from, bytes} : on_device;
    return cudaError_t(submit(stream, "provider copy", {on_device, pinned}, [] {}));
}

cudaError_t cudaDeviceSynchronize() { return cudaError_t(wait_for_device()); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
    return in_context([=] { return cuStreamCreate(stream, flags); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return stream ? in_context([=] { return cuStreamSynchronize(stream); }) : cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
    return cudaError_t(submit(stream, "host function", {}, [=] { function(data); }));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    return cudaError_t(cuEventCreate(event, flags));
}

cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) {
    return count("provider launch"), cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    return in_context([=] { return cuStreamBeginCapture(stream, CUstreamCaptureMode(mode)); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    return in_context([=] { return cuStreamEndCapture(stream, graph); });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
    return in_context([=] { return cuGraphInstantiateWithFlags(executable, graph, flags); });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    return in_context([=] { return cuGraphLaunch(executable, stream); });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return in_context([=] { return cuGraphDestroy(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
    return in_context([=] { return cuGraphExecDestroy(executable); });
}

// cuBLAS. A handle holds its stream, and a product needs its matrices to be there when it runs.

int cublasCreate_v2(CUstream** handle) { return *handle = new CUstream(), 0; }
int cublasSetStream_v2(CUstream* handle, CUstream stream) { return *handle = stream, 0; }
int cublasGetStream_v2(CUstream* handle, CUstream* stream) { return *stream = *handle, 0; }

int cublasSgemm_v2(CUstream* handle, int, int, int, int, int, const float*, const float* a, int,
                   const float* b, int, const float*, float* c, int) {
    return submit(*handle, "product", {{a, 1}, {b, 1}, {c, 1}}, [] {});
}

// cuDNN. Its descriptors hold nothing, and it offers one engine, with no workspace, for each convolution.

size_t cudnnGetVersion() { return 90300; }
const char* cudnnGetErrorString(int) { return "stand-in cuDNN"; }

static int create(void** descriptor) {
    static char any;
    return *descriptor = &any, 0;
}

int cublasLtCreate(void** handle) { return create(handle); }
int cudnnCreate(void** handle) { return create(handle); }
int cudnnCreateTensorDescriptor(void** descriptor) { return create(descriptor); }
int cudnnCreatePoolingDescriptor(void** descriptor) { return create(descriptor); }
int cudnnCreateReduceTensorDescriptor(void** descriptor) { return create(descriptor); }
int cudnnBackendCreateDescriptor(int, void** descriptor) { return create(descriptor); }
int cudnnGetReductionIndicesSize(void*, void*, void*, void*, size_t* bytes) { return *bytes = 0; }
int cudnnGetReductionWorkspaceSize(void*, void*, void*, void*, size_t* bytes) { return *bytes = 0; }

int cudnnBackendGetAttribute(void*, int name, int type, int64_t room, int64_t* found, void* values) {
    constexpr int HEURISTICS_RESULTS = 202, ENGINE = 300, INT64 = 3, INT32 = 23;
    if (found) *found = name == HEURISTICS_RESULTS || name == ENGINE || type == INT64 || type == INT32;
    if (room && type == INT64) *static_cast<int64_t*>(values) = 0;
    if (room && type == INT32) *static_cast<int32_t*>(values) = 0;
    return 0;
}
}
