# Example Prometheus rules for streamnb. Copy them, and tune the thresholds to your stream.
#
# They take each app to be one scrape job, with a name that starts with "streamnb", and add up its
# workers. The rules on the model compare the present with the day that ended an hour ago, so they
# are quiet for an app's first hour.
groups:
  - name: streamnb-model
    rules:
      - record: job_verdict:streamnb_predictions:increase10m
        expr: sum by (job, verdict) (increase(streamnb_predictions_total[10m]))
      - record: job:streamnb_predictions:increase10m
        expr: sum by (job) (job_verdict:streamnb_predictions:increase10m)
      - record: job:streamnb_spam:share10m
        expr: |
          (
            sum by (job) (job_verdict:streamnb_predictions:increase10m{verdict="spam"})
            or 0 * job:streamnb_predictions:increase10m
          ) / job:streamnb_predictions:increase10m
      - record: job:streamnb_spam:usual_share
        expr: |
          sum by (job) (increase(streamnb_predictions_total{verdict="spam"}[1d] offset 1h))
          / sum by (job) (increase(streamnb_predictions_total[1d] offset 1h))

      # Errors are per message scored, and not per label: where users report only mistakes, every
      # label is an error.
      - record: job_label:streamnb_wrong_verdicts:increase1h
        expr: sum by (job, label) (increase(streamnb_wrong_verdicts_total[1h]))
      - record: job_label:streamnb_wrong_verdicts:expected1h
        expr: |
          (
            sum by (job, label) (increase(streamnb_wrong_verdicts_total[1d] offset 1h))
            or 0 * job_label:streamnb_wrong_verdicts:increase1h
          )
          / on (job) group_left sum by (job) (increase(streamnb_predictions_total[1d] offset 1h))
          * on (job) group_left sum by (job) (increase(streamnb_predictions_total[1h]))

      - alert: StreamnbSpamShareRose
        expr: |
          job:streamnb_spam:share10m > clamp_max(2 * job:streamnb_spam:usual_share + 0.05, 0.98)
          and job:streamnb_predictions:increase10m >= 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} calls {{ $value | humanizePercentage }} of messages spam"
          description: A campaign has begun, or good messages are blocked. Read some predictions.

      - alert: StreamnbSpamShareFell
        expr: |
          job:streamnb_spam:share10m < job:streamnb_spam:usual_share / 4
          and job:streamnb_predictions:increase10m * job:streamnb_spam:usual_share >= 20
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} calls only {{ $value | humanizePercentage }} of messages spam"
          description: Spam is getting through, or a producer has changed its format.

      - alert: StreamnbGoodMessagesBlocked
        expr: |
          job_label:streamnb_wrong_verdicts:increase1h{label="ham"}
          > 2 * job_label:streamnb_wrong_verdicts:expected1h + 10
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} blocked {{ $value | humanize }} good messages in an hour"
          description: Unless a review is on, the stream has changed or labels are wrong. See `undo`.

      # For the spam filter, this is spam that was missed.
      - alert: StreamnbClassMissed
        expr: |
          job_label:streamnb_wrong_verdicts:increase1h{label!="ham"}
          > 2 * job_label:streamnb_wrong_verdicts:expected1h + 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} missed {{ $labels.label }} {{ $value | humanize }} times in an hour"
          description: Unless a review is on, the stream has changed or labels are wrong. See `undo`.

      - alert: StreamnbLabelsDoubted
        expr: |
          sum by (job) (increase(streamnb_doubted_labels_total[1h]))
          / sum by (job) (increase(streamnb_weighed_labels_total[1h]))
          > 0.02 + 2
          * sum by (job) (increase(streamnb_doubted_labels_total[1d] offset 1h))
          / sum by (job) (increase(streamnb_weighed_labels_total[1d] offset 1h))
          and sum by (job) (increase(streamnb_doubted_labels_total[1h])) >= 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} doubts {{ $value | humanizePercentage }} of its labels"
          description: Labels may be wrong. `streamnb inspect` lists an export's unreliable reporters.

      # An eviction leaves the table seven eighths full.
      - alert: StreamnbModelNearlyFull
        expr: max by (job) (streamnb_table_fill) > 0.85
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "The model of {{ $labels.job }} is at {{ $value | humanizePercentage }} of its cap"
          description: It evicts, or soon will. Raise its cap with `--set`.

      # The adaptive model follows a change by itself, so only drift that lasts is worth a look. It
      # goes by lessons and not by time, so the gauge stands still while no labels come.
      - alert: StreamnbModelDrifting
        expr: |
          max by (job) (avg_over_time(streamnb_drifting[30m])) > 0.25
          and sum by (job) (increase(streamnb_lessons_applied_total[30m])) > 0
        for: 25m
        labels: {severity: info}
        annotations:
          summary: "The model of {{ $labels.job }} keeps finding drift"
          description: The stream has changed, or labels are wrong. For wrong ones, use `undo`.

  - name: streamnb-workers
    rules:
      - alert: StreamnbDown
        expr: up{job=~"streamnb.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} gives no metrics"
          description: It has ended, or is frozen.

      - alert: StreamnbWorkerStuck
        expr: streamnb_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} makes no progress"
          description: It keeps failing, or a transaction hangs. Its log says which.

      - alert: StreamnbWorkerNotReady
        expr: streamnb_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} is not serving"
          description: It cannot reach the broker or sign in, or is still restoring. Its log says why.

      - record: job:streamnb_lag:sum
        expr: sum by (job) (streamnb_message_lag + streamnb_label_lag)
      - alert: StreamnbFallingBehind
        expr: job:streamnb_lag:sum > 1000 and deriv(job:streamnb_lag:sum[15m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is {{ $value | humanize }} records behind, and losing ground"
          description: The app needs more workers, and perhaps more partitions.

      - alert: StreamnbWorkerKeepsRecovering
        expr: increase(streamnb_recoveries_total[15m]) > 3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} keeps starting over"
          description: The broker is unsteady, or records harm the worker.

      - alert: StreamnbSnapshotOld
        expr: |
          min by (job) (streamnb_snapshot_age_seconds)
          > max by (job) (streamnb_label_window_seconds) / 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The latest snapshot of {{ $labels.job }} is {{ $value | humanizeDuration }} old"
          description: The journal is not trimmed, so messages are kept for too long.

      - alert: StreamnbSnapshotFailed
        expr: sum by (job) (increase(streamnb_snapshot_failures_total[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job }} could not write a snapshot or trim its journal"
          description: The log of the worker that owns partition 0 says why.

      - alert: StreamnbCacheFull
        expr: min by (job) (streamnb_window_seconds < streamnb_label_window_seconds)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Labels of {{ $labels.job }} reach back only {{ $value | humanizeDuration }}"
          description: Raise `--cache-size`.

      - record: job:streamnb_waiting_labels:sum
        expr: sum by (job) (streamnb_waiting_labels)
      - alert: StreamnbLabelsWaiting
        expr: delta(job:streamnb_waiting_labels:sum[30m]) > 100
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "More and more labels of {{ $labels.job }} wait for their messages"
          description: Labels have the wrong keys or ids.

      - alert: StreamnbRecordsRejected
        expr: |
          sum by (job) (increase(streamnb_rejects_total[10m])) > 10
          unless sum by (job) (increase(streamnb_rejects_total[10m]))
          < 0.01 * sum by (job) (increase(streamnb_predictions_total[10m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} rejected {{ $value | humanize }} records in ten minutes"
          description: A producer may have changed its format. The rejected topic has the causes.

  - name: streamnb-api
    rules:
      # This suits an API that follows an app. One that serves a file gives that file's age, so
      # there allow for the time between two exports.
      - alert: StreamnbApiModelOld
        expr: streamnb_api_model_age_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The model of {{ $labels.instance }} is {{ $value | humanizeDuration }} old"
          description: It still answers, but takes no new lessons. Its log says why.

      - alert: StreamnbApiNotReady
        expr: streamnb_api_ready == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} has no model"
          description: It is still loading one. Its log says why.

      - alert: StreamnbApiFailing
        expr: |
          sum by (job) (rate(streamnb_api_requests_total{status=~"5.."}[10m]))
          / sum by (job) (rate(streamnb_api_requests_total[10m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} fails {{ $value | humanizePercentage }} of its requests"
          description: Its log has the causes.
