"""Makes the Makefile's virtual environment: python -m tools.environment FOLDER CONSTRAINTS INDEX

INDEX holds torch's CPU build. If it is empty, pip alone chooses.
"""

import shutil
import signal
import subprocess
import sys
import urllib.request
from http.client import HTTPException
from pathlib import Path

_PROBE_SECONDS = 3
_FALLBACK = (
    "torch's CPU build cannot be reached at {}, so pip takes torch from its usual index. On Linux that is as a rule "
    "the CUDA build, a download of several GB. To use a mirror of the CPU build, stop this and add TORCH_INDEX=URL."
)


def set_up(folder: Path, constraints: str, index: str) -> None:
    python = str(folder / "bin" / "python")
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-c", constraints]
    _run([sys.executable, "-m", "venv", str(folder)])
    # Elsewhere the usual build has no CUDA.
    if index and sys.platform == "linux" and not any(folder.glob("lib/*/site-packages/torch")):
        if is_reachable(index):
            print(f"Installing torch's CPU build from {index}. For pip's own choice, add TORCH_INDEX=", flush=True)
            _run([*install, "--no-deps", "--index-url", index, "torch"])
        else:
            print(_FALLBACK.format(index), flush=True)
    _run([*install, "-e", "."])


def is_reachable(index: str) -> bool:
    """pip would try five times, for minutes where a firewall drops packets."""
    try:
        with urllib.request.urlopen(f"{index.rstrip('/')}/torch/", timeout=_PROBE_SECONDS):
            return True
    except (OSError, ValueError, HTTPException):
        return False


def _run(command: list[str]) -> None:
    subprocess.run(command, check=True)


def main(name: str, constraints: str, index: str) -> None:
    folder = Path(name)
    is_new = not folder.exists()
    try:
        set_up(folder, constraints, index)
    except (subprocess.CalledProcessError, OSError, KeyboardInterrupt) as error:
        # One that was there before may hold the user's own packages.
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        fate = "Nothing of it is left" if is_new else "It was there before; to start afresh, remove it"
        sys.exit(f"{folder} could not be set up. {fate}. {error}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    main(*sys.argv[1:])
