/* Drives the support library through its tables alone, in the order that Android's shim does.
 * The argument names the test to run. */
#include "shim.h"

#include "native_window.h"

static void keep_time(OperandPerformance entry, void* times) {
    ASSERT(entry.type >= 0 && entry.type < MODEL);
    ((float*)times)[entry.type] = entry.performance.time;
}

static void register_service(int64_t level, int entries) {
    int64_t device_level;
    OK(nn->Device_getFeatureLevel(device, &device_level));
    ASSERT(nn->feature_level == level && nn->_getRuntimeFeatureLevel() == level && device_level == level);
    for (int i = 0; i < entries; i++) {
        void* entry;
        memcpy(&entry, (const char*)nn + 8 + i * sizeof entry, sizeof entry);
        ASSERT(entry != NULL);
    }
    uint32_t count, other;
    Device* second;
    const char* text;
    OK(nn->_getDeviceCount(&count));
    EXPECT(1, count);
    EXPECT(BAD_DATA, nn->_getDevice(1, &second));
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
}

/* The HAL's -1, which the shim passes on as it is. */
#define NO_DURATION UINT64_MAX
#define MILLISECOND 1000000

enum Way { BLOCKING, BURST, FENCED };

static void compute_fenced(Execution* execution) {
    /* A pipe with a byte in it polls as a fence that has signalled. */
    int fence[2], fd;
    Event *before, *after;
    OK(pipe(fence));
    EXPECT(1, write(fence[1], "", 1));
    OK(nn->Event_createFromSyncFenceFd(fence[0], &before));
    OK(nn->Execution_startComputeWithDependencies(execution, (const Event*[]){before}, 1,
                                                  NO_DURATION, &after));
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
    Burst* burst;
    Memory* memory = pool(128, &bytes);
    memcpy(bytes, (uint8_t[]){10, 20, 30, 40}, 4);
    Execution* execution = execution_in(compilation, memory, memory);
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
    uint64_t on_hardware, in_driver, since_fences;
    OK(nn->Execution_getOutputOperandRank(execution, 0, &rank));
    EXPECT(4, rank);
    OK(nn->Execution_getOutputOperandDimensions(execution, 0, shape));
    EXPECT(0, memcmp(shape, (uint32_t[]){1, 1, 2, 1}, sizeof shape));
    OK(nn->Execution_getDuration(execution, 0, &on_hardware));
    OK(nn->Execution_getDuration(execution, 1, &in_driver));
    OK(nn->Execution_getDuration(execution, 3, &since_fences));
    ASSERT(on_hardware == UINT64_MAX && in_driver != UINT64_MAX);
    ASSERT(way == FENCED ? since_fences <= in_driver : since_fences == in_driver);
    nn->Memory_free(memory);
    nn->Execution_free(execution);
    munmap(bytes, 128);
}

static void serve(void) {
    const char* version;
    bool supported = false;
    OK(nn->Device_getVersion(device, &version));
    ASSERT(strstr(version, "simulator"));
    Model* model = model_in_pool();
    OK(nn->Model_getSupportedOperationsForDevices(model, &device, 1, &supported));
    ASSERT(supported);
    Compilation* compilation = prepare_model(model);
    for (enum Way way = BLOCKING; way <= FENCED; way++) execute(compilation, way);
    nn->Compilation_free(compilation);
}

static void named(void) {
    register_service(1000008, 106);
    serve();
}

static void android_12(void) {
    nn = hexbridge_nnapi_driver_for_android_12();
    register_service(31, 104);
    serve();
}

/* Frees the model. */
static void expect_no_compilation(Model* model, uint64_t timeout, int code) {
    Compilation* compilation;
    OK(nn->Compilation_createForDevices(model, &device, 1, &compilation));
    OK(nn->Compilation_setTimeout(compilation, timeout));
    EXPECT(code, nn->Compilation_finish(compilation));
    nn->Compilation_free(compilation);
    nn->Model_free(model);
}

/* For a process that names no runtime. */
static void absent(void) {
    register_service(1000008, 106);
    Model* model = model_in_pool();
    bool supported;
    EXPECT(UNAVAILABLE_DEVICE, nn->Model_getSupportedOperationsForDevices(model, &device, 1, &supported));
    EXPECT(UNAVAILABLE_DEVICE, nn->Device_wait(device));
    expect_no_compilation(model, 0, UNAVAILABLE_DEVICE);
}

static void hints(void) {
    Model* model = model_in_pool();
    Compilation* compilation;
    Execution* execution;
    OK(nn->Compilation_createForDevices(model, &device, 1, &compilation));
    OK(nn->Compilation_addExtensionAttribute(compilation, "com.example.hint", 1, "on", 2));
    EXPECT(UNEXPECTED_NULL, nn->Compilation_addExtensionAttribute(compilation, "a.b", 1, NULL, 2));
    OK(nn->Compilation_finish(compilation));
    EXPECT(BAD_STATE, nn->Compilation_addExtensionAttribute(compilation, "a.b", 1, NULL, 0));
    OK(nn->Execution_create(compilation, &execution));
    OK(nn->Execution_addExtensionAttribute(execution, "com.example.hint", 2, NULL, 0));
    EXPECT(UNEXPECTED_NULL, nn->Execution_addExtensionAttribute(execution, NULL, 2, NULL, 0));
    EXPECT(BAD_DATA, nn->Execution_compute(execution));
    EXPECT(BAD_STATE, nn->Execution_addExtensionAttribute(execution, "a.b", 2, NULL, 0));
    nn->Execution_free(execution);
    nn->Compilation_free(compilation);
    nn->Model_free(model);
}

/* Adds two inputs of this type. */
static Model* adder(const OperandType* type) {
    Model* model;
    OK(nn->Model_create(&model));
    for (int i = 0; i < 3; i++) OK(nn->Model_addOperand(model, type));
    OK(nn->Model_addOperand(model, SCALAR(INT32)));
    OK(nn->Model_setOperandValue(model, 3, &(int32_t){0}, 4));
    OK(nn->Model_addOperation(model, ADD, LIST(0, 1, 3), LIST(2)));
    OK(nn->Model_identifyInputsAndOutputs(model, LIST(0, 1), LIST(2)));
    OK(nn->Model_finish(model));
    return model;
}

/* Each tensor is within the limits, but not the three together. */
static void huge_model(void) {
    Model* model = adder(TENSOR(QUANT8, 1, 1, 1024, 1024, 768));
    bool supported = true;
    OK(nn->Model_getSupportedOperationsForDevices(model, &device, 1, &supported));
    ASSERT(!supported);
    expect_no_compilation(model, 0, BAD_DATA);
}

static void device_memory(void) {
    Compilation* compilation = prepare_model(adder(TENSOR(QUANT8, 1, 4)));
    MemoryDesc* descriptor;
    Memory *first, *second;
    uint8_t* bytes;
    Memory* shared = pool(4, &bytes);
    OK(nn->MemoryDesc_create(&descriptor));
    OK(nn->MemoryDesc_setDimensions(descriptor, 0, NULL));
    for (int i = 0; i < 2; i++) OK(nn->MemoryDesc_addInputRole(descriptor, compilation, i, 1));
    OK(nn->MemoryDesc_addOutputRole(descriptor, compilation, 0, 1));
    OK(nn->MemoryDesc_finish(descriptor));
    OK(nn->Memory_createFromDesc(descriptor, &first));
    OK(nn->Memory_createFromDesc(descriptor, &second));
    nn->MemoryDesc_free(descriptor);
    /* One may be both inputs, but not the output too. */
    for (int in_place = 0; in_place < 2; in_place++) {
        Execution* execution;
        Memory* output = in_place ? first : second;
        bytes[3] = 21;
        OK(nn->Memory_copy(shared, first));
        OK(nn->Execution_create(compilation, &execution));
        for (int i = 0; i < 2; i++) OK(nn->Execution_setInputFromMemory(execution, i, NULL, first, 0, 0));
        OK(nn->Execution_setOutputFromMemory(execution, 0, NULL, output, 0, 0));
        EXPECT(in_place ? BAD_DATA : NO_ERROR, nn->Execution_compute(execution));
        EXPECT(in_place ? BAD_DATA : NO_ERROR, nn->Memory_copy(output, shared));
        EXPECT(in_place ? 21 : 42, bytes[3]);
        nn->Execution_free(execution);
    }
    nn->Memory_free(first);
    nn->Memory_free(second);
    nn->Memory_free(shared);
    nn->Compilation_free(compilation);
}

/* A second output, which is a sum's sum, at each distance from the first in the same file. */
static void outputs_in_one_file(void) {
    Model* model;
    uint8_t* bytes;
    OK(nn->Model_create(&model));
    for (int i = 0; i < 3; i++) OK(nn->Model_addOperand(model, TENSOR(QUANT8, 1, 2)));
    OK(nn->Model_addOperand(model, SCALAR(INT32)));
    OK(nn->Model_setOperandValue(model, 3, &(int32_t){0}, 4));
    for (uint32_t i = 0; i < 2; i++) OK(nn->Model_addOperation(model, ADD, LIST(i, i, 3), LIST(i + 1)));
    OK(nn->Model_identifyInputsAndOutputs(model, LIST(0), LIST(1, 2)));
    OK(nn->Model_finish(model));
    Compilation* compilation = prepare_model(model);
    Memory* memory = pool(8, &bytes);
    bytes[1] = 5;
    for (int distance = 1; distance <= 2; distance++) {
        Execution* execution;
        OK(nn->Execution_create(compilation, &execution));
        OK(nn->Execution_setInputFromMemory(execution, 0, NULL, memory, 0, 2));
        OK(nn->Execution_setOutputFromMemory(execution, 0, NULL, memory, 4, 2));
        OK(nn->Execution_setOutputFromMemory(execution, 1, NULL, memory, 4 + distance, 2));
        EXPECT(distance == 1 ? BAD_DATA : NO_ERROR, nn->Execution_compute(execution));
        ASSERT(bytes[5] == (distance - 1) * 10 && bytes[7] == (distance - 1) * 20);
        nn->Execution_free(execution);
    }
    nn->Memory_free(memory);
    nn->Compilation_free(compilation);
}

static void shortened_file(void) {
    Memory* memory;
    uint8_t results[2];
    int fd = memfd_create("file", 0);
    OK(ftruncate(fd, 3 + 128));
    EXPECT(2, pwrite(fd, (uint8_t[]){2, 3}, 2, 3 + 8));
    OK(nn->Memory_createFromFd(128, PROT_READ | PROT_WRITE, fd, 3, &memory));
    Model* model = convert_model(memory);
    OK(ftruncate(fd, 0));
    Compilation* compilation = prepare_model(model);
    Execution* execution = execution_in(compilation, memory, memory);
    OK(nn->Execution_setReusable(execution, true));
    EXPECT(UNMAPPABLE, nn->Execution_compute(execution));

    /* The weights are gone from the file, but not from the model. */
    OK(ftruncate(fd, 3 + 128));
    EXPECT(4, pwrite(fd, (uint8_t[]){10, 20, 30, 40}, 4, 3));
    OK(nn->Execution_compute(execution));
    EXPECT(2, pread(fd, results, 2, 3 + 64));
    ASSERT(results[0] == 42 && results[1] == 92);
    nn->Execution_free(execution);
    nn->Compilation_free(compilation);
    nn->Memory_free(memory);
}

/* Constants are read one by one only until they add up to more than their memory. */
static void overlapping_constants(void) {
    Memory* memory;
    Model* overlapping;
    uint8_t* bytes;
    int fd = memfd_create("file", 0);
    EXPECT(16, pwrite(fd, (uint8_t[16]){[8] = 2, 3}, 16, 0));
    OK(nn->Memory_createFromFd(16, PROT_READ, fd, 0, &memory));
    OK(nn->Model_create(&overlapping));
    for (int i = 0; i < 2; i++) {
        OK(nn->Model_addOperand(overlapping, TENSOR(QUANT8, 1, 15)));
        OK(nn->Model_setOperandValueFromMemory(overlapping, i, memory, i, 15));
    }
    EXPECT(BAD_DATA, nn->Model_setOperandValueFromMemory(overlapping, 0, memory, 2, 15));
    nn->Model_free(overlapping);

    /* Any further read would now fail. */
    OK(ftruncate(fd, 0));
    Compilation* compilation = prepare_model(convert_model(memory));
    Memory* tensors = pool(128, &bytes);
    memcpy(bytes, (uint8_t[]){10, 20, 30, 40}, 4);
    Execution* execution = execution_in(compilation, tensors, tensors);
    OK(nn->Execution_compute(execution));
    ASSERT(bytes[64] == 42 && bytes[65] == 92);
    nn->Execution_free(execution);
    nn->Compilation_free(compilation);
    nn->Memory_free(tensors);
    nn->Memory_free(memory);
}

/* For a simulator whose load or prepare hangs. */
static void late_compilation(void) {
    expect_no_compilation(model_in_pool(), 300 * MILLISECOND, MISSED_DEADLINE_TRANSIENT);
}

/* With a fence or without, and with the two timeouts that such a computation has. */
static void expect_late_execution(const Event* fence, uint64_t timeout, uint64_t after_fences) {
    uint8_t* bytes;
    Event* event;
    Memory* memory = pool(128, &bytes);
    Compilation* compilation = prepare_model(model_in_pool());
    Execution* execution = execution_in(compilation, memory, memory);
    OK(nn->Execution_setTimeout(execution, timeout));
    EXPECT(MISSED_DEADLINE_TRANSIENT, nn->Execution_startComputeWithDependencies(
                                          execution, &fence, fence != NULL, after_fences, &event));
    EXPECT(0, bytes[64]);
    nn->Execution_free(execution);
    nn->Compilation_free(compilation);
    nn->Memory_free(memory);
}

/* These three are for a simulator whose execution hangs. */
static void late_execution(void) { expect_late_execution(NULL, 300 * MILLISECOND, NO_DURATION); }
static void late_after_fences(void) { expect_late_execution(NULL, 0, 300 * MILLISECOND); }
static void late_without_timeout(void) { expect_late_execution(NULL, 0, NO_DURATION); }

static void silent_fence(void) {
    int ends[2];
    Event* fence;
    OK(pipe(ends));
    OK(nn->Event_createFromSyncFenceFd(ends[0], &fence));
    expect_late_execution(fence, 20 * MILLISECOND, NO_DURATION);
    nn->Event_free(fence);
}

static Memory* memory_of(HardwareBuffer* buffer) {
    Memory* memory;
    OK(nn->Memory_createFromAHardwareBuffer(buffer, &memory));
    return memory;
}

/* These three are for a process that finds the stand-in for libnativewindow.so. */
static void hardware_buffers(void) {
    HardwareBuffer filter = {.format = FORMAT_BLOB, .usage = CPU_READS, .bytes = {[8] = 2, 3}};
    HardwareBuffer frame = {.format = FORMAT_BLOB, .usage = CPU_READS | CPU_WRITES | GPU_DATA};
    HardwareBuffer copy = {.format = FORMAT_BLOB, .usage = CPU_WRITES};
    Memory *weights = memory_of(&filter), *memory = memory_of(&frame), *copied = memory_of(&copy);
    Compilation* compilation = prepare_model(convert_model(weights));
    Execution* execution = execution_in(compilation, memory, memory);
    OK(nn->Execution_setReusable(execution, true));
    nn->Memory_free(weights);
    /* A camera writes between the computations, and each must see its frame. */
    for (int pixel = 10; pixel <= 20; pixel += 10) {
        frame.bytes[0] = pixel;
        OK(nn->Execution_compute(execution));
        EXPECT(pixel + 2, frame.bytes[64]);
    }
    OK(nn->Memory_copy(memory, copied));
    EXPECT(22, copy.bytes[64]);
    nn->Memory_free(memory);
    nn->Memory_free(copied);

    frame.bytes[0] = 30;
    frame.lock_status = -22;
    EXPECT(UNMAPPABLE, nn->Execution_compute(execution));
    EXPECT(22, frame.bytes[64]);
    frame.lock_status = 0;
    compute_fenced(execution);
    EXPECT(32, frame.bytes[64]);
    nn->Execution_free(execution);
    nn->Compilation_free(compilation);
    EXPECT(0, filter.references + frame.references + copy.references);
}

static void two_memories_of_one_buffer(void) {
    HardwareBuffer frame = {.format = FORMAT_BLOB, .usage = CPU_READS | CPU_WRITES, .bytes = {10}};
    Memory *input = memory_of(&frame), *output = memory_of(&frame);
    Compilation* compilation = prepare_model(model_in_pool());
    Execution* execution = execution_in(compilation, input, output);
    OK(nn->Execution_compute(execution));
    OK(nn->Memory_copy(input, output));
    EXPECT(12, frame.bytes[64]);
    nn->Execution_free(execution);
    nn->Compilation_free(compilation);
    nn->Memory_free(input);
    nn->Memory_free(output);
    EXPECT(0, frame.references);
}

static void wrong_hardware_buffers(void) {
    HardwareBuffer picture = {.format = FORMAT_RGBA, .usage = CPU_READS};
    HardwareBuffer hidden = {.format = FORMAT_BLOB, .usage = GPU_DATA};
    HardwareBuffer source = {.format = FORMAT_BLOB, .usage = CPU_READS};
    HardwareBuffer sink = {.format = FORMAT_BLOB, .usage = CPU_WRITES};
    Memory *refused, *read_only = memory_of(&source), *write_only = memory_of(&sink);
    Execution* execution;
    Model* model;
    EXPECT(UNMAPPABLE, nn->Memory_createFromAHardwareBuffer(&picture, &refused));
    EXPECT(UNMAPPABLE, nn->Memory_createFromAHardwareBuffer(&hidden, &refused));
    OK(nn->Model_create(&model));
    OK(nn->Model_addOperand(model, SCALAR(INT32)));
    EXPECT(BAD_DATA, nn->Model_setOperandValueFromMemory(model, 0, write_only, 0, 4));
    Compilation* compilation = prepare_model(model_in_pool());
    OK(nn->Execution_create(compilation, &execution));
    EXPECT(BAD_DATA, nn->Execution_setInputFromMemory(execution, 0, NULL, write_only, 0, 4));
    EXPECT(BAD_DATA, nn->Execution_setInputFromMemory(execution, 0, NULL, read_only, 125, 4));
    EXPECT(BAD_DATA, nn->Execution_setOutputFromMemory(execution, 0, NULL, read_only, 0, 2));
    EXPECT(BAD_DATA, nn->Memory_copy(write_only, read_only));
    nn->Execution_free(execution);
    nn->Compilation_free(compilation);
    nn->Model_free(model);
    nn->Memory_free(read_only);
    nn->Memory_free(write_only);
    EXPECT(0, picture.references + hidden.references + source.references + sink.references);
}

static void no_native_window(void) {
    Memory* memory;
    EXPECT(UNMAPPABLE, nn->Memory_createFromAHardwareBuffer(&(HardwareBuffer){0}, &memory));
}

int main(int argc, char** argv) {
    const Test tests[] = {
        TEST(named),
        TEST(android_12),
        TEST(absent),
        TEST(hints),
        TEST(huge_model),
        TEST(device_memory),
        TEST(outputs_in_one_file),
        TEST(shortened_file),
        TEST(overlapping_constants),
        TEST(late_compilation),
        TEST(late_execution),
        TEST(late_after_fences),
        TEST(late_without_timeout),
        TEST(silent_fence),
        TEST(hardware_buffers),
        TEST(two_memories_of_one_buffer),
        TEST(wrong_hardware_buffers),
        TEST(no_native_window),
    };
    Device* only;
    nn = ANeuralNetworks_getSLDriverImpl();
    OK(nn->_getDevice(0, &only));
    device = only;
    return run_named(tests, sizeof tests / sizeof *tests, argc, argv);
}
