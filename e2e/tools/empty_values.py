#!/usr/bin/env python3
"""Prints which empty values of built-in kinds survive their Go types. The server's OpenAPI does not say.

    empty_values.py DIR > crates/weir-apply/data/empty-values.txt

DIR holds the Go module k8s.io/api, as `go mod download -json k8s.io/api@VERSION` names it.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

STRUCT = re.compile(r"^type (\w+) struct \{\n(.*?)^\}", re.M | re.S)
ALIAS = re.compile(r"^type (\w+) (?!struct)(\S+)$", re.M)
IMPORT = re.compile(r'^\s*(?:import )?(\w+)? ?"k8s.io/api/(\w+/(\w+))"', re.M)
FIELD = re.compile(r'^\t(?:\w+\s+)?([^\s/]+)\s+`.*?json:"([^"]*)"', re.M)
PLAIN = re.compile(r"(string|bool|u?int\d*|types\.UID|\[\]byte|map\[.*)$")

# The parts of its JSON tag, its Go type, and the full name of that type.
Field = tuple[list[str], str, str]


def read(root: Path) -> tuple[dict[str, list[Field]], dict[str, str], dict[str, str]]:
    """The fields of each struct, what each other type stands for, and each package's API version."""
    structs, aliases, versions = {}, {}, {}
    for folder in sorted(root.glob("*/v[0-9]")):
        package = str(folder.relative_to(root))
        group = re.search(r'GroupName = "(.*)"', (folder / "register.go").read_text())[1]
        versions[package] = f"{group}/{folder.name}".lstrip("/")
        for file in sorted(folder.glob("types*.go")):
            text = file.read_text()
            imports = {alias or last: path for alias, path, last in IMPORT.findall(text)}

            def qualify(name: str) -> str:
                prefix, _, bare = name.removeprefix("[]").lstrip("*").rpartition(".")
                return f"{imports.get(prefix, prefix or package)}.{bare}"

            aliases |= {qualify(name): target for name, target in ALIAS.findall(text)}
            for name, body in STRUCT.findall(text):
                fields = FIELD.findall(body)
                structs[qualify(name)] = [(tag.split(","), go, qualify(go)) for go, tag in fields]
    return structs, aliases, versions


def main() -> None:
    root = Path(sys.argv[1])
    structs, aliases, versions = read(root)
    table: dict[str, list[str]] = {}

    def key(name: str) -> str:
        package, bare = name.split(".")
        return f"{versions[package]}.{bare}"

    def words(name: str) -> Iterator[str]:
        for (field, *options), go, target in structs[name]:
            is_omitted = "omitempty" in options
            if not field:
                yield from words(target) if target in structs else ()
            elif field != "status":
                underlying = go if go[0] in "*[" else aliases.get(target, go)
                if PLAIN.match(underlying):
                    yield from [f"{field}?"] if is_omitted else ()
                    continue
                if underlying.startswith("[]") and not is_omitted:
                    yield f"{field}!"
                if target in structs and visit(target):
                    yield f"{field}={key(target)}"

    def visit(name: str) -> list[str]:
        if name not in table:
            table[name] = ["recursive"]
            table[name] = list(words(name))
        return table[name]

    for name, fields in structs.items():
        embeds = {go for _, go, _ in fields}
        if {"metav1.TypeMeta", "metav1.ObjectMeta"} <= embeds:
            visit(name)
    print(f"# Made by e2e/tools/empty_values.py from k8s.io/{root.name}. Each line is a type and its fields:")
    print("# `name?` is left out when empty, `name!` is a list that is sent even so, and `name=Type` leads on.")
    for name in sorted(filter(table.get, table), key=key):
        print(key(name), *table[name])


if __name__ == "__main__":
    main()
