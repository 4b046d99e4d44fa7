#!/usr/bin/env bash
# bench [CASES] [OPTIONS]: Measure Postern against its peers; --help lists the cases
source tools/lib/common.sh

need_packages build bench
need_node_modules
build release
build profile

# A peer that cannot be had is left out, with a note.
conda_tools nginx 'nginx>=1.29.4' || true
if [[ $* == *traefik* ]] && conda_tools traefik traefik; then
    PATH=$PATH:$PWD/build/conda/traefik/bin
fi
if [[ " $* " == *" --current-libcurl "* ]]; then
    conda_tools libcurl libcurl || die "--current-libcurl needs micromamba and conda-forge"
fi

export PYTHONPATH=$PWD/integration
cd "$DEV_CALLER_FOLDER"
exec "$PYTHON" -m bench "$@"
