# For prometheus.yml. Each target is the --listen of one host's kvmprof serve.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: kvmprof
    scrape_interval: 15s
    static_configs:
      - targets: ['127.0.0.1:9177']
