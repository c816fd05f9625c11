"""A simulated CUDA device. It is no GPU: it runs no CUDA kernel, and says nothing of speed.

Tensors stay on the CPU, so their values are real. Some storages count as being on the card, and
CUDA's rules are enforced for those: devices do not mix, each has its own generators, a captured
graph replays its operations on fixed addresses, memory runs out, and an error is sticky.
"""

import contextlib
import weakref
from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tag, Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from trainables.accel import cuda_graph

NAME = "Simulated GPU"
CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
WHERE = {"device": CUDA, "is_cuda": True, "is_cpu": False}
COPIES = (Tensor.copy_, Tensor.__setitem__)
NO_COMPUTATION = (torch.device, torch._C._nn._parse_to, torch._has_compatible_shallow_copy_type)
CpuGenerator = torch.Generator


class Generator(CpuGenerator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_card = torch.device(device).type == "cuda"


class Card:
    def __init__(self, total):
        self.total, self.allocated = total, 0
        self.taken_by_others = 0
        self.error = None
        """Once it is set, every operation on the card raises it."""
        self.replays = 0
        self.unrepeatable = set()
        """The operations that ran and whose result on a GPU varies from run to run."""
        self.generator = CpuGenerator()
        self.generator.seed()  # a worker's generator is in whatever state its last trial left
        self.computing, self.graph, self.may_wait = False, None, True
        self._storages = set()

    @property
    def free(self):
        return self.total - self.taken_by_others - self.allocated

    def holds(self, tensor):
        return tensor.untyped_storage()._cdata in self._storages

    def allocate(self, tensor):
        storage = tensor.untyped_storage()
        if (key := storage._cdata) not in self._storages:
            self.require(size := storage.nbytes())
            self._storages.add(key)
            self.allocated += size
            weakref.finalize(storage, self._release, key, size)
        return tensor

    def require(self, size):
        if size > self.free:
            wanted = f"{size} bytes" if size <= 1024 else f"{size / 2**20:.2f} MiB"
            raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {wanted}.")

    def wait(self, why):
        """The host needs the card to have finished its work."""
        self.refuse_in_capture(why)
        if not self.may_wait:
            raise RuntimeError(f"called a synchronizing CUDA operation: {why}")

    def refuse_in_capture(self, why):
        if self.graph is not None:
            raise cuda_error(f"operation not permitted when stream is capturing ({why})")

    def _release(self, key, size):
        self._storages.remove(key)
        self.allocated -= size


def cuda_error(text):
    return torch.AcceleratorError(f"CUDA error: {text}")


class Placement(TorchFunctionMode):
    """Sees each call as Python makes it, and decides on which device it runs."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        card, kwargs, name = self.card, dict(kwargs or {}), getattr(function, "__name__", "")
        if function in NO_COMPUTATION or name == "__set__":
            return function(*args, **kwargs)
        if name == "__get__" and (key := getattr(function.__self__, "__name__", "")) in WHERE:
            return WHERE[key] if card.holds(args[0]) else function(*args)
        if function in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self._to(name, *args, **kwargs)
        if function is Tensor.pin_memory:
            return args[0].clone()
        if (device := kwargs.get("device")) is not None and function is torch.as_tensor:
            return self._to("to", function(*args, **kwargs | {"device": CPU}), device)

        tensors = _tensors((args, kwargs))
        hosts = [one for one in tensors if not card.holds(one)]
        if device is None:
            on_card = len(hosts) < len(tensors)
            if on_card:
                self._check_devices(function, args, kwargs, hosts)
        elif on_card := torch.device(device).type == "cuda":
            kwargs["device"] = CPU
            if function is torch.empty:  # refused before the host is asked for that much
                card.require(function(*args, **kwargs | {"device": "meta"}).nbytes)
            if function is torch.tensor:
                card.wait("a copy from the host")
        generator = kwargs.get("generator")
        if generator is not None and getattr(generator, "on_card", False) != on_card:
            raise RuntimeError(f"{name} got a generator of another device")
        if not on_card:
            return function(*args, **kwargs)
        with self._computing():
            result = function(*args, **kwargs)
        for tensor in _tensors(result):
            if any(tensor is host for host in hosts):
                if function not in COPIES:
                    raise RuntimeError(f"{name} writes to a tensor on another device")
            else:
                card.allocate(tensor)
        return result

    def _check_devices(self, function, args, kwargs, hosts):
        if function in (Tensor.numpy, Tensor.__array__):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if function is Tensor.tolist:
            self.card.wait("a copy to the host")
        if not any(host.dim() for host in hosts):  # a scalar goes to the kernel as an argument
            return
        if function in COPIES or (function is Tensor.__getitem__ and self.card.holds(args[0])):
            self._transfer(kwargs.get("non_blocking"))
        else:
            raise RuntimeError(f"Expected all tensors to be on the same device in {function}")

    def _to(self, name, tensor, *args, copy=False, **kwargs):
        card, was_on_card = self.card, self.card.holds(tensor)
        if name != "to":
            args = (name,)
        elif args and isinstance(args[0], Tensor):
            args = (CUDA if card.holds(args[0]) else CPU, args[0].dtype)
        device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        on_card = was_on_card if device is None else device.type == "cuda"
        if not (on_card or was_on_card):
            return tensor.to(*args, copy=copy, **kwargs)
        if on_card != was_on_card:
            self._transfer(non_blocking)
        with self._computing():
            result = tensor.to(dtype or tensor.dtype, copy=copy or on_card != was_on_card)
        return card.allocate(result) if on_card else result

    def _transfer(self, non_blocking):
        self.card.refuse_in_capture("a copy between host and card")
        if not non_blocking:
            self.card.wait("a copy between host and card")

    @contextlib.contextmanager
    def _computing(self):
        self.card.computing = True
        try:
            yield
        finally:
            self.card.computing = False


class Kernels(TorchDispatchMode):
    """Sees each operation of a call on the card, including those of its backward pass."""

    def __init__(self, card):
        super().__init__()
        self.card = card

    def __torch_dispatch__(self, operation, _types, args=(), kwargs=None):
        card, kwargs, name = self.card, kwargs or {}, operation.overloadpacket.__name__
        if not card.computing:
            return operation(*args, **kwargs)
        if card.error:
            raise cuda_error(card.error)
        if _reads_values(operation, args):
            card.wait(name)
        if _is_unrepeatable(name, args):
            card.unrepeatable.add(name)
        if Tag.nondeterministic_seeded in operation.tags:
            card.refuse_in_capture(name)
            if kwargs.get("generator") is None:
                with _drawing_from(card.generator):
                    return operation(*args, **kwargs)
        if card.graph is not None and Tag.inplace_view not in operation.tags:
            return card.graph.record(operation, args, kwargs)
        return operation(*args, **kwargs)


class Graph:
    def __init__(self, card):
        self._card, self._calls, self._overwritten = card, [], []

    @contextlib.contextmanager
    def capturing(self, **_options):
        """A real capture runs nothing, so what this one writes is put back."""
        self._card.graph = self
        try:
            yield
        finally:
            self._card.graph = None
            with torch._C.DisableTorchFunction():
                while self._overwritten:
                    Tensor.copy_(*self._overwritten.pop())

    def record(self, operation, args, kwargs):
        inputs = tree_map_only(Tensor, Tensor.detach, (args, kwargs))
        if in_place := operation._schema.is_mutable:
            self._overwritten += [(one, one.clone()) for one in _tensors(inputs[0][0])]
        result = operation(*args, **kwargs)
        given = {one.untyped_storage()._cdata for one in _tensors(inputs)}
        made = [one.detach() for one in _tensors(result)]
        if in_place or any(one.untyped_storage()._cdata not in given for one in made):
            self._calls.append((operation, *inputs, [] if in_place else made))
        return result

    def replay(self):
        if self._card.error:
            raise cuda_error(self._card.error)
        self._card.replays += 1
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
            for operation, args, kwargs, outputs in self._calls:
                for output, value in zip(outputs, _tensors(operation(*args, **kwargs))):  # noqa: B905
                    output.copy_(value)


@contextlib.contextmanager
def simulated_cuda(total=4 * 10**9):
    """Gives this thread one card with `total` bytes, in place of any real one."""
    card, stream = Card(total), SimpleNamespace(wait_stream=lambda _: None)
    cuda = {
        "is_available": lambda: True,
        "init": lambda: None,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_properties": lambda _=None: SimpleNamespace(name=NAME, total_memory=total),
        "mem_get_info": lambda _=None: (card.free, total),
        "memory_allocated": lambda _=None: card.allocated,
        "memory_reserved": lambda _=None: card.allocated,
        "synchronize": lambda _=None: card.wait("synchronize"),
        "set_sync_debug_mode": lambda mode: setattr(card, "may_wait", mode != "error"),
        "get_rng_state_all": lambda: [card.generator.get_state()],
        "set_rng_state_all": lambda states: card.generator.set_state(*states),
        "manual_seed_all": card.generator.manual_seed,
        "is_current_stream_capturing": lambda: card.graph is not None,
        "CUDAGraph": lambda: Graph(card),
        "graph": Graph.capturing,
        "current_stream": lambda _=None: stream,
        "stream": contextlib.nullcontext,
        "set_stream": lambda _: None,
    }
    with (
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.object(torch, "Generator", Generator),
        mock.patch.multiple(cuda_graph, _stream=lambda: stream, _failures=[]),
        Kernels(card),
        Placement(card),
    ):
        yield card


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _reads_values(operation, args):
    if operation is torch.ops.aten.index.Tensor:
        return any(index.dtype == torch.bool for index in _tensors(args[1]))
    return Tag.data_dependent_output in operation.tags or Tag.dynamic_output_shape in operation.tags


def _is_unrepeatable(name, args):
    """cuDNN chooses among algorithms, and additions to one element come in any order."""
    if name.startswith("convolution"):
        return torch.backends.cudnn.benchmark or not torch.backends.cudnn.deterministic
    if name.rstrip("_") in ("scatter_add", "index_add"):
        _, dim, index, *_ = args
        dim = dim if name.startswith("scatter") else 0
        return bool((index.sort(dim).values.diff(dim=dim) == 0).any())
    return False


@contextlib.contextmanager
def _drawing_from(generator):
    hosts = torch.get_rng_state()
    torch.set_rng_state(generator.get_state())
    try:
        yield
    finally:
        generator.set_state(torch.get_rng_state())
        torch.set_rng_state(hosts)
