global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: pagebandit
    static_configs:
      - targets: [service:9100, trainer:9100]
