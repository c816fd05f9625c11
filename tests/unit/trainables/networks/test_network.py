import torch
from torch.nn import functional as F
from torch.testing import assert_close

from building import learner
from trainables.accel.native.record import record
from trainables.common.data import Spaces
from trainables.networks.bodies import DEFAULT
from trainables.networks.config import NetworkParams
from trainables.networks.convolutions import Convolutions
from trainables.networks.factory import LayerFactory
from trainables.networks.network import Network


def test_cnn_is_the_one_asked_for():
    options = {"features_dim": 5, "layer_norm": True, "activation_fn": "Tanh"}
    params = NetworkParams(conv_layers=[[4, 3, 2], [6, 2, 1]], **options)
    network = Network(Spaces((2, 9, 11), True, 3), params, DEFAULT, [], 3)
    weights = torch.randn(1, sum(network.sizes), generator=torch.Generator().manual_seed(0)) / 3
    pieces = zip(weights[0].split(network.sizes), network.parameters, strict=True)
    k1, b1, k2, b2, w3, b3, gain, bias, w4, b4 = (w.view(p.shape) for w, p in pieces)
    images = torch.rand(7, 2, 9, 11, generator=torch.Generator().manual_seed(1))

    x = F.conv2d(images, k1.permute(0, 3, 1, 2), b1, stride=2).relu()
    x = F.conv2d(x, k2.permute(0, 3, 1, 2), b2).relu()
    assert x.shape == (7, 6, 3, 4)
    x = F.layer_norm(x.permute(0, 2, 3, 1).flatten(1) @ w3 + b3, (5,), gain[0], bias[0]).tanh()
    assert_close(network.bind(weights)(images.permute(0, 2, 3, 1)[None])[0], x @ w4 + b4)


def test_a_strided_one_by_one_convolution_never_reaches_onednn():
    """Its gradient there corrupts the heap, which shows only some of the time."""
    layer, random = (
        Convolutions((3, 7, 6), [(5, 1, 2)], LayerFactory()),
        torch.Generator().manual_seed(0),
    )
    images, kernel, bias = (
        torch.randn(1, *shape, generator=random) for shape in ((2, 7, 6, 3), (5, 1, 1, 3), (5,))
    )
    maps = (images[0, :, ::2, ::2] @ kernel.view(5, 3).t() + bias).relu()
    assert_close(layer(images, kernel, bias), maps.view(1, 2, layer.outputs))
    calls = record(lambda: layer(images, kernel, bias))
    assert [call.arguments["stride"] for call in calls if call.name == "convolution"] == [[1, 1]]


def test_default_cnn_for_atari_is_natures():
    model = learner("dqn", shape=(4, 84, 84), net_arch=None)
    assert model.state["q"].numel() == 8224 + 32_832 + 36_928 + 1_606_144 + 513 * 2
