import io
import pickle

import numpy as np

from building import trained
from trainables.policy import Policy


def test_a_pickle_names_one_function_of_this_package_and_acts_as_the_policy_does():
    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    network = {"pi": "siren", "qf": {"dropout": 0.1}}
    run = trained("td3", "toys:Lopsided", 1, {"network": network, "optimizer": "rmsprop"})
    policy, names = Policy(run.config, {k: v.numpy() for k, v in run.tensors().items()}), set()
    loaded = Listing(io.BytesIO(pickle.dumps(policy))).load()
    assert {name for name in names if "trainables" in name} == {"trainables.policy.unpickle_policy"}
    assert loaded.config == policy.config
    assert np.array_equal(loaded(np.ones(1)), policy(np.ones(1)))
