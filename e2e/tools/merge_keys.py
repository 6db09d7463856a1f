#!/usr/bin/env python3
"""Prints weir's table of merge keys, or of cluster-scoped kinds, from Kubernetes' OpenAPI.

Usage: merge_keys.py keys|scopes KUSTOMIZE

A patch must merge as it does in kustomize, whose copy of the OpenAPI document is older than any
supported cluster. So the document is taken from the kustomize binary, where it lies as gzipped
protobuf, beside a small JSON one for kustomize's own kinds.
"""

import json
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Schema = dict[str, Any]
GVK = "x-kubernetes-group-version-kind"
STRATEGY = "x-kubernetes-patch-strategy"
MERGE_KEY = "x-kubernetes-patch-merge-key"
MAP_KEYS = "x-kubernetes-list-map-keys"


def embedded(binary: bytes, marker: bytes) -> bytes:
    """The gzip stream in `binary` that contains `marker`."""
    for header in re.finditer(b"\x1f\x8b\x08", binary):
        try:
            content = zlib.decompressobj(31).decompress(memoryview(binary)[header.start() :])
        except zlib.error:
            continue
        if marker in content:
            return content
    sys.exit(f"the binary holds no OpenAPI document with {marker.decode()}")


def fields(message: bytes, number: int) -> Iterator[bytes]:
    """The length-delimited protobuf fields with this number."""
    position = 0

    def varint() -> int:
        nonlocal position
        value = shift = 0
        while True:
            byte = message[position]
            position += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    while position < len(message):
        field, wire_type = divmod(varint(), 8)
        length = {1: 8, 5: 4}.get(wire_type) or varint()
        if wire_type == 2 and field == number:
            yield message[position : position + length]
        position += length if wire_type else 0


def first(message: bytes, *numbers: int) -> bytes:
    for number in numbers:
        message = next(fields(message, number), b"")
    return message


def named(message: bytes, number: int) -> dict[str, bytes]:
    return {first(pair, 1).decode(): first(pair, 2) for pair in fields(message, number)}


def extensions(message: bytes, number: int) -> Schema:
    """The extensions that matter here. Their values are small YAML texts."""
    found: Schema = {}
    for name, value in named(message, number).items():
        text = first(value, 2).decode()
        if name == GVK:
            items = (re.findall(r'(\w+): "?([^"\s]*)', item) for item in text.split("- "))
            found[name] = [dict(sorted(item)) for item in items if item]
        elif name == MAP_KEYS:
            found[name] = re.findall(r"\w+", text)
        elif name in (STRATEGY, MERGE_KEY):
            found[name] = text.strip()
    return found


def schema(message: bytes) -> Schema:
    """A `Schema` message of gnostic's OpenAPIv2.proto, in OpenAPI's JSON form."""
    result = extensions(message, 31)
    if reference := first(message, 1):
        result["$ref"] = reference.decode()
    if values := first(message, 21, 1):
        result["additionalProperties"] = schema(values)
    if items := first(message, 23, 1):
        result["items"] = schema(items)
    result["properties"] = {k: schema(v) for k, v in named(first(message, 25), 1).items()}
    return result


def pruned(full: Schema, useful: set[str]) -> Schema:
    """The parts of `full` that lead to a list that merges."""
    if "$ref" in full:
        return {"$ref": full["$ref"]} if full["$ref"].rsplit("/")[-1] in useful else {}
    kept: Schema = {}
    if "merge" in full.get(STRATEGY, "").split(","):
        kept = {"type": "array"} | {k: full[k] for k in (STRATEGY, MERGE_KEY, MAP_KEYS) if k in full}
        # Other lists are replaced whole, so nothing inside them merges.
        kept["items"] = pruned(full.get("items", {}), useful)
    kept["additionalProperties"] = pruned(full["additionalProperties"], useful) if full.get("additionalProperties") else {}
    properties = ((k, pruned(v, useful)) for k, v in sorted(full.get("properties", {}).items()))
    kept["properties"] = {name: value for name, value in properties if value}
    return {key: value for key, value in kept.items() if value}


def print_keys(definitions: dict[str, Schema]) -> None:
    useful: set[str] = set()
    while more := {name for name, full in definitions.items() if pruned(full, useful)} - useful:
        useful |= more
    print("definitions:")
    for name in sorted(useful):
        print(f"  {name}:")
        if kinds := definitions[name].get(GVK):
            print(f"    {GVK}: {json.dumps(kinds)}")
        print("    properties:")
        for field, value in pruned(definitions[name], useful)["properties"].items():
            print(f"      {field}: {json.dumps(value)}")


def print_scopes(document: bytes) -> None:
    namespaced: dict[str, bool] = {}
    for path, item in named(first(document, 8), 2).items():
        for kind in extensions(first(item, 2), 13).get(GVK, []):
            row = "{group}/{version} {kind}".format(**kind).lstrip("/")
            namespaced[row] = namespaced.get(row, False) or "namespaces/{namespace}" in path
    for row in sorted(namespaced):
        print(row, "namespaced" if namespaced[row] else "cluster")


def main() -> None:
    if len(sys.argv) != 3 or sys.argv[1] not in ("keys", "scopes"):
        sys.exit(__doc__)
    binary = Path(sys.argv[2]).read_bytes()
    document = embedded(binary, b"io.k8s.api.core.v1.PodSpec")
    print(f"# Generated by `make merge-keys` from the OpenAPI of Kubernetes {first(document, 2, 2).decode()}.")
    if sys.argv[1] == "scopes":
        print_scopes(document)
    else:
        definitions = {name: schema(value) for name, value in named(first(document, 9), 1).items()}
        print_keys(definitions | json.loads(embedded(binary, b"v1.ConfigMapArgs"))["definitions"])


if __name__ == "__main__":
    main()
