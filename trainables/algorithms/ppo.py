"""PPO with a clipped objective (Schulman et al. 2017), as Stable-Baselines3 has it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trainables.accel.accelerate import Runner
from trainables.algorithms.base import Learner
from trainables.algorithms.bound_policy import BoundPolicy
from trainables.algorithms.distributions import Categorical, Gaussian, StateDependent
from trainables.algorithms.minibatches import Minibatches
from trainables.algorithms.optimiser import State, with_grad
from trainables.algorithms.ppo_params import PPOParams
from trainables.common import seeding
from trainables.common.data import Array, Rollout, Sampled, best_actions
from trainables.common.metric_settings import PPO_METRICS
from trainables.networks.policy_value import BoundPolicyValue

METRICS = ("loss", *PPO_METRICS)
KL_MARGIN = 1.5  # a round ends when the divergence passes `target_kl` times this
# Limits for one call of `learn`, so that a training can pause within a long round:
MAX_UPDATES_PER_CALL, MAX_MULTIPLICATIONS_PER_CALL = 128, 10**9


class PPO(Learner[PPOParams]):
    params_type = PPOParams
    discrete = None
    takes_masks = True
    networks = ("policy",)
    seconds_saved_by_compiling = 2e-3

    def initial_state(self) -> State:
        spaces, params, n_seeds = self.task.spaces, self.params, len(self.task.seeds)
        self.network = params.architecture(spaces)
        self._sizes = spaces.branches or (spaces.n_actions,)
        draw = seeding.gumbel if spaces.discrete else seeding.standard_normal
        self._draws = seeding.Draws(self._explorers, draw)
        self._noise: Array = np.zeros((), np.float32)
        self._sampler: BoundPolicy | None = None
        self._shufflers = self.generators("minibatches")
        self._minibatches: Minibatches | None = None
        self._updater: Runner | None = None
        self._order, self._made = np.zeros((), np.int64), 0
        """This epoch's minibatches, and the updates so far in this round."""

        self.add_hparams("gamma", "gae_lambda", "clip_range", "clip_range_vf")
        self.add_hparams("ent_coef", "vf_coef", "target_kl")
        weights = self.network.initial_weights(self.generators("policy"))
        state = self.trainable("policy", weights, self.network)
        # Seeds may make different numbers of updates, so each counts its own for Adam.
        state = {key: one if one.dim() else one.repeat(n_seeds, 1) for key, one in state.items()}
        sums = {f"{name}_sum": torch.zeros(n_seeds) for name in (*METRICS, "update")}
        return state | sums | {"learning": torch.ones(n_seeds, 1)}

    def update(self, state: State, batch: Rollout[Tensor]) -> None:
        """One gradient step, in place. Hyperparameters and means are `[seed, 1]`."""
        hparams, count = self.hparams, batch.live.sum(-1, keepdim=True)
        share = batch.live / count.clamp(min=1)

        def mean(values: Tensor) -> Tensor:
            return (values * share).sum(-1, keepdim=True)

        advantage = batch.advantage
        if self.params.normalize_advantage:
            centred = advantage - mean(advantage)
            std = (mean(centred.square()) * (count / (count - 1).clamp(min=1))).sqrt()
            advantage = torch.where(count >= 2, centred / (std + 1e-8), advantage)

        weights = with_grad(state["policy"])
        inputs = self.scaling.arranged(state, batch.observation)
        distribution, value = self._evaluate(self.network.bind(weights), inputs, batch.mask)
        log_ratio = distribution.log_prob(batch.action) - batch.log_prob
        ratio = log_ratio.exp()
        bounded = ratio.detach().clamp(1 - hparams["clip_range"], 1 + hparams["clip_range"])
        gain, clipped_gain = advantage * ratio, advantage * bounded
        policy_loss = -mean(torch.where(gain <= clipped_gain, gain, clipped_gain))

        if (limit := hparams.get("clip_range_vf")) is not None:
            value = batch.value + (value - batch.value).clamp(-limit, limit)
        value_loss = mean((value - (batch.advantage + batch.value)).square())
        entropy = mean(distribution.entropy())
        loss = policy_loss - hparams["ent_coef"] * entropy + hparams["vf_coef"] * value_loss

        kl = mean(ratio.detach() - 1 - log_ratio.detach())
        if "target_kl" in hparams:
            state["learning"].mul_(kl <= KL_MARGIN * hparams["target_kl"])
        learning = state["learning"] * (count >= 1)
        with self._only_where(state, learning):
            self.optimizer_step(state, "policy", loss, weights)
        clip_fraction = mean(1 - (ratio.detach() == bounded).float())
        for name, one in zip(METRICS, (loss, value_loss, entropy, kl, clip_fraction), strict=True):
            state[f"{name}_sum"].addcmul_(one.detach().view(-1), learning.view(-1))
        state["update_sum"].add_(learning.view(-1))

    @contextmanager
    def _only_where(self, state: State, learning: Tensor) -> Iterator[None]:
        """Undoes the step of each seed that has passed `target_kl`, or has no samples left."""
        may_differ = "target_kl" in self.hparams or self.task.spaces.idles
        stepped = (key for key in state if key.partition(".")[0] == "policy")
        before = {key: state[key].clone() for key in stepped if may_differ}
        yield
        for key, old in before.items():
            state[key].copy_(torch.where(learning >= 1, state[key], old))

    def _evaluate(
        self, network: BoundPolicyValue, inputs: Tensor, mask: Tensor | None
    ) -> tuple[Categorical | Gaussian, Tensor]:
        outputs, features, value = network(inputs)
        if network.log_std is None:
            return Categorical(outputs, self._sizes, mask), value
        if self.params.use_sde:
            return StateDependent(outputs, network.log_std, features), value
        return Gaussian(outputs, network.log_std), value

    def load_rollout(self, rollout: Rollout[Array], steps: int) -> None:
        """Prepares a round of updates, which `learn` makes."""
        params = self.params
        if self._minibatches is None:
            self._minibatches = Minibatches(rollout, params.batch_size, self.accelerator.device)
        self._minibatches.load(rollout)
        if not self._made:  # anew for each round, as another seed may have needed more epochs
            self._shufflers = [seeding.generator(s, "minibatches", steps) for s in self.task.seeds]
        if params.center_pixels and self.task.spaces.image and not self.updates:
            seen = rollout.observation.swapaxes(1, 2)
            self.scaling.center_pixels(self.state, seen.mean((0, 1))[:, None])
        self.schedule_learning_rate(steps)
        self.schedule(
            "clip_range", [row.clip_range_at(steps / self.task.steps) for row in self.rows]
        )

    def learn(self) -> bool:
        """Makes the round's next few updates, and returns whether the round is over."""
        minibatches, state = self._minibatches, self.state
        assert minibatches is not None
        if self._updater is None:
            self._updater = self.accelerator.bind(
                lambda: self.update(state, minibatches.take()),
                [*state.values(), minibatches.cursor],
            )
        if minibatches.count:
            if not (done := self._made % minibatches.count):
                self._order = minibatches.shuffled(self._shufflers)
            minibatches.seek(self._order, done)
            updates = min(minibatches.count - done, self._updates_per_call)
            self._updater(updates)
            self._made, self.updates = self._made + updates, self.updates + updates
        stopped = "target_kl" in self.hparams and not state["learning"].any()
        if over := stopped or self._made == self.params.n_epochs * minibatches.count:
            self._made = 0
            state["learning"].fill_(1)
        return over

    @cached_property
    def _updates_per_call(self) -> int:
        each = self.params.batch_size * self.network.multiplications
        return min(MAX_UPDATES_PER_CALL, max(1, MAX_MULTIPLICATIONS_PER_CALL // each))

    def sample(self, observation: Array, time: int, mask: Array | None = None) -> Sampled:
        """Draws actions for step `time` of a rollout. The result is valid until the next call."""
        params, slots, size = self.params, observation.shape[1], self.task.spaces.n_actions
        every = params.n_steps if params.sde_sample_freq < 0 else params.sde_sample_freq
        if not params.use_sde or time % every == 0:
            size *= self.network.features if params.use_sde else 1
            self._noise = self._draws.take(slots * size).reshape(-1, slots, size)
        return self._sampled(observation, mask)

    def state_values(self, observation: Array, mask: Array | None = None) -> Array:
        """Valid until the next call. It shares `sample`'s code, so it needs a mask if that does."""
        return self._sampled(observation, mask).value

    def _sampled(self, observation: Array, mask: Array | None) -> Sampled:
        inputs = observation, self._noise, mask
        if self._sampler is None:
            self._sampler = BoundPolicy(self._sample, self.accelerator, *inputs)
        outputs = self._sampler(*inputs)
        return Sampled(outputs[..., :-2], outputs[..., -2], outputs[..., -1])

    def _sample(self, observation: Tensor, noise: Tensor, mask: Tensor | None) -> Tensor:
        inputs = self.inputs(self.state, observation)
        distribution, value = self._evaluate(self._online, inputs, mask)
        action = distribution.sample(noise)
        return torch.cat([action, distribution.log_prob(action)[..., None], value[..., None]], -1)

    def encoded(self, action: Array) -> Array:
        """A sampled action as environments take it. They clip a continuous one."""
        spaces = self.task.spaces
        if spaces.discrete:
            return (action if spaces.branches else action[..., 0]).astype(np.int64)
        middle, radius = self._ranges
        return np.asarray((action - middle) / radius)

    @cached_property
    def _ranges(self) -> tuple[Array, Array]:
        """The middle and half the width of each action's range, in the policy's units."""
        bounds = () if self.params.rescale_actions else self.task.spaces.bounds
        low, high = np.array(bounds or [(-1, 1)], np.float32).T
        return high / 2 + low / 2, np.where(high > low, high / 2 - low / 2, 1)

    @cached_property
    def _online(self) -> BoundPolicyValue:
        return self.network.bind(self.state["policy"])

    def policy(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        return self._online.policy(inputs)

    def bounded(self, outputs: Tensor) -> Tensor:
        middle, radius = map(torch.from_numpy, self._ranges)
        return ((outputs - middle) / radius).clamp(-1, 1)

    def greedy(self, observation: Array, mask: Array | None = None) -> Array:
        outputs, spaces = self.outputs(observation), self.task.spaces
        return (
            best_actions(outputs, spaces, mask)
            if spaces.discrete
            else self.encoded(outputs).clip(-1, 1)
        )

    def take_averages(self) -> dict[str, float | None]:
        names = (*METRICS, "update")
        *totals, count = (self.state[f"{name}_sum"].sum().item() for name in names)
        for name in names:
            self.state[f"{name}_sum"].zero_()
        averages = (total / count if count else None for total in totals)
        return dict(zip(METRICS, averages, strict=True)) | {"mean_max_q": None}

    def close(self) -> None:
        super().close()
        self._sampler = self._updater = self._minibatches = None

    def extra_state(self) -> dict[str, Any]:
        round_ = {"order": self._order if self._made else None, "made": self._made}
        random = {"action_noise": self._noise, "shufflers": seeding.states(self._shufflers)}
        return super().extra_state() | round_ | random

    def load_extra_state(self, saved: dict[str, Any]) -> None:
        super().load_extra_state(saved)
        self._order, self._made, self._noise = saved["order"], saved["made"], saved["action_noise"]
        seeding.set_states(self._shufflers, saved["shufflers"])
