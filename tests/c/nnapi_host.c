/* NNAPI's exported functions: state rules, bad input and every way to compute.
 * The argument names the test to run. */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nnapi.h"

#define DECLARE(result, name, ...) result ANeuralNetworks##name(__VA_ARGS__);
NNAPI_FUNCTIONS(DECLARE)
DECLARE(int, Compilation_create, Model*, Compilation**)
DECLARE(int, Execution_startCompute, Execution*, Event**)
DECLARE(int, Compilation_addExtensionAttribute, Compilation*, const char*, uint16_t, const void*, size_t)
#define NN(name) ANeuralNetworks##name

enum { HEXAGON, CPU, ANY };

static const Device* device(int index) {
    Device* found;
    OK(NN(_getDevice)(index, &found));
    return found;
}

/* Operands 0 and 1 of this type, and 2, an activation of none. */
static Model* draft(const OperandType* type) {
    Model* model;
    OK(NN(Model_create)(&model));
    OK(NN(Model_addOperand)(model, type));
    OK(NN(Model_addOperand)(model, type));
    OK(NN(Model_addOperand)(model, SCALAR(INT32)));
    OK(NN(Model_setOperandValue)(model, 2, &(int32_t){0}, 4));
    return model;
}

/* Adds its input to itself. A size of 0 is open. */
static Model* doubler(uint32_t size) {
    Model* model = draft(TENSOR(TENSOR_FLOAT32, 0, size));
    OK(NN(Model_addOperation)(model, ADD, LIST(0, 0, 2), LIST(1)));
    OK(NN(Model_identifyInputsAndOutputs)(model, LIST(0), LIST(1)));
    OK(NN(Model_finish)(model));
    return model;
}

/* Doubles four floats, then reshapes or gathers them by a second input of two int32. */
static Model* with_integers(int32_t operation) {
    Model* model = draft(TENSOR(TENSOR_FLOAT32, 0, 4));
    OK(NN(Model_addOperand)(model, TENSOR(TENSOR_INT32, 0, 2)));
    OK(NN(Model_addOperand)(model, &(OperandType){TENSOR_FLOAT32, 0, NULL, 0, 0}));
    OK(NN(Model_addOperation)(model, ADD, LIST(0, 0, 2), LIST(1)));
    if (operation == RESHAPE) {
        OK(NN(Model_addOperation)(model, RESHAPE, LIST(1, 3), LIST(4)));
    } else {
        OK(NN(Model_addOperation)(model, GATHER, LIST(1, 2, 3), LIST(4)));
    }
    OK(NN(Model_identifyInputsAndOutputs)(model, LIST(0, 3), LIST(4)));
    OK(NN(Model_finish)(model));
    return model;
}

static Compilation* open_compilation(Model* model, int where) {
    Compilation* compilation;
    if (where == ANY) {
        OK(NN(Compilation_create)(model, &compilation));
    } else {
        OK(NN(Compilation_createForDevices)(model, (const Device*[]){device(where)}, 1, &compilation));
    }
    return compilation;
}

/* Frees the model, which a compilation outlives. */
static Compilation* compile(Model* model, int where) {
    Compilation* compilation = open_compilation(model, where);
    NN(Model_free)(model);
    OK(NN(Compilation_finish)(compilation));
    return compilation;
}

static Execution* execution_of(Compilation* compilation) {
    Execution* execution;
    OK(NN(Execution_create)(compilation, &execution));
    return execution;
}

static Execution* ready(Compilation* compilation, const float input[2], float output[2]) {
    Execution* execution = execution_of(compilation);
    OK(NN(Execution_setInput)(execution, 0, NULL, input, 8));
    OK(NN(Execution_setOutput)(execution, 0, NULL, output, 8));
    return execution;
}

static void null_pointers(void) {
    Model* model = doubler(2);
    Compilation* compilation = open_compilation(model, CPU);
    OK(NN(Compilation_finish)(compilation));
    Execution* execution = execution_of(compilation);
    bool flag;
    Event* event = (Event*)&flag;
    EXPECT(UNEXPECTED_NULL, NN(_getDeviceCount)(NULL));
    EXPECT(UNEXPECTED_NULL, NN(Device_getName)(device(CPU), NULL));
    EXPECT(UNEXPECTED_NULL, NN(Device_wait)(NULL));
    EXPECT(UNEXPECTED_NULL, NN(Model_create)(NULL));
    EXPECT(UNEXPECTED_NULL, NN(Model_addOperand)(model, NULL));
    EXPECT(UNEXPECTED_NULL, NN(Model_setOperandValue)(model, 0, NULL, 4));
    EXPECT(UNEXPECTED_NULL, NN(Model_addOperation)(model, ADD, 3, NULL, LIST(1)));
    EXPECT(UNEXPECTED_NULL, NN(Model_finish)(NULL));
    EXPECT(UNEXPECTED_NULL,
           NN(Model_getSupportedOperationsForDevices)(model, (const Device*[]){NULL}, 1, &flag));
    EXPECT(UNEXPECTED_NULL, NN(Compilation_create)(model, NULL));
    EXPECT(UNEXPECTED_NULL, NN(Execution_setInput)(execution, 0, NULL, NULL, 8));
    EXPECT(UNEXPECTED_NULL, NN(Execution_setOutputFromMemory)(execution, 0, NULL, NULL, 0, 8));
    EXPECT(UNEXPECTED_NULL, NN(Execution_getOutputOperandDimensions)(execution, 0, NULL));
    EXPECT(UNEXPECTED_NULL, NN(Execution_burstCompute)(execution, NULL));
    EXPECT(UNEXPECTED_NULL, NN(Execution_startCompute)(NULL, &event));
    ASSERT(event == NULL);
    EXPECT(UNEXPECTED_NULL, NN(Event_wait)(NULL));
    NN(Event_free)(NULL);
    NN(Memory_free)(NULL);
    NN(Execution_free)(execution);
    NN(Compilation_free)(compilation);
    NN(Model_free)(model);
}

static void model_rules(void) {
    Model *model = draft(TENSOR(TENSOR_FLOAT32, 0, 2)), *other = doubler(2);
    Compilation* compilation;
    float data[3] = {0};
    EXPECT(BAD_DATA, NN(Model_addOperand)(model, SCALAR(16)));
    EXPECT(BAD_DATA, NN(Model_addOperand)(model, &(OperandType){TENSOR_FLOAT32, 2, NULL, 0, 0}));
    EXPECT(BAD_DATA, NN(Model_setOperandValue)(model, -1, data, 8));
    EXPECT(BAD_DATA, NN(Model_setOperandValue)(model, 0, data, 12));
    EXPECT(BAD_DATA, NN(Model_setOperandValue)(model, 0, data, SIZE_MAX));
    EXPECT(BAD_DATA,
           NN(Model_setOperandSymmPerChannelQuantParams)(model, 0, &(ChannelScales){0, 2, data}));
    EXPECT(BAD_DATA, NN(Model_addOperation)(model, ADD, LIST(0, 0), LIST(1)));
    EXPECT(BAD_STATE, NN(Model_setOperandValueFromModel)(model, 0, model));
    EXPECT(BAD_STATE, NN(Compilation_create)(model, &compilation));
    ASSERT(compilation == NULL);

    /* None of those calls has left a trace. */
    OK(NN(Model_addOperation)(model, ADD, LIST(0, 0, 2), LIST(1)));
    OK(NN(Model_identifyInputsAndOutputs)(model, LIST(0), LIST(1)));
    OK(NN(Model_finish)(model));
    EXPECT(BAD_STATE, NN(Model_finish)(model));
    EXPECT(BAD_STATE, NN(Model_addOperand)(model, SCALAR(INT32)));
    EXPECT(BAD_STATE, NN(Model_setOperandValueFromModel)(model, 0, other));
    EXPECT(BAD_STATE, NN(Model_relaxComputationFloat32toFloat16)(model, true));
    NN(Model_free)(model);
    NN(Model_free)(other);

    model = draft(TENSOR(TENSOR_FLOAT32, 0, 2));
    EXPECT(BAD_DATA, NN(Model_finish)(model));
    EXPECT(BAD_STATE, NN(Model_addOperand)(model, SCALAR(INT32)));
    EXPECT(BAD_STATE, NN(Compilation_create)(model, &compilation));
    NN(Model_free)(model);
}

static void compilation_rules(void) {
    Model* model = doubler(2);
    Compilation* compilation;
    Execution* execution;
    uint32_t bytes;
    const Device* twice[] = {device(CPU), device(CPU)};
    EXPECT(BAD_DATA, NN(Compilation_createForDevices)(model, twice, 2, &compilation));
    EXPECT(BAD_DATA, NN(Compilation_createForDevices)(model, twice, 0, &compilation));
    compilation = open_compilation(model, ANY);
    EXPECT(BAD_DATA, NN(Compilation_setPreference)(compilation, 3));
    EXPECT(BAD_DATA, NN(Compilation_setPriority)(compilation, 0));
    EXPECT(BAD_DATA, NN(Compilation_setTimeout)(compilation, 1));
    EXPECT(BAD_STATE, NN(Execution_create)(compilation, &execution));
    EXPECT(BAD_STATE, NN(Compilation_getPreferredMemoryAlignmentForInput)(compilation, 0, &bytes));
    EXPECT(BAD_DATA, NN(Compilation_addExtensionAttribute)(compilation, "com.example", 0, NULL, 0));
    OK(NN(Compilation_setPreference)(compilation, 0));
    OK(NN(Compilation_finish)(compilation));
    EXPECT(BAD_STATE, NN(Compilation_finish)(compilation));
    EXPECT(BAD_STATE, NN(Compilation_setPreference)(compilation, 0));
    EXPECT(BAD_DATA, NN(Compilation_getPreferredMemoryPaddingForOutput)(compilation, 1, &bytes));
    OK(NN(Compilation_getPreferredMemoryAlignmentForInput)(compilation, 0, &bytes));
    EXPECT(64, bytes);
    NN(Compilation_free)(compilation);
    NN(Model_free)(model);
}

/* `expected` has a letter for each operation: y if the device supports it. */
static void expect_support(Model* model, int where, const char* expected) {
    bool flags[4];
    Execution* execution;
    OK(NN(Model_getSupportedOperationsForDevices)(model, (const Device*[]){device(where)}, 1, flags));
    for (size_t i = 0; expected[i]; i++) EXPECT(expected[i] == 'y', flags[i]);
    Compilation* compilation = open_compilation(model, where);
    EXPECT(strchr(expected, 'n') ? BAD_DATA : NO_ERROR, NN(Compilation_finish)(compilation));
    EXPECT(strchr(expected, 'n') ? BAD_STATE : NO_ERROR, NN(Execution_create)(compilation, &execution));
    NN(Execution_free)(execution);
    NN(Compilation_free)(compilation);
}

static void support(void) {
    /* Added against the order in which they run: ADD of SIN of IF. */
    Model *branch = doubler(2), *model = draft(TENSOR(TENSOR_FLOAT32, 0, 2));
    OK(NN(Model_addOperand)(model, TENSOR(TENSOR_FLOAT32, 0, 2)));
    OK(NN(Model_addOperand)(model, TENSOR(TENSOR_FLOAT32, 0, 2)));
    OK(NN(Model_addOperand)(model, SCALAR(MODEL)));
    OK(NN(Model_setOperandValueFromModel)(model, 5, branch));
    OK(NN(Model_addOperand)(model, TENSOR(TENSOR_BOOL8, 0, 1)));
    OK(NN(Model_addOperation)(model, ADD, LIST(4, 4, 2), LIST(1)));
    OK(NN(Model_addOperation)(model, SIN, LIST(3), LIST(4)));
    OK(NN(Model_addOperation)(model, IF, LIST(6, 5, 5, 0), LIST(3)));
    OK(NN(Model_identifyInputsAndOutputs)(model, LIST(0, 6), LIST(1)));
    OK(NN(Model_finish)(model));
    Model *open = doubler(0), *parameter = with_integers(RESHAPE);
    struct {
        Model* model;
        const char *hexagon, *cpu;
    } cases[] = {{model, "yny", "yyy"}, {branch, "y", "y"}, {open, "n", "y"}, {parameter, "yn", "yy"}};
    for (int i = 0; i < 4; i++) {
        expect_support(cases[i].model, HEXAGON, cases[i].hexagon);
        expect_support(cases[i].model, CPU, cases[i].cpu);
        NN(Model_free)(cases[i].model);
    }
}

/* Applies `step` to its one input while that is below 100. An ADD doubles it. */
static Model* loop_of(int step) {
    const OperandType* number = TENSOR(TENSOR_FLOAT32, 0, 1);
    Model *condition = draft(number), *body = draft(number), *model = draft(number);
    OK(NN(Model_setOperandValue)(condition, 1, &(float){100}, 4));
    OK(NN(Model_addOperand)(condition, TENSOR(TENSOR_BOOL8, 0, 1)));
    OK(NN(Model_addOperation)(condition, LESS, LIST(0, 1), LIST(3)));
    OK(NN(Model_identifyInputsAndOutputs)(condition, LIST(0), LIST(3)));
    OK(step == ADD ? NN(Model_addOperation)(body, ADD, LIST(0, 0, 2), LIST(1))
                   : NN(Model_addOperation)(body, step, LIST(0), LIST(1)));
    OK(NN(Model_identifyInputsAndOutputs)(body, LIST(0), LIST(1)));
    Model* referenced[] = {condition, body};
    for (int i = 0; i < 2; i++) {
        OK(NN(Model_finish)(referenced[i]));
        OK(NN(Model_addOperand)(model, SCALAR(MODEL)));
        OK(NN(Model_setOperandValueFromModel)(model, 3 + i, referenced[i]));
        NN(Model_free)(referenced[i]);
    }
    OK(NN(Model_addOperation)(model, WHILE, LIST(3, 4, 0), LIST(1)));
    OK(NN(Model_identifyInputsAndOutputs)(model, LIST(0), LIST(1)));
    OK(NN(Model_finish)(model));
    return model;
}

static void loops(void) {
    Model* sines = loop_of(SIN);
    expect_support(sines, HEXAGON, "n");
    expect_support(sines, CPU, "y");
    NN(Model_free)(sines);
    for (int where = HEXAGON; where <= ANY; where++) {
        Compilation* compilation = compile(loop_of(ADD), where);
        Execution *ends = execution_of(compilation), *endless = execution_of(compilation);
        float output = 0, three = 3, zero = 0;
        OK(NN(Execution_setInput)(endless, 0, NULL, &zero, 4));
        OK(NN(Execution_setOutput)(endless, 0, NULL, &output, 4));
        OK(NN(Execution_setLoopTimeout)(endless, 1));
        EXPECT(MISSED_DEADLINE_TRANSIENT, NN(Execution_compute)(endless));
        OK(NN(Execution_setInput)(ends, 0, NULL, &three, 4));
        OK(NN(Execution_setOutput)(ends, 0, NULL, &output, 4));
        OK(NN(Execution_compute)(ends));
        EXPECT(192, output);
        NN(Execution_free)(ends);
        NN(Execution_free)(endless);
        NN(Compilation_free)(compilation);
    }
}

static void execution_rules(void) {
    Compilation* compilation = compile(doubler(2), ANY);
    Execution* execution = execution_of(compilation);
    float input[3] = {1, 2}, output[3] = {0, 0, 9};
    uint32_t rank;
    EXPECT(BAD_DATA, NN(Execution_setInput)(execution, 1, NULL, input, 8));
    EXPECT(BAD_DATA, NN(Execution_setInput)(execution, -1, NULL, input, 8));
    EXPECT(BAD_DATA, NN(Execution_setInput)(execution, 0, NULL, input, 4));
    EXPECT(BAD_DATA, NN(Execution_setInput)(execution, 0, NULL, input, 12));
    EXPECT(BAD_DATA, NN(Execution_setInput)(execution, 0, TENSOR(TENSOR_FLOAT32, 0, 3), input, 12));
    EXPECT(BAD_DATA, NN(Execution_setInput)(execution, 0, TENSOR(TENSOR_INT32, 0, 2), input, 8));
    EXPECT(BAD_DATA, NN(Execution_setOutput)(execution, 0, NULL, output, 4));
    EXPECT(BAD_DATA, NN(Execution_setMeasureTiming)(execution, true));
    EXPECT(BAD_DATA, NN(Execution_setTimeout)(execution, 1));
    EXPECT(BAD_STATE, NN(Execution_getOutputOperandRank)(execution, 0, &rank));
    OK(NN(Execution_enableInputAndOutputPadding)(execution, true));
    OK(NN(Execution_setInput)(execution, 0, NULL, input, 12));
    EXPECT(BAD_STATE, NN(Execution_setInput)(execution, 0, NULL, input, 8));
    EXPECT(BAD_STATE, NN(Execution_enableInputAndOutputPadding)(execution, false));
    OK(NN(Execution_setOutput)(execution, 0, NULL, output, 12));
    OK(NN(Execution_compute)(execution));
    ASSERT(output[0] == 2 && output[1] == 4 && output[2] == 9);
    EXPECT(BAD_STATE, NN(Execution_compute)(execution));
    EXPECT(BAD_STATE, NN(Execution_setReusable)(execution, true));
    EXPECT(BAD_DATA, NN(Execution_getOutputOperandRank)(execution, 1, &rank));
    NN(Execution_free)(execution);

    execution = execution_of(compilation);
    EXPECT(BAD_DATA, NN(Execution_compute)(execution));
    EXPECT(BAD_STATE, NN(Execution_getOutputOperandRank)(execution, 0, &rank));
    NN(Execution_free)(execution);
    NN(Compilation_free)(compilation);
}

static void ways_to_compute(void) {
    for (int where = HEXAGON; where <= CPU; where++) {
        Compilation *compilation = compile(doubler(2), where), *other = compile(doubler(2), where);
        /* The output is the next input, in the same buffer. */
        float state[2] = {1, 3};
        Execution* execution = ready(compilation, state, state);
        Burst *burst, *foreign;
        Event *event, *fenced;
        uint64_t on_hardware, in_driver;
        OK(NN(Burst_create)(compilation, &burst));
        OK(NN(Burst_create)(other, &foreign));
        OK(NN(Execution_setReusable)(execution, true));
        OK(NN(Execution_setMeasureTiming)(execution, true));
        EXPECT(BAD_STATE, NN(Execution_getDuration)(execution, 1, &in_driver));
        OK(NN(Execution_compute)(execution));
        EXPECT(BAD_DATA, NN(Execution_burstCompute)(execution, foreign));
        OK(NN(Execution_burstCompute)(execution, burst));
        OK(NN(Execution_startCompute)(execution, &event));
        OK(NN(Execution_startComputeWithDependencies)(execution, (const Event*[]){event}, 1, 0, &fenced));
        OK(NN(Event_wait)(fenced));
        OK(NN(Event_wait)(event));
        ASSERT(state[0] == 16 && state[1] == 48);
        EXPECT(BAD_DATA, NN(Execution_getDuration)(execution, 4, &in_driver));
        OK(NN(Execution_getDuration)(execution, 0, &on_hardware));
        OK(NN(Execution_getDuration)(execution, 1, &in_driver));
        ASSERT(in_driver != UINT64_MAX);
        ASSERT(where == CPU ? on_hardware <= in_driver : on_hardware == UINT64_MAX);
        NN(Event_free)(event);
        NN(Event_free)(fenced);

        /* Freeing an event waits for it, whatever has been freed before. */
        OK(NN(Execution_startCompute)(execution, &event));
        NN(Execution_free)(execution);
        NN(Burst_free)(burst);
        NN(Burst_free)(foreign);
        NN(Compilation_free)(compilation);
        NN(Compilation_free)(other);
        NN(Event_free)(event);
        ASSERT(state[0] == 32);
    }
}

static void* double_often(void* compilation) {
    for (int i = 0; i < 50; i++) {
        float input[2] = {i, (uint16_t)(uintptr_t)&i}, output[2];
        Execution* execution = ready(compilation, input, output);
        OK(NN(Execution_compute)(execution));
        ASSERT(output[0] == 2 * input[0] && output[1] == 2 * input[1]);
        NN(Execution_free)(execution);
    }
    return NULL;
}

static void threads(void) {
    Compilation* compilation = compile(doubler(2), HEXAGON);
    pthread_t workers[4];
    for (int i = 0; i < 4; i++) OK(pthread_create(&workers[i], NULL, double_often, compilation));
    for (int i = 0; i < 4; i++) OK(pthread_join(workers[i], NULL));
    NN(Compilation_free)(compilation);
}

static void open_sizes(void) {
    Compilation* compilation = compile(doubler(0), ANY);
    /* More sizes than a compilation keeps, and then the first again. */
    for (uint32_t round = 0; round < 8; round++) {
        uint32_t size = round % 7 + 1, found = 0;
        float input[7] = {1, 2, 3, 4, 5, 6, 7}, output[6] = {0};
        int expected = size <= 6 ? NO_ERROR : OUTPUT_INSUFFICIENT_SIZE;
        Execution* execution = execution_of(compilation);
        EXPECT(BAD_DATA, NN(Execution_setInput)(execution, 0, NULL, input, 4 * size));
        OK(NN(Execution_setInput)(execution, 0, TENSOR(TENSOR_FLOAT32, 0, size), input, 4 * size));
        OK(NN(Execution_setOutput)(execution, 0, NULL, output, sizeof output));
        EXPECT(expected, NN(Execution_compute)(execution));
        EXPECT(expected, NN(Execution_getOutputOperandDimensions)(execution, 0, &found));
        EXPECT(size, found);
        for (uint32_t i = 0; i < 6; i++) ASSERT(output[i] == (i < size && !expected ? 2 * input[i] : 0));
        NN(Execution_free)(execution);
    }
    NN(Compilation_free)(compilation);
}

static void run_time_integers(void) {
    Compilation *reshape = compile(with_integers(RESHAPE), ANY);
    Compilation *gather = compile(with_integers(GATHER), ANY);
    struct {
        Compilation* compilation;
        int32_t integers[2];
        int code;
        uint32_t rows;
        float first;
    } cases[] = {
        {reshape, {1, 4}, NO_ERROR, 1, 2}, {reshape, {-1, 1}, NO_ERROR, 4, 2},
        {reshape, {3, 3}, OP_FAILED, 0, 0}, {gather, {3, 0}, NO_ERROR, 2, 8},
        {gather, {0, 4}, OP_FAILED, 0, 0},
    };
    for (int i = 0; i < 5; i++) {
        float input[4] = {1, 2, 3, 4}, output[4] = {0};
        uint32_t shape[2] = {0};
        Execution* execution = execution_of(cases[i].compilation);
        OK(NN(Execution_setInput)(execution, 0, NULL, input, sizeof input));
        OK(NN(Execution_setInput)(execution, 1, NULL, cases[i].integers, 8));
        OK(NN(Execution_setOutput)(execution, 0, NULL, output, sizeof output));
        EXPECT(cases[i].code, NN(Execution_compute)(execution));
        EXPECT(cases[i].code ? BAD_STATE : NO_ERROR,
               NN(Execution_getOutputOperandDimensions)(execution, 0, shape));
        EXPECT(cases[i].rows, shape[0]);
        ASSERT(output[0] == cases[i].first);
        NN(Execution_free)(execution);
    }
    NN(Compilation_free)(reshape);
    NN(Compilation_free)(gather);
}

static void overlapping_outputs(void) {
    Model* model = draft(TENSOR(TENSOR_FLOAT32, 0, 2));
    OK(NN(Model_addOperand)(model, TENSOR(TENSOR_FLOAT32, 0, 2)));
    OK(NN(Model_addOperation)(model, ADD, LIST(0, 0, 2), LIST(1)));
    OK(NN(Model_addOperation)(model, ADD, LIST(1, 1, 2), LIST(3)));
    OK(NN(Model_identifyInputsAndOutputs)(model, LIST(0), LIST(1, 3)));
    OK(NN(Model_finish)(model));
    Compilation* compilation = compile(model, CPU);
    /* The second output overlaps the first, follows it, or is not wanted. */
    for (int gap = 1; gap <= 3; gap++) {
        float input[2] = {1, 2}, output[4] = {0};
        Execution* execution = ready(compilation, input, output);
        OK(NN(Execution_setOutput)(execution, 1, NULL, gap < 3 ? output + gap : NULL, gap < 3 ? 8 : 0));
        EXPECT(gap == 1 ? BAD_DATA : NO_ERROR, NN(Execution_compute)(execution));
        ASSERT(output[0] == (gap == 1 ? 0 : 2) && output[3] == (gap == 2 ? 8 : 0));
        NN(Execution_free)(execution);
    }
    NN(Compilation_free)(compilation);
}

static void file_memory(void) {
    /* At an odd offset, so that neither the mapping nor the floats are aligned. */
    int fd = memfd_create("tensors", 0);
    float values[4] = {5, 6};
    Memory *memory, *read_only;
    EXPECT(16, pwrite(fd, values, 16, 3));
    EXPECT(BAD_DATA, NN(Memory_createFromFd)(0, PROT_READ, fd, 0, &memory));
    EXPECT(BAD_DATA, NN(Memory_createFromFd)(16, PROT_READ, -1, 0, &memory));
    EXPECT(BAD_DATA, NN(Memory_createFromFd)(16, PROT_READ, fd, 4, &memory));
    EXPECT(BAD_DATA, NN(Memory_createFromFd)(16, PROT_READ, fd, SIZE_MAX, &memory));
    OK(NN(Memory_createFromFd)(16, PROT_READ | PROT_WRITE, fd, 3, &memory));
    OK(NN(Memory_createFromFd)(16, PROT_READ, fd, 3, &read_only));
    Compilation* compilation = compile(doubler(2), ANY);
    Execution* execution = execution_of(compilation);
    EXPECT(BAD_DATA, NN(Execution_setInputFromMemory)(execution, 0, NULL, memory, 12, 8));
    EXPECT(BAD_DATA, NN(Execution_setInputFromMemory)(execution, 0, NULL, memory, SIZE_MAX, 8));
    EXPECT(BAD_DATA, NN(Execution_setInputFromMemory)(execution, 0, NULL, memory, 0, 0));
    EXPECT(BAD_DATA, NN(Execution_setOutputFromMemory)(execution, 0, NULL, read_only, 8, 8));
    EXPECT(BAD_DATA, NN(Memory_copy)(memory, read_only));
    OK(NN(Execution_setInputFromMemory)(execution, 0, NULL, read_only, 0, 8));
    OK(NN(Execution_setOutputFromMemory)(execution, 0, NULL, memory, 8, 8));
    NN(Memory_free)(memory);
    NN(Memory_free)(read_only);
    OK(NN(Execution_compute)(execution));
    EXPECT(16, pread(fd, values, 16, 3));
    ASSERT(values[2] == 10 && values[3] == 12);
    NN(Execution_free)(execution);
    NN(Compilation_free)(compilation);
    close(fd);
}

static void described_memory(void) {
    Compilation *first = compile(doubler(2), ANY), *second = compile(doubler(0), ANY);
    MemoryDesc* descriptor;
    Memory *memory, *copy;
    OK(NN(MemoryDesc_create)(&descriptor));
    EXPECT(BAD_DATA, NN(MemoryDesc_finish)(descriptor));
    EXPECT(BAD_DATA, NN(MemoryDesc_addOutputRole)(descriptor, first, 0, 0));
    OK(NN(MemoryDesc_addOutputRole)(descriptor, first, 0, 1));
    EXPECT(BAD_DATA, NN(MemoryDesc_addOutputRole)(descriptor, first, 0, 1));
    OK(NN(MemoryDesc_addInputRole)(descriptor, second, 0, 1));
    EXPECT(BAD_DATA, NN(MemoryDesc_setDimensions)(descriptor, LIST(3)));
    EXPECT(BAD_STATE, NN(Memory_createFromDesc)(descriptor, &memory));
    OK(NN(MemoryDesc_finish)(descriptor));
    OK(NN(Memory_createFromDesc)(descriptor, &memory));
    OK(NN(Memory_createFromDesc)(descriptor, &copy));
    NN(MemoryDesc_free)(descriptor);

    float input[2] = {1, 2}, output[2] = {0};
    Execution *writer = execution_of(first), *reader = execution_of(second);
    EXPECT(BAD_DATA, NN(Execution_setInputFromMemory)(writer, 0, NULL, memory, 0, 0));
    EXPECT(BAD_DATA, NN(Execution_setOutputFromMemory)(writer, 0, NULL, memory, 0, 8));
    OK(NN(Execution_setInput)(writer, 0, NULL, input, 8));
    OK(NN(Execution_setOutputFromMemory)(writer, 0, NULL, memory, 0, 0));
    OK(NN(Execution_setInputFromMemory)(reader, 0, NULL, copy, 0, 0));
    OK(NN(Execution_setOutput)(reader, 0, NULL, output, 8));
    OK(NN(Execution_setReusable)(reader, true));
    EXPECT(OP_FAILED, NN(Execution_compute)(reader));
    EXPECT(BAD_DATA, NN(Memory_copy)(memory, copy));
    OK(NN(Execution_compute)(writer));
    OK(NN(Memory_copy)(memory, copy));
    OK(NN(Execution_compute)(reader));
    ASSERT(output[0] == 4 && output[1] == 8);
    NN(Execution_free)(writer);
    NN(Execution_free)(reader);
    NN(Memory_free)(memory);
    NN(Memory_free)(copy);
    NN(Compilation_free)(first);
    NN(Compilation_free)(second);
}

/* Each tensor is within the limits, but not the three together. */
static void huge_model(void) {
    const OperandType* type = TENSOR(TENSOR_FLOAT32, 0, 192, 1024, 1024);
    Model* model = draft(type);
    OK(NN(Model_addOperand)(model, type));
    OK(NN(Model_addOperation)(model, ADD, LIST(0, 1, 2), LIST(3)));
    OK(NN(Model_identifyInputsAndOutputs)(model, LIST(0, 1), LIST(3)));
    OK(NN(Model_finish)(model));
    Compilation* compilation = open_compilation(model, ANY);
    EXPECT(RESOURCE_EXHAUSTED_PERSISTENT, NN(Compilation_finish)(compilation));
    NN(Compilation_free)(compilation);
    NN(Model_free)(model);
}

/* For a process whose HEXBRIDGE_RUNTIME names nothing that loads. */
static void missing_runtime(void) {
    Model* model = doubler(2);
    for (int where = HEXAGON; where <= ANY; where++) {
        Compilation* compilation = open_compilation(model, where);
        EXPECT(where == CPU ? NO_ERROR : UNAVAILABLE_DEVICE, NN(Compilation_finish)(compilation));
        NN(Compilation_free)(compilation);
    }
    NN(Model_free)(model);
}

static void compute_once(int where, int code) {
    const float input[2] = {1, 2};
    float output[2] = {0, 0};
    Compilation* compilation = compile(doubler(2), where);
    Execution* execution = ready(compilation, input, output);
    EXPECT(code, NN(Execution_compute)(execution));
    ASSERT(output[1] == (code == NO_ERROR ? 4 : 0));
    NN(Execution_free)(execution);
    NN(Compilation_free)(compilation);
}

/* These two are for a process with options in its environment. */
static void computes_on_both(void) { compute_once(ANY, NO_ERROR); }
static void misses_its_deadline(void) { compute_once(HEXAGON, MISSED_DEADLINE_TRANSIENT); }

int main(int argc, char** argv) {
    const Test tests[] = {
        TEST(null_pointers),     TEST(model_rules),         TEST(compilation_rules), TEST(support),
        TEST(execution_rules),   TEST(ways_to_compute),     TEST(threads),           TEST(open_sizes),
        TEST(run_time_integers), TEST(overlapping_outputs), TEST(file_memory),
        TEST(described_memory),  TEST(missing_runtime),     TEST(computes_on_both),
        TEST(misses_its_deadline), TEST(huge_model), TEST(loops),
    };
    return run_named(tests, sizeof tests / sizeof *tests, argc, argv);
}
