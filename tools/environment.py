"""Makes the Makefile's virtual environment: python -m tools.environment FOLDER CONSTRAINTS INDEX

INDEX is `pytorch`, or the URL of a mirror of torch's CPU build. If it is empty, pip alone chooses.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

# uv knows where that index is. With these it gives up at once, where pip would try for minutes.
_PYTORCH, _IMPATIENT = "pytorch", {"UV_HTTP_RETRIES": "0", "UV_HTTP_CONNECT_TIMEOUT": "3", "UV_HTTP_TIMEOUT": "15"}
_FALLBACK = (
    "torch's CPU build could not be installed, so pip takes torch from its usual index. On Linux that is as a rule "
    "the CUDA build, a download of several GB. To use a mirror of the CPU build, stop this and add TORCH_INDEX=URL."
)


def set_up(folder: Path, constraints: str, index: str) -> None:
    python = str(folder / "bin" / "python")
    install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-c", constraints]
    _run([sys.executable, "-m", "venv", str(folder)])
    # Elsewhere the usual build has no CUDA.
    if index and sys.platform == "linux" and not any(folder.glob("lib/*/site-packages/torch")):
        print("Installing torch's CPU build. For pip's own choice, add TORCH_INDEX=", flush=True)
        source = ["--torch-backend", "cpu"] if index == _PYTORCH else ["--default-index", index]
        try:
            _run([*install, "uv"])
            _run(
                [
                    python,
                    "-m",
                    "uv",
                    "pip",
                    "install",
                    "--python",
                    python,
                    "-c",
                    constraints,
                    "--no-deps",
                    *source,
                    "torch",
                ]
            )
        except subprocess.CalledProcessError:
            print(_FALLBACK, flush=True)
    _run([*install, "-e", "."])


def _run(command: list[str]) -> None:
    subprocess.run(command, check=True, env=_IMPATIENT | os.environ)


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
