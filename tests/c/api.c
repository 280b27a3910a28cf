/* The C API. The argument is a folder with the models and the simulator's library. */
#define _GNU_SOURCE
#include <hexbridge.h>
#include <string.h>
#include <unistd.h>

#include "expect.h"

#define FAILS(status, cause, call)                      \
    do {                                                \
        EXPECT(HEXBRIDGE_ERROR_##status, call);         \
        fprintf(stderr, "%s\n", hexbridge_last_error()); \
        ASSERT(strstr(hexbridge_last_error(), cause));  \
    } while (0)

static hexbridge_model* open_model(const char* path) {
    hexbridge_model* model;
    OK(hexbridge_model_open(path, &model));
    return model;
}

/* Frees the model and the plan, which a session outlives. */
static hexbridge_session* session_of(hexbridge_model* model, const hexbridge_options* options) {
    hexbridge_plan* plan;
    hexbridge_session* session;
    OK(hexbridge_plan_create(model, options, &plan));
    hexbridge_model_free(model);
    OK(hexbridge_session_create(plan, &session));
    hexbridge_plan_free(plan);
    return session;
}

static void models(void) {
    hexbridge_model* model = (hexbridge_model*)&model;
    FAILS(MODEL, "absent", hexbridge_model_open("absent", &model));
    ASSERT(model == NULL);
    FAILS(ARGUMENT, "path is null", hexbridge_model_open(NULL, &model));
    FAILS(ARGUMENT, "handle is null", hexbridge_model_open("colours", NULL));
    FAILS(ARGUMENT, "data is null", hexbridge_model_from_bytes(NULL, 8, &model));
    FAILS(ARGUMENT, "", hexbridge_model_from_bytes("", SIZE_MAX, &model));
    FAILS(MODEL, "", hexbridge_model_from_bytes("no model", 8, &model));

    char bytes[8192];
    FILE* file = fopen("colours", "rb");
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    OK(hexbridge_model_from_bytes(bytes, size, &model));
    memset(bytes, 0, sizeof bytes);
    EXPECT(1, hexbridge_model_input_count(model));
    EXPECT(0, hexbridge_model_output_count(NULL));
    hexbridge_tensor_info info = {.size = 0};
    FAILS(ARGUMENT, "size is 0", hexbridge_model_input(model, 0, &info));
    info.size = sizeof info;
    FAILS(ARGUMENT, "index 1", hexbridge_model_output(model, 1, &info));
    FAILS(ARGUMENT, "info is null", hexbridge_model_input(model, 0, NULL));
    OK(hexbridge_model_input(model, 0, &info));
    ASSERT(strcmp(info.name, "picture") == 0 && info.rank == 4 && info.shape[3] == 3);
    ASSERT(info.bytes == 192 && info.data_type == HEXBRIDGE_TYPE_UINT8 && info.scale == 1 / 64.0f);
    hexbridge_model_free(model);
    hexbridge_model_free(NULL);
}

static void open_axes(void) {
    hexbridge_model *model = open_model("batch"), *resized;
    hexbridge_shape fits = {(size_t[]){3, 2}, 2}, wrong = {(size_t[]){1, 3}, 2};
    FAILS(MODEL, "[1, 3]", hexbridge_model_with_input_shapes(model, &wrong, 1, &resized));
    OK(hexbridge_model_with_input_shapes(model, &fits, 1, &resized));
    /* As a caller with a later header has it. */
    struct {
        hexbridge_tensor_info info;
        size_t added;
    } later = {{.size = sizeof later}, 7};
    OK(hexbridge_model_input(resized, 0, &later.info));
    ASSERT(later.info.bytes == 24 && later.info.open_axes == 1 && later.added == 0);
    hexbridge_model_free(model);
    hexbridge_model_free(resized);
}

static void options(void) {
    hexbridge_model* model = open_model("colours");
    hexbridge_plan* plan;
    const char* json;
#define PLAN(...) \
    hexbridge_plan_create(model, &(hexbridge_options){sizeof(hexbridge_options), __VA_ARGS__}, &plan)
    FAILS(ARGUMENT, "device is 3", PLAN(.device = 3));
    FAILS(ARGUMENT, "power is 7", PLAN(.power = 7));
    FAILS(ARGUMENT, "threads is 65", PLAN(.threads = 65));
    FAILS(LOAD, "absent.so", PLAN(.runtime = "./absent.so"));
    FAILS(ARGUMENT, "model is null", hexbridge_plan_create(NULL, NULL, &plan));
    FAILS(ARGUMENT, "size is 8", hexbridge_plan_create(model, &(hexbridge_options){.size = 8}, &plan));
    FAILS(ARGUMENT, "plan is null", hexbridge_plan_json(NULL, &json));
#define NAMED(name, value) .named = &(hexbridge_named_option){name, value}, .named_count = 1
    FAILS(ARGUMENT, "no option \"colour\"", PLAN(NAMED("colour", "red")));
    FAILS(ARGUMENT, "name is null", PLAN(NAMED(NULL, "red")));
    FAILS(ARGUMENT, "value is null", PLAN(NAMED("device", NULL)));
    FAILS(ARGUMENT, "named is null", PLAN(.named_count = 1));
    OK(PLAN(.device = HEXBRIDGE_DEVICE_CPU, NAMED("device", "hexagon")));
    ASSERT(hexbridge_plan_is_simulated(plan));
    hexbridge_plan_free(plan);

    /* A caller with the first header has no `named`, so what lies there is not an option. */
    hexbridge_options first = {.size = offsetof(hexbridge_options, named),
                               .device = HEXBRIDGE_DEVICE_HEXAGON, NAMED("colour", "red")};
    OK(hexbridge_plan_create(model, &first, &plan));
    ASSERT(hexbridge_plan_is_simulated(plan));
    hexbridge_plan_free(plan);

    struct {
        hexbridge_options options;
        uint64_t added;
    } later = {{.size = sizeof later, .device = HEXBRIDGE_DEVICE_CPU}, 1};
    FAILS(ARGUMENT, "this version", hexbridge_plan_create(model, &later.options, &plan));
    later.added = 0;
    OK(hexbridge_plan_create(model, &later.options, &plan));
    OK(hexbridge_plan_json(plan, &json));
    ASSERT(strstr(json, "the cpu device was asked for") && !hexbridge_plan_is_simulated(plan));
    hexbridge_plan_free(plan);
    OK(PLAN(.device = HEXBRIDGE_DEVICE_HEXAGON));
    OK(hexbridge_plan_json(plan, &json));
    ASSERT(strstr(json, "Supernode") && hexbridge_plan_is_simulated(plan));
    hexbridge_plan_free(plan);
    hexbridge_model_free(model);
}

static void count_message(uint32_t level, const char* message, void* count) {
    ASSERT(level >= HEXBRIDGE_LOG_ERROR && level <= HEXBRIDGE_LOG_TRACE && message[0]);
    ++*(_Atomic int*)count;
}

static void runs(void) {
    uint8_t picture[192] = {0};
    for (int pixel = 0; pixel < 64; pixel++) picture[3 * pixel + 1] = 255;
    const hexbridge_options settings[] = {
        {.size = sizeof *settings, .device = HEXBRIDGE_DEVICE_CPU, .threads = 2},
        {.size = sizeof *settings, .runtime = "./simulator.so", .deadline_ms = 600000,
         .device = HEXBRIDGE_DEVICE_HEXAGON, .power = HEXBRIDGE_POWER_SVS, .cpu_fallback = 1},
    };
    for (int i = 0; i < 2; i++) {
        hexbridge_session* session = session_of(open_model("colours"), &settings[i]);
        uint8_t scores[3] = {7, 7, 7};
        hexbridge_input input = {picture, 192}, cut = {picture, 191}, none = {NULL, 192};
        hexbridge_output output = {scores, 3};
        FAILS(INPUT, "191 bytes", hexbridge_session_run(session, &cut, 1, &output, 1));
        FAILS(INPUT, "0 outputs", hexbridge_session_run(session, &input, 1, NULL, 0));
        FAILS(ARGUMENT, "data is null", hexbridge_session_run(session, &none, 1, &output, 1));
        FAILS(ARGUMENT, "inputs is null", hexbridge_session_run(session, NULL, 1, &output, 1));
        FAILS(ARGUMENT, "session is null", hexbridge_session_run(NULL, &input, 1, &output, 1));
        EXPECT(7, scores[1]);
        OK(hexbridge_session_run(session, &input, 1, &output, 1));
        ASSERT(scores[0] < 10 && scores[1] > 240 && scores[2] < 10);
        hexbridge_session_free(session);
    }
}

static void state(void) {
    hexbridge_model* model = open_model("state");
    hexbridge_tensor_info info = {.size = sizeof info};
    OK(hexbridge_model_input(model, 0, &info));
    EXPECT(0, strcmp(info.name, "nul\\0name"));
    hexbridge_session* session = session_of(model, NULL);
    float increment = 2, sum;
    for (int run = 0; run < 4; run++) {
        if (run == 3) OK(hexbridge_session_reset_state(session));
        OK(hexbridge_session_run(session, &(hexbridge_input){&increment, 4}, 1, &(hexbridge_output){&sum, 4}, 1));
        EXPECT(run % 3 + 1, (int)(sum + 0.5f));
    }
    FAILS(ARGUMENT, "session is null", hexbridge_session_reset_state(NULL));
    hexbridge_session_free(session);
}

/* The log is one for all the library's interfaces, and this call of NNAPI's always writes to it. */
int ANeuralNetworksModel_finish(void* model);

static void logging(void) {
    _Atomic int count = 0;
    FAILS(ARGUMENT, "level is 6", hexbridge_set_log(6, NULL, NULL));
    const uint32_t levels[] = {HEXBRIDGE_LOG_ERROR, HEXBRIDGE_LOG_OFF, HEXBRIDGE_LOG_TRACE};
    for (int i = 0; i < 3; i++) {
        OK(hexbridge_set_log(levels[i], i < 2 ? count_message : NULL, (void*)&count));
        ANeuralNetworksModel_finish(NULL);
        EXPECT(1, count);
    }
}

int main(int argc, char** argv) {
    ASSERT(argc == 2 && chdir(argv[1]) == 0);
    ASSERT(hexbridge_last_error()[0] == 0 && strchr(hexbridge_version(), '.'));
    models();
    open_axes();
    options();
    runs();
    state();
    logging();
    return 0;
}
