/* A reading that fails leaves its figure at a default, which is right where the file or its owner is missing.
 * Any other failure, such as a lack of memory or descriptors, is trouble: nothing may be done on the strength
 * of what was read. Like a stream's error flag, it stays with the thread until it is taken. */
#pragma once

/* Returns the negative errno, and notes it if it is trouble. */
int mh_trouble_note(int error);
/* The same for errno, after each failed call that reads. */
int mh_read_error(void);

/* The first trouble since the last was taken, as a negative errno, or 0. */
int mh_trouble(void);
int mh_trouble_take(void);
