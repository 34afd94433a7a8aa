groups:
  - name: relens-serving
    rules:
      - alert: RelensCameraDrifted
        expr: max by (camera) (relens_drift_score) > 0.5
        for: 10m
        annotations:
          summary: "Most recent frames of {{ $labels.camera }} are unlike the footage that its model was adapted on."
      - alert: RelensRequestsFailing
        expr: sum(rate(relens_requests_total{status=~"5.."}[5m])) / sum(rate(relens_requests_total[5m])) > 0.05
        for: 5m
        annotations:
          summary: "Over 5% of requests fail, or are turned away by a full queue."
      - alert: RelensSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(relens_request_seconds_bucket[5m]))) > 1
        for: 10m
        annotations:
          summary: "One request in a hundred takes over a second."
      - alert: RelensModelsEvicted
        expr: sum(rate(relens_evictions_total[10m])) > 0.1
        for: 10m
        annotations:
          summary: "Models keep being dropped from memory; raise --memory."
      - alert: RelensStoreDown
        expr: min(relens_store_up) == 0
        for: 5m
        annotations:
          summary: "The server cannot read the store, and serves what it has loaded."
      - alert: RelensModelStale
        expr: max by (camera) (relens_model_stale) == 1
        for: 5m
        annotations:
          summary: "The promoted version of {{ $labels.camera }} cannot be loaded."
  - name: relens-retraining
    rules:
      - alert: RelensRecorderDead
        expr: max by (camera) (relens_run_timestamp_seconds - relens_newest_footage_timestamp_seconds) > 12 * 3600
        for: 15m
        annotations:
          summary: "The last run of {{ $labels.camera }} found no footage from the 12 hours before it."
      - alert: RelensRunsFailing
        expr: max by (camera) (relens_run_failures) >= 2
        for: 15m
        annotations:
          summary: "Runs of {{ $labels.camera }} keep failing; relens status says why."
      - alert: RelensRunsStopped
        expr: time() - max by (camera) (relens_run_timestamp_seconds) > 8 * 86400
        for: 15m
        annotations:
          summary: "{{ $labels.camera }} has had no run for over a week."
      - alert: RelensRepeatedRefusals
        expr: max by (camera) (relens_run_refusals) >= 3
        for: 15m
        annotations:
          summary: "The gate keeps refusing the candidates of {{ $labels.camera }}."
