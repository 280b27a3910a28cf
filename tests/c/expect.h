/* Assertions that print the first failure and end the program. */
#ifndef TESTS_EXPECT_H
#define TESTS_EXPECT_H

#include <stdio.h>
#include <stdlib.h>

#define EXPECT(expected, expression)                                                 \
    do {                                                                             \
        long long found_ = (expression), wanted_ = (expected);                       \
        if (found_ != wanted_) {                                                     \
            printf("%s:%d: %s is %lld, not %lld\n", __FILE__, __LINE__, #expression, \
                   found_, wanted_);                                                 \
            exit(1);                                                                 \
        }                                                                            \
    } while (0)
#define OK(call) EXPECT(0, call)
#define ASSERT(condition) EXPECT(1, !!(condition))

#endif
