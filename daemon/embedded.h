/* Files compiled into the daemon; see embed.py. */
#pragma once

extern const char embedded_openapi[];
extern const char embedded_spark_job[];

struct embedded_file {
    const char *name;
    const char *text;
};

/* The dashboard. The last entry has no name. */
extern const struct embedded_file embedded_web[];
