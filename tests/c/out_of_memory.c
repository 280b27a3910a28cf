/* The C API and NNAPI under a limit on the address space, which rises until each call succeeds.
 * The argument is a model whose 2048 outputs are each the mean of as many int8 inputs. */
#define _GNU_SOURCE
#include <hexbridge.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "nnapi.h"

#define DECLARE(result, name, ...) result ANeuralNetworks##name(__VA_ARGS__);
NNAPI_FUNCTIONS(DECLARE)
#define NN(name) ANeuralNetworks##name

enum { SIZE = 2048, STEP = 768 << 10, NNAPI_OUT_OF_MEMORY = 1, FULLY_CONNECTED = 9 };

static uint8_t large[8 << 20], input[SIZE], output[SIZE];
static int refusals;

static rlim_t address_space(void) {
    unsigned long pages;
    FILE* file = fopen("/proc/self/statm", "r");
    EXPECT(1, fscanf(file, "%lu", &pages));
    fclose(file);
    return pages * getpagesize();
}

#define UNTIL_OK(refusal, call)                                              \
    do {                                                                     \
        rlim_t limit = address_space();                                      \
        for (refusals = 0;; refusals++) {                                    \
            OK(setrlimit(RLIMIT_AS, &(struct rlimit){limit += STEP, RLIM_INFINITY})); \
            int status = call;                                               \
            OK(setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY})); \
            if (status == 0) break;                                          \
            EXPECT(refusal, status);                                         \
            ASSERT(refusals < 1000);                                         \
        }                                                                    \
    } while (0)
#define SWEEP(call) UNTIL_OK(HEXBRIDGE_ERROR_MEMORY, call)
#define SWEEP_NNAPI(call) UNTIL_OK(NNAPI_OUT_OF_MEMORY, call)

static void expect_means(void) {
    for (int i = 0; i < SIZE; i++) EXPECT(input[0], output[i]);
    memset(output, 0, sizeof output);
}

static void c_api(const char* path) {
    FILE* file = fopen(path, "rb");
    size_t size = fread(large, 1, sizeof large, file);
    fclose(file);
    hexbridge_model* models[3];
    SWEEP(hexbridge_model_open(path, &models[0]));
    ASSERT(refusals > 0 && strstr(hexbridge_last_error(), "out of memory"));
    SWEEP(hexbridge_model_map(path, &models[1]));
    ASSERT(refusals > 0);
    SWEEP(hexbridge_model_from_bytes(large, size, &models[2]));
    ASSERT(refusals > 0);
    const char* devices[] = {"cpu", "hexagon", "auto"};
    for (int i = 0; i < 3; i++) {
        hexbridge_named_option device = {"device", devices[i]};
        hexbridge_options options = {.size = sizeof options, .named = &device, .named_count = 1};
        hexbridge_input in = {input, sizeof input};
        hexbridge_output out = {output, sizeof output};
        hexbridge_plan* plan;
        hexbridge_session* session;
        SWEEP(hexbridge_plan_create(models[i], &options, &plan));
        SWEEP(hexbridge_session_create(plan, &session));
        ASSERT(refusals > 0);
        SWEEP(hexbridge_session_run(session, &in, 1, &out, 1));
        /* Only the simulator has anything left to allocate. */
        EXPECT(hexbridge_plan_is_simulated(plan), refusals > 0);
        expect_means();
        hexbridge_session_free(session);
        hexbridge_plan_free(plan);
        hexbridge_model_free(models[i]);
    }
}

/* A compilation that has failed to finish cannot be tried again, and nor can an execution. */
static int compile(Model* model, const Device* device, Compilation** compilation) {
    OK(NN(Compilation_createForDevices)(model, &device, 1, compilation));
    int status = NN(Compilation_finish)(*compilation);
    if (status) NN(Compilation_free)(*compilation);
    return status;
}

static int compute(Compilation* compilation) {
    Execution* execution;
    OK(NN(Execution_create)(compilation, &execution));
    OK(NN(Execution_setInput)(execution, 0, NULL, input, sizeof input));
    OK(NN(Execution_setOutput)(execution, 0, NULL, output, sizeof output));
    int status = NN(Execution_compute)(execution);
    NN(Execution_free)(execution);
    return status;
}

static void nnapi(void) {
    Model* model;
    OK(NN(Model_create)(&model));
    OK(NN(Model_addOperand)(model, TENSOR(QUANT8, 1, 1, SIZE)));
    OK(NN(Model_addOperand)(model, TENSOR(QUANT8, 1.0f / SIZE, SIZE, SIZE)));
    OK(NN(Model_addOperand)(model, TENSOR(TENSOR_INT32, 1.0f / SIZE, SIZE)));
    OK(NN(Model_addOperand)(model, SCALAR(INT32)));
    OK(NN(Model_addOperand)(model, TENSOR(QUANT8, 1, 1, SIZE)));
    static const int32_t zeros[SIZE];
    memset(large, 1, sizeof large);
    SWEEP_NNAPI(NN(Model_setOperandValue)(model, 1, large, SIZE * SIZE));
    ASSERT(refusals > 0);
    OK(NN(Model_setOperandValue)(model, 2, zeros, sizeof zeros));
    OK(NN(Model_setOperandValue)(model, 3, zeros, sizeof *zeros));
    OK(NN(Model_addOperation)(model, FULLY_CONNECTED, LIST(0, 1, 2, 3), LIST(4)));
    OK(NN(Model_identifyInputsAndOutputs)(model, LIST(0), LIST(4)));
    SWEEP_NNAPI(NN(Model_finish)(model));
    for (int index = 0; index < 2; index++) {
        Device* device;
        Compilation* compilation;
        OK(NN(_getDevice)(index, &device));
        SWEEP_NNAPI(compile(model, device, &compilation));
        ASSERT(refusals > 0);
        SWEEP_NNAPI(compute(compilation));
        expect_means();
        NN(Compilation_free)(compilation);
    }
    NN(Model_free)(model);
}

int main(int argc, char** argv) {
    EXPECT(2, argc);
    memset(input, 7, sizeof input);
    c_api(argv[1]);
    nnapi();
    return 0;
}
