#pragma once

struct json_object;

/* A running daemon's status in Prometheus's text format; for NULL, that none runs. The caller frees it. */
char *mh_metrics_format(struct json_object *status);

/* The same in steps, for a status that comes without its groups. The last frees the metrics. */
struct mh_metrics;
struct mh_metrics *mh_metrics_start(void);
void mh_metrics_add_group(struct mh_metrics *metrics, struct json_object *group);
char *mh_metrics_finish(struct mh_metrics *metrics, struct json_object *status);
