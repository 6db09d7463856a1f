//! Records, digests and manifests, against what Helm and helm-controller make.
