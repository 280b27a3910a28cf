/* Gives one option to one interface, and prints the error if there is one.
 *
 *     options INTERFACE NAME VALUE MODEL
 */
#include <hexbridge.h>
#include <string.h>

#include "expect.h"

void* tflite_plugin_create_delegate(const char** keys, const char** values, size_t count,
                                    void (*report_error)(const char*));
void tflite_plugin_destroy_delegate(void* delegate);

static void report(const char* message) { fprintf(stderr, "%s\n", message); }

static int api(const char* name, const char* value, const char* path) {
    hexbridge_model* model;
    hexbridge_plan* plan;
    hexbridge_options options = {
        .size = sizeof options, .named = &(hexbridge_named_option){name, value}, .named_count = 1};
    OK(hexbridge_model_open(path, &model));
    if (hexbridge_plan_create(model, &options, &plan)) report(hexbridge_last_error());
    int failed = plan == NULL;
    hexbridge_plan_free(plan);
    hexbridge_model_free(model);
    return failed;
}

static int delegate(const char* name, const char* value) {
    void* made = tflite_plugin_create_delegate(&name, &value, 1, report);
    int failed = made == NULL;
    tflite_plugin_destroy_delegate(made);
    return failed;
}

int main(int argc, char** argv) {
    ASSERT(argc == 5);
    return strcmp(argv[1], "api") == 0 ? api(argv[2], argv[3], argv[4]) : delegate(argv[2], argv[3]);
}
