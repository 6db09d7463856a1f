# Generated from crates/weir-api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
  name: ocirepositories.source.toolkit.fluxcd.io
spec:
  group: source.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-sources
    kind: OCIRepository
    plural: ocirepositories
    shortNames:
    - ocirepo
    singular: ocirepository
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.url
      name: URL
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Follows an artifact in an OCI registry and publishes its files.
        properties:
          spec:
            description: Where an artifact is, and which of its versions, layers and files to use.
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
              ignore:
                description: gitignore patterns for files to leave out, after those of `.sourceignore`.
                type: string
              insecure:
                description: Allows plain HTTP.
                type: boolean
              interval:
                description: How often to ask the registry for a new digest.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              layerSelector:
                description: The layer to use. Defaults to the first, extracted.
                properties:
                  mediaType:
                    description: The first layer of this type is used.
                    type: string
                  operation:
                    description: What is published of a layer.
                    enum:
                    - extract
                    - copy
                    type: string
                type: object
              provider:
                default: generic
                description: A cloud's workload identity, if there is no pull Secret.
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
              ref:
                description: The version to use. Defaults to the tag `latest`.
                properties:
                  digest:
                    description: A manifest's digest, as `sha256:<hex>`.
                    type: string
                  semver:
                    description: A range of versions, of which the highest tag is used.
                    type: string
                  semverFilter:
                    description: A regular expression that a tag must match for `semver` to consider it.
                    type: string
                  tag:
                    description: A tag.
                    type: string
                type: object
              secretRef:
                description: The pull Secret.
                properties:
                  name:
                    description: The object's name.
                    type: string
                required:
                - name
                type: object
              serviceAccountName:
                description: The ServiceAccount whose `imagePullSecrets` are used too.
                type: string
              suspend:
                description: Stops fetching, and keeps the last artifact.
                type: boolean
              timeout:
                default: 60s
                description: The limit on each step of a fetch.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m))+$
                type: string
              url:
                description: '`oci://<host>/<repository>`, with no tag or digest.'
                pattern: ^oci://.*$
                type: string
              verify:
                description: The signature to require.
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
                  trustedRootSecretRef:
                    description: The Secret that holds the `trusted_root.json` of a private Sigstore.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                type: object
            required:
            - interval
            - url
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the last fetch of an OCIRepository found.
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
              observedLayerSelector:
                description: The `layerSelector` that the artifact was made with.
                properties:
                  mediaType:
                    description: The first layer of this type is used.
                    type: string
                  operation:
                    description: What is published of a layer.
                    enum:
                    - extract
                    - copy
                    type: string
                type: object
              url:
                description: Another address of the artifact.
                type: string
            type: object
        required:
        - spec
        title: OCIRepository
        type: object
    served: true
    storage: true
    subresources:
      status: {}
