# Prometheus alert rules for deltad. docs/monitoring.md says what to do about each.
# DeltadDown expects the scrape job to be called `deltad`.
groups:
  - name: deltad
    rules:
      - alert: DeltadDown
        expr: up{job="deltad"} == 0 or absent(up{job="deltad"})
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: deltad cannot be scraped. While it is down, no commit lands.

      - alert: DeltadStorageUnreachable
        expr: max without (state) (deltad_storage_state{state=~"unreachable|starting"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: deltad cannot reach storage {{ $labels.storage }}.

      - alert: DeltadStorageNotOwned
        expr: max without (state) (deltad_storage_state{state=~"other_owner|taking_over"}) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: This deltad does not own storage {{ $labels.storage }}, and commits nothing to it.

      - alert: DeltadClaimStuck
        expr: deltad_oldest_claim_age_seconds > 60
        labels: { severity: critical }
        annotations:
          summary: A commit has been pending for over a minute, and blocks its table.

      - alert: DeltadUnsafeBypass
        expr: deltad_storage_bypassed_tables > 0 and deltad_storage_conditional_put == 0
        labels: { severity: critical }
        annotations:
          summary: >-
            A writer goes around deltad on storage {{ $labels.storage }}, which has no conditional
            PUT. Commits can be overwritten.

      - alert: DeltadCommitsFailing
        expr: |
          sum without (front) (rate(deltad_commit_failures_total[5m]))
            > 0.05 * sum without (front) (
              rate(deltad_commit_failures_total[5m]) + rate(deltad_commits_total[5m]))
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Over 5% of commits fail through a fault of deltad or of a store.

      - alert: DeltadBypass
        expr: deltad_storage_bypassed_tables > 0 unless deltad_storage_conditional_put == 0
        labels: { severity: warning }
        annotations:
          summary: A writer goes around deltad on storage {{ $labels.storage }}.

      - alert: DeltadCommitsSlow
        expr: histogram_quantile(0.99, rate(deltad_commit_duration_seconds_bucket[5m])) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One commit in 100 through the {{ $labels.front }} front takes over 5 s.

      - alert: DeltadQueueLong
        expr: deltad_commits_queued > 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Over 1,000 commits wait for their turn.

      - alert: DeltadStoreErrors
        expr: rate(deltad_store_errors_total[5m]) > 0.05 * rate(deltad_store_requests_total[5m])
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of the requests to storage {{ $labels.storage }} fail.

      - alert: DeltadStoreThrottling
        expr: avg_over_time(deltad_store_throttling[15m]) > 0.5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Storage {{ $labels.storage }} keeps throttling, so maintenance waits.

      - alert: DeltadMirrorDamaged
        expr: deltad_storage_mirror_damaged == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The catalog's mirror in storage {{ $labels.storage }} is damaged, so nothing is deleted there.

      - alert: DeltadReloadFailed
        expr: deltad_reload_failed == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The last reload failed, so the old secrets and grants are still in force.

      - alert: DeltadJobFailed
        expr: increase(deltad_jobs_ended_total{state="failed"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: A job of type {{ $labels.type }} has failed in the last hour.

      - alert: DeltadTableFrozen
        expr: deltad_tables{mode="frozen"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: A table has been frozen for 30 minutes, and takes no commits.

      - alert: DeltadCacheTooSmall
        expr: |
          rate(deltad_cache_evictions_total[15m]) > 0
            and rate(deltad_cache_misses_total[15m]) > rate(deltad_cache_hits_total[15m])
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Most loads replay a log, because snapshots do not stay in the cache.

      - alert: DeltadWebhookFailing
        expr: increase(deltad_webhook_notices_total{outcome="dropped"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: The notice of a failed job did not reach the webhook.
