#!/usr/bin/env python3
"""Prints the schemas that `weir check` ships, without their descriptions.

    schemas.py KUBERNETES CRD... > crates/weir-fleet/data/schemas.txt

KUBERNETES holds the Go module k8s.io/kubernetes, as `go mod download -json k8s.io/kubernetes@VERSION`
names it. Each CRD is a file of a kind that Flux has and weir does not serve. It needs PyYAML.
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

Schema = dict[str, Any]
# A group, a version, a kind, whether that has a namespace, and the name of its schema.
Kind = tuple[str, str, str, bool, str]

GVK = "x-kubernetes-group-version-kind"
INT_OR_STRING = "x-kubernetes-int-or-string"
KEPT = ("type", "enum", "required", "default", INT_OR_STRING, "x-kubernetes-preserve-unknown-fields")
GO_SCHEMA = re.compile(r"^func schema_k8sio_api_(\w+)\(.*?^\}", re.M | re.S)
GO_PROPERTY = re.compile(r'^\t{5}"(\w+)": \{$(.*?)^\t{5}\},$', re.M | re.S)
GO_ENUM = re.compile(r"Enum: +\[\]interface\{\}\{(.*)\},")


def short(name: str) -> str:
    return ".".join(name.split(".")[-3:])


def compact(full: Schema) -> Schema:
    if "$ref" in full:
        # These take several shapes, and their schemas admit only one.
        is_loose = re.search(r"\.JSON\w*$", full["$ref"])
        return {} if is_loose else {"$ref": short(full["$ref"])}
    if full.get("format") == "int-or-string":
        return {INT_OR_STRING: True}
    kept = {key: full[key] for key in KEPT if key in full}
    if full.get("format") == "byte":
        kept["format"] = "byte"
    for key in ("items", "additionalProperties"):
        if isinstance(full.get(key), dict):
            kept[key] = compact(full[key])
    if "properties" in full:
        kept["properties"] = {name: compact(field) for name, field in full["properties"].items()}
    return kept


def add_enums(schemas: dict[str, Schema], go: str) -> None:
    """The published OpenAPI document lacks them."""
    for found in GO_SCHEMA.finditer(go):
        fields = schemas.get(found[1].replace("_", "."), {}).get("properties", {})
        for name, body in GO_PROPERTY.findall(found[0]):
            if name in fields and (choices := GO_ENUM.search(body)):
                field = fields[name]
                field.get("items", field.get("additionalProperties", field))["enum"] = json.loads(f"[{choices[1]}]")


def built_in(root: Path, schemas: dict[str, Schema]) -> Iterator[Kind]:
    document = json.loads((root / "api/openapi-spec/swagger.json").read_text())
    schemas |= {short(name): compact(full) for name, full in document["definitions"].items()}
    schemas["api.resource.Quantity"] = {INT_OR_STRING: True}
    add_enums(schemas, (root / "pkg/generated/openapi/zz_generated.openapi.go").read_text())
    for path, item in document["paths"].items():
        if path.endswith("{name}") and GVK in item.get("patch", {}):
            kind = item["patch"][GVK]
            name = short(item["patch"]["responses"]["200"]["schema"]["$ref"])
            yield kind["group"], kind["version"], kind["kind"], "{namespace}" in path, name


def custom(file: Path, schemas: dict[str, Schema]) -> Iterator[Kind]:
    spec = yaml.safe_load(file.read_text())["spec"]
    for version in spec["versions"]:
        name = f"flux.{version['name']}.{spec['names']['kind']}"
        schemas[name] = compact(version["schema"]["openAPIV3Schema"])
        yield spec["group"], version["name"], spec["names"]["kind"], spec["scope"] == "Namespaced", name


def main() -> None:
    root, schemas = Path(sys.argv[1]), {}
    kinds = [*built_in(root, schemas), *(kind for file in sys.argv[2:] for kind in custom(Path(file), schemas))]
    print(f"# Made by e2e/tools/schemas.py from k8s.io/{root.name} and Flux's CRDs, both under Apache-2.0.")
    print("# First each kind with its scope and the name of its schema, and then each schema.")
    for group, version, kind, is_namespaced, name in sorted(kinds):
        print(f"{group}/{version}".lstrip("/"), kind, "namespaced" if is_namespaced else "cluster", name)
        if "status" in schemas[name]["properties"]:
            schemas[name]["properties"]["status"] = {}
    print()
    lines, pending = {}, [kind[-1] for kind in kinds]
    while pending:
        name = pending.pop()
        if name not in lines:
            lines[name] = json.dumps(schemas[name], separators=(",", ":"))
            pending += re.findall(r'"\$ref":"([^"]+)"', lines[name])
    for name, line in sorted(lines.items()):
        print(name, line)


if __name__ == "__main__":
    main()
