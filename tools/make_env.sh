#!/usr/bin/env bash
# Builds a development environment in the folder $1, with the latest release of each library.
# PyPI has CosmoSIS as source only, so Python, the compilers and MPI come from conda-forge if possible.
set -euo pipefail
prefix=$1
version=$(cat .python-version)

if conda=$(command -v micromamba || command -v mamba || command -v conda); then
    action=create
    [ -d "$prefix/conda-meta" ] && action=install
    "$conda" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
        "python=$version" pip gfortran gxx mpich liblapack
else
    missing=()
    "python$version" -c 'import ensurepip' 2>/dev/null || missing+=("python$version-venv")
    command -v gfortran >/dev/null || missing+=(gfortran)
    command -v g++ >/dev/null || missing+=(g++)
    command -v mpiexec >/dev/null && command -v mpif90 >/dev/null || missing+=(mpich libmpich-dev)
    echo 'int main(void) { return 0; }' | cc -x c - -llapack -o /dev/null 2>/dev/null ||
        missing+=(liblapack-dev)
    if [ ${#missing[@]} -gt 0 ]; then
        echo "These system packages are missing (Debian's names): ${missing[*]}" >&2
        echo "Install them, or install micromamba, which needs none of them." >&2
        exit 1
    fi
    "python$version" -m venv "$prefix"
fi

# CosmoSIS would link to whichever conda environment is active. Its wheel is bound to these
# compilers' libraries, so it must neither come from pip's cache nor enter it.
unset CONDA_PREFIX
export PATH="$prefix/bin:$PATH" MPIFC=mpif90
python -m pip install --quiet --upgrade --no-cache-dir --no-deps cosmosis
python -m pip install --quiet --upgrade --upgrade-strategy eager --editable '.[dev]'
