/* What a plan reports around a fallback. The argument is a model with 192 bytes in and 3 out.
 * RUN_DEADLINE is each run's own deadline. */
#include <hexbridge.h>
#include <string.h>

#include "expect.h"

/* Prints where the plan says that it runs. */
static const char* report(const hexbridge_plan* plan) {
    const char* json;
    OK(hexbridge_plan_json(plan, &json));
    int on_dsp = strstr(json, "\"hexagon\"") != NULL;
    EXPECT(on_dsp, (int)hexbridge_plan_is_simulated(plan));
    EXPECT(on_dsp, strstr(json, "the DSP failed") == NULL);
    fprintf(stderr, "report: %s\n", on_dsp ? "hexagon" : "cpu");
    return json;
}

int main(int argc, char** argv) {
    ASSERT(argc == 2);
    hexbridge_options options = {
        .size = sizeof options, .device = HEXBRIDGE_DEVICE_HEXAGON, .cpu_fallback = 1};
    hexbridge_model* model;
    hexbridge_plan* plan;
    hexbridge_session* session;
    OK(hexbridge_model_open(argv[1], &model));
    OK(hexbridge_plan_create(model, &options, &plan));
    const char* first = report(plan);
    OK(hexbridge_session_create(plan, &session));
    report(plan);
    uint8_t picture[192] = {0}, scores[3];
    int deadline = atoi(getenv("RUN_DEADLINE"));
    for (int run = 0; run < 2; run++) {
        OK(hexbridge_session_run_within(session, &(hexbridge_input){picture, 192}, 1,
                                        &(hexbridge_output){scores, 3}, 1, deadline));
        report(plan);
    }
    ASSERT(strstr(first, "CONV_2D"));
    hexbridge_session_free(session);
    hexbridge_plan_free(plan);
    hexbridge_model_free(model);
    return 0;
}
