# Alert rules for Postern. docs/operating.md says what to do when each fires.
groups:
  - name: postern
    rules:
      # The series is there for every target, so this one needs the job to be called "postern".
      - alert: PosternDown
        expr: up{job="postern"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Postern at {{ $labels.instance }} cannot be scraped"

      # Only a call can close a circuit, so one that nobody calls stays open and harms nobody.
      - alert: PosternCircuitOpen
        expr: >
          max without (state) (postern_circuit_state{state="closed"}) == 0
          and sum without (outcome) (rate(postern_asks_total[5m]) > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The circuit of {{ $labels.connection }} stays open"

      - alert: PosternApiSilent
        expr: max without (health) (postern_connection_health{health="silent"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Asks go out to {{ $labels.connection }} and none comes back"

      # Postern's own refusals count neither way.
      - alert: PosternCallsFailing
        expr: >
          rate(postern_calls_failed_total[5m])
          / (sum without (outcome) (rate(postern_calls_total[5m])) - rate(postern_calls_refused_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.connection }} fail"

      # Not for a caller's mistakes, nor for an open circuit, which has its own alert.
      - alert: PosternCallsRefused
        expr: max without (kind) (postern_problem_severity{kind="refusing"}) >= 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Postern keeps refusing calls to {{ $labels.connection }}"

      - alert: PosternTokenFailing
        expr: >
          rate(postern_token_fetches_total{result="failed"}[5m]) > 0
          unless ignoring (result) rate(postern_token_fetches_total{result="ok"}[5m]) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No token can be had for {{ $labels.connection }}"

      # Runs stop at four fifths, so a backlog alone does not fire this.
      - alert: PosternWindowNearlyFull
        expr: max_over_time(postern_window_used[5m]) / postern_window_limit > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The window of {{ $labels.environment }} keeps filling up"

      - alert: PosternRunsFailed
        expr: postern_failed_runs > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Failed runs of {{ $labels.connection }} wait for an operator: {{ $value }}"

      - alert: PosternBacklogStuck
        expr: max without (kind) (postern_problem_severity{kind="backlog"}) >= 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The runs of {{ $labels.connection }} wait and do not drain"

      - alert: PosternBacklogGrowing
        expr: >
          sum without (reason) (postern_backlog_runs) > 100
          and sum without (reason) (postern_backlog_runs) > sum without (reason) (postern_backlog_runs offset 10m)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The backlog of {{ $labels.connection }} keeps growing"

      # Among many customers some are always gone, so only new ones count.
      - alert: PosternTenantsSuspended
        expr: postern_tenants_suspended > postern_tenants_suspended offset 1h
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Suspended tenants of {{ $labels.connection }} have risen to {{ $value }}"

      # The event profile's redeliveries take about 28 hours.
      - alert: PosternRunsStuck
        expr: postern_runs_oldest_age_seconds > 36 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A run has been unfinished for {{ $value | humanizeDuration }}"

      - alert: PosternStoreRefusing
        expr: postern_store_accepting == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Postern at {{ $labels.instance }} refuses new runs"

      - alert: PosternReloadFailed
        expr: postern_config_stale == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Postern at {{ $labels.instance }} runs on an older configuration"

      - alert: PosternRestartNeeded
        expr: postern_restart_needed == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Postern at {{ $labels.instance }} has changed settings that need a restart"
