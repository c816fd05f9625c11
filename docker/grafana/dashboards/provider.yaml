apiVersion: 1
providers:
  - name: rl-tuner
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
