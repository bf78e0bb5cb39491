"""A candidate's exception, without our own frames."""

import os
import re
import sysconfig
import traceback
from pathlib import Path

import torch

from foldspec.runner.protocol import Kind, Problem

_OURS = (*(str(Path(__file__).parents[2] / each) for each in ("runner", "definition", "comparing")), "<frozen ")
# Where libraries are installed is no reader's business.
_FOLDERS = [Path(torch.__file__).parent.parent, *(Path(sysconfig.get_path(name)) for name in ("purelib", "stdlib"))]
_LIBRARIES = re.compile("|".join(re.escape(f"{folder}{os.sep}") for folder in _FOLDERS))
# torch has no type of its own for this on the CPU.
_NO_MEMORY = re.compile("can.t allocate memory|not enough memory|bad_alloc|CUDA out of memory")
_WANTS_CUDA = re.compile("not compiled with CUDA|No CUDA GPUs|NVIDIA driver|active drivers|cpu tensor\\?|assert .*cuda")
_OF_THE_DEVICE = ". It asks for CUDA, and its tensors are on the CPU. `--device cuda --no-sandbox` runs it on a GPU."


def is_out_of_memory(error: BaseException) -> bool:
    summary = "".join(traceback.format_exception_only(error))
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(summary)))


def problem_from(kind: Kind, error: BaseException, prefix: str) -> Problem:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_OURS)]
    summary = next(line for line in traceback.format_exception_only(error) if not line.startswith(" ")).strip()
    if is_out_of_memory(error):
        kind = Kind.OUT_OF_MEMORY
    # The first frames are the candidate's own; those between them and the last are a library's.
    shown = frames if len(frames) <= 6 else [*frames[:4], *frames[-2:]]
    message = f"{prefix} {summary[:600]}"
    if _WANTS_CUDA.search(f"{summary} {frames[-1].line if frames else ''}") and not torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        message = message.removesuffix(".") + _OF_THE_DEVICE
    texts = message, "".join(traceback.format_list(shown))[-4000:]
    return Problem(kind, *(_LIBRARIES.sub("", text) for text in texts))
