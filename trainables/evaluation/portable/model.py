"""Traces an actor into an ONNX model."""

import io
import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

from trainables.evaluation.portable.actor import Actor, NotExportable, name_of

OPSET = 18
EXAMPLES = 3  # a batch of one would be taken for a constant


def export_model(actor: Actor, metadata: dict[str, str]) -> bytes:
    """Returns the serialised model, weights included."""
    inputs = [name_of(place) for place in actor.parts]
    examples = [np.zeros((EXAMPLES, *(p.shape or ())), p.dtype) for p in actor.parts.values()]
    outputs = [_unique("action", inputs)]
    if actor.memory_length:
        outputs.append(_unique("next_memory", inputs))
        inputs.append(_unique("memory", inputs))
        examples.append(actor.initial_memory(EXAMPLES))
    if actor.mask_layout:
        inputs.append(_unique("action_mask", inputs))
        examples.append(np.ones((EXAMPLES, actor.mask_layout.size), bool))
    file = io.BytesIO()
    # The TorchScript exporter is deprecated and says so, but needs no onnxscript and no compiling.
    quiet = warnings.catch_warnings(action="ignore")
    with _naming_the_extractor(actor), quiet, torch.no_grad(), _ExportableCalls():
        tensors = tuple(map(torch.from_numpy, examples))
        actor(*tensors)  # binds the network to its weights, which is no part of the graph
        torch.onnx.export(
            actor,
            tensors,
            file,  # type: ignore[arg-type]
            input_names=inputs,
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in inputs + outputs},
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    model.producer_name, model.producer_version = "rl-tuner", ""
    onnx.helper.set_model_props(
        model, metadata | {k: json.dumps(v) for k, v in actor.frozen.items()}
    )
    return bytes(model.SerializeToString())


@contextmanager
def _naming_the_extractor(actor: Actor) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not actor.extractor:
            raise
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise NotExportable(
            f"{actor.extractor} cannot be traced ({cause}). Use tuner.load_policy"
        ) from None


class _ExportableCalls(TorchFunctionMode):
    """Rewrites the two calls that the exporter mistranslates."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.movedim:  # ONNX takes no negative axis
            args = (args[0], *(axis % args[0].dim() for axis in args[1:]))
        elif func is F.layer_norm:  # the size must be a constant, not traced
            args = (args[0], [int(size) for size in args[1]], *args[2:])
        return func(*args, **kwargs or {})


def _unique(name: str, taken: list[str]) -> str:
    """Avoids the names of an observation's parts, one of which may be `action`."""
    return _unique(f"{name}_", taken) if name in taken else name
