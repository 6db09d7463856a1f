#!/usr/bin/env python3
"""Compares `weir template` with `helm template` on every case of a corpus.

Usage: conformance_charts.py WEIR HELM CHARTS

CHARTS/cases.tsv has a header, and then a chart, a values file or `-`, and an expectation:

- `same`: both programs print the same bytes.
- `fails`: both exit 1.
- `varies`: helm's own runs differ. Documents of one kind may come in any order. Each line must be
  the same where helm's runs agree, and have the same key and size where they do not.
"""

import difflib
import itertools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DIFF_LINES = 30
TIMEOUT_SECONDS = 300
RUNS_THAT_VARY = 3
FLAGS = ["-n", "ns", "--include-crds", "--kube-version", "1.34.3"]

Result = subprocess.CompletedProcess[bytes]


def run(program: str, arguments: list[str], corpus: Path) -> Result:
    """Neither program gets the user's settings or cluster."""
    with tempfile.TemporaryDirectory() as home:
        command = [program, "template", "t", *arguments, *FLAGS]
        return subprocess.run(command, cwd=corpus, env={"HOME": home}, capture_output=True, timeout=TIMEOUT_SECONDS)


def in_order(output: bytes) -> bytes:
    """Sorts each run of documents that have one kind. A template's first document may keep its own `---`."""
    output = re.sub(rb"(?m)^(# Source: .*\n)---\n", rb"\1", output)
    documents = [document.strip() for document in (b"\n" + output).split(b"\n---\n")]
    runs = itertools.groupby(documents, key=lambda document: re.findall(rb"(?m)^kind: .*", document))
    return b"\n---\n".join(document for _, same_kind in runs for document in sorted(same_kind))


def is_alike(ours: bytes, theirs: bytes) -> bool:
    """Whether two lines differ only in a random value. A key's length varies by a few bytes."""
    keys = [re.match(rb"[ -]*([^ ]+: )?", line) for line in (ours, theirs)]
    has_same_key = all(keys) and len({key.group() for key in keys if key}) == 1
    is_in_pem = re.fullmatch(rb" *[A-Za-z0-9+/=]+", theirs) is not None
    return has_same_key and (is_in_pem or abs(len(ours) - len(theirs)) <= len(theirs) // 50)


def without_randomness(ours: bytes, runs: list[bytes]) -> bytes:
    """Our output, with helm's text in each line that is random there and alike here."""
    rows = zip(ours.split(b"\n"), *(output.split(b"\n") for output in runs))
    if ours.count(b"\n") != runs[0].count(b"\n"):
        return ours
    return b"\n".join(theirs[0] if len(set(theirs)) > 1 and is_alike(own, theirs[0]) else own for own, *theirs in rows)


def disagreement(weir: str, helm: str, corpus: Path, case: list[str]) -> str | None:
    if len(case) != 3 or not (corpus / case[0]).is_dir() or case[2] not in ("same", "varies", "fails"):
        return "a case must be a chart's folder, values and `same`, `varies` or `fails`, with tabs between"
    chart, values, expected = case
    arguments = [chart] if values == "-" else [chart, "-f", values]
    theirs, ours = run(helm, arguments, corpus), run(weir, arguments, corpus)
    for name, result in (("helm", theirs), ("weir", ours)):
        if result.returncode != (1 if expected == "fails" else 0):
            return f"the corpus says {expected}, but {name} exits {result.returncode}: {result.stderr.decode(errors='replace')}"
    output, wanted = ours.stdout, theirs.stdout
    if expected == "varies":
        output, wanted = in_order(output), in_order(wanted)
        if output != wanted:
            again = [in_order(run(helm, arguments, corpus).stdout) for _ in range(RUNS_THAT_VARY - 1)]
            output = without_randomness(output, [wanted, *again])
    if output == wanted:
        return None
    texts = [text.decode(errors="replace").split("\n") for text in (wanted, output)]
    lines = list(difflib.unified_diff(texts[0], texts[1], "helm", "weir", lineterm=""))
    return "\n".join(line[:300] for line in lines[:DIFF_LINES])


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    weir, helm, corpus = os.path.abspath(sys.argv[1]), os.path.abspath(sys.argv[2]), Path(sys.argv[3])
    lines = (corpus / "cases.tsv").read_text(encoding="utf-8-sig").splitlines()[1:]
    cases = [line.split("\t") for line in lines if line.strip()]
    failed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, problem in zip(cases, pool.map(lambda case: disagreement(weir, helm, corpus, case), cases)):
            if problem is not None:
                failed += 1
                print(f"FAIL {' '.join(case)}\n{problem}\n", flush=True)
    print(f"{len(cases) - failed} of {len(cases)} cases agree with helm")
    sys.exit(1 if failed or not cases else 0)


if __name__ == "__main__":
    main()
