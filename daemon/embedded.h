/* Files compiled into the daemon; see embed.py. */
#pragma once

extern const char embedded_openapi[];
extern const char embedded_spark_job[];
