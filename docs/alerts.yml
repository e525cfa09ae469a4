# Example Prometheus rules, for a scrape job called `forgetd`. operations.md says what to do about each.
groups:
  - name: forgetd
    rules:
      - alert: ForgetdRequestOverdue
        expr: max by (model) (forgetd_overdue_requests) > 0
        labels: {severity: page}
        annotations: {summary: "A request for {{ $labels.model }} is past its legal deadline"}
      - alert: ForgetdRequestDueSoon
        expr: max by (model) (forgetd_requests_due_soon) > 0
        for: 6h
        labels: {severity: ticket}
        annotations: {summary: "A request for {{ $labels.model }} is due within seven days"}
      - alert: ForgetdRequestFailed
        expr: max by (model) (delta(forgetd_requests{status="failed"}[1h])) > 0
        labels: {severity: ticket}
        annotations: {summary: "A request for {{ $labels.model }} has failed"}
      - alert: ForgetdQueueStalled
        expr: max by (model) (forgetd_queue_age_seconds) > 6 * 3600
        labels: {severity: ticket}
        annotations: {summary: "A job of {{ $labels.model }} has waited for six hours"}
      - alert: ForgetdDown
        expr: up{job="forgetd"} == 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "The API or its database does not answer"}
      - alert: ForgetdNoWorker
        expr: max(forgetd_workers) == 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "No worker is alive"}
      - alert: ForgetdBrokerDown
        expr: min(forgetd_broker_up) == 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Redis does not answer"}
      - alert: ForgetdLosingAttempts
        expr: max(increase(forgetd_lost_attempts_total[1h])) > 2
        labels: {severity: ticket}
        annotations: {summary: "Workers keep dying or meeting errors"}
      - alert: ForgetdStorageTrouble
        expr: max(increase(forgetd_outages_total[30m])) > 0
        for: 35m
        labels: {severity: ticket}
        annotations: {summary: "Jobs wait for a disk, the store or the database"}
      - alert: ForgetdServerErrors
        expr: sum(rate(forgetd_http_calls_total{status=~"5.."}[5m])) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Calls keep failing"}
      - alert: ForgetdWebhookFailed
        expr: max(delta(forgetd_webhook_deliveries{status="failed"}[1h])) > 0
        labels: {severity: ticket}
        annotations: {summary: "A webhook was given up"}
