/* Drives the support library through its table alone, in the order that Android's shim does.
 * With the argument "absent", no runtime is named, and the device must say that it has none. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nnapi.h"

typedef struct {
    float time, power;
} Performance;

typedef struct {
    int32_t type;
    Performance performance;
} OperandPerformance;

#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
    int64_t feature_level;
    NNAPI_FUNCTIONS(MEMBER)
    int (*setCachingFromFds)(Compilation*, const int*, uint32_t, const int*, uint32_t,
                             const uint8_t*);
    int (*getNumberOfCacheFilesNeeded)(const Device*, uint32_t*, uint32_t*);
    int (*getPerformanceInfo)(const Device*, int32_t, Performance*);
    int (*forEachOperandTypePerformanceInfo)(const Device*, void*,
                                             void (*)(OperandPerformance, void*));
    int (*getVendorExtensionCount)(const Device*, uint32_t*);
    int (*getVendorExtensionName)(const Device*, uint32_t, const char**);
    int (*forEachVendorExtensionOperandTypeInformation)(const Device*, uint32_t, void*, void*);
    void (*diagnostic_getters[25])(void);
    void (*registerDiagnosticCallbacks)(void*, void*, void*);
} Table;
_Static_assert(offsetof(Table, registerDiagnosticCallbacks) == 8 + 103 * sizeof(void*), "104");

const Table* ANeuralNetworks_getSLDriverImpl(void);
static const Table* nn;

static void keep_time(OperandPerformance entry, void* times) {
    ASSERT(entry.type >= 0 && entry.type < MODEL);
    ((float*)times)[entry.type] = entry.performance.time;
}

static const Device* register_service(void) {
    nn = ANeuralNetworks_getSLDriverImpl();
    EXPECT(31, nn->feature_level);
    for (int i = 0; i < 104; i++) {
        void* entry;
        memcpy(&entry, (const char*)nn + 8 + i * sizeof entry, sizeof entry);
        ASSERT(entry != NULL);
    }
    uint32_t count, other;
    Device* device;
    const char* text;
    OK(nn->_getDeviceCount(&count));
    EXPECT(1, count);
    EXPECT(BAD_DATA, nn->_getDevice(1, &device));
    OK(nn->_getDevice(0, &device));
    OK(nn->Device_getName(device, &text));
    EXPECT(0, strcmp(text, "hexagon"));

    Performance performance;
    for (int kind = 0; kind < 4; kind++) {
        OK(nn->getPerformanceInfo(device, kind, &performance));
        ASSERT(performance.time > 1 && performance.power > 1);
    }
    float times[MODEL] = {0};
    OK(nn->forEachOperandTypePerformanceInfo(device, times, keep_time));
    ASSERT(times[QUANT8] > 0 && times[QUANT8] < 1 && times[TENSOR_FLOAT32] > 1);
    OK(nn->getNumberOfCacheFilesNeeded(device, &count, &other));
    EXPECT(0, count + other);
    OK(nn->getVendorExtensionCount(device, &count));
    EXPECT(0, count);
    EXPECT(BAD_DATA, nn->getVendorExtensionName(device, 0, &text));
    int32_t type;
    OK(nn->Device_getType(device, &type));
    EXPECT(4, type);
    nn->registerDiagnosticCallbacks(NULL, NULL, NULL);
    return device;
}

/* A pool of shared memory. The shim closes its descriptor once the call returns. */
static Memory* pool(size_t size, uint8_t** bytes) {
    Memory* memory;
    int fd = memfd_create("pool", 0);
    OK(ftruncate(fd, size));
    *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    OK(nn->Memory_createFromFd(size, PROT_READ | PROT_WRITE, fd, 0, &memory));
    close(fd);
    return memory;
}

/* A 1x1 convolution of two pixels of depth 2 to depth 1, with the weights 2 and 3 and bias 4. */
static Model* convert_model(const Memory* weights) {
    Model* model;
    OK(nn->Model_create(&model));
    OK(nn->Model_relaxComputationFloat32toFloat16(model, false));
    OK(nn->Model_addOperand(model, TENSOR(QUANT8, 0.5f, 1, 1, 2, 2)));
    OK(nn->Model_addOperand(model, TENSOR(QUANT8, 1, 1, 1, 1, 2)));
    OK(nn->Model_setOperandValueFromMemory(model, 1, weights, 8, 2));
    OK(nn->Model_addOperand(model, TENSOR(TENSOR_INT32, 0.5f, 1)));
    OK(nn->Model_setOperandValue(model, 2, &(int32_t){4}, 4));
    for (int32_t i = 0; i < 2; i++) {
        OK(nn->Model_addOperand(model, SCALAR(INT32)));
        OK(nn->Model_setOperandValue(model, 3 + i, &i, 4));
    }
    OK(nn->Model_addOperand(model, TENSOR(QUANT8, 1, 1, 1, 2, 1)));
    OK(nn->Model_addOperation(model, CONV_2D, LIST(0, 1, 2, 4, 4, 4, 3), LIST(5)));
    OK(nn->Model_identifyInputsAndOutputs(model, LIST(0), LIST(5)));
    OK(nn->Model_finish(model));
    return model;
}

static Compilation* prepare_model(Model* model, const Device* device) {
    Compilation* compilation;
    OK(nn->Compilation_createForDevices(model, &device, 1, &compilation));
    OK(nn->Compilation_setPreference(compilation, 1));
    OK(nn->Compilation_setPriority(compilation, 100));
    OK(nn->Compilation_setTimeout(compilation, 1000000000000));
    OK(nn->setCachingFromFds(compilation, NULL, 0, NULL, 0, (uint8_t[32]){0}));
    OK(nn->Compilation_finish(compilation));
    return compilation;
}

enum Way { BLOCKING, BURST, FENCED };

static void compute_fenced(Execution* execution) {
    /* A pipe with a byte in it polls as a fence that has signalled. */
    int fence[2], fd;
    Event *before, *after;
    OK(pipe(fence));
    EXPECT(1, write(fence[1], "", 1));
    OK(nn->Event_createFromSyncFenceFd(fence[0], &before));
    OK(nn->Execution_startComputeWithDependencies(execution, (const Event*[]){before}, 1, 0, &after));
    /* With no fence, Android reads the outputs at once. */
    EXPECT(BAD_DATA, nn->Event_getSyncFenceFd(after, &fd));
    EXPECT(-1, fd);
    nn->Event_free(before);
    nn->Event_free(after);
    close(fence[0]);
    close(fence[1]);
}

static void execute(Compilation* compilation, enum Way way) {
    uint8_t* bytes;
    Execution* execution;
    Burst* burst;
    OK(nn->Execution_create(compilation, &execution));
    Memory* memory = pool(128, &bytes);
    memcpy(bytes, (uint8_t[]){10, 20, 30, 40}, 4);
    OK(nn->Execution_setInputFromMemory(execution, 0, TENSOR(QUANT8, 0.5f, 1, 1, 2, 2), memory, 0, 4));
    OK(nn->Execution_setOutputFromMemory(execution, 0, TENSOR(QUANT8, 1, 1, 1, 2, 1), memory, 64, 2));
    OK(nn->Execution_setMeasureTiming(execution, true));
    OK(nn->Execution_setTimeout(execution, 1000000000000));
    OK(nn->Execution_setLoopTimeout(execution, nn->_getDefaultLoopTimeout()));
    if (way == BLOCKING) {
        OK(nn->Execution_compute(execution));
    } else if (way == BURST) {
        OK(nn->Burst_create(compilation, &burst));
        OK(nn->Execution_burstCompute(execution, burst));
        nn->Burst_free(burst);
    } else {
        compute_fenced(execution);
    }
    EXPECT(42, bytes[64]);
    EXPECT(92, bytes[65]);

    uint32_t rank, shape[4];
    uint64_t on_hardware, in_driver;
    OK(nn->Execution_getOutputOperandRank(execution, 0, &rank));
    EXPECT(4, rank);
    OK(nn->Execution_getOutputOperandDimensions(execution, 0, shape));
    EXPECT(0, memcmp(shape, (uint32_t[]){1, 1, 2, 1}, sizeof shape));
    OK(nn->Execution_getDuration(execution, 0, &on_hardware));
    OK(nn->Execution_getDuration(execution, 1, &in_driver));
    ASSERT(on_hardware == UINT64_MAX && in_driver != UINT64_MAX);
    nn->Memory_free(memory);
    nn->Execution_free(execution);
    munmap(bytes, 128);
}

int main(int argc, char** argv) {
    const Device* device = register_service();
    uint8_t* bytes;
    Memory* weights = pool(16, &bytes);
    memcpy(bytes + 8, (uint8_t[]){2, 3}, 2);
    Model* model = convert_model(weights);
    bool supported = false;
    int answer = nn->Model_getSupportedOperationsForDevices(model, &device, 1, &supported);
    Compilation* compilation;
    if (argc > 1 && strcmp(argv[1], "absent") == 0) {
        EXPECT(UNAVAILABLE_DEVICE, answer);
        EXPECT(UNAVAILABLE_DEVICE, nn->Device_wait(device));
        OK(nn->Compilation_createForDevices(model, &device, 1, &compilation));
        EXPECT(UNAVAILABLE_DEVICE, nn->Compilation_finish(compilation));
    } else {
        const char* version;
        OK(nn->Device_getVersion(device, &version));
        ASSERT(strstr(version, "simulator"));
        OK(answer);
        ASSERT(supported);
        compilation = prepare_model(model, device);
        for (enum Way way = BLOCKING; way <= FENCED; way++) execute(compilation, way);
    }
    nn->Compilation_free(compilation);
    nn->Model_free(model);
    nn->Memory_free(weights);
    return 0;
}
