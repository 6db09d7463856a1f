#!/usr/bin/env python3
"""Compares `weir build` with kustomize on every case of a corpus.

Usage: conformance.py WEIR KUSTOMIZE CORPUS

CORPUS/cases.tsv has a directory and `ok` or `error` on each line. A case passes if both programs
end as it says and, for `ok`, print the same bytes.
"""

import difflib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DIFF_LINES = 30
TIMEOUT_SECONDS = 300


def run(command: list[str], directory: Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([*command, str(directory)], capture_output=True, timeout=TIMEOUT_SECONDS)


def disagreement(weir: str, kustomize: str, directory: Path, expected: str) -> str | None:
    if not directory.is_dir() or expected not in ("ok", "error"):
        return "a case must be a directory, a tab, and `ok` or `error`"
    theirs = run([kustomize, "build", "--load-restrictor", "LoadRestrictionsNone"], directory)
    ours = run([weir, "build"], directory)
    if (theirs.returncode == 0) != (expected == "ok"):
        return f"the corpus says {expected}, but kustomize exits {theirs.returncode}"
    if ours.returncode != (0 if expected == "ok" else 1):
        return f"expected {expected}, but weir exits {ours.returncode}: {ours.stderr.decode(errors='replace')}"
    if ours.stdout == theirs.stdout:
        return None
    texts = [result.stdout.decode(errors="replace").split("\n") for result in (theirs, ours)]
    return "\n".join(list(difflib.unified_diff(texts[0], texts[1], "kustomize", "weir", lineterm=""))[:DIFF_LINES])


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    weir, kustomize, corpus = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    lines = (corpus / "cases.tsv").read_text(encoding="utf-8-sig").splitlines()
    cases = [(line + "\t").split("\t")[:2] for line in lines if line.strip()]
    failed = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = pool.map(lambda case: disagreement(weir, kustomize, corpus / case[0], case[1]), cases)
        for (name, _), problem in zip(cases, problems):
            if problem is not None:
                failed += 1
                print(f"FAIL {name}\n{problem}\n", flush=True)
    print(f"{len(cases) - failed} of {len(cases)} cases agree with kustomize")
    sys.exit(1 if failed or not cases else 0)


if __name__ == "__main__":
    main()
