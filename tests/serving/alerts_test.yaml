rule_files: [../../serving/monitoring/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'relens_drift_score{camera="good"}', values: 0.3x30}
      - {series: 'relens_drift_score{camera="bad"}', values: 0.9x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensCameraDrifted}
      - eval_time: 30m
        alertname: RelensCameraDrifted
        exp_alerts:
          - exp_labels: {camera: bad}
            exp_annotations: {summary: "Most recent frames of bad are unlike the footage that its model was adapted on."}
  - interval: 1m
    input_series:
      - {series: 'relens_requests_total{status="200"}', values: 0+100x30}
      - {series: 'relens_requests_total{status="503"}', values: 0+10x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensRequestsFailing}
      - eval_time: 30m
        alertname: RelensRequestsFailing
        exp_alerts:
          - exp_labels: {}
            exp_annotations: {summary: "Over 5% of requests fail, or are turned away by a full queue."}
  - interval: 1m
    input_series:
      - {series: 'relens_request_seconds_bucket{le="1.0"}', values: 0+90x30}
      - {series: 'relens_request_seconds_bucket{le="2.5"}', values: 0+100x30}
      - {series: 'relens_request_seconds_bucket{le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensSlow}
      - eval_time: 30m
        alertname: RelensSlow
        exp_alerts:
          - exp_labels: {}
            exp_annotations: {summary: "One request in a hundred takes over a second."}
  - interval: 1m
    input_series:
      - {series: 'relens_evictions_total', values: 0+60x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensModelsEvicted}
      - eval_time: 30m
        alertname: RelensModelsEvicted
        exp_alerts:
          - exp_labels: {}
            exp_annotations: {summary: "Models keep being dropped from memory; raise --memory."}
  - interval: 1m
    input_series:
      - {series: 'relens_store_up', values: 0x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensStoreDown}
      - eval_time: 30m
        alertname: RelensStoreDown
        exp_alerts:
          - exp_labels: {}
            exp_annotations: {summary: "The server cannot read the store, and serves what it has loaded."}
  - interval: 1m
    input_series:
      - {series: 'relens_model_stale{camera="good"}', values: 0x30}
      - {series: 'relens_model_stale{camera="bad"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensModelStale}
      - eval_time: 30m
        alertname: RelensModelStale
        exp_alerts:
          - exp_labels: {camera: bad}
            exp_annotations: {summary: "The promoted version of bad cannot be loaded."}
  - interval: 1m
    input_series:
      - {series: 'relens_run_timestamp_seconds{camera="good"}', values: 90000x30}
      - {series: 'relens_run_timestamp_seconds{camera="bad"}', values: 90000x30}
      - {series: 'relens_newest_footage_timestamp_seconds{camera="good"}', values: 89000x30}
      - {series: 'relens_newest_footage_timestamp_seconds{camera="bad"}', values: 10000x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensRecorderDead}
      - eval_time: 30m
        alertname: RelensRecorderDead
        exp_alerts:
          - exp_labels: {camera: bad}
            exp_annotations: {summary: "The last run of bad found no footage from the 12 hours before it."}
  - interval: 1m
    input_series:
      - {series: 'relens_run_failures{camera="good"}', values: 1x30}
      - {series: 'relens_run_failures{camera="bad"}', values: 2x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensRunsFailing}
      - eval_time: 30m
        alertname: RelensRunsFailing
        exp_alerts:
          - exp_labels: {camera: bad}
            exp_annotations: {summary: "Runs of bad keep failing; relens status says why."}
  - interval: 1m
    input_series:
      - {series: 'relens_run_timestamp_seconds{camera="good"}', values: 0x30}
      - {series: 'relens_run_timestamp_seconds{camera="bad"}', values: -700000x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensRunsStopped}
      - eval_time: 30m
        alertname: RelensRunsStopped
        exp_alerts:
          - exp_labels: {camera: bad}
            exp_annotations: {summary: "bad has had no run for over a week."}
  - interval: 1m
    input_series:
      - {series: 'relens_run_refusals{camera="good"}', values: 2x30}
      - {series: 'relens_run_refusals{camera="bad"}', values: 3x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: RelensRepeatedRefusals}
      - eval_time: 30m
        alertname: RelensRepeatedRefusals
        exp_alerts:
          - exp_labels: {camera: bad}
            exp_annotations: {summary: "The gate keeps refusing the candidates of bad."}
