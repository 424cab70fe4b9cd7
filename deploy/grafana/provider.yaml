apiVersion: 1
providers:
  - {name: pagebandit, type: file, options: {path: /etc/grafana/dashboards}}
