# Generated from crates/weir-api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
  name: gitrepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-sources
    kind: GitRepository
    plural: gitrepositories
    shortNames:
    - gitrepo
    singular: gitrepository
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
        description: Follows a Git repository and publishes its files.
        properties:
          spec:
            description: Where a repository is, and which of its commits and files to use.
            properties:
              ignore:
                description: gitignore patterns for files to leave out, after those of `.sourceignore` files.
                type: string
              include:
                description: Other repositories whose files are copied in.
                items:
                  description: Files from another GitRepository in the same namespace.
                  properties:
                    fromPath:
                      description: The path to copy. Defaults to the root.
                      type: string
                    repository:
                      description: The other GitRepository.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      type: object
                    toPath:
                      description: Where to put the copy. Defaults to the other GitRepository's name.
                      type: string
                  required:
                  - repository
                  type: object
                type: array
              interval:
                description: How often to ask the server for new commits.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              provider:
                description: How to sign in to a Git server.
                enum:
                - generic
                - aws
                - azure
                - github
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
              recurseSubmodules:
                description: Whether to fetch submodules.
                type: boolean
              ref:
                description: The commit to use. Defaults to the branch `master`.
                properties:
                  branch:
                    description: A branch.
                    type: string
                  commit:
                    description: A commit's hash. With `branch`, it is looked for on that branch.
                    type: string
                  name:
                    description: A full reference, such as `refs/pull/1/head`.
                    type: string
                  semver:
                    description: A range of versions, of which the highest tag is used.
                    type: string
                  tag:
                    description: A tag.
                    type: string
                type: object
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
                description: The workload identity for `aws` or `azure`.
                type: string
              sparseCheckout:
                description: The only folders to keep.
                items:
                  type: string
                type: array
              suspend:
                description: Stops fetching, and keeps the last artifact.
                type: boolean
              timeout:
                default: 60s
                description: The limit on one fetch.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m))+$
                type: string
              url:
                description: The repository's `http://`, `https://` or `ssh://` address.
                pattern: ^(http|https|ssh)://.*$
                type: string
              verify:
                description: The signatures to require.
                properties:
                  mode:
                    default: HEAD
                    description: What must be signed.
                    enum:
                    - head
                    - HEAD
                    - Tag
                    - TagAndHEAD
                    type: string
                  secretRef:
                    description: The Secret that holds the trusted OpenPGP keys, and SSH keys as `*.sshpub`.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
            required:
            - interval
            - url
            type: object
            x-kubernetes-validations:
            - message: serviceAccountName needs the provider aws or azure
              rule: '!has(self.serviceAccountName) || (has(self.provider) && self.provider in [''aws'', ''azure''])'
          status:
            default:
              observedGeneration: -1
            description: What the last fetch of a GitRepository found.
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
              includedArtifacts:
                description: The artifacts that `include` copied from.
                items:
                  description: 'What a source publishes at one revision: a tarball of files, a chart or an index.'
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
              observedInclude:
                description: The `include` that the artifact was made with.
                items:
                  description: Files from another GitRepository in the same namespace.
                  properties:
                    fromPath:
                      description: The path to copy. Defaults to the root.
                      type: string
                    repository:
                      description: The other GitRepository.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                      required:
                      - name
                      type: object
                    toPath:
                      description: Where to put the copy. Defaults to the other GitRepository's name.
                      type: string
                  required:
                  - repository
                  type: object
                type: array
              observedRecurseSubmodules:
                description: The `recurseSubmodules` that the artifact was made with.
                type: boolean
              observedSparseCheckout:
                description: The `sparseCheckout` that the artifact was made with.
                items:
                  type: string
                type: array
              sourceVerificationMode:
                description: The mode in which the artifact's signatures were checked.
                type: string
            type: object
        required:
        - spec
        title: GitRepository
        type: object
    served: true
    storage: true
    subresources:
      status: {}
