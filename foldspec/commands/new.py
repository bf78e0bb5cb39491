"""foldspec new"""

import keyword
import shlex
from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from foldspec.support import files
from foldspec.support.errors import FoldspecError
from foldspec.support.formatting import printable


def new(name: Annotated[str, typer.Argument(metavar="NAME", help="The function's name. It writes NAME.py.")]) -> None:
    """Write a working exercise to edit into your own."""
    path = Path(name if name.endswith(".py") else f"{name}.py")
    function = path.stem.replace("-", "_")
    if not function.isidentifier() or keyword.iskeyword(function) or function in ("torch", "foldspec", "Float", "Mask"):
        raise FoldspecError(f"{path.stem!r} cannot be a function's name; choose one such as masked_mean")
    if path.exists() or path.is_symlink():
        raise FoldspecError(f"{path} already exists; choose another name")
    template = resources.files("foldspec.commands").joinpath("new_exercise.txt").read_text(encoding="utf-8")
    with files.replacing(path, force=False) as staged:
        staged.write_text(template.replace("NAME", function), encoding="utf-8")
    quoted = shlex.quote(str(path))
    steps = [
        f"explain {quoted} --starter > solution.py",
        f"fuzz solution.py --exercise {quoted}",
        f"generate {quoted} --out suite",
    ]
    typer.echo(
        "\n".join(map(printable, [f"Wrote {path}. Edit it, and then:", *(f"  foldspec {step}" for step in steps)]))
    )
