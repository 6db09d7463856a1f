# Generated from crates/weir-api by `make crds`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
  name: kustomizations.kustomize.toolkit.fluxcd.io
spec:
  group: kustomize.toolkit.fluxcd.io
  names:
    categories:
    - all
    - fluxcd
    - fluxcd-appliers
    kind: Kustomization
    plural: kustomizations
    shortNames:
    - ks
    singular: kustomization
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
    name: v1
    schema:
      openAPIV3Schema:
        description: Keeps a cluster equal to one folder of a source.
        properties:
          spec:
            description: What to build, where to apply it, and how to tell that it works.
            properties:
              buildMetadata:
                description: Annotations that record how each object was built.
                items:
                  description: A record of the build to keep in annotations.
                  enum:
                  - originAnnotations
                  - transformerAnnotations
                  type: string
                type: array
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
              components:
                description: kustomize components to add, as paths relative to `path`.
                items:
                  type: string
                type: array
              decryption:
                description: How to decrypt encrypted files and objects.
                properties:
                  provider:
                    description: The encryption format.
                    enum:
                    - sops
                    type: string
                  secretRef:
                    description: The Secret that holds the keys, as `*.agekey` and `*.asc` entries, and logins for key services.
                    properties:
                      name:
                        description: The object's name.
                        type: string
                    required:
                    - name
                    type: object
                  serviceAccountName:
                    description: The workload identity for a cloud KMS or Vault.
                    type: string
                required:
                - provider
                type: object
              deletionPolicy:
                description: What happens to the applied objects when their Kustomization is deleted.
                enum:
                - MirrorPrune
                - Delete
                - WaitForTermination
                - Orphan
                type: string
              dependsOn:
                description: Kustomizations that must be Ready first.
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
              force:
                default: false
                description: Recreates an object when a change touches an immutable field.
                type: boolean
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
              healthChecks:
                description: Objects that must be healthy before this resource is Ready.
                items:
                  description: An object whose health is checked.
                  properties:
                    apiVersion:
                      description: The object's API version. Defaults to `apps/v1`.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace. It has no default.
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                type: array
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
              ignoreMissingComponents:
                description: Skips an entry of `components` that does not exist.
                type: boolean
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
              interval:
                description: How long after a successful run the next one starts.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              kubeConfig:
                description: The remote cluster to apply to.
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
              namePrefix:
                description: Text to put before every name.
                maxLength: 200
                minLength: 1
                type: string
              nameSuffix:
                description: Text to put after every name.
                maxLength: 200
                minLength: 1
                type: string
              patches:
                description: Patches to apply after the folder's own.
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
              path:
                description: The folder to build. Defaults to the source's root.
                type: string
              postBuild:
                description: Variables to substitute in the built objects.
                properties:
                  substitute:
                    additionalProperties:
                      type: string
                    description: Variables that win over those of `substituteFrom`.
                    type: object
                  substituteFrom:
                    description: Objects whose `data` holds variables. A later one wins.
                    items:
                      description: A Secret or ConfigMap, in the same namespace, that holds variables.
                      properties:
                        kind:
                          description: The object's kind.
                          enum:
                          - Secret
                          - ConfigMap
                          type: string
                        name:
                          description: The object's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          default: false
                          description: Whether the object may be absent.
                          type: boolean
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  substituteStrategy:
                    description: When substitution runs.
                    enum:
                    - WithVariables
                    - Always
                    type: string
                type: object
              prune:
                description: Whether to delete objects that leave the build.
                type: boolean
              retryInterval:
                description: How long after a failed run the next one starts. Defaults to `interval`.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              serviceAccountName:
                description: The ServiceAccount, in this namespace, to act as.
                type: string
              sourceRef:
                description: Where the files come from.
                properties:
                  apiVersion:
                    description: Not used.
                    type: string
                  kind:
                    description: The source's kind.
                    enum:
                    - OCIRepository
                    - GitRepository
                    - Bucket
                    - ExternalArtifact
                    type: string
                  name:
                    description: The source's name.
                    type: string
                  namespace:
                    description: The source's namespace. Defaults to this resource's.
                    type: string
                required:
                - kind
                - name
                type: object
              suspend:
                description: Stops new runs. A suspended resource deletes nothing when it is itself deleted.
                type: boolean
              targetNamespace:
                description: The namespace to put every object in. It is not created.
                maxLength: 63
                minLength: 1
                type: string
              timeout:
                description: The limit on each phase of a run. Defaults to 30s less than `interval`; at least 30s.
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              wait:
                description: Waits for every applied object to be healthy, in place of `healthChecks`.
                type: boolean
            required:
            - interval
            - prune
            - sourceRef
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the last run of a Kustomization did.
            properties:
              conditions:
                description: Stalled, Reconciling, Ready and Healthy.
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
              history:
                description: The last five distinct results, newest first.
                items:
                  description: The runs that built the same objects and ended the same way.
                  properties:
                    digest:
                      description: The checksum of the built objects.
                      type: string
                    firstReconciled:
                      description: When the first of these runs ended.
                      format: date-time
                      type: string
                    lastReconciled:
                      description: When the last of these runs ended.
                      format: date-time
                      type: string
                    lastReconciledDuration:
                      description: How long the last of these runs took.
                      type: string
                    lastReconciledStatus:
                      description: The reason that Ready had after them.
                      type: string
                    metadata:
                      additionalProperties:
                        type: string
                      description: The `revision` and `originRevision` of the last one.
                      type: object
                    totalReconciliations:
                      description: How many such runs there were.
                      format: int64
                      type: integer
                  required:
                  - digest
                  - firstReconciled
                  - lastReconciled
                  - lastReconciledDuration
                  - lastReconciledStatus
                  - totalReconciliations
                  type: object
                type: array
              inventory:
                description: The objects that this resource manages.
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
              lastAppliedOriginRevision:
                description: The upstream revision that the last applied artifact was made from.
                type: string
              lastAppliedRevision:
                description: The last revision that was applied, pruned and found healthy.
                type: string
              lastAttemptedRevision:
                description: The last revision whose build was started.
                type: string
              lastHandledReconcileAt:
                description: The value of the last reconcile request that was answered.
                type: string
              observedGeneration:
                description: The last generation that became Ready, or stalled on its own spec.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: Kustomization
        type: object
    served: true
    storage: true
    subresources:
      status: {}
