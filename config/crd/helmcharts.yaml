# Generated from crates/weir-api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
  name: helmcharts.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-sources
    kind: HelmChart
    plural: helmcharts
    shortNames:
    - hc
    singular: helmchart
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.chart
      name: Chart
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.sourceRef.kind
      name: Source Kind
      type: string
    - jsonPath: .spec.sourceRef.name
      name: Source Name
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: Publishes one chart of a source as a package.
        properties:
          spec:
            description: Which chart to take from a source, and what to change in it.
            properties:
              chart:
                description: The chart's name in a HelmRepository, or its path in another source.
                type: string
              ignoreMissingValuesFiles:
                description: Whether one of `valuesFiles` may be absent.
                type: boolean
              interval:
                description: How often to look for a new version.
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
                    type: string
                required:
                - kind
                - name
                type: object
              suspend:
                description: Stops fetching, and keeps the last artifact.
                type: boolean
              valuesFiles:
                description: Files that are merged in order, and replace the chart's `values.yaml`.
                items:
                  type: string
                type: array
              verify:
                description: For a chart in a registry, the signature to require.
                properties:
                  matchOIDCIdentity:
                    description: For keyless signatures, the signers of which one must match.
                    items:
                      description: The signer of a keyless signature, as two regular expressions.
                      properties:
                        issuer:
                          description: For the OIDC issuer.
                          type: string
                        subject:
                          description: For the address or URL that the certificate names.
                          type: string
                      required:
                      - issuer
                      - subject
                      type: object
                    type: array
                  provider:
                    default: cosign
                    description: The tool that signed it.
                    enum:
                    - cosign
                    - notation
                    type: string
                  secretRef:
                    description: The Secret with cosign's `*.pub` keys, or notation's `trustpolicy.json` and certificates. Without it, cosign is keyless.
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
            - interval
            - sourceRef
            type: object
            x-kubernetes-validations:
            - message: verify needs a HelmRepository as the source
              rule: '!has(self.verify) || self.sourceRef.kind == ''HelmRepository'''
          status:
            default:
              observedGeneration: -1
            description: What the last fetch of a HelmChart found.
            properties:
              artifact:
                description: The result of the last successful fetch.
                properties:
                  digest:
                    description: The file's checksum, as `<algorithm>:<hex>`.
                    pattern: ^[a-z0-9]+(?:[.+_-][a-z0-9]+)*:[a-zA-Z0-9=_-]+$
                    type: string
                  lastUpdateTime:
                    description: When the file was written.
                    format: date-time
                    type: string
                  metadata:
                    additionalProperties:
                      type: string
                    description: Notes from upstream, such as an OCI image's annotations.
                    type: object
                  path:
                    description: Where the file is in its server's storage.
                    type: string
                  revision:
                    description: What it is a copy of, such as `main@sha1:<commit>`.
                    type: string
                  size:
                    description: The file's length in bytes.
                    format: int64
                    type: integer
                  url:
                    description: Where the file can be downloaded.
                    type: string
                required:
                - digest
                - lastUpdateTime
                - path
                - revision
                - url
                type: object
              conditions:
                description: Ready, and the conditions that explain it.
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
              lastHandledReconcileAt:
                description: The value of the last reconcile request that was answered.
                type: string
              observedChartName:
                description: The name of the chart in the artifact.
                type: string
              observedGeneration:
                description: The last generation that became Ready or stalled.
                format: int64
                type: integer
              observedSourceArtifactRevision:
                description: The revision of the source that was last looked at.
                type: string
              observedValuesFiles:
                description: With `ignoreMissingValuesFiles`, the values files that were found.
                items:
                  type: string
                type: array
              url:
                description: Another address of the artifact.
                type: string
            type: object
        required:
        - spec
        title: HelmChart
        type: object
    served: true
    storage: true
    subresources:
      status: {}
