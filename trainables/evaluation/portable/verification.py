"""Compares an exported model, in ONNX Runtime, with the policy that it came from."""

import os
from collections.abc import Hashable, Sequence
from contextlib import closing
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from trainables.common.data import Array, MaskLayout
from trainables.envs.backends.multi_agent import as_multi_agent
from trainables.envs.single import PlayableEnv
from trainables.envs.spaces.nested import part_at
from trainables.evaluation.playing import rollout
from trainables.evaluation.portable.actor import Actor
from trainables.policy import Decision, Player, Policy

FATAL_ONLY = 4  # other errors are raised as well as logged
BATCH, LENGTH = 4, 16
EPSILON = 0.5  # random actions make the observations vary
TOLERANCE = 1e-4
"""As a share of an action's half range, or of the largest Q-value."""


class OutputMismatch(ValueError):
    pass


class Port(NamedTuple):
    name: str
    type: str
    shape: list[str | int]


class Verification(NamedTuple):
    inputs: list[Port]
    outputs: list[Port]
    observations: int
    largest_difference: float


def verify(model: bytes, actor: Actor, policy: Policy, env: PlayableEnv) -> Verification:
    """Compares actions on real observations, batched and singly. Raises `OutputMismatch`."""
    session, seen = _session(model), _observations(policy, env)
    inputs, outputs = (list(map(_port, p)) for p in (session.get_inputs(), session.get_outputs()))
    largest = 0.0
    for batch_size in (BATCH, 1):
        policy.reset()
        memory = [actor.initial_memory(batch_size)] if actor.memory_length else []
        for step in range(LENGTH):
            batch, masks = zip(*seen[step::LENGTH][:batch_size], strict=True)
            parts = [
                np.array([part_at(one, place) for one in batch], part.dtype)
                for place, part in actor.parts.items()
            ]
            parts += memory + ([_as_given(masks, actor.mask_layout)] if actor.mask_layout else [])
            given = {port.name: part for port, part in zip(inputs, parts, strict=True)}
            actions, *memory = _run(session, given, actor)
            for row, (one, action) in enumerate(zip(batch, actions, strict=True)):
                decision = policy.decide(one, row, masks[row])
                difference = _difference(policy, decision, action)
                if not difference <= TOLERANCE:
                    ours = policy.interface.actions.decode(decision.greedy)
                    raise OutputMismatch(f"it takes the action {action}, and the policy {ours}")
                largest = max(largest, difference)
    return Verification(inputs, outputs, len(seen), largest)


def _run(session: Any, given: dict[str, Array], actor: Actor) -> Any:
    try:
        return session.run(None, given)
    except Exception as error:  # ONNX Runtime's errors have no base class of their own
        if not actor.extractor:
            raise
        fix = "A trace takes len(x) for a constant, so write x.shape[0]"
        raise OutputMismatch(
            f"{actor.extractor} fails in it on another batch size. {fix}"
        ) from error


def _difference(policy: Policy, ours: Decision, action: Array) -> float:
    """Discrete actions are compared by Q-value or logit, because rounding may break a tie."""
    actions, space = policy.interface.actions, policy.spaces[1]
    if np.shape(action) != space.shape or not space.contains(action):
        return np.inf
    theirs = np.asarray(actions.encode(action))
    if not actions.discrete:
        return float(np.abs(theirs - actions.encode(actions.decode(ours.greedy))).max())
    assert policy.learner is not None
    if (values := policy.values(ours.inputs, ours.greedy)) is None:
        values = policy.learner.outputs(ours.inputs)[0, 0]
    heads = np.cumsum([0, *actions.branches[:-1]])
    lost = values[heads + ours.greedy] - values[heads + theirs]
    same = np.array_equal(action, actions.decode(ours.greedy))
    return 0.0 if same else float(np.abs(lost).max() / max(np.abs(values).max(), 1e-30))


class _Recording(Player):
    """Plays as a policy does, and keeps each raw observation with its mask."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy.config, policy.spaces, policy)
        self._policy, self.seen = policy, list[tuple[Any, Array | None]]()

    def decide(
        self, observation: Any, agent: Hashable = None, mask: Array | None = None
    ) -> Decision:
        self.seen.append((deepcopy(observation), mask))
        return self._policy.decide(observation, agent, mask)


def _observations(policy: Policy, env: PlayableEnv) -> list[tuple[Any, Array | None]]:
    recording = _Recording(policy)
    with closing(rollout(recording, env, EPSILON)) as played:
        while len(recording.seen) < BATCH * LENGTH:
            next(played)
    return recording.seen[: BATCH * LENGTH]


def plays_masked(policy: Policy, env: PlayableEnv) -> bool:
    team = as_multi_agent(env)
    team.reset(0)
    return policy.uses_masks(map(team.mask_of, team.agents))


def _as_given(masks: Sequence[Array], layout: MaskLayout) -> Array:
    """Masks over the environment's own actions."""
    given = np.zeros((len(masks), layout.size), bool)
    given[:, layout.columns or slice(None)] = masks
    return given


def _session(model: bytes) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the import, which would send an event
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, FATAL_ONLY
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _port(value: Any) -> Port:
    kind = value.type.removeprefix("tensor(").removesuffix(")")
    return Port(value.name, {"float": "float32", "double": "float64"}.get(kind, kind), value.shape)
