# Each alert has an entry in docs/guides/runbook.md. Every process reports the gauges that come from
# Postgres, so those are taken with `max`.
groups:
  - name: pagebandit
    rules:
      - alert: PagebanditDown
        expr: up{job="pagebandit"} == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: PagebanditPostgresAway
        expr: pagebandit_database_up == 0
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} cannot reach Postgres."}
      - alert: PagebanditSpoolNotDraining
        expr: pagebandit_spooled > 0 and pagebandit_database_up == 1
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "The spool of {{ $labels.instance }} is not being replayed."}
      - alert: PagebanditErrors
        expr: >
          sum(rate(pagebandit_errors_total{status=~"5.."}[5m]))
          / sum(rate(pagebandit_request_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Over 1% of requests fail."}
      - alert: PagebanditSlowDecisions
        expr: >
          histogram_quantile(0.99,
          sum by (le) (rate(pagebandit_request_seconds_bucket{route="decide"}[5m]))) > 0.1
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "One decision in a hundred takes over 100 ms."}
      - alert: PagebanditNoTrainer
        expr: max(pagebandit_trainers) == 0
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "No trainer is running."}
      - alert: PagebanditTrainerBehind
        expr: max by (experiment) (pagebandit_trainer_lag_seconds) > 600
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "Visits of {{ $labels.experiment }} wait for the trainer."}
      - alert: PagebanditHealthCheck
        expr: max by (experiment, check) (pagebandit_alert) == 1
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.experiment }} fails the check {{ $labels.check }}."}
