series_sources = files('latency.c', 'series.c')
metrics_sources = series_sources + files('attention.c', 'metrics.c', 'prometheus.c', 'webhook.c')
