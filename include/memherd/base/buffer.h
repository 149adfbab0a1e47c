/* Text that is built up with stdio. Running out of memory ends the program, as in mh_alloc. */
#pragma once
#include <stdio.h>

struct mh_buffer {
    FILE *stream;
    char *text;
    size_t length;
};

/* Returns the stream to write to. The buffer must not move until it is finished. */
FILE *mh_buffer_start(struct mh_buffer *buffer);
/* Closes the stream and returns the text, which the caller frees. */
char *mh_buffer_finish(struct mh_buffer *buffer);
