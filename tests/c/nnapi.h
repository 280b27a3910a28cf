/* What the tests need of NNAPI, declared from its interface. */
#ifndef TESTS_NNAPI_H
#define TESTS_NNAPI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "expect.h"

typedef struct Burst Burst;
typedef struct Compilation Compilation;
typedef struct Device Device;
typedef struct Event Event;
typedef struct Execution Execution;
typedef struct Memory Memory;
typedef struct MemoryDesc MemoryDesc;
typedef struct Model Model;

typedef struct {
    int32_t type;
    uint32_t rank;
    const uint32_t* dimensions;
    float scale;
    int32_t zero_point;
} OperandType;

typedef struct {
    uint32_t axis;
    uint32_t count;
    const float* scales;
} ChannelScales;

enum { INT32 = 1, TENSOR_FLOAT32 = 3, TENSOR_INT32, QUANT8, TENSOR_BOOL8 = 9, MODEL = 15 };
enum { ADD, CONV_2D = 3, RESHAPE = 22, GATHER = 51, LESS = 58, SIN = 85, IF = 96, WHILE };
enum {
    NO_ERROR,
    UNEXPECTED_NULL = 3,
    BAD_DATA,
    OP_FAILED,
    BAD_STATE,
    UNMAPPABLE,
    OUTPUT_INSUFFICIENT_SIZE,
    UNAVAILABLE_DEVICE,
    MISSED_DEADLINE_TRANSIENT,
    RESOURCE_EXHAUSTED_PERSISTENT = 13,
};

/* The functions that a host and a driver both have, in the order of the driver's table. */
#define NNAPI_FUNCTIONS(F) \
    F(int, Burst_create, Compilation*, Burst**) \
    F(void, Burst_free, Burst*) \
    F(int, Compilation_createForDevices, Model*, const Device* const*, uint32_t, Compilation**) \
    F(int, Compilation_finish, Compilation*) \
    F(void, Compilation_free, Compilation*) \
    F(int, Compilation_getPreferredMemoryAlignmentForInput, const Compilation*, uint32_t, \
      uint32_t*) \
    F(int, Compilation_getPreferredMemoryAlignmentForOutput, const Compilation*, uint32_t, \
      uint32_t*) \
    F(int, Compilation_getPreferredMemoryPaddingForInput, const Compilation*, uint32_t, \
      uint32_t*) \
    F(int, Compilation_getPreferredMemoryPaddingForOutput, const Compilation*, uint32_t, \
      uint32_t*) \
    F(int, Compilation_setCaching, Compilation*, const char*, const uint8_t*) \
    F(int, Compilation_setPreference, Compilation*, int32_t) \
    F(int, Compilation_setPriority, Compilation*, int) \
    F(int, Compilation_setTimeout, Compilation*, uint64_t) \
    F(int, Device_getExtensionSupport, const Device*, const char*, bool*) \
    F(int, Device_getFeatureLevel, const Device*, int64_t*) \
    F(int, Device_getName, const Device*, const char**) \
    F(int, Device_getType, const Device*, int32_t*) \
    F(int, Device_getVersion, const Device*, const char**) \
    F(int, Device_wait, const Device*) \
    F(int, Event_createFromSyncFenceFd, int, Event**) \
    F(void, Event_free, Event*) \
    F(int, Event_getSyncFenceFd, const Event*, int*) \
    F(int, Event_wait, Event*) \
    F(int, Execution_burstCompute, Execution*, Burst*) \
    F(int, Execution_compute, Execution*) \
    F(int, Execution_create, Compilation*, Execution**) \
    F(int, Execution_enableInputAndOutputPadding, Execution*, bool) \
    F(void, Execution_free, Execution*) \
    F(int, Execution_getDuration, const Execution*, int32_t, uint64_t*) \
    F(int, Execution_getOutputOperandDimensions, Execution*, int32_t, uint32_t*) \
    F(int, Execution_getOutputOperandRank, Execution*, int32_t, uint32_t*) \
    F(int, Execution_setInput, Execution*, int32_t, const OperandType*, const void*, size_t) \
    F(int, Execution_setInputFromMemory, Execution*, int32_t, const OperandType*, \
      const Memory*, size_t, size_t) \
    F(int, Execution_setLoopTimeout, Execution*, uint64_t) \
    F(int, Execution_setMeasureTiming, Execution*, bool) \
    F(int, Execution_setOutput, Execution*, int32_t, const OperandType*, void*, size_t) \
    F(int, Execution_setOutputFromMemory, Execution*, int32_t, const OperandType*, \
      const Memory*, size_t, size_t) \
    F(int, Execution_setReusable, Execution*, bool) \
    F(int, Execution_setTimeout, Execution*, uint64_t) \
    F(int, Execution_startComputeWithDependencies, Execution*, const Event* const*, uint32_t, \
      uint64_t, Event**) \
    F(int, MemoryDesc_addInputRole, MemoryDesc*, const Compilation*, uint32_t, float) \
    F(int, MemoryDesc_addOutputRole, MemoryDesc*, const Compilation*, uint32_t, float) \
    F(int, MemoryDesc_create, MemoryDesc**) \
    F(int, MemoryDesc_finish, MemoryDesc*) \
    F(void, MemoryDesc_free, MemoryDesc*) \
    F(int, MemoryDesc_setDimensions, MemoryDesc*, uint32_t, const uint32_t*) \
    F(int, Memory_copy, const Memory*, const Memory*) \
    F(int, Memory_createFromAHardwareBuffer, const void*, Memory**) \
    F(int, Memory_createFromDesc, const MemoryDesc*, Memory**) \
    F(int, Memory_createFromFd, size_t, int, int, size_t, Memory**) \
    F(void, Memory_free, Memory*) \
    F(int, Model_addOperand, Model*, const OperandType*) \
    F(int, Model_addOperation, Model*, int32_t, uint32_t, const uint32_t*, uint32_t, \
      const uint32_t*) \
    F(int, Model_create, Model**) \
    F(int, Model_finish, Model*) \
    F(void, Model_free, Model*) \
    F(int, Model_getExtensionOperandType, Model*, const char*, uint16_t, int32_t*) \
    F(int, Model_getExtensionOperationType, Model*, const char*, uint16_t, int32_t*) \
    F(int, Model_getSupportedOperationsForDevices, const Model*, const Device* const*, \
      uint32_t, bool*) \
    F(int, Model_identifyInputsAndOutputs, Model*, uint32_t, const uint32_t*, uint32_t, \
      const uint32_t*) \
    F(int, Model_relaxComputationFloat32toFloat16, Model*, bool) \
    F(int, Model_setOperandExtensionData, Model*, int32_t, const void*, size_t) \
    F(int, Model_setOperandSymmPerChannelQuantParams, Model*, int32_t, const ChannelScales*) \
    F(int, Model_setOperandValue, Model*, int32_t, const void*, size_t) \
    F(int, Model_setOperandValueFromMemory, Model*, int32_t, const Memory*, size_t, size_t) \
    F(int, Model_setOperandValueFromModel, Model*, int32_t, const Model*) \
    F(uint64_t, _getDefaultLoopTimeout, void) \
    F(int, _getDevice, uint32_t, Device**) \
    F(int, _getDeviceCount, uint32_t*) \
    F(uint64_t, _getMaximumLoopTimeout, void) \
    F(int64_t, _getRuntimeFeatureLevel, void)

/* A count and an array of indexes or sizes, as two arguments. */
#define LIST(...) \
    sizeof((uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t), (const uint32_t[]){__VA_ARGS__}
#define SCALAR(code) (&(OperandType){code, 0, NULL, 0, 0})
#define TENSOR(code, scale, ...) (&(OperandType){code, LIST(__VA_ARGS__), scale, 0})

typedef struct {
    const char* name;
    void (*run)(void);
} Test;
#define TEST(name) {#name, name}

/* Runs the test that the program's argument names, and gives the exit status. */
static inline int run_named(const Test* tests, size_t count, int argc, char** argv) {
    for (size_t i = 0; argc == 2 && i < count; i++) {
        if (strcmp(argv[1], tests[i].name) == 0) return tests[i].run(), 0;
    }
    puts("name one test");
    return 2;
}

#endif
