# For "promtool test rules", which .ci/install-check runs.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy daemon in a long sweep, with one replica restarting, raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="vigil",instance="a"}', values: 1x60 }
      - { series: 'up{job="vigil",instance="b"}', values: 0x60 }
      - { series: 'vigil_ready{instance="a"}', values: 1x20 0x3 1x35 }
      - { series: 'vigil_consumer_lag{instance="a"}', values: 0x20 50000x5 0x33 }
      - { series: 'vigil_dead_letters{instance="a"}', values: 0x60 }
      - { series: 'vigil_oldest_due_seconds{handler="sweep-memories"}', values: 0+60x60 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 1h, exp_samples: [] }
  - name: each fault raises its alert once
    interval: 1m
    input_series:
      - { series: 'up{job="vigil",instance="a"}', values: 0x60 }
      - { series: 'vigil_ready{instance="a"}', values: 0x60 }
      - { series: 'vigil_consumer_lag{instance="a"}', values: 50000x60 }
      - { series: 'vigil_dead_letters{instance="a"}', values: 2x60 }
      - { series: 'vigil_dead_letters{instance="b"}', values: 2x60 }
      - { series: 'vigil_slow_writes{instance="a"}', values: 1x60 }
      - { series: 'vigil_oldest_due_seconds{handler="sweep"}', values: 30000+60x60 }
      - { series: 'vigil_oldest_due_seconds{handler="publish-outbox"}', values: 0+60x60 }
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{ labels: "{}", value: 7 }]
