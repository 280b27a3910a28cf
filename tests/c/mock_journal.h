/* The mocks write what happens to them, a line at a time, to the file in MOCK_JOURNAL. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void note(const char *format, ...) {
    const char *path = getenv("MOCK_JOURNAL");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (!file) return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    fclose(file);
}

/* The number in an environment variable. */
static int setting(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text ? (int)strtoll(text, NULL, 0) : otherwise;
}
