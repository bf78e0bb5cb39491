"""Fuzzing a candidate against a reference, by a declaration that is inferred from one example call."""

import copy
import inspect
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import torch
from torch import nn

from foldspec.comparing.example import STATE, TARGET, ExampleCall, is_a_name
from foldspec.comparing.inferring import Inference
from foldspec.definition.hooks import error_text
from foldspec.definition.signature import CPU, CUDA
from foldspec.definition.torch_private import tree_leaves
from foldspec.fuzzing.candidates import fuzz_function
from foldspec.fuzzing.launching import campaign
from foldspec.fuzzing.settings import Settings
from foldspec.reporting.report import Report
from foldspec.runner.sandbox.policy import Policy
from foldspec.support.errors import FoldspecError

_FIELDS = ("Axis", "Complex", "Float", "Index", "Mask")
_PICKLE = "reference.pickle"
# The reference runs in other processes, which must find what it imports.
_LOADING = f"""def _loaded():
    import pathlib, pickle, sys

    sys.path += {{path!r}}
    return pickle.loads(pathlib.Path(__file__).with_name("{_PICKLE}").read_bytes())


{TARGET} = _loaded()"""
_NO_GRADIENTS = "No gradient was judged. Give the example's tensors requires_grad=True to ask for theirs."


def compare(reference: Any, candidate: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Report:
    if not all(callable(each) and not isinstance(each, type) for each in (reference, candidate)):
        raise FoldspecError("compare takes two functions or two constructed modules, and then an example's arguments")
    name = getattr(candidate, "__name__", type(candidate).__name__)
    call = ExampleCall(reference, name if is_a_name(name) and name != TARGET else "solution", args, kwargs)
    function, portable = (
        call.calling(candidate),
        copy.deepcopy(reference).cpu() if isinstance(reference, nn.Module) else reference,
    )
    trained = _trained(call, function)
    decorator = Inference(call, call.calling(portable), trained).decorator()

    def declaration(binding: str) -> str:
        fields = ", ".join(each for each in _FIELDS if f"{each}(" in decorator)
        imports = f"import torch\n\nimport foldspec\nfrom foldspec import {fields}"
        return f"{imports}\n\n{binding}\n\n\n{decorator}{call.source()}"

    shown = declaration(_binding_of(reference))
    device = CUDA if any(each.is_cuda for each in call.tensors.values()) else CPU
    with TemporaryDirectory(prefix="foldspec-") as folder:
        file, path = Path(folder, "declaration.py"), [str(Path(each).resolve()) for each in sys.path]
        Path(folder, _PICKLE).write_bytes(_pickled(portable))
        file.write_text(f"{declaration(_LOADING.format(path=path))}\n{call.name}.without_mutants()\n", encoding="utf-8")
        try:
            with campaign(Policy(confined=False), Settings(file, device=device), is_for_one=True) as started:
                report = fuzz_function(started, function)
        except FoldspecError as error:
            raise FoldspecError(f"{error}\n\nEdit this declaration, and give it to foldspec.fuzz:\n\n{shown}") from None
        finally:
            sys.path[:] = [each for each in dict.fromkeys(sys.path) if each != str(file.parent.resolve())]
    report.candidate, report.declaration, report.seed = name, shown, None
    report.notes += [] if trained else [_NO_GRADIENTS]
    return report


def _trained(call: ExampleCall, candidate: Callable[..., Any]) -> list[str]:
    """Those that require gradients in the example. If no argument does, all floats, provided the candidate has any."""
    floats = {path: x for path, x in call.tensors.items() if x.is_floating_point() or x.is_complex()}
    marked = [path for path, each in floats.items() if each.requires_grad]
    if any(not path.startswith(STATE) for path in marked):
        return marked
    wanted = [path for path in floats if path in marked or not path.startswith(STATE)]
    with suppress(Exception), torch.inference_mode(False), torch.enable_grad():
        given = {path: each.detach().clone().requires_grad_(path in wanted) for path, each in call.tensors.items()}
        results = tree_leaves(candidate(**call.with_tensors(given)))
        if roots := [each.abs().sum() for each in results if torch.is_tensor(each) and each.requires_grad]:
            torch.autograd.backward(roots)
            return wanted
    return []


def _home_of(reference: Any) -> Any:
    return sys.modules.get(getattr(reference, "__module__", None) or "")


def _binding_of(reference: Any) -> str:
    home, name = _home_of(reference), getattr(reference, "__name__", "")
    if home and home.__name__ != "__main__" and getattr(home, name, None) is reference:
        return f"from {home.__name__} import {name}{f' as {TARGET}' * (name != TARGET)}"
    return f"{TARGET} = ...  # {'Construct' if isinstance(reference, nn.Module) else 'Define'} it here."


def _pickled(reference: Any) -> bytes:
    """The user's own code goes by value, so that its file is not run again."""
    home = _home_of(reference)
    file = getattr(home, "__file__", None) or ""
    is_own = (
        inspect.ismodule(home) and file and "site-packages" not in file and sysconfig.get_path("stdlib") not in file
    )
    if is_own:
        cloudpickle.register_pickle_by_value(home)
    try:
        return bytes(cloudpickle.dumps(reference))
    except Exception as error:
        raise FoldspecError(
            f"the reference runs in other processes, and cannot be pickled: {error_text(error)}"
        ) from None
    finally:
        if is_own:
            cloudpickle.unregister_pickle_by_value(home)
