"""Records the ATen operations of one call, gradients included, without changing any state."""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tag, Tensor
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

from trainables.accel.native.views import Buffer, View

UNREPEATABLE_TAGS = {
    Tag.data_dependent_output,
    Tag.dynamic_output_shape,
    Tag.nondeterministic_seeded,
}


class NotRecordable(TypeError):
    pass


class Call(NamedTuple):
    op: OpOverload
    arguments: dict[str, Any]
    """Every argument, in the schema's order, with views in place of tensors."""
    results: list[View | None]
    in_place: bool

    @property
    def name(self) -> str:
        return self.op._schema.name.removeprefix("aten::").removesuffix("_")

    @property
    def out(self) -> View:
        assert self.results[0] is not None
        return self.results[0]


def record(function: Callable[[], None]) -> list[Call]:
    """Raises `NotRecordable` if `function` reads a tensor's value or draws a random one."""
    with _Recorder() as recorder:
        function()
    calls: list[Call] = recorder.calls
    return calls


def views_in(values: Any) -> list[View]:
    if isinstance(values, View):
        return [values]
    if isinstance(values, list | tuple):
        return [view for value in values for view in views_in(value)]
    return []


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Call] = []
        self._buffers: WeakKeyDictionary[torch.UntypedStorage, Buffer] = WeakKeyDictionary()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the guard against Dynamo would import it, which takes seconds

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if op is torch.ops.aten.lift_fresh.default:  # `torch.tensor`: a new one at every call
            op = torch.ops.aten.clone.default
        if op.is_view or Tag.inplace_view in op.tags:
            return op(*args, **kwargs)
        schema = op._schema.arguments
        written = [i for i, a in enumerate(schema) if a.alias_info and a.alias_info.is_write]
        if UNREPEATABLE_TAGS.intersection(op.tags):
            raise NotRecordable(f"{op} reads a tensor's value or draws a random one")
        if written and (written != [0] or not isinstance(args[0], Tensor)):
            raise NotRecordable(f"{op} writes to other tensors than its first")

        given = {a.name: value for a, value in zip(schema, args, strict=False)} | kwargs
        arguments = {a.name: self._described(given.get(a.name, a.default_value)) for a in schema}
        if written:
            target = arguments[schema[0].name]
            self.calls.append(Call(op, arguments, [target], in_place=True))
            return op(*args, **kwargs) if target.buffer.temporary else args[0]

        result = op(*args, **kwargs)
        tensors = result if isinstance(result, tuple | list) else [result]
        if not all(tensor is None or isinstance(tensor, Tensor) for tensor in tensors):
            raise NotRecordable(f"{op} gives something other than tensors")
        storages = [tensor.untyped_storage() for tensor in tensors if tensor is not None]
        if not all(storage in self._buffers for storage in storages):  # otherwise it is a view
            for storage in storages:
                self._buffers.setdefault(storage, Buffer(storage.nbytes(), temporary=True))
            self.calls.append(Call(op, arguments, self._described(tensors), in_place=False))
        return result

    def _described(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._described(item) for item in value]
        if not isinstance(value, Tensor):
            return value
        storage = value.untyped_storage()
        if storage not in self._buffers:
            self._buffers[storage] = Buffer(storage.nbytes(), temporary=False, storage=storage)
        offset, shape = int(value.storage_offset()), tuple(value.shape)
        return View(self._buffers[storage], value.dtype, offset, shape, value.stride())
