/* How memherd's processes tell each other what they are doing: by locks in the run folder, which end with
 * the process. Several can have an office at once. What returns a descriptor can return a negative errno. */
#pragma once
#include <stdbool.h>

enum mh_office {
    MH_OFFICE_HEIR,    /* a daemon that waits to take over */
    MH_OFFICE_GUARD,   /* a daemon whose guard runs */
    MH_OFFICE_STANDBY, /* one that waits to guard in its place, and does not yet */
};

/* It lasts for as long as the returned descriptor is open. */
int mh_office_take(enum mh_office office);
bool mh_office_is_taken(enum mh_office office);
/* Waits until nobody has it. Returns an inotify descriptor, which has an event once someone has taken it. */
int mh_office_await_vacancy(enum mh_office office);
