# Generated from crates/weir-api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
  name: helmrepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-sources
    kind: HelmRepository
    plural: helmrepositories
    shortNames:
    - helmrepo
    singular: helmrepository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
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
        description: Follows the index of a Helm repository, or names a registry of charts.
        properties:
          spec:
            description: Where charts are, and how to reach them.
            properties:
              accessFrom:
                description: Has no effect.
                properties:
                  namespaceSelectors:
                    description: Any one may match.
                    items:
                      description: The labels of a namespace.
                      properties:
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: All must match.
                          type: object
                      type: object
                    type: array
                required:
                - namespaceSelectors
                type: object
              certSecretRef:
                description: The Secret that holds `ca.crt`, or a client's `tls.crt` and `tls.key`.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              insecure:
                description: For a registry, allows plain HTTP.
                type: boolean
              interval:
                description: How often to ask for a new index. Defaults to a minute.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              passCredentials:
                description: Sends the password to charts that the index places on another host too.
                type: boolean
              provider:
                default: generic
                description: For a registry, a cloud's workload identity if there is no Secret.
                enum:
                - generic
                - aws
                - azure
                - gcp
                type: string
              secretRef:
                description: The Secret that holds `username` and `password`, or for a registry a Docker config.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              suspend:
                description: Stops fetching, and keeps the last artifact.
                type: boolean
              timeout:
                description: The limit on the download of the index or of a chart. Defaults to a minute.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m))+$
                type: string
              type:
                description: How a repository lists its charts.
                enum:
                - default
                - oci
                type: string
              url:
                description: The folder that has `index.yaml`, or for the type `oci` the charts.
                pattern: ^(http|https|oci)://.*$
                type: string
            required:
            - url
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the last fetch of a HelmRepository found.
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
              observedGeneration:
                description: The last generation that became Ready or stalled.
                format: int64
                type: integer
              url:
                description: Another address of the artifact.
                type: string
            type: object
        required:
        - spec
        title: HelmRepository
        type: object
    served: true
    storage: true
    subresources:
      status: {}
