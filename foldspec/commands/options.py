"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

Suite = Annotated[Path, Argument(metavar="SUITE", help="A folder made by `generate`.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print JSON Lines, and nothing else, on stdout.")]
Jobs = Annotated[int | None, Option(min=1, max=256, metavar="N", help="Candidates at once. [default: the cores]")]
Memory = Annotated[str, Option(metavar="SIZE", help="For the whole run. It limits the jobs and the extra cases.")]
Waive = Annotated[list[str] | None, Option(metavar="CLAUSE", help="Switch a waivable clause off. May be repeated.")]
NoSandbox = Annotated[bool, Option("--no-sandbox", help="Run candidates unconfined. Only for code that you trust.")]
PartialSandbox = Annotated[
    bool, Option("--partial-sandbox", help="Where Landlock or seccomp is missing, go on with the other.")
]
CpuLimit = Annotated[float, Option(min=0.1, max=3600, metavar="SECONDS", help="CPU time for one small call.")]
Force = Annotated[bool, Option("--force", help="Replace what an earlier run wrote at that path.")]
Exercise = Annotated[str, Argument(metavar="EXERCISE", help="A built-in function's name, or an exercise's file.")]
Hints = Annotated[int, Option(min=1, metavar="N", help="Show so many of a mistake's hints.")]
Layout = Annotated[
    list[str] | None, Option(metavar="labels=activations", help="Move or rename a key of a dict. May be repeated.")
]
Dtypes = Annotated[
    list[str] | None,
    Option("--dtype", metavar="NAME", help="float64, float32, tf32, bfloat16 or float16. May be repeated."),
]
Only = Annotated[
    list[str] | None, Option(metavar="OUTPUT", help="Judge this output and its gradients alone. May be repeated.")
]
Device = Annotated[str, Option(metavar="NAME", help="cpu, cuda (with --no-sandbox), or simulated, which needs no GPU.")]


def say_if_fewer(wanted: int | None, jobs: int, memory: str) -> None:
    if wanted and jobs < wanted:
        echo(f"foldspec: {memory.strip()} has room for {jobs} of the {wanted} jobs; give --memory more.", err=True)


def case_file(given: Path) -> Path:
    """A failure's script has its case beside it."""
    return given.with_suffix(".json") if given.suffix == ".py" else given
