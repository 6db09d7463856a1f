#!/usr/bin/env python3
"""Times `weir build` beside kustomize, as whole processes.

Usage: bench_build.py WEIR KUSTOMIZE [DIR...]

Each figure is the median of runs that alternate between the two programs, whose outputs must be
the same bytes. Besides each DIR it builds generated trees of two shapes. kustomize takes minutes
on the larger of those, so only weir's growth is measured there.
"""

import hashlib
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

RUNS = 5
OBJECTS_PER_APP = 4
COMPARED_SIZE = 400
GROWTH_SIZES = (2_000, 20_000)

APP = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  selector:
    matchLabels:
      app: {name}
  template:
    metadata:
      labels:
        app: {name}
    spec:
      serviceAccountName: {name}
      containers:
      - name: app
        image: registry.example/app:1.0
        envFrom:
        - configMapRef:
            name: {name}
---
apiVersion: v1
kind: Service
metadata:
  name: {name}
spec:
  selector:
    app: {name}
  ports:
  - port: 80
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {name}
"""
GENERATOR = "- name: {name}\n  literals: [NAME={name}]\n"
PATCH = "- patch: '{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: 2}}}}'\n"
TOP = "namespace: prod\nnamePrefix: prod-\nimages: [{name: registry.example/app, newTag: '2.0'}]\n"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def flat(root: Path, apps: list[str]) -> None:
    """One kustomization with a file, a generator and a patch for each app."""
    for name in apps:
        write(root / f"{name}.yaml", APP.format(name=name))
    sections = {"resources": "- {name}.yaml\n", "configMapGenerator": GENERATOR, "patches": PATCH}
    listed = (f"{key}:\n" + "".join(item.format(name=name) for name in apps) for key, item in sections.items())
    write(root / "kustomization.yaml", TOP + "".join(listed))


def overlays(root: Path, apps: list[str]) -> None:
    """One base, and for each app an overlay that renames it."""
    write(root / "base/app.yaml", APP.format(name="app"))
    write(root / "base/kustomization.yaml", "resources: [app.yaml]\nconfigMapGenerator:\n" + GENERATOR.format(name="app"))
    for name in apps:
        write(root / name / "kustomization.yaml", f"resources: [../base]\nnamePrefix: {name}-\n")
    write(root / "kustomization.yaml", TOP + "resources:\n" + "".join(f"- {name}\n" for name in apps))


def generate(scratch: str, shape: Callable[[Path, list[str]], None], objects: int) -> str:
    root = Path(scratch, f"{shape.__name__}-{objects}")
    shape(root, [f"app{number}" for number in range(objects // OBJECTS_PER_APP)])
    return str(root)


def run_once(command: list[str]) -> tuple[Cost, bytes]:
    """The cost of a command, and the digest of its output."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        streams = [(os.POSIX_SPAWN_DUP2, output.fileno(), 1), (os.POSIX_SPAWN_DUP2, errors.fileno(), 2)]
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ, file_actions=streams), 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read().decode(errors='replace')}")
        digest = hashlib.sha256()
        while block := output.read(1 << 16):
            digest.update(block)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak_bytes / 1e6), digest.digest()


def measure(commands: list[list[str]], same_output: bool) -> list[Cost]:
    rounds = [[run_once(command) for command in commands] for _ in range(RUNS)]
    if same_output and len({digest for results in rounds for _, digest in results}) != 1:
        sys.exit(f"the outputs differ for {commands[0][-1]}")
    costs = ([cost for cost, _ in results] for results in zip(*rounds))
    return [Cost(*map(statistics.median, zip(*runs))) for runs in costs]


def cell(cost: Cost) -> str:
    return f"{cost.seconds * 1000:,.0f} ms, {cost.cpu_seconds * 1000:,.0f} ms, {cost.megabytes:.0f} MB"


def compare(weir: str, kustomize: str, name: str, directory: str) -> float:
    reference = [kustomize, "build", "--load-restrictor", "LoadRestrictionsNone", directory]
    theirs, ours = measure([reference, [weir, "build", directory]], same_output=True)
    ratio = theirs.seconds / ours.seconds
    print(f"| {name} | {cell(theirs)} | {cell(ours)} | {ratio:.1f}× |", flush=True)
    return ratio


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    weir, kustomize, *directories = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        print("| Build | kustomize: time, CPU, memory | weir: time, CPU, memory | Faster |\n|---|---|---|---|")
        ratios = [compare(weir, kustomize, directory, directory) for directory in directories]
        if ratios:
            print(f"| Geometric mean of these | | | {statistics.geometric_mean(ratios):.1f}× |")
        for shape in (flat, overlays):
            compare(weir, kustomize, f"{shape.__name__}, {COMPARED_SIZE} objects", generate(scratch, shape, COMPARED_SIZE))

        print("\n| weir | {:,} objects | {:,} objects | Growth in time |\n|---|---|---|---|".format(*GROWTH_SIZES))
        for shape in (flat, overlays):
            commands = [[weir, "build", generate(scratch, shape, size)] for size in GROWTH_SIZES]
            small, large = measure(commands, same_output=False)
            print(f"| {shape.__name__} | {cell(small)} | {cell(large)} | {large.seconds / small.seconds:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
