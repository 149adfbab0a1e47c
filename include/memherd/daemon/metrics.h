#pragma once

struct json_object;

/* A running daemon's status in Prometheus's text format; for NULL, that none runs. The caller frees it. */
char *mh_metrics_format(struct json_object *status);
