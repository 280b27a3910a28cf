/* Signatures and open sizes through the C API. The argument is a folder with the models. */
#include <hexbridge.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include "expect.h"

static void run(hexbridge_model* model, hexbridge_input* inputs, hexbridge_output* outputs) {
    hexbridge_plan* plan;
    hexbridge_session* session;
    OK(hexbridge_plan_create(model, NULL, &plan));
    OK(hexbridge_session_create(plan, &session));
    OK(hexbridge_session_run(session, inputs, hexbridge_model_input_count(model), outputs,
                             hexbridge_model_output_count(model)));
    hexbridge_session_free(session);
    hexbridge_plan_free(plan);
    hexbridge_model_free(model);
}

static void signatures(void) {
    hexbridge_model *file, *chosen, *sized;
    OK(hexbridge_model_open("two", &file));
    EXPECT(2, hexbridge_model_signature_count(file));
    ASSERT(strcmp(hexbridge_model_signature_name(file, 1), "combine") == 0);
    ASSERT(!hexbridge_model_signature_name(file, 2) && !hexbridge_model_signature_name(NULL, 0));
    EXPECT(HEXBRIDGE_ERROR_ARGUMENT, hexbridge_model_with_signature(file, NULL, &chosen));
    EXPECT(HEXBRIDGE_ERROR_MODEL, hexbridge_model_with_signature(file, "other", &chosen));
    ASSERT(!chosen && strstr(hexbridge_last_error(), "\"negate\", \"combine\""));
    OK(hexbridge_model_with_signature(file, "combine", &chosen));
    hexbridge_shape shapes[] = {{(size_t[]){2}, 1}, {(size_t[]){2}, 1}};
    OK(hexbridge_model_with_input_shapes(chosen, shapes, 2, &sized));
    hexbridge_model_free(chosen);

    size_t a, b, difference;
    EXPECT(HEXBRIDGE_ERROR_MODEL, hexbridge_model_input_index(sized, "x", &a));
    EXPECT(HEXBRIDGE_ERROR_ARGUMENT, hexbridge_model_input_index(sized, "a", NULL));
    OK(hexbridge_model_input_index(sized, "a", &a));
    OK(hexbridge_model_input_index(sized, "b", &b));
    OK(hexbridge_model_output_index(sized, "difference", &difference));
    hexbridge_tensor_info info = {.size = sizeof info};
    OK(hexbridge_model_input(sized, b, &info));
    ASSERT(strcmp(info.name, "combine_b:0") == 0);
    ASSERT(strcmp(hexbridge_model_input_signature_name(sized, b), "b") == 0);
    ASSERT(strcmp(hexbridge_model_output_signature_name(sized, difference), "difference") == 0);
    ASSERT(!hexbridge_model_input_signature_name(sized, 2) && !hexbridge_model_output_signature_name(NULL, 0));

    float values[2][2] = {{5, 7}, {1, 4}}, results[2][2];
    hexbridge_input inputs[2];
    hexbridge_output outputs[] = {{results[0], 8}, {results[1], 8}};
    inputs[a] = (hexbridge_input){values[0], 8};
    inputs[b] = (hexbridge_input){values[1], 8};
    run(sized, inputs, outputs);
    ASSERT(results[difference][0] == 4 && results[difference][1] == 3);
    run(file, &inputs[a], outputs);
    ASSERT(results[0][0] == -5);
}

static void open_sizes(void) {
    hexbridge_model *file, *sized;
    hexbridge_plan* plan;
    OK(hexbridge_model_open("open", &file));
    EXPECT(HEXBRIDGE_ERROR_MODEL, hexbridge_plan_create(file, NULL, &plan));
    ASSERT(strstr(hexbridge_last_error(), "give the sizes"));
    hexbridge_shape shape = {(size_t[]){1, 2, 2, 1}, 4};
    OK(hexbridge_model_with_input_shapes(file, &shape, 1, &sized));
    hexbridge_model_free(file);
    uint8_t pixels[] = {3, 9, 1, 2}, result[2];
    run(sized, &(hexbridge_input){pixels, 4}, &(hexbridge_output){result, 2});
    ASSERT(result[0] == 9 && result[1] == 3);
}

int main(int count, char** arguments) {
    ASSERT(count == 2 && chdir(arguments[1]) == 0);
    signatures();
    open_sizes();
}
