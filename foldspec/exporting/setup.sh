#!/usr/bin/env bash
# Gradescope runs this once, to build the autograder's image.
set -euo pipefail
cd "$(dirname "$0")"
# Beside the source folder and not in it, which submissions cannot read.
root=$(dirname "$PWD")

apt-get update
apt-get install -y python3-pip libseccomp2
python3 -m pip install --target "$root/tools" uv

# The image's own python3.11 is a release candidate, and the default build of torch would fill its memory.
export UV_PYTHON_INSTALL_DIR="$root/python" UV_NO_CACHE=1
"$root/tools/bin/uv" venv --managed-python --python 3.12 "$root/venv"
"$root/tools/bin/uv" pip install --python "$root/venv" --compile-bytecode --torch-backend cpu -r requirements.txt
