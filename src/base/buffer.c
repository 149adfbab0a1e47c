#include "memherd/base/buffer.h"

#include <stdlib.h>

static _Noreturn void out_of_memory(void)
{
    fputs("memherd: out of memory\n", stderr);
    abort();
}

FILE *mh_buffer_start(struct mh_buffer *buffer)
{
    buffer->stream = open_memstream(&buffer->text, &buffer->length);
    if (!buffer->stream)
        out_of_memory();
    return buffer->stream;
}

char *mh_buffer_finish(struct mh_buffer *buffer)
{
    if (ferror(buffer->stream) || fclose(buffer->stream) != 0)
        out_of_memory();
    return buffer->text;
}
