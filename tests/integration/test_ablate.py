"""`ablate` on a real study of a user's trainer."""

TRAINER = """
import random


class Bowl:
    def __init__(self, task, a=0.0, b=0.0, c=0.0, d=0.0, e=0.0):
        noise = random.Random(str((task.seed, a, b, c, d, e))).gauss(0, 0.1)
        self.score = 3 * a + 2 * d + noise

    def advance(self, steps):
        return [self.score] * 10

    def save(self, folder):
        pass

    def load(self, folder):
        pass
"""
STUDY = """
algorithm: bowl:Bowl
env: CartPole-v1
steps: 1
trials: 2
search: random
scheduler: none
confirm: false
params:
  a: {uniform: [0.5, 1]}
  b: {uniform: [0.5, 1]}
  c: {choice: [1, 2]}
  d: {uniform: [0.5, 1]}
  e: {loguniform: [0.1, 1]}
"""


def test_it_names_the_two_keys_of_five_that_matter(cli, write, tmp_path):
    write(TRAINER, "bowl.py")
    before = cli("run", write(STUDY), "--out", "out", "--local", "--json").json
    exported = cli("export", "out").out
    ablated = cli("ablate", "out", "--local", "--seeds", 4, "--json")
    found = ablated.json["ablation"]
    assert ablated.err.count("  with d=0\n") == 4
    assert (sorted(found["earn"]), len(found["changes"])) == (["a", "d"], 5)
    assert cli("status", "out", "--json").json == before | {"ablation": found}
    assert cli("export", "out").out == exported
    assert "trial 1 again, for ablation" in cli("show", "out", "a3").out
    assert "The lead is earned by " in cli("status", "out").out
    journal = (tmp_path / "out/journal.jsonl").read_bytes()
    assert "The lead is earned by " in cli("ablate", "out", "--local").out
    assert cli("ablate", "out", "--local", "--seeds", 2).status == 2
    assert (tmp_path / "out/journal.jsonl").read_bytes() == journal
