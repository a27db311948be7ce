#!/usr/bin/env bash
# Packs dist/build/OS-ARCH, which `make dist` fills, into one archive for each platform.
set -euo pipefail
version=$1
shift
cd "$(dirname "$0")/../dist"

for platform in "$@"; do
  name=opwright_${version}_${platform/-/_}
  rm -rf "$name"
  cp -R "build/$platform" "$name"
  # `opwright image build` needs the runtimes for Linux on any machine.
  for linux in linux-amd64 linux-arm64; do
    if [[ $linux != "$platform" ]]; then
      mkdir "$name/$linux"
      cp "build/$linux"/*-operator "$name/$linux"
    fi
  done
  cp -R ../LICENSE ../README.md ../CHANGELOG.md ../docs ../monitoring "$name"
  tar -czf "$name.tar.gz" "$name"
  rm -r "$name"
done
shasum -a 256 "opwright_${version}"_*.tar.gz > "opwright_${version}_checksums.txt"
cat "opwright_${version}_checksums.txt"
