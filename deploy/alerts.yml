# Prometheus rules, for a scrape job named "vigil". Gauges read from the ledger are the same on every replica, hence max.
groups:
  - name: vigil
    rules:
      - alert: VigilDown
        expr: absent(up{job="vigil"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica of Vigil can be scraped. It is down, or the scrape lacks the token.
      - alert: VigilNotReady
        expr: vigil_ready == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} is not consuming events or running jobs. "vigil status" says why.'
      - alert: VigilFallingBehind
        expr: sum(vigil_consumer_lag) > 10000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} events are unread, so stale memories may still be recalled."
      - alert: VigilWorkDelayed
        expr: max by (handler) (vigil_oldest_due_seconds{handler!~"sweep.*"}) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Work for {{ $labels.handler }} has waited over 15 minutes. A service that it needs is probably down."
      - alert: VigilSweepStuck
        expr: max by (handler) (vigil_oldest_due_seconds{handler=~"sweep.*"}) > 21600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A sweep has been unfinished for six hours, so missed events are not being caught.
      - alert: VigilDeadLetters
        expr: max(vigil_dead_letters) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'There are {{ $value }} dead letters. See "vigil dead-letters list".'
      - alert: VigilSlowWrites
        expr: max(vigil_slow_writes) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'GMS times out on {{ $value }} writes, so DataHub may show old verdicts. "vigil status" names one.'
