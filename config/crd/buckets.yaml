# Generated from crates/weir-api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
  name: buckets.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-sources
    kind: Bucket
    plural: buckets
    singular: bucket
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.endpoint
      name: Endpoint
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
        description: Follows a bucket of an object store and publishes its files.
        properties:
          spec:
            description: Where a bucket is, and which of its objects to use.
            properties:
              bucketName:
                description: The bucket or container.
                type: string
              certSecretRef:
                description: The Secret that holds `ca.crt`, or a client's `tls.crt` and `tls.key`.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              endpoint:
                description: For S3, `host[:port]`. For Azure, the account's URL.
                type: string
              ignore:
                description: gitignore patterns for files to leave out, after those of `.sourceignore`.
                type: string
              insecure:
                description: For S3, uses plain HTTP.
                type: boolean
              interval:
                description: How often to list it.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              prefix:
                description: Only keys that begin with this text are taken.
                type: string
              provider:
                default: generic
                description: The kind of service. `generic` is any that speaks S3.
                enum:
                - generic
                - aws
                - azure
                - gcp
                type: string
              proxySecretRef:
                description: The Secret that holds a proxy's `address`, `username` and `password`.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              region:
                description: For S3. Without it, the server is asked.
                type: string
              secretRef:
                description: The Secret that holds the credentials.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: A workload identity.
                type: string
              sts:
                description: For S3, a service that issues keys.
                properties:
                  certSecretRef:
                    description: The Secret that holds `ca.crt`, or a client's `tls.crt` and `tls.key`.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                  endpoint:
                    description: Its URL.
                    pattern: ^(http|https)://.*$
                    type: string
                  provider:
                    description: How it knows its caller.
                    enum:
                    - aws
                    - ldap
                    type: string
                  secretRef:
                    description: The Secret that holds `username` and `password`.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - endpoint
                - provider
                type: object
              suspend:
                description: Stops fetching, and keeps the last artifact.
                type: boolean
              timeout:
                default: 60s
                description: The limit on each step of a fetch.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m))+$
                type: string
            required:
            - bucketName
            - endpoint
            - interval
            type: object
            x-kubernetes-validations:
            - message: sts must have the provider aws under aws, or ldap under generic
              rule: '!has(self.sts) || (self.provider == ''aws'' && self.sts.provider == ''aws'') || (self.provider == ''generic'' && self.sts.provider == ''ldap'')'
            - message: the sts provider aws takes no Secret
              rule: '!has(self.sts) || self.sts.provider != ''aws'' || (!has(self.sts.secretRef) && !has(self.sts.certSecretRef))'
            - message: serviceAccountName needs a cloud provider, and no secretRef
              rule: '!has(self.serviceAccountName) || (self.provider != ''generic'' && !has(self.secretRef))'
          status:
            default:
              observedGeneration: -1
            description: What the last fetch of a Bucket found.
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
              observedIgnore:
                description: The `ignore` that the artifact was made with.
                type: string
              url:
                description: Another address of the artifact.
                type: string
            type: object
        required:
        - spec
        title: Bucket
        type: object
    served: true
    storage: true
    subresources:
      status: {}
