# Each alert fires for its cause, and not for a look-alike.
rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - { series: 'weir_build_info{instance="a"}', values: 1x10 }
    alert_rule_test:
      - { eval_time: 10m, alertname: WeirDown }
      - eval_time: 25m
        alertname: WeirDown
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No weir answers, so nothing from Git reaches the cluster." }

  # The instances a and b are weir's, and c is another controller's.
  - interval: 1m
    input_series:
      - { series: 'weir_build_info{instance="a"}', values: 1x60 }
      - { series: 'weir_build_info{instance="b"}', values: 1x60 }
      - { series: 'leader_election_master_status{instance="a",name="led"}', values: 1x60 }
      - { series: 'leader_election_master_status{instance="b",name="led"}', values: 0x60 }
      - { series: 'leader_election_master_status{instance="b",name="vacant"}', values: 0x60 }
      - { series: 'leader_election_master_status{instance="c",name="other"}', values: 0x60 }
      - { series: 'gotk_reconcile_condition{kind="Kustomization",exported_namespace="n",name="bad",type="Ready",status="True"}', values: 0x60 }
      - { series: 'gotk_reconcile_condition{kind="Kustomization",exported_namespace="n",name="good",type="Ready",status="True"}', values: 1x60 }
      - { series: 'gotk_reconcile_condition{kind="Kustomization",exported_namespace="n",name="paused",type="Ready",status="True"}', values: 0x60 }
      - { series: 'gotk_reconcile_condition{kind="Kustomization",exported_namespace="n",name="observed",type="Ready",status="True"}', values: 0x60 }
      - { series: 'weir_observed_changes{exported_namespace="n",name="observed"}', values: 2x60 }
      - { series: 'gotk_suspend_status{kind="Kustomization",exported_namespace="n",name="bad"}', values: 0x60 }
      - { series: 'gotk_suspend_status{kind="Kustomization",exported_namespace="n",name="paused"}', values: 1x60 }
      - { series: 'weir_held_prunes{exported_namespace="n",name="bad"}', values: 2x60 }
      - { series: 'weir_held_prunes{exported_namespace="n",name="good"}', values: 0x60 }
      - { series: 'weir_drift_repairs_total{exported_namespace="n",name="bad"}', values: 0+1x60 }
      - { series: 'weir_drift_repairs_total{exported_namespace="n",name="good"}', values: 0x30 3x30 }
      # Releases with the names of Kustomizations that are otherwise.
      - { series: 'gotk_reconcile_condition{kind="HelmRelease",exported_namespace="n",name="observed",type="Ready",status="True"}', values: 0x60 }
      - { series: 'gotk_reconcile_condition{kind="HelmRelease",exported_namespace="n",name="bad",type="Ready",status="True"}', values: 0x60 }
      - { series: 'weir_release_observed_changes{exported_namespace="n",name="bad"}', values: 1x60 }
      - { series: 'weir_release_held_prunes{exported_namespace="n",name="good"}', values: 1x60 }
      - { series: 'weir_release_drift_repairs_total{exported_namespace="n",name="good"}', values: 0+1x60 }
      - { series: 'workqueue_depth{instance="a",pod="a",name="kustomization"}', values: 5x60 }
      - { series: 'workqueue_depth{instance="a",pod="a",name="gitrepository"}', values: 5x44 0 5x14 }
      - { series: 'workqueue_depth{instance="c",pod="c",name="other"}', values: 5x60 }
      - { series: 'rest_client_requests_total{instance="a",pod="a",code="200"}', values: 0+10x60 }
      - { series: 'rest_client_requests_total{instance="a",pod="a",code="<error>"}', values: 0+5x60 }
      - { series: 'rest_client_requests_total{instance="b",pod="b",code="404"}', values: 0+10x60 }
      - { series: 'rest_client_requests_total{instance="c",pod="c",code="500"}', values: 0+10x60 }
    alert_rule_test:
      - eval_time: 50m
        alertname: WeirHasNoLeader
        exp_alerts:
          - exp_labels: { severity: critical, name: vacant }
            exp_annotations: { summary: No weir holds the lease vacant. }
      - eval_time: 50m
        alertname: WeirNotReady
        exp_alerts:
          - exp_labels: { severity: warning, kind: Kustomization, exported_namespace: "n", name: bad }
            exp_annotations: { summary: Kustomization n/bad is not ready. }
          - exp_labels: { severity: warning, kind: HelmRelease, exported_namespace: "n", name: observed }
            exp_annotations: { summary: HelmRelease n/observed is not ready. }
      - eval_time: 50m
        alertname: WeirPruneHeld
        exp_alerts:
          - exp_labels: { severity: warning, kind: Kustomization, exported_namespace: "n", name: bad }
            exp_annotations: { summary: Kustomization n/bad holds back a prune. }
          - exp_labels: { severity: warning, kind: HelmRelease, exported_namespace: "n", name: good }
            exp_annotations: { summary: HelmRelease n/good holds back a prune. }
      - eval_time: 50m
        alertname: WeirDriftRecurs
        exp_alerts:
          - exp_labels: { severity: warning, kind: Kustomization, exported_namespace: "n", name: bad }
            exp_annotations: { summary: Something keeps changing the objects of Kustomization n/bad. }
          - exp_labels: { severity: warning, kind: HelmRelease, exported_namespace: "n", name: good }
            exp_annotations: { summary: Something keeps changing the objects of HelmRelease n/good. }
      - eval_time: 50m
        alertname: WeirQueueStuck
        exp_alerts:
          - exp_labels: { severity: warning, pod: a, name: kustomization }
            exp_annotations: { summary: "The kustomization queue of a does not empty. Raise --concurrent, or add a shard." }
      - eval_time: 50m
        alertname: WeirApiErrors
        exp_alerts:
          - exp_labels: { severity: warning, pod: a }
            exp_annotations: { summary: More than a tenth of the API requests of a fail. }
