#!/usr/bin/env bash
# Gradescope copies this file out of source/, to stand beside submission/ and results/.
set -u
root=$(cd "$(dirname "$0")" && pwd)
[ -d "$root/source" ] || root=$(dirname "$root")

# Stands unless grading finishes.
mkdir -p "$root/results"
cat > "$root/results/results.json" <<'END'
{"score": 0, "tests": [], "output_format": "text",
 "output": "The autograder did not finish, so this is not a verdict. Tell the course staff."}
END

python="$root/venv/bin/python"
[ -x "$python" ] || python=python3
# Gradescope's own limit of ten minutes would leave no message.
cd "$root/source" && exec timeout 570 "$python" -m foldspec.exporting.gradescope "$root"
