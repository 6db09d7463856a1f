#!/usr/bin/env python3
"""Times `weir template` beside `helm template`, as whole processes.

Usage: bench_template.py WEIR HELM [CHART[,VALUES]...]

Each figure is the median of runs that alternate between the two programs, which must print the
same documents, random values aside. Besides each CHART, which is a folder, it renders generated
charts at two sizes, to show the growth.
"""

import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.dont_write_bytecode = True

from bench_build import cell, measure, write  # noqa: E402
from conformance_charts import FLAGS, disagreement  # noqa: E402

GROWTH_SIZES = (1_000, 10_000)

HELPERS = """\
{{- define "labels" -}}
app: {{ .name | trunc 63 | quote }}
release: {{ .root.Release.Name }}
{{- end }}
{{- define "app" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ tpl .app.name .root }}
  labels:
    {{- include "labels" . | nindent 4 }}
spec:
  {{- mergeOverwrite (deepCopy .root.Values.spec) .app.spec | toYaml | nindent 2 }}
{{- end }}
"""
DEFAULTS = "spec: {replicas: 1, strategy: {type: Recreate}}\n"
APP = '{{name: "{{{{ .Release.Name }}}}-{name}", spec: {{replicas: 2}}}}'


def many_values(root: Path, apps: list[str]) -> None:
    """One template that loops over the values."""
    write(root / "values.yaml", DEFAULTS + "apps:\n" + "".join(f"  {name}: {APP.format(name=name)}\n" for name in apps))
    loop = '{{ range $name, $app := .Values.apps }}{{ include "app" (dict "root" $ "name" $name "app" $app) }}{{ end }}'
    write(root / "templates/apps.yaml", loop)


def many_templates(root: Path, apps: list[str]) -> None:
    """A template for each app."""
    write(root / "values.yaml", DEFAULTS + f"app: {APP.format(name='app')}\n")
    for name in apps:
        write(root / f"templates/{name}.yaml", '{{ include "app" (dict "root" $ "name" "%s" "app" .Values.app) }}' % name)


def generate(scratch: str, shape: Callable[[Path, list[str]], None], size: int) -> str:
    root = Path(scratch, f"{shape.__name__}-{size}")
    write(root / "Chart.yaml", "apiVersion: v2\nname: generated\nversion: 1.0.0\n")
    write(root / "templates/_helpers.tpl", HELPERS)
    shape(root, [f"app{number}" for number in range(size)])
    return str(root)


def command(program: str, case: str) -> list[str]:
    chart, *values = case.split(",")
    return [program, "template", "t", *FLAGS, *(word for file in values for word in ("-f", file)), chart]


def compare(weir: str, helm: str, case: str) -> list[float]:
    commands = [command(helm, case), command(weir, case)]
    theirs, ours = measure(commands, same_output=False)
    ratios = [other / own for other, own in zip(theirs, ours)]
    print(f"| {Path(case.split(',')[0]).name} | {cell(theirs)} | {cell(ours)} | {times(ratios)} |", flush=True)
    return ratios


def times(ratios: list[float]) -> str:
    return ", ".join(f"{ratio:.1f}×" for ratio in ratios)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    weir, helm, *cases = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, KUBECONFIG=os.devnull)
        print("| Chart | helm: time, CPU, memory | weir: time, CPU, memory | Less of each |\n|---|---|---|---|")
        if ratios := [compare(weir, helm, case) for case in cases]:
            print(f"| Geometric mean of these | | | {times([statistics.geometric_mean(column) for column in zip(*ratios)])} |")

        print("\n| weir | {:,} objects | {:,} objects | Growth in time |\n|---|---|---|---|".format(*GROWTH_SIZES))
        for shape in (many_values, many_templates):
            commands = [command(weir, generate(scratch, shape, size)) for size in GROWTH_SIZES]
            small, large = measure(commands, same_output=False)
            name = shape.__name__.replace("_", " ")
            print(f"| {name} | {cell(small)} | {cell(large)} | {large.seconds / small.seconds:.1f}× |", flush=True)

    # This comes last, since a child's peak memory starts from what this process has ever held.
    for case in cases:
        chart, _, values = case.partition(",")
        if problem := disagreement(weir, helm, Path(), [chart, values or "-", "varies"]):
            sys.exit(f"{case}:\n{problem}")


if __name__ == "__main__":
    main()
