"""Finds the stacks of convolutions and ReLUs in a recording, with their gradients."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from trainables.accel.native import products
from trainables.accel.native.record import Call, views_in
from trainables.accel.native.views import Buffer, View


class Backward(NamedTuple):
    gate: Call
    convolution: Call


class Layer(NamedTuple):
    convolution: Call
    relu: Call
    backward: Backward | None

    @property
    def images(self) -> View:
        images: View = self.convolution.arguments["input"]
        return images

    @property
    def slopes_below(self) -> View | None:
        return self.backward.convolution.results[0] if self.backward else None

    @property
    def calls(self) -> list[Call]:
        return [self.convolution, self.relu, *(self.backward or ())]


Users = dict[Buffer, list[Call]]


def find_stacks(calls: Sequence[Call]) -> list[list[Layer]]:
    """Nothing outside a stack sees the maps or slopes between its layers, or its images' slopes."""
    users: Users = defaultdict(list)
    for call in calls:
        for buffer in {v.buffer for v in views_in([*call.arguments.values(), *call.results])}:
            users[buffer].append(call)
    stacks: list[list[Layer]] = []
    for convolution, relu in pairwise(calls):
        if not _is_layer(convolution, relu, users):
            continue
        layer = Layer(convolution, relu, _backward(convolution, relu, users))
        below = next((stack for stack in stacks if _feeds(stack[-1], layer, users)), None)
        if below:
            below.append(layer)
        elif layer.slopes_below is None:
            stacks.append([layer])
    return stacks


def _is_layer(convolution: Call, relu: Call, users: Users) -> bool:
    if (convolution.name, relu.name) != ("convolution", "relu"):
        return False
    private = relu.in_place or _only(users, convolution.out, [convolution, relu])
    channels_last = relu.out.axes(products.CHANNELS_LAST).stride() == 1
    follows = relu.arguments["self"] == convolution.out
    return follows and private and channels_last and bool(products.convolution(convolution))


def _backward(convolution: Call, relu: Call, users: Users) -> Backward | None:
    gates = [call for call in users[relu.out.buffer] if call.name == "threshold_backward"]
    if len(gates) != 1 or len(after := users[gates[0].out.buffer]) != 2:
        return None
    gate, backward = after
    same = ("input", "weight", "stride")
    matches = (
        (gate.arguments["self"], gate.arguments["threshold"]) == (relu.out, 0)
        and backward.name == "convolution_backward"
        and backward.arguments["grad_output"] == gate.out
        and all(backward.arguments[name] == convolution.arguments[name] for name in same)
    )
    return Backward(gate, backward) if matches and backward.results[1] else None


def _feeds(below: Layer, above: Layer, users: Users) -> bool:
    maps = below.relu.out
    if above.images != maps or not _only(users, maps, below.calls + above.calls):
        return False
    if not (below.backward and above.backward):
        return not (below.backward or above.backward)
    gate = below.backward.gate
    slopes = gate.arguments["grad_output"]
    return above.slopes_below == slopes and _only(users, slopes, [above.backward.convolution, gate])


def _only(users: Users, view: View, calls: list[Call]) -> bool:
    return all(any(user is call for call in calls) for user in users[view.buffer])
