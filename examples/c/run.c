/* Runs a model on inputs of zeros, and prints its outputs' sizes and its fastest time.
 *
 *     cc run.c $(pkg-config --cflags --libs hexbridge) -o run
 *     ./run MODEL.tflite [RUNS]
 */
#include <hexbridge.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void check(hexbridge_status status) {
    if (status != HEXBRIDGE_OK) {
        fprintf(stderr, "error: %s\n", hexbridge_last_error());
        exit(1);
    }
}

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

int main(int argc, char** argv) {
    int runs = argc > 2 ? atoi(argv[2]) : 1;
    if (argc < 2 || runs < 1) {
        fprintf(stderr, "usage: %s MODEL.tflite [RUNS]\n", argv[0]);
        return 2;
    }
    hexbridge_model* model;
    hexbridge_plan* plan;
    hexbridge_session* session;
    hexbridge_options options = {.size = sizeof options, .device = HEXBRIDGE_DEVICE_AUTO};
    check(hexbridge_model_open(argv[1], &model));
    check(hexbridge_plan_create(model, &options, &plan));
    check(hexbridge_session_create(plan, &session));
    if (hexbridge_plan_is_simulated(plan)) fputs("The simulator stands in for the DSP.\n", stderr);

    size_t input_count = hexbridge_model_input_count(model);
    size_t output_count = hexbridge_model_output_count(model);
    hexbridge_input* inputs = calloc(input_count, sizeof *inputs);
    hexbridge_output* outputs = calloc(output_count, sizeof *outputs);
    hexbridge_tensor_info info = {.size = sizeof info};
    for (size_t i = 0; i < input_count; i++) {
        check(hexbridge_model_input(model, i, &info));
        inputs[i] = (hexbridge_input){calloc(info.bytes, 1), info.bytes};
    }
    for (size_t i = 0; i < output_count; i++) {
        check(hexbridge_model_output(model, i, &info));
        outputs[i] = (hexbridge_output){malloc(info.bytes), info.bytes};
        printf("output %zu: %zu bytes\n", i, info.bytes);
    }

    double fastest = 0;
    for (int run = 0; run < runs; run++) {
        double start = now_ms();
        check(hexbridge_session_run(session, inputs, input_count, outputs, output_count));
        double time = now_ms() - start;
        if (run == 0 || time < fastest) fastest = time;
    }
    printf("%.4f ms\n", fastest);

    for (size_t i = 0; i < input_count; i++) free((void*)inputs[i].data);
    for (size_t i = 0; i < output_count; i++) free(outputs[i].data);
    free(inputs);
    free(outputs);
    hexbridge_session_free(session);
    hexbridge_plan_free(plan);
    hexbridge_model_free(model);
    return 0;
}
