apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: weir
  namespace: flux-system
  labels:
    app.kubernetes.io/name: weir
# What follows this key is a rule file as it stands. Prometheus renames an object's `namespace`
# label to `exported_namespace`, since the pod has one too.
spec:
  groups:
    - name: weir
      rules:
        - alert: WeirDown
          expr: absent(weir_build_info)
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: No weir answers, so nothing from Git reaches the cluster.
        - alert: WeirHasNoLeader
          expr: max by (name) (leader_election_master_status and on (instance) weir_build_info) == 0
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: No weir holds the lease {{ $labels.name }}.
        # Not by status="False": each retry of a health check makes Ready unknown for a while.
        - alert: WeirNotReady
          expr: |
            max by (kind, exported_namespace, name) (gotk_reconcile_condition{type="Ready", status="True"}) == 0
            unless on (kind, exported_namespace, name) gotk_suspend_status == 1
            unless on (kind, exported_namespace, name) label_replace(weir_observed_changes, "kind", "Kustomization", "", "")
            unless on (kind, exported_namespace, name) label_replace(weir_release_observed_changes, "kind", "HelmRelease", "", "")
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.exported_namespace }}/{{ $labels.name }} is not ready."
        - alert: WeirPruneHeld
          expr: |
            max by (kind, exported_namespace, name) (
              label_replace(weir_held_prunes, "kind", "Kustomization", "", "")
              or label_replace(weir_release_held_prunes, "kind", "HelmRelease", "", "")
            ) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: "{{ $labels.kind }} {{ $labels.exported_namespace }}/{{ $labels.name }} holds back a prune."
        - alert: WeirDriftRecurs
          expr: |
            sum by (kind, exported_namespace, name) (
              label_replace(increase(weir_drift_repairs_total[30m]), "kind", "Kustomization", "", "")
              or label_replace(increase(weir_release_drift_repairs_total[30m]), "kind", "HelmRelease", "", "")
            ) > 10
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: Something keeps changing the objects of {{ $labels.kind }} {{ $labels.exported_namespace }}/{{ $labels.name }}.
        - alert: WeirQueueStuck
          expr: max by (pod, name) (min_over_time(workqueue_depth[15m]) and on (instance) weir_build_info) > 0
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: The {{ $labels.name }} queue of {{ $labels.pod }} does not empty. Raise --concurrent, or add a shard.
        - alert: WeirApiErrors
          expr: |
            sum by (pod) (rate(rest_client_requests_total{code=~"5..|429|<error>"}[5m]) and on (instance) weir_build_info)
            / sum by (pod) (rate(rest_client_requests_total[5m])) > 0.1
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: More than a tenth of the API requests of {{ $labels.pod }} fail.
