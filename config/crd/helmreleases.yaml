# Generated from crates/weir-api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
  name: helmreleases.helm.toolkit.fluxcd.io
spec:
  group: helm.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-appliers
    kind: HelmRelease
    plural: helmreleases
    shortNames:
    - hr
    singular: helmrelease
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v2
    schema:
      openAPIV3Schema:
        description: Keeps a Helm release equal to a chart and its values.
        properties:
          spec:
            description: Which chart to install, with which values, and what to do when that fails.
            properties:
              chart:
                description: The chart, as a HelmChart that is made for this resource.
                properties:
                  metadata:
                    description: Its labels and annotations.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Its annotations.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Its labels.
                        type: object
                    type: object
                  spec:
                    description: Its spec.
                    properties:
                      chart:
                        description: The chart's name in a HelmRepository, or its path in another source.
                        maxLength: 2048
                        minLength: 1
                        type: string
                      ignoreMissingValuesFiles:
                        description: Whether one of `valuesFiles` may be absent.
                        type: boolean
                      interval:
                        description: How often to look for a new version. Defaults to the HelmRelease's `interval`.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                      reconcileStrategy:
                        default: ChartVersion
                        description: What gives the package a new version.
                        enum:
                        - ChartVersion
                        - Revision
                        type: string
                      sourceRef:
                        description: Where the chart is.
                        properties:
                          apiVersion:
                            description: Has no effect.
                            type: string
                          kind:
                            description: Its kind.
                            enum:
                            - HelmRepository
                            - GitRepository
                            - Bucket
                            type: string
                          name:
                            description: Its name.
                            maxLength: 253
                            minLength: 1
                            type: string
                          namespace:
                            description: Its namespace. Defaults to this resource's.
                            maxLength: 63
                            minLength: 1
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      valuesFiles:
                        description: Files that are merged in order, and replace the chart's `values.yaml`.
                        items:
                          type: string
                        type: array
                      verify:
                        description: For a chart in a registry, the signature to require.
                        properties:
                          provider:
                            default: cosign
                            description: The tool that signed it.
                            enum:
                            - cosign
                            - notation
                            type: string
                          secretRef:
                            description: The Secret, in the source's namespace, with the keys or the trust policy.
                            properties:
                              name:
                                description: The object's name.
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                      version:
                        default: '*'
                        description: In a HelmRepository, a version or a range of which the highest is used.
                        type: string
                    required:
                    - chart
                    - sourceRef
                    type: object
                required:
                - spec
                type: object
              chartRef:
                description: The chart, as the artifact of an existing source.
                properties:
                  apiVersion:
                    description: Has no effect.
                    type: string
                  kind:
                    description: Its kind.
                    enum:
                    - OCIRepository
                    - HelmChart
                    - ExternalArtifact
                    type: string
                  name:
                    description: Its name.
                    maxLength: 253
                    minLength: 1
                    type: string
                  namespace:
                    description: Its namespace. Defaults to this resource's.
                    maxLength: 63
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                type: object
              commonMetadata:
                description: Labels and annotations for the top-level metadata of every object.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations to set.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels to set.
                    type: object
                type: object
              dependsOn:
                description: HelmReleases that must be Ready first.
                items:
                  description: Another resource of this kind to wait for.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace. Defaults to this resource's.
                      type: string
                    readyExpr:
                      description: CEL over `self` and `dep` that replaces the built-in readiness check.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              driftDetection:
                description: What happens when an object differs from the release's manifest.
                properties:
                  ignore:
                    description: Fields whose drift is left alone.
                    items:
                      description: Fields that are set on creation and then left to other writers.
                      properties:
                        paths:
                          description: JSON pointers to the fields.
                          items:
                            type: string
                          type: array
                        target:
                          description: The objects that the rule covers. Defaults to all.
                          properties:
                            annotationSelector:
                              description: A selector in the same syntax, over annotations.
                              type: string
                            group:
                              description: A regular expression for the API group.
                              type: string
                            kind:
                              description: A regular expression for the kind.
                              type: string
                            labelSelector:
                              description: A label selector, as kubectl takes it.
                              type: string
                            name:
                              description: A regular expression for the name.
                              type: string
                            namespace:
                              description: A regular expression for the namespace.
                              type: string
                            version:
                              description: A regular expression for the API version.
                              type: string
                          type: object
                      required:
                      - paths
                      type: object
                    type: array
                  mode:
                    description: Defaults to `disabled`.
                    enum:
                    - enabled
                    - warn
                    - disabled
                    type: string
                type: object
              healthCheckExprs:
                description: CEL expressions that say when a kind is healthy.
                items:
                  description: The health of a kind, as CEL over an object's top-level fields.
                  properties:
                    apiVersion:
                      description: The API version, of which only the group counts.
                      type: string
                    current:
                      description: True when the object is healthy. Evaluated last.
                      type: string
                    failed:
                      description: True when the object has failed. Evaluated second.
                      type: string
                    inProgress:
                      description: True while the object is on its way. Evaluated first.
                      type: string
                    kind:
                      description: The kind. Leave it out to cover the whole group.
                      type: string
                  required:
                  - apiVersion
                  - current
                  type: object
                type: array
              install:
                description: How to install.
                properties:
                  crds:
                    description: What an install does with the chart's `crds/`. Defaults to `Create`.
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    type: string
                  createNamespace:
                    description: Creates `targetNamespace` if it is missing. It is never deleted.
                    type: boolean
                  disableHooks:
                    description: Runs no install hook.
                    type: boolean
                  disableOpenAPIValidation:
                    description: 'Has no effect: the API server judges each object.'
                    type: boolean
                  disableSchemaValidation:
                    description: Installs with values that `values.schema.json` refuses.
                    type: boolean
                  disableTakeOwnership:
                    description: Refuses to install over an object that is not marked as this release's.
                    type: boolean
                  disableWait:
                    description: Ends the install before its objects are ready.
                    type: boolean
                  disableWaitForJobs:
                    description: Ends the install before its Jobs are complete.
                    type: boolean
                  remediation:
                    description: How often a failed install is uninstalled and tried again.
                    properties:
                      ignoreTestFailures:
                        description: Whether an install with a failed test stands. Defaults to `test.ignoreFailures`.
                        type: boolean
                      remediateLastFailure:
                        description: Whether to uninstall when no retry is left. Defaults to false.
                        type: boolean
                      retries:
                        description: How many more installs are tried, each after an uninstall. A negative number is no limit.
                        format: int64
                        type: integer
                    type: object
                  replace:
                    description: Takes the name of an uninstalled release whose history was kept.
                    type: boolean
                  serverSideApply:
                    description: Whether to apply on the server. Defaults to true.
                    type: boolean
                  skipCRDs:
                    description: Has no effect. Use `crds`.
                    type: boolean
                  strategy:
                    description: What follows a failed install. Defaults to `RemediateOnFailure`.
                    properties:
                      name:
                        description: The strategy.
                        enum:
                        - RemediateOnFailure
                        - RetryOnFailure
                        type: string
                      retryInterval:
                        description: For `RetryOnFailure`, the pause between two tries. Defaults to 5m.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - name
                    type: object
                    x-kubernetes-validations:
                    - message: retryInterval needs the strategy RetryOnFailure
                      rule: '!has(self.retryInterval) || self.name == ''RetryOnFailure'''
                  timeout:
                    description: The limit on each wait and hook of an install. Defaults to `spec.timeout`.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              interval:
                description: How long after a successful run the next one starts.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              kubeConfig:
                description: The remote cluster to install in.
                properties:
                  configMapRef:
                    description: The ConfigMap that describes a workload identity.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                  secretRef:
                    description: The Secret that holds a kubeconfig.
                    properties:
                      key:
                        description: The entry. Defaults to `value`, then `value.yaml`.
                        type: string
                      name:
                        description: The Secret's name.
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set either secretRef or configMapRef
                  rule: has(self.configMapRef) != has(self.secretRef)
              maxHistory:
                description: How many revisions to keep, or 0 for all. Defaults to 5.
                format: int64
                type: integer
              persistentClient:
                description: Whether the kinds that a cluster serves are remembered within a run. Defaults to true.
                type: boolean
              postRenderStrategy:
                description: How hooks are post-rendered.
                enum:
                - nohooks
                - combined
                - separate
                type: string
              postRenderers:
                description: Changes to what the chart renders, in order.
                items:
                  description: One change to what a chart renders.
                  properties:
                    kustomize:
                      description: The change, in kustomize's terms.
                      properties:
                        images:
                          description: Container images to replace.
                          items:
                            description: A change to every use of a container image.
                            properties:
                              digest:
                                description: The digest to pin.
                                type: string
                              name:
                                description: The image to change, without its tag.
                                type: string
                              newName:
                                description: The name to use instead.
                                type: string
                              newTag:
                                description: The tag to use instead.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        patches:
                          description: Patches to apply.
                          items:
                            description: An inline patch.
                            properties:
                              patch:
                                description: A strategic merge patch or a JSON 6902 patch, as YAML or JSON.
                                type: string
                              target:
                                description: The objects to patch. Without it, a strategic merge patch names its own object.
                                properties:
                                  annotationSelector:
                                    description: A selector in the same syntax, over annotations.
                                    type: string
                                  group:
                                    description: A regular expression for the API group.
                                    type: string
                                  kind:
                                    description: A regular expression for the kind.
                                    type: string
                                  labelSelector:
                                    description: A label selector, as kubectl takes it.
                                    type: string
                                  name:
                                    description: A regular expression for the name.
                                    type: string
                                  namespace:
                                    description: A regular expression for the namespace.
                                    type: string
                                  version:
                                    description: A regular expression for the API version.
                                    type: string
                                type: object
                            required:
                            - patch
                            type: object
                          type: array
                      type: object
                  type: object
                type: array
              releaseName:
                description: The name under which Helm knows it. Defaults to `[<targetNamespace>-]<name>`.
                maxLength: 53
                minLength: 1
                type: string
              rollback:
                description: How to roll back.
                properties:
                  cleanupOnFail:
                    description: Deletes the objects that a failed rollback created.
                    type: boolean
                  disableHooks:
                    description: Runs no rollback hook.
                    type: boolean
                  disableWait:
                    description: Ends the rollback before its objects are ready.
                    type: boolean
                  disableWaitForJobs:
                    description: Ends the rollback before its Jobs are complete.
                    type: boolean
                  force:
                    description: In a client-side rollback, replaces objects instead of patching them.
                    type: boolean
                  recreate:
                    description: Has no effect.
                    type: boolean
                  serverSideApply:
                    description: Whether to roll back on the server. Defaults to `auto`.
                    enum:
                    - enabled
                    - disabled
                    - auto
                    type: string
                  timeout:
                    description: The limit on each wait and hook of a rollback. Defaults to `spec.timeout`.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              serviceAccountName:
                description: The ServiceAccount, in this namespace, to act as.
                maxLength: 253
                minLength: 1
                type: string
              storageNamespace:
                description: The namespace of the Secrets that record the release. Defaults to this resource's.
                maxLength: 63
                minLength: 1
                type: string
              suspend:
                description: Stops new runs. A suspended resource uninstalls nothing when it is itself deleted.
                type: boolean
              targetNamespace:
                description: The namespace of objects that name none. Defaults to this resource's.
                maxLength: 63
                minLength: 1
                type: string
              test:
                description: Whether and how to run the chart's tests.
                properties:
                  enable:
                    description: Runs the tests after each install and upgrade.
                    type: boolean
                  filters:
                    description: The tests to run or to leave out. Defaults to all.
                    items:
                      description: Selects a test.
                      properties:
                        exclude:
                          description: Leaves the test out. Otherwise only the tests that are named run.
                          type: boolean
                        name:
                          description: The name of the test's object.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  ignoreFailures:
                    description: Whether a release with a failed test stands.
                    type: boolean
                  timeout:
                    description: The limit on each test. Defaults to `spec.timeout`.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              timeout:
                description: The limit on each wait and each hook. Defaults to 5m.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              uninstall:
                description: How to uninstall.
                properties:
                  deletionPropagation:
                    default: background
                    description: What happens to the dependents of a deleted object.
                    enum:
                    - background
                    - foreground
                    - orphan
                    type: string
                  disableHooks:
                    description: Runs no delete hook.
                    type: boolean
                  disableWait:
                    description: Ends the uninstall before its objects are gone.
                    type: boolean
                  keepHistory:
                    description: Keeps the Secrets that record the release.
                    type: boolean
                  timeout:
                    description: The limit on each wait and hook of an uninstall. Defaults to `spec.timeout`.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              upgrade:
                description: How to upgrade.
                properties:
                  chartNameChangeStrategy:
                    description: What a chart of another name leads to. Defaults to `Reinstall`.
                    enum:
                    - InPlaceUpdate
                    - Reinstall
                    type: string
                  cleanupOnFail:
                    description: Deletes the objects that a failed upgrade created.
                    type: boolean
                  crds:
                    description: What an upgrade does with the chart's `crds/`. Defaults to `Create`.
                    enum:
                    - Skip
                    - Create
                    - CreateReplace
                    type: string
                  disableHooks:
                    description: Runs no upgrade hook.
                    type: boolean
                  disableOpenAPIValidation:
                    description: 'Has no effect: the API server judges each object.'
                    type: boolean
                  disableSchemaValidation:
                    description: Upgrades with values that `values.schema.json` refuses.
                    type: boolean
                  disableTakeOwnership:
                    description: Refuses to add an existing object that is not marked as this release's.
                    type: boolean
                  disableWait:
                    description: Ends the upgrade before its objects are ready.
                    type: boolean
                  disableWaitForJobs:
                    description: Ends the upgrade before its Jobs are complete.
                    type: boolean
                  force:
                    description: Recreates an object that holds no data, to change an immutable field. A client-side upgrade replaces objects.
                    type: boolean
                  preserveValues:
                    description: Lays the values over those of the last revision.
                    type: boolean
                  remediation:
                    description: How often a failed upgrade is undone and tried again.
                    properties:
                      ignoreTestFailures:
                        description: Whether an upgrade with a failed test stands. Defaults to `test.ignoreFailures`.
                        type: boolean
                      remediateLastFailure:
                        description: Whether to remediate when no retry is left. Defaults to true if `retries` is above 0.
                        type: boolean
                      retries:
                        description: How many more upgrades are tried, each after a remediation. A negative number is no limit.
                        format: int64
                        type: integer
                      strategy:
                        description: The remediation. Defaults to `rollback`.
                        enum:
                        - rollback
                        - uninstall
                        type: string
                    type: object
                  serverSideApply:
                    description: Whether to upgrade on the server. Defaults to `auto`.
                    enum:
                    - enabled
                    - disabled
                    - auto
                    type: string
                  strategy:
                    description: What follows a failed upgrade. Defaults to `RemediateOnFailure`.
                    properties:
                      name:
                        description: The strategy.
                        enum:
                        - RemediateOnFailure
                        - RetryOnFailure
                        type: string
                      retryInterval:
                        description: For `RetryOnFailure`, the pause between two tries. Defaults to 5m.
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                        type: string
                    required:
                    - name
                    type: object
                    x-kubernetes-validations:
                    - message: retryInterval needs the strategy RetryOnFailure
                      rule: '!has(self.retryInterval) || self.name == ''RetryOnFailure'''
                  timeout:
                    description: The limit on each wait and hook of an upgrade. Defaults to `spec.timeout`.
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
              values:
                description: Values that win over those of `valuesFrom`.
                x-kubernetes-preserve-unknown-fields: true
              valuesFrom:
                description: Objects that hold values. A later one wins.
                items:
                  description: One entry of a Secret or ConfigMap in the same namespace.
                  properties:
                    kind:
                      description: The object's kind.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    literal:
                      description: With `targetPath`, takes the entry as text, whatever it holds.
                      type: boolean
                    name:
                      description: The object's name.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Whether the object, or its entry, may be absent.
                      type: boolean
                    targetPath:
                      description: Makes the entry one value, at this path, as `helm --set` does. Without it, the entry is a values file.
                      maxLength: 250
                      pattern: ^([a-zA-Z0-9_\-.\\\/]|\[[0-9]{1,5}\])+$
                      type: string
                    valuesKey:
                      description: The entry of its `data`. Defaults to `values.yaml`.
                      maxLength: 253
                      pattern: ^[\-._a-zA-Z0-9]+$
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
              waitStrategy:
                description: How objects are found to be ready.
                properties:
                  name:
                    description: The set of rules.
                    enum:
                    - poller
                    - legacy
                    type: string
                required:
                - name
                type: object
            required:
            - interval
            type: object
            x-kubernetes-validations:
            - message: set either chart or chartRef
              rule: has(self.chart) != has(self.chartRef)
          status:
            default:
              observedGeneration: -1
            description: What the last run of a HelmRelease did.
            properties:
              conditions:
                description: Ready, and the conditions that explain it, such as Released, TestSuccess and Remediated.
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The details, for people.
                      type: string
                    observedGeneration:
                      description: The generation that it is about.
                      format: int64
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: The aspect.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              failures:
                description: How many actions have failed since the spec, chart or values last changed.
                format: int64
                type: integer
              helmChart:
                description: The HelmChart that was made for `chart`, as `<namespace>/<name>`.
                type: string
              history:
                description: The latest revisions, newest first, back to the last good one before the current.
                items:
                  description: One revision of a release, as it was last stored.
                  properties:
                    action:
                      description: The action that left it so.
                      type: string
                    apiVersion:
                      description: How `digest` was computed. One that is not `v2` is not verified.
                      type: string
                    appVersion:
                      description: The chart's `appVersion`.
                      type: string
                    chartName:
                      description: The chart's name.
                      type: string
                    chartVersion:
                      description: The chart's version.
                      type: string
                    configDigest:
                      description: The checksum of the values.
                      type: string
                    deleted:
                      description: When it was uninstalled.
                      format: date-time
                      type: string
                    digest:
                      description: The checksum of the stored record.
                      type: string
                    firstDeployed:
                      description: When the release was installed.
                      format: date-time
                      type: string
                    lastDeployed:
                      description: When this revision was made.
                      format: date-time
                      type: string
                    name:
                      description: The release's name.
                      type: string
                    namespace:
                      description: The release's target namespace.
                      type: string
                    ociDigest:
                      description: The digest of the OCI artifact that held the chart.
                      type: string
                    status:
                      description: Helm's status, such as `deployed` or `failed`.
                      type: string
                    testHooks:
                      additionalProperties:
                        description: The last run of one test.
                        properties:
                          lastCompleted:
                            description: When it ended.
                            format: date-time
                            nullable: true
                            type: string
                          lastStarted:
                            description: When it started.
                            format: date-time
                            nullable: true
                            type: string
                          phase:
                            description: '`Running`, `Succeeded`, `Failed` or `Unknown`. It is absent if the test has not run.'
                            type: string
                        type: object
                      description: The result of each test, by name. It is absent until the tests have run.
                      type: object
                    version:
                      description: The revision.
                      format: int64
                      type: integer
                  required:
                  - chartName
                  - chartVersion
                  - configDigest
                  - digest
                  - firstDeployed
                  - lastDeployed
                  - name
                  - namespace
                  - status
                  - version
                  type: object
                type: array
              installFailures:
                description: How many of those count against an install's retries.
                format: int64
                type: integer
              inventory:
                description: The objects of the release, and the definitions of the chart's `crds/`.
                properties:
                  entries:
                    description: One entry for each object, in the order of applying.
                    items:
                      description: A managed object.
                      properties:
                        id:
                          description: '`<namespace>_<name>_<group>_<kind>`.'
                          type: string
                        v:
                          description: The API version, without the group.
                          type: string
                      required:
                      - id
                      - v
                      type: object
                    type: array
                required:
                - entries
                type: object
              lastAttemptedConfigDigest:
                description: The checksum of the values that were last tried.
                type: string
              lastAttemptedGeneration:
                description: The last generation whose release was tried.
                format: int64
                type: integer
              lastAttemptedReleaseAction:
                description: An action that releases a chart.
                enum:
                - install
                - upgrade
                type: string
              lastAttemptedReleaseActionDuration:
                description: How long that action took.
                type: string
              lastAttemptedRevision:
                description: The version of the chart that was last tried.
                type: string
              lastAttemptedRevisionDigest:
                description: That chart's digest, if it came from an OCIRepository.
                type: string
              lastAttemptedValuesChecksum:
                description: Not used, and cleared.
                type: string
              lastHandledForceAt:
                description: The value of the last request for an upgrade that was seen.
                type: string
              lastHandledReconcileAt:
                description: The value of the last reconcile request that was answered.
                type: string
              lastHandledResetAt:
                description: The value of the last request to zero the failures that was seen.
                type: string
              lastReleaseRevision:
                description: Not used, and cleared.
                format: int64
                type: integer
              observedCommonMetadataDigest:
                description: The checksum of the `commonMetadata` that was last released.
                type: string
              observedGeneration:
                description: The last generation that became Ready, stalled, was suspended or waits for a timed retry.
                format: int64
                type: integer
              observedPostRenderersDigest:
                description: The checksum of the `postRenderers` that were last released.
                type: string
              storageNamespace:
                description: Where the current release is recorded.
                maxLength: 63
                minLength: 1
                type: string
              upgradeFailures:
                description: How many of those count against an upgrade's retries.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: HelmRelease
        type: object
    served: true
    storage: true
    subresources:
      status: {}
