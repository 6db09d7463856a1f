#!/bin/sh
# Installs packages.txt from conda-forge into the folder $1, with micromamba or else with Python,
# and then Azurite and axe-core.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=$1

rm -rf "$prefix"
if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --no-rc --prefix "$prefix" \
        --override-channels --channel conda-forge --file "$here/packages.txt"
elif command -v python3 >/dev/null; then
    venv=$(mktemp -d)
    trap 'rm -rf "$venv"' EXIT
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet 'py-rattler==0.30.*'
    "$venv/bin/python" "$here/install.py" "$here/packages.txt" "$prefix"
else
    echo "installing the test tools needs micromamba or python3" >&2
    exit 1
fi

# These are not on conda-forge. Their makers publish them for the Node.js that was just installed.
for tool in azurite axe; do
    mkdir -p "$prefix/$tool"
    cp "$here/$tool/package.json" "$here/$tool/package-lock.json" "$prefix/$tool"
    PATH="$prefix/bin:$PATH" npm ci --prefix "$prefix/$tool" --ignore-scripts --no-audit --no-fund --loglevel=error
done
ln -sf ../azurite/node_modules/.bin/azurite-blob "$prefix/bin/azurite-blob"
