metrics_sources = files('attention.c', 'latency.c', 'metrics.c', 'prometheus.c', 'series.c')
