#!/usr/bin/env bash
# Gradescope runs this once, to build the autograder's image.
set -euo pipefail
cd "$(dirname "$0")"

python=python3
if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    apt-get update
    if apt-get install -y python3.11 python3.11-venv; then
        python=python3.11
    else
        apt-get install -y python3 python3-venv
    fi
fi

# Beside the source folder and not in it, which submissions cannot read.
"$python" -m venv ../venv
../venv/bin/pip install --no-cache-dir -r requirements.txt
