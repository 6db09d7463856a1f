#!/bin/sh
# Installs packages.txt from conda-forge into the folder $1, with micromamba or else with Python,
# and then Helm 3, Azurite and axe-core.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
prefix=$1

rm -rf "$prefix"
if command -v micromamba >/dev/null; then
    create() {
        micromamba create --yes --quiet --no-rc --prefix "$2" \
            --override-channels --channel conda-forge --file "$1"
    }
elif command -v python3 >/dev/null; then
    venv=$(mktemp -d)
    trap 'rm -rf "$venv"' EXIT
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet 'py-rattler==0.30.*'
    create() { "$venv/bin/python" "$here/install.py" "$@"; }
else
    echo "installing the test tools needs micromamba or python3" >&2
    exit 1
fi
create "$here/packages.txt" "$prefix"

# It is the same package as Helm 4, so it needs a folder of its own.
create "$here/helm3.txt" "$prefix/helm3"
ln -s ../helm3/bin/helm "$prefix/bin/helm3"

# These are not on conda-forge. Their makers publish them for the Node.js that was just installed.
for tool in azurite axe; do
    mkdir -p "$prefix/$tool"
    cp "$here/$tool/package.json" "$here/$tool/package-lock.json" "$prefix/$tool"
    PATH="$prefix/bin:$PATH" npm ci --prefix "$prefix/$tool" --ignore-scripts --no-audit --no-fund --loglevel=error
done
ln -sf ../azurite/node_modules/.bin/azurite-blob "$prefix/bin/azurite-blob"
