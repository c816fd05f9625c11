global:
  scrape_interval: 10s

scrape_configs:
  - job_name: ray
    authorization:
      credentials_file: /run/secrets/ray_token
    # The head lists the nodes that are alive, so workers may come and go.
    http_sd_configs:
      - url: http://head:8265/api/prometheus/sd
        refresh_interval: 10s
        authorization:
          type: Bearer # not every Prometheus assumes it here
          credentials_file: /run/secrets/ray_token
