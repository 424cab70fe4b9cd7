# promtool test rules alerts.test.yaml
# In each, all is well for 20 minutes and then goes wrong.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="pagebandit", instance="a"}', values: 1x19 0x40}
    alert_rule_test:
      - {alertname: PagebanditDown, eval_time: 19m}
      - alertname: PagebanditDown
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: page, job: pagebandit, instance: a}
            exp_annotations: {summary: "a does not answer."}
  - interval: 1m
    input_series:
      - {series: 'pagebandit_database_up{instance="a"}', values: 1x19 0x40}
    alert_rule_test:
      - {alertname: PagebanditPostgresAway, eval_time: 19m}
      - alertname: PagebanditPostgresAway
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: page, instance: a}
            exp_annotations: {summary: "a cannot reach Postgres."}
  - interval: 1m
    input_series:
      - {series: 'pagebandit_spooled{instance="a"}', values: 500x60}
      - {series: 'pagebandit_database_up{instance="a"}', values: 0x19 1x40}
    alert_rule_test:
      - {alertname: PagebanditSpoolNotDraining, eval_time: 19m}
      - alertname: PagebanditSpoolNotDraining
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: ticket, instance: a}
            exp_annotations: {summary: "The spool of a is not being replayed."}
  - interval: 1m
    input_series:
      - {series: 'pagebandit_errors_total{status="503"}', values: 0x19 0+50x40}
      - {series: 'pagebandit_errors_total{status="404"}', values: 0+500x60}
      - {series: 'pagebandit_request_seconds_count', values: 0+1000x60}
    alert_rule_test:
      - {alertname: PagebanditErrors, eval_time: 19m}
      - alertname: PagebanditErrors
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "Over 1% of requests fail."}
  - interval: 1m
    input_series:
      - {series: 'pagebandit_request_seconds_bucket{route="decide", le="0.1"}', values: 0+100x19 2000+50x40}
      - {series: 'pagebandit_request_seconds_bucket{route="decide", le="1"}', values: 0+100x60}
      - {series: 'pagebandit_request_seconds_bucket{route="decide", le="+Inf"}', values: 0+100x60}
    alert_rule_test:
      - {alertname: PagebanditSlowDecisions, eval_time: 19m}
      - alertname: PagebanditSlowDecisions
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "One decision in a hundred takes over 100 ms."}
  - interval: 1m
    input_series:
      - {series: 'pagebandit_trainers', values: 1x19 0x40}
    alert_rule_test:
      - {alertname: PagebanditNoTrainer, eval_time: 19m}
      - alertname: PagebanditNoTrainer
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "No trainer is running."}
  - interval: 1m
    input_series:
      - {series: 'pagebandit_trainer_lag_seconds{experiment="sale"}', values: 1x19 0+60x40}
    alert_rule_test:
      - {alertname: PagebanditTrainerBehind, eval_time: 19m}
      - alertname: PagebanditTrainerBehind
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: ticket, experiment: sale}
            exp_annotations: {summary: "Visits of sale wait for the trainer."}
  - interval: 1m
    input_series:
      - {series: 'pagebandit_alert{experiment="sale", check="sample_ratio"}', values: 0x19 1x40}
    alert_rule_test:
      - {alertname: PagebanditHealthCheck, eval_time: 19m}
      - alertname: PagebanditHealthCheck
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: ticket, experiment: sale, check: sample_ratio}
            exp_annotations: {summary: "sale fails the check sample_ratio."}
