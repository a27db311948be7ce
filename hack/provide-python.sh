#!/usr/bin/env bash
# Makes one of the Python environments that the tests, the demo and the linters use, under .tools/.
set -euo pipefail

name=$1
prefix=$PWD/.tools/$name
collections=$PWD/.tools/collections/ansible_collections/kubernetes

# The ansible package is there for its kubernetes.core. The others each have another Kubernetes client, so that several are tested.
case $name in
ansible-2.20) conda="ansible=13.4.0 python-kubernetes=35 jsonpatch" pip="ansible==13.4.0 kubernetes==35.* jsonpatch" ;;
ansible-2.19) conda="ansible-core=2.19.3 python-kubernetes=33.1.0 jsonpatch" pip="ansible-core==2.19.3 kubernetes==33.1.0 jsonpatch" ;;
ansible-2.17) conda="ansible-core=2.17.6 python-kubernetes=35 jsonpatch" pip="ansible-core==2.17.6 kubernetes==35.* jsonpatch" ;;
ansible-2.16) conda="ansible-core=2.16.3 python-kubernetes=29 jsonpatch" pip="ansible-core==2.16.3 kubernetes==29.* jsonpatch" ;;
ansible-2.15) conda="ansible-core=2.15.2 python-kubernetes=34.1.0 jsonpatch" pip="ansible-core==2.15.2 kubernetes==34.1.0 jsonpatch" ;;
linters) conda="ruff mypy" pip="ruff mypy" ;;
*) echo "no environment is called $name" >&2 && exit 2 ;;
esac

echo "Installing $name into .tools/"
rm -rf "$prefix"
set -f
if command -v micromamba >/dev/null; then
  # shellcheck disable=SC2086
  micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge python=3.12 $conda >"$prefix.log" 2>&1 ||
    { tail -n 30 "$prefix.log" >&2 && exit 1; }
else
  python3 -c 'import sys; sys.version_info >= (3, 12) or sys.exit("Python 3.12 or micromamba is needed: install one")'
  python3 -m venv "$prefix"
  # shellcheck disable=SC2086
  "$prefix/bin/pip" install --quiet $pip
fi

if [ "$name" = ansible-2.20 ]; then
  rm -rf "$collections" && mkdir -p "$collections"
  cp -R "$("$prefix/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/ansible_collections/kubernetes/core" "$collections"
fi
touch "$prefix/provided"
