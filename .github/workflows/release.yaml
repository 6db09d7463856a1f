name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  build:
    needs: check
    strategy:
      matrix:
        # The oldest runners, so that the binaries need no newer glibc than 2.35.
        include:
          - { arch: amd64, runner: ubuntu-22.04 }
          - { arch: arm64, runner: ubuntu-22.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: make dist DIST=dist TAG="$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: make tools
      - name: Push the image
        env:
          REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
          # GitHub's own registry takes the workflow's token.
          USERNAME: ${{ vars.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          image="${REPOSITORY:?set the variable IMAGE_REPOSITORY to registry/name}:$GITHUB_REF_NAME"
          .tools/bin/crane auth login "${REPOSITORY%%/*}" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          make publish DIST=dist IMAGE="$image"
      - name: Publish the binaries
        working-directory: dist
        run: |
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes weir-*.tar.gz checksums.txt
