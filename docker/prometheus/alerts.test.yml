# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
tests:
  - name: only Postern's own job counts as down
    interval: 1m
    input_series:
      - series: 'up{job="postern",instance="a"}'
        values: 1 1 0x10
      - series: 'up{job="other",instance="b"}'
        values: 0x12
    alert_rule_test:
      - {alertname: PosternDown, eval_time: 3m, exp_alerts: []}
      - alertname: PosternDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: postern, instance: a}
            exp_annotations: {summary: "Postern at a cannot be scraped"}

  - name: an open circuit matters only while it is probed
    interval: 1m
    input_series:
      - series: 'postern_circuit_state{connection="crm",state="closed"}'
        values: 1 0x20
      - series: 'postern_asks_total{connection="crm",outcome="fault"}'
        values: 0+2x20
      - series: 'postern_circuit_state{connection="unused",state="closed"}'
        values: 0x20
      - series: 'postern_asks_total{connection="unused",outcome="fault"}'
        values: 5x20
    alert_rule_test:
      - {alertname: PosternCircuitOpen, eval_time: 4m, exp_alerts: []}
      - alertname: PosternCircuitOpen
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, connection: crm}
            exp_annotations: {summary: "The circuit of crm stays open"}

  - name: a 404 is not a failure, nor is Postern's own refusal, and a 503 is
    interval: 1m
    input_series:
      - series: 'postern_calls_total{connection="crm",outcome="2xx"}'
        values: 0+75x20
      - series: 'postern_calls_total{connection="crm",outcome="5xx"}'
        values: 0+25x20
      - series: 'postern_calls_total{connection="search",outcome="4xx"}'
        values: 0+99x20
      - series: 'postern_calls_total{connection="search",outcome="5xx"}'
        values: 0+1x20
      - series: 'postern_calls_total{connection="search",outcome="fault"}'
        values: 0+50x20
      - series: 'postern_calls_failed_total{connection="crm"}'
        values: 0+25x20
      - series: 'postern_calls_refused_total{connection="crm"}'
        values: 0x20
      - series: 'postern_calls_failed_total{connection="search"}'
        values: 0+1x20
      - series: 'postern_calls_refused_total{connection="search"}'
        values: 0+50x20
    alert_rule_test:
      - {alertname: PosternCallsFailing, eval_time: 8m, exp_alerts: []}
      - alertname: PosternCallsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, connection: crm}
            exp_annotations: {summary: "25% of calls to crm fail"}

  - name: an issuer that sometimes answers is left alone
    interval: 1m
    input_series:
      - series: 'postern_token_fetches_total{connection="crm",result="failed"}'
        values: 0+1x20
      - series: 'postern_token_fetches_total{connection="crm",result="ok"}'
        values: 3x20
      - series: 'postern_token_fetches_total{connection="mail",result="failed"}'
        values: 0+1x20
      - series: 'postern_token_fetches_total{connection="mail",result="ok"}'
        values: 0+1x20
    alert_rule_test:
      - {alertname: PosternTokenFailing, eval_time: 8m, exp_alerts: []}
      - alertname: PosternTokenFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, connection: crm, result: failed}
            exp_annotations: {summary: "No token can be had for crm"}

  - name: a window that fills again and again, but not one that runs fill
    interval: 1m
    input_series:
      - series: 'postern_window_used{environment="live"}'
        values: 100 5 100 5 100 5 100 5 100 5 100 5 100
      - series: 'postern_window_limit{environment="live"}'
        values: 100x12
      - series: 'postern_window_used{environment="batch"}'
        values: 80x12
      - series: 'postern_window_limit{environment="batch"}'
        values: 100x12
    alert_rule_test:
      - {alertname: PosternWindowNearlyFull, eval_time: 8m, exp_alerts: []}
      - alertname: PosternWindowNearlyFull
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, environment: live}
            exp_annotations: {summary: "The window of live keeps filling up"}

  - name: failed runs
    interval: 1m
    input_series:
      - series: 'postern_failed_runs{connection="crm"}'
        values: _ 3x20
    alert_rule_test:
      - {alertname: PosternRunsFailed, eval_time: 10m, exp_alerts: []}
      - alertname: PosternRunsFailed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, connection: crm}
            exp_annotations: {summary: "Failed runs of crm wait for an operator: 3"}

  - name: a run that outlasts its redeliveries
    interval: 1m
    input_series:
      - series: 'postern_runs_oldest_age_seconds{instance="a"}'
        values: 172800x20
      - series: 'postern_runs_oldest_age_seconds{instance="b"}'
        values: 100000x20
    alert_rule_test:
      - {alertname: PosternRunsStuck, eval_time: 10m, exp_alerts: []}
      - alertname: PosternRunsStuck
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A run has been unfinished for 2d 0h 0m 0s"}

  - name: a store that refuses for more than a moment
    interval: 1m
    input_series:
      - series: 'postern_store_accepting{instance="a"}'
        values: 1 0 1 1 0x5
    alert_rule_test:
      - {alertname: PosternStoreRefusing, eval_time: 3m, exp_alerts: []}
      - alertname: PosternStoreRefusing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "Postern at a refuses new runs"}

  - name: a bad reload that nobody mends
    interval: 1m
    input_series:
      - series: 'postern_config_stale{instance="a"}'
        values: 0 1 1 0 1x10
    alert_rule_test:
      - {alertname: PosternReloadFailed, eval_time: 6m, exp_alerts: []}
      - alertname: PosternReloadFailed
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Postern at a runs on an older configuration"}

  - name: a silent API
    interval: 1m
    input_series:
      - series: 'postern_connection_health{connection="crm",health="silent"}'
        values: _ 1x10
      - series: 'postern_connection_health{connection="search",health="idle"}'
        values: 1x11
    alert_rule_test:
      - {alertname: PosternApiSilent, eval_time: 2m, exp_alerts: []}
      - alertname: PosternApiSilent
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, connection: crm}
            exp_annotations: {summary: "Asks go out to crm and none comes back"}

  - name: refusals that go on
    interval: 1m
    input_series:
      - series: 'postern_problem_severity{connection="crm",kind="refusing"}'
        values: 2x20
      - series: 'postern_problem_severity{connection="search",kind="failing"}'
        values: 2x20
    alert_rule_test:
      - {alertname: PosternCallsRefused, eval_time: 9m, exp_alerts: []}
      - alertname: PosternCallsRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, connection: crm}
            exp_annotations: {summary: "Postern keeps refusing calls to crm"}

  - name: a backlog that drains is only a notice
    interval: 1m
    input_series:
      - series: 'postern_problem_severity{connection="crm",kind="backlog"}'
        values: 2x20
      - series: 'postern_problem_severity{connection="search",kind="backlog"}'
        values: 1x20
    alert_rule_test:
      - {alertname: PosternBacklogStuck, eval_time: 14m, exp_alerts: []}
      - alertname: PosternBacklogStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, connection: crm}
            exp_annotations: {summary: "The runs of crm wait and do not drain"}

  - name: a backlog that grows, and not one that is large or small
    interval: 1m
    input_series:
      - series: 'postern_backlog_runs{connection="crm",reason="slot"}'
        values: 200+10x50
      - series: 'postern_backlog_runs{connection="search",reason="slot"}'
        values: 9000-10x50
      - series: 'postern_backlog_runs{connection="mail",reason="pause"}'
        values: 0+1x50
    alert_rule_test:
      - {alertname: PosternBacklogGrowing, eval_time: 35m, exp_alerts: []}
      - alertname: PosternBacklogGrowing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, connection: crm}
            exp_annotations: {summary: "The backlog of crm keeps growing"}

  - name: only newly suspended tenants
    interval: 1m
    input_series:
      - series: 'postern_tenants_suspended{connection="crm"}'
        values: 4x65 6x20
      - series: 'postern_tenants_suspended{connection="hooks"}'
        values: 9x86
    alert_rule_test:
      - {alertname: PosternTenantsSuspended, eval_time: 68m, exp_alerts: []}
      - alertname: PosternTenantsSuspended
        eval_time: 75m
        exp_alerts:
          - exp_labels: {severity: warning, connection: crm}
            exp_annotations: {summary: "Suspended tenants of crm have risen to 6"}

  - name: a restart that is not made
    interval: 1m
    input_series:
      - series: 'postern_restart_needed{instance="a"}'
        values: 0 1x70
    alert_rule_test:
      - {alertname: PosternRestartNeeded, eval_time: 55m, exp_alerts: []}
      - alertname: PosternRestartNeeded
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Postern at a has changed settings that need a restart"}
