import numpy as np
import pytest

from trainables.envs.bundled.portfolio import BUY, HOLD, SELL, Portfolio

PRICES = "A,B\n1000.5,2\n1100,2.5\n990,2\n990,4\n"


def test_the_portfolio_earns_the_next_days_change_on_what_it_holds(write):
    env = Portfolio(str(write(PRICES, "prices.csv")), window=1, fee=0.01)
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
