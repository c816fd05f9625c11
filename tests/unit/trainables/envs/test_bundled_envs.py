"""Schedules, the reacher, and the portfolio with its prices."""

from datetime import date, timedelta

import gymnasium as gym
import numpy as np
import pytest

from building import toy, trained
from trainables.envs.bundled.portfolio import BUY, HOLD, SELL, Portfolio
from trainables.envs.bundled.prices import read_prices

PRICES = [[1000.5, 2], [1100, 2.5], [990, 2], [990, 4]]
CLEAN = "date,A,B\n" + "".join(f"2020-01-0{i + 1},{a},{b}\n" for i, (a, b) in enumerate(PRICES))
GERMAN = "Kurse für 2020\n\nDatum;A;B\n1.1.2020;1.000,5;2\n;;\n2.1.2020;1.100;2,5\n3.1.2020;990;2\n"


@pytest.mark.parametrize(
    ("schedule", "rewards"),
    [
        ({"start": 0, "end": 4, "fraction": 0.5}, [0, 1, 2, 3, 4, 4, 4, 4]),
        ({"start": 256, "end": 1, "shape": "exponential"}, [256, 128, 64, 32, 16, 8, 4, 2]),
    ],
)
def test_an_attribute_follows_its_schedule_and_evaluation_has_its_end(schedule, rewards):
    env = toy("Constant", length=1, reward=99.0) | {"schedules": {"reward": schedule}, "n_envs": 2}
    run = trained("dqn", env, 16)
    assert run.loop.episodes.returns[0][::2] == pytest.approx(rewards)
    assert run.reports[-1].metrics["eval_return"] == schedule["end"]


def test_an_integer_stays_one():
    env = toy("Constant") | {"schedules": {"length": {"start": 1, "end": 3}}}
    assert trained("dqn", env, 4).loop.envs.first().length == 3
    assert type(trained("dqn", env, 4).loop.envs.first().length) is int


def test_the_reacher_pays_within_its_tolerance_of_a_goal_that_it_can_reach():
    env = gym.make("tuner/GoalReacher-v0", render_mode="rgb_array")
    seen, _ = env.reset(seed=1)
    x, y = seen["desired_goal"]
    elbow = 2 * np.arccos(np.hypot(x, y))
    wanted, rewards = np.array([np.arctan2(y, x) - elbow / 2, elbow]), []
    for _ in range(50):
        angles = np.arctan2(seen["observation"][2:], seen["observation"][:2])
        turn = np.angle(np.exp(1j * (wanted - angles))) / 0.2
        seen, reward, _, truncated, info = env.step(np.float32(turn).clip(-1, 1))
        rewards.append(reward)
    assert (rewards[0], rewards[-1], truncated, info["is_success"]) == (-1, 0, True, True)
    off = np.array([[0.04, 0], [0.04, 0.04]])
    assert env.unwrapped.compute_reward(off, np.zeros((2, 2)), {}).tolist() == [0, -1]
    assert (env.render() != 255).any()


def test_the_portfolio_earns_the_next_days_change_on_what_it_holds(write):
    env = Portfolio(str(write(CLEAN, "prices.csv")), window=1, fee=0.01)
    seen, _ = env.reset(seed=0)
    assert seen == pytest.approx([100 * 99.5 / 1000.5, 25, 0, 0])
    seen, reward, _, over, _ = env.step(np.array([BUY, BUY]))
    assert (reward, over) == (pytest.approx(100 * np.log(0.99 * (0.9 + 0.8) / 2)), False)
    seen, reward, _, over, _ = env.step(np.array([SELL, HOLD]))
    assert (reward, over) == (pytest.approx(100 * np.log((0.99 + 2) / 2)), True)
    assert seen.tolist() == [0, 100, 0, 1]


def test_generated_prices_reward_following_the_last_change_on_days_of_any_span():
    def earned(choose):
        env = Portfolio(span=[0.8, 1], window=1, length=900)
        seen, total = env.reset(seed=0)[0], 0
        for _ in range(900):
            seen, reward, *_ = env.step(choose(seen[:3]))
            total += reward
        return total

    following = earned(lambda change: np.where(change > 0, BUY, SELL))
    assert following > 100 > earned(lambda _: np.full(3, BUY))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (GERMAN + "4.1.2020;990;4\n;;\n", "cp1252"),
        (CLEAN.replace("1000.5", '"1,000.5"'), "utf-8"),
        (CLEAN.replace("1000.5", '"1000,5"').replace("2.5", '"2,5"'), "utf-8"),
        ("\n".join(["date,A,B", *CLEAN.splitlines()[:0:-1]]), "utf-8"),
        ("".join(f"{a},{b}\n" for a, b in PRICES), "utf-8"),
        (CLEAN.replace("A,B", "7203,6758").replace(",990", ",$990"), "utf-8"),
        ("Price,Close,Close\nTicker,A,B\n" + CLEAN.replace("A,B", ","), "utf-8"),
        ("Unnamed: 0,date,A,B\n" + "".join(f"7,{row}\n" for row in CLEAN.split()[:0:-1]), "utf-8"),
        ("01/02/2020\n" + CLEAN, "utf-8"),
        ("Jour;A;B\n" + "".join(f"{i};{a};{b}\n" for i, (a, b) in enumerate(PRICES)), "utf-8"),
        ("".join(f"{9 - i}.1.2020;{a};{b}\n" for i, (a, b) in enumerate(PRICES[::-1])), "utf-8"),
        (
            "".join(f'"Jan {9 - i}, 2020",{a},{b}\n' for i, (a, b) in enumerate(PRICES[::-1])),
            "utf-8",
        ),
        (",A,B,Volume\n" + "".join(f"{i},{a},{b},0\n" for i, (a, b) in enumerate(PRICES)), "utf-8"),
    ],
)
def test_prices_as_people_save_them(tmp_path, text, encoding):
    (path := tmp_path / "prices.csv").write_bytes(text.encode(encoding))
    assert read_prices(path).tolist() == PRICES


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "form",
    [
        *("%d-%m-%Y", "%m-%d-%Y", "%Y.%m.%d", "%m/%d/%y", "%d.%m.%y", "%y-%m-%d"),
        *("%d-%b-%Y", "%d-%b-%y", "%d %B %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M"),
    ],
)
def test_the_oldest_price_comes_first_however_dates_are_written(write, form, order):
    rows = [f"{date(2020, 12, 10) + timedelta(day):{form}};{day + 1}" for day in range(40)]
    path = write("\n".join(["date;A", *rows[::order]]), "prices.csv")
    assert read_prices(path).ravel().tolist() == list(range(1, 41))


@pytest.mark.parametrize("text", ["Prix\n1,085\n1,091\n", "A;\n1.085;\n1.091;\n"])
def test_decimals_are_taken_for_neither_columns_nor_thousands(write, text):
    assert read_prices(write(text, "prices.csv")).tolist() == [[1.085], [1.091]]


@pytest.mark.parametrize(
    ("text", "columns", "words"),
    [
        (CLEAN.replace("2.5", ""), None, "csv:3: '' under B"),
        (CLEAN.replace("1000.5", "n/a"), None, "csv:2: 'n/a' under A"),
        (CLEAN.replace("1100", "-1"), None, "csv:3: '-1' under A"),
        (CLEAN.replace(",2\n", ",\n").replace("2.5", ""), None, "csv:2: '' under B"),
        (CLEAN + "Total,4080,10\n", None, "csv:6: this row has no date"),
        (CLEAN, ["C"], "Use A, B"),
        ("\n", None, "is empty"),
        ("just,words\n", None, "no column of prices"),
    ],
)
def test_bad_prices_are_refused_with_their_line(write, text, columns, words):
    with pytest.raises(ValueError, match=words):
        read_prices(write(text, "prices.csv"), columns)
