/* Buffers in the C API, on a board. The argument is a model with 192 bytes in and 3 out, all on the DSP. */
#define _GNU_SOURCE
#include <hexbridge.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "expect.h"

enum { PICTURE = 192, SCORES = 3 };

static void copy_in(void* from, void* data, size_t size) { memcpy(data, from, size); }
static void copy_out(void* to, const void* data, size_t size) { memcpy(to, data, size); }

int main(int argc, char** argv) {
    ASSERT(argc == 2);
    hexbridge_options options = {.size = sizeof options, .device = HEXBRIDGE_DEVICE_HEXAGON};
    hexbridge_model* model;
    hexbridge_plan* plan;
    hexbridge_session* session;
    OK(hexbridge_model_open(argv[1], &model));
    OK(hexbridge_plan_create(model, &options, &plan));
    OK(hexbridge_session_create(plan, &session));
    uint8_t picture[PICTURE], expected[SCORES], zeros[SCORES] = {0}, scores[SCORES];
    for (int i = 0; i < PICTURE; i++) picture[i] = i % 3 == 1 ? 255 : 0;
    OK(hexbridge_session_run(session, &(hexbridge_input){picture, PICTURE}, 1,
                             &(hexbridge_output){expected, SCORES}, 1));
    ASSERT(memcmp(expected, zeros, SCORES) != 0);

    hexbridge_buffer *input, *output;
    OK(hexbridge_buffer_create(plan, SCORES, &output));
    int frame = memfd_create("frame", 0);
    OK(ftruncate(frame, 8192));
    struct { size_t offset; uint64_t deadline; uint32_t transfers[2]; } cases[] = {
        {4224, 0, {HEXBRIDGE_TRANSFER_IN_PLACE, HEXBRIDGE_TRANSFER_IN_PLACE}},
        {64, 0, {HEXBRIDGE_TRANSFER_MISALIGNED, HEXBRIDGE_TRANSFER_IN_PLACE}},
        {3840, 600000, {HEXBRIDGE_TRANSFER_NO_MARGIN, HEXBRIDGE_TRANSFER_DEADLINE}},
    };
    for (int i = 0; i < 3; i++) {
        uint32_t transfers[2];
        EXPECT(PICTURE, pwrite(frame, picture, PICTURE, cases[i].offset));
        OK(hexbridge_buffer_import(frame, cases[i].offset, PICTURE, &input));
        OK(hexbridge_buffer_write(output, copy_in, zeros));
        OK(hexbridge_session_run_buffers(session, &input, 1, &output, 1, cases[i].deadline, transfers));
        OK(hexbridge_buffer_read(output, copy_out, scores));
        OK(memcmp(scores, expected, SCORES));
        OK(memcmp(transfers, cases[i].transfers, sizeof transfers));
        hexbridge_buffer_free(input);
    }

    EXPECT(HEXBRIDGE_ERROR_ARGUMENT, hexbridge_buffer_import(-1, 0, PICTURE, &input));
    EXPECT(HEXBRIDGE_ERROR_INPUT, hexbridge_buffer_import(frame, 8100, PICTURE, &input));
    ASSERT(strstr(hexbridge_last_error(), "only 8192 bytes") && !input);
    EXPECT(HEXBRIDGE_ERROR_ARGUMENT, hexbridge_session_run_buffers(session, &input, 1, &output, 1, 0, NULL));
    EXPECT(HEXBRIDGE_ERROR_ARGUMENT, hexbridge_session_run_buffers(session, &output, 1, &output, 1, 0, NULL));
    ASSERT(strstr(hexbridge_last_error(), "another use"));
    EXPECT(HEXBRIDGE_ERROR_ARGUMENT, hexbridge_buffer_read(output, NULL, NULL));
    OK(hexbridge_buffer_import(frame, 4224, PICTURE, &input));
    OK(close(frame));
    OK(hexbridge_session_run_buffers(session, &input, 1, &output, 1, 0, NULL));

    hexbridge_session_free(session);
    hexbridge_plan_free(plan);
    hexbridge_model_free(model);
    memset(scores, 0, SCORES);
    OK(hexbridge_buffer_read(output, copy_out, scores));
    OK(memcmp(scores, expected, SCORES));
    hexbridge_buffer_free(input);
    hexbridge_buffer_free(output);
    return 0;
}
