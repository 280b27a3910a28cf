/* The support library's table, and what Android's shim does with it for any model. */
#ifndef TESTS_SHIM_H
#define TESTS_SHIM_H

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
    /* Only at feature level 8. */
    int (*Compilation_addExtensionAttribute)(Compilation*, const char*, uint16_t, const void*, size_t);
    int (*Execution_addExtensionAttribute)(Execution*, const char*, uint16_t, const void*, size_t);
} Table;
_Static_assert(offsetof(Table, registerDiagnosticCallbacks) == 8 + 103 * sizeof(void*), "104");

const Table* ANeuralNetworks_getSLDriverImpl(void);
const Table* hexbridge_nnapi_driver_for_android_12(void);
static const Table* nn;
static const Device* device;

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

/* A 1x1 convolution of two pixels of depth 2 to depth 1, with bias 4. Its weights are
 * the two bytes at offset 8. */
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

static Model* model_in_pool(void) {
    uint8_t* bytes;
    Memory* weights = pool(16, &bytes);
    memcpy(bytes + 8, (uint8_t[]){2, 3}, 2);
    Model* model = convert_model(weights);
    nn->Memory_free(weights);
    munmap(bytes, 16);
    return model;
}

/* Frees the model. */
static Compilation* prepare_model(Model* model) {
    Compilation* compilation;
    OK(nn->Compilation_createForDevices(model, &device, 1, &compilation));
    OK(nn->Compilation_setPreference(compilation, 1));
    OK(nn->Compilation_setPriority(compilation, 100));
    OK(nn->Compilation_setTimeout(compilation, 1000000000000));
    OK(nn->setCachingFromFds(compilation, NULL, 0, NULL, 0, (uint8_t[32]){0}));
    OK(nn->Compilation_finish(compilation));
    nn->Model_free(model);
    return compilation;
}

/* Of that model: the input is at the start of its memory, and the output at offset 64. */
static Execution* execution_in(Compilation* compilation, const Memory* input, const Memory* output) {
    Execution* execution;
    OK(nn->Execution_create(compilation, &execution));
    OK(nn->Execution_enableInputAndOutputPadding(execution, true));
    OK(nn->Execution_setInputFromMemory(execution, 0, TENSOR(QUANT8, 0.5f, 1, 1, 2, 2), input, 0, 4));
    OK(nn->Execution_setOutputFromMemory(execution, 0, TENSOR(QUANT8, 1, 1, 1, 2, 1), output, 64, 2));
    return execution;
}

#endif
