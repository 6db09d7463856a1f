# Stories for `make peer`, each of one HelmRelease of the chart `plain`. A step has:
#   spec      the spec, or after the first step a merge patch of it
#   ask       the annotations under reconcile.fluxcd.io/ that get a new value
#   until     the conditions, with their reasons, by which it ends
#   revision  the latest revision by then
#   differs   the starts of the paths at which the two controllers may differ
install-retries:
  - spec: {values: {pods: {post-install: fails}}, install: {remediation: {retries: 1}}}
    until: {Stalled: RetriesExceeded}
  # Helm marks a failed revision as superseded when none was ever deployed, and weir leaves it failed.
  - {ask: [requestedAt, resetAt], until: {Ready: UpgradeSucceeded}, differs: [/records/1/info/status, /records/1/labels, /status/history/1/status]}
install-undone:
  - spec: {values: {broken: true}, install: {remediation: {retries: 1, remediateLastFailure: true}}}
    until: {Stalled: RetriesExceeded}
    # helm-controller's status stays at `uninstalling`, and lists objects that are gone.
    differs: [/status/history/0/status, /status/inventory, /objects]
install-mended:
  - {spec: {values: {broken: true}}, until: {Stalled: RetriesExceeded}}
  - {ask: [requestedAt, forceAt], until: {Stalled: RetriesExceeded}, revision: 2}
  - {spec: {values: {broken: false}}, until: {Ready: UpgradeSucceeded}, differs: [/records/2/info/status, /records/2/labels, /status/history]}
timeout:
  - {spec: {timeout: 3s, values: {pods: {app: missing}}}, until: {Stalled: RetriesExceeded}}
upgrade-fails:
  - {until: {Ready: InstallSucceeded}}
  - {spec: {values: {broken: true}}, until: {Stalled: RetriesExceeded}}
rollback:
  - {spec: {upgrade: {remediation: {retries: 1}}}, until: {Ready: InstallSucceeded}}
  # The token of a rollback's event is of the failed values under Flux, and of the restored ones under weir.
  # While nothing succeeds, the two keep histories of different lengths.
  - {spec: {values: {pods: {post-upgrade: fails}}}, until: {Stalled: RetriesExceeded}, differs: [/events/Normal RollbackSucceeded, /status/history]}
  - {ask: [requestedAt, resetAt], until: {Stalled: RetriesExceeded}, revision: 9, differs: [/events/Normal RollbackSucceeded, /status/history]}
reverted:
  - {spec: {upgrade: {remediation: {remediateLastFailure: true}}}, until: {Ready: InstallSucceeded}}
  - {spec: {values: {broken: true}}, until: {Stalled: RetriesExceeded}, differs: [/events/Normal RollbackSucceeded]}
  - {spec: {values: null}, until: {Ready: UpgradeSucceeded}, differs: [/events/Normal RollbackSucceeded]}
uninstall-strategy:
  - {spec: {upgrade: {remediation: {retries: 1, strategy: uninstall}}}, until: {Ready: InstallSucceeded}}
  # helm-controller counts an event with an earlier one's message as that one.
  - {spec: {values: {pods: {post-upgrade: fails}}}, until: {Ready: InstallSucceeded}, differs: [/events/Normal InstallSucceeded]}
test-fails:
  - {spec: {test: {enable: true}, values: {pods: {test: fails}}}, until: {Stalled: RetriesExceeded}}
test-ignored:
  - spec: {test: {enable: true, ignoreFailures: true}, values: {pods: {test: fails}}}
    until: {Ready: InstallSucceeded, TestSuccess: TestFailed}
test-rolls-back:
  - spec: {test: {enable: true}, values: {pods: {test: passes}}, upgrade: {remediation: {remediateLastFailure: true}}}
    until: {Ready: TestSucceeded}
  - {spec: {values: {pods: {test: fails}}}, until: {Stalled: RetriesExceeded}, differs: [/events/Normal RollbackSucceeded]}
retry-on-failure:
  - spec:
      values: {broken: true}
      install: {strategy: {name: RetryOnFailure, retryInterval: 1h}}
      upgrade: {strategy: {name: RetryOnFailure, retryInterval: 1h}}
    until: {Ready: InstallFailed, Reconciling: ProgressingWithRetry}
  - {ask: [requestedAt], until: {Ready: UpgradeFailed, Reconciling: ProgressingWithRetry}}
  - {spec: {values: {broken: false}}, until: {Ready: UpgradeSucceeded}, differs: [/records/2/info/status, /records/2/labels, /status/history/1/status]}
render-error:
  - spec: {values: {unrenderable: true}}
    until: {Ready: InstallFailed}
    # weir says that it will try again, where helm-controller says that it is still installing.
    differs: [/status/failures, /status/conditions/Reconciling]
  - {spec: {values: null}, until: {Ready: InstallSucceeded}}
no-source:
  - spec: {chartRef: {kind: OCIRepository, name: absent}}
    until: {Ready: ArtifactFailed}
    differs: [/status/conditions/Ready]
no-chart:
  - spec: {chart: {spec: {chart: absent, sourceRef: {kind: HelmRepository, name: index}}}}
    until: {Ready: SourceNotReady}
    # helm-controller keeps what it first saw of the HelmChart, which may be that it is new.
    differs: [/status/conditions/Ready]
  - {ask: [requestedAt], until: {Ready: SourceNotReady}}
no-dependency:
  - {spec: {dependsOn: [{name: no-chart}]}, until: {Ready: DependencyNotReady}}
no-values:
  - {spec: {valuesFrom: [{kind: Secret, name: absent}]}, until: {Ready: ValuesError}}
  - {spec: {valuesFrom: null}, until: {Ready: InstallSucceeded}}
  - {spec: {valuesFrom: [{kind: ConfigMap, name: absent}]}, until: {Ready: ValuesError}}
  - {spec: {valuesFrom: null}, until: {Ready: InstallSucceeded}}
forced:
  - {until: {Ready: InstallSucceeded}}
  - {ask: [requestedAt, forceAt], until: {Ready: UpgradeSucceeded}}
  - {spec: {timeout: 4m}, until: {Ready: UpgradeSucceeded}}
suspended:
  - {spec: {suspend: true}, until: {}}
  - {spec: {suspend: false}, until: {Ready: InstallSucceeded}}
  - {spec: {suspend: true, values: {round: 1}}, until: {}}
  - {spec: {suspend: false}, until: {Ready: UpgradeSucceeded}}
