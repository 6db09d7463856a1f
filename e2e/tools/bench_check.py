#!/usr/bin/env python3
"""Times `weir check` on a generated fleet, beside `flux build` and `helm template` for each of its apps.

Usage: bench_check.py WEIR FLUX HELM [APPS]

Each Kustomization renames one shared base, patches it and substitutes a variable. Each HelmRelease gives values to
the chart of `helm create`. The peers only build and render, so they do less than the check.
Each figure is the median of runs that alternate between the two.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True

from bench_build import APP, GENERATOR, PATCH, cell, measure, write  # noqa: E402

KUSTOMIZATION = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec:
  interval: 1h
  prune: true
  sourceRef: {{kind: GitRepository, name: flux-system}}
  path: apps/{name}
  targetNamespace: {name}
  dependsOn: [{dependency}]
  postBuild: {{substitute: {{TEAM: {name}}}}}
"""
RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: web-{name}}}
spec:
  interval: 1h
  chart: {{spec: {{chart: chart, sourceRef: {{kind: GitRepository, name: flux-system, namespace: flux-system}}}}}}
  values: {{image: {{tag: {name}}}}}
"""
OVERLAY = "resources: [../../base, release.yaml]\nnamePrefix: {name}-\ncommonAnnotations: {{team: '${{TEAM}}'}}\npatches:\n"
EACH = 'for app in "$1"/apps/*; do n=${app##*/}; "$0" build kustomization "$n" --dry-run --path "$app" --kustomization-file "$1/cluster/$n.yaml" && "$2" template "$n" "$1/chart" --set "image.tag=$n" || exit; done'


def generate(root: Path, count: int) -> None:
    write(root / "base/app.yaml", APP.format(name="app"))
    write(root / "base/kustomization.yaml", "resources: [app.yaml]\nconfigMapGenerator:\n" + GENERATOR.format(name="app"))
    for number in range(count):
        name, dependency = f"app{number}", f"{{name: app{number // 2}}}" if number else ""
        write(root / f"cluster/{name}.yaml", KUSTOMIZATION.format(name=name, dependency=dependency))
        write(root / f"apps/{name}/release.yaml", RELEASE.format(name=name))
        write(root / f"apps/{name}/kustomization.yaml", OVERLAY.format(name=name) + PATCH.format(name="app"))


def main() -> None:
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    weir, flux, helm = sys.argv[1:4]
    count = int(sys.argv[4]) if len(sys.argv) == 5 else 200
    with tempfile.TemporaryDirectory() as root:
        generate(Path(root), count)
        subprocess.run([helm, "create", f"{root}/chart"], capture_output=True, check=True)
        check = [weir, "check", f"{root}/cluster", "--root", root]
        report = subprocess.run(check, capture_output=True, text=True, check=False).stdout
        sound = "0 failed, 0 skipped"
        if f"{count} Kustomizations built, {sound}; {count} HelmReleases rendered, {sound}: 0 errors" not in report:
            sys.exit(f"the fleet does not pass:\n{report}")
        theirs, ours = measure([["/bin/sh", "-c", EACH, flux, root, helm], check], same_output=False)
    print("| Apps | flux build and helm template: time, CPU, memory | weir check: time, CPU, memory | Faster |\n|---|---|---|---|")
    print(f"| {count} | {cell(theirs)} | {cell(ours)} | {theirs.seconds / ours.seconds:.0f}× |")


if __name__ == "__main__":
    main()
