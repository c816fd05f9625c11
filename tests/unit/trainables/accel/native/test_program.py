"""Compiled functions against PyTorch running the same functions."""

from functools import cache

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from building import needs_compiler
from trainables.accel.native import library
from trainables.accel.native.instructions import Method, Pointwise, Product, TorchFallback, Unfused
from trainables.accel.native.program import Program
from trainables.accel.native.record import NotRecordable
from trainables.algorithms.optimiser import Adam
from trainables.networks.layers import ACTIVATIONS

pytestmark = needs_compiler
NAN, INF = float("nan"), float("inf")
FORCED_LANES = [pytest.param(lanes, marks=pytest.mark.drill) for lanes in (4, 8, 16)]
sizes = st.sampled_from([1, 2, 3, 5, 7, 8, 13, 16, 31, 64, 70, 129, 300])


@pytest.fixture(scope="module", autouse=True, params=[None, *FORCED_LANES])
def lanes(request):
    """This processor's vector width. The drills also build those of NEON, AVX2 and AVX-512."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        if request.param:
            patch.setattr(library, "FLAGS", (*library.FLAGS, f"-DFORCED_LANES={request.param}"))
            patch.setattr(library, "load", cache(library.load.__wrapped__))
            assert library.load(library.find_compiler()).lanes() == request.param
        yield


def compiled(function):
    return Program(function, library.load(library.find_compiler()))


def left_to_torch(program):
    return [one.call.name for one in program.instructions if isinstance(one, TorchFallback)]


def formulas(program):
    chains = (one for one in program.instructions if isinstance(one, Pointwise))
    return [step.formula for chain in chains for step in chain.steps]


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed + sum(shape)))


def agree(function, *inputs, native=True, rtol=1e-4, atol=1e-4):
    """Records on zeros, so that nothing can be right by having been computed while recording."""
    held = [torch.zeros_like(tensor) for tensor in inputs]
    expected = [result.detach().float() for result in function(*inputs)]
    outputs = [torch.full_like(result, 7) for result in expected]

    def call():
        for output, result in zip(outputs, function(*held), strict=True):
            output.copy_(result.detach())

    program = compiled(call)
    for tensor, values in zip(held, inputs, strict=True):
        tensor.copy_(values)
    program(2)
    assert_close(outputs, expected, rtol=rtol, atol=atol, equal_nan=True)
    assert (left_to_torch(program) == []) == native
    return program


def with_gradients(function):
    def both(*inputs):
        inputs = [tensor.detach().requires_grad_() for tensor in inputs]
        result = function(*inputs)
        return result, *torch.autograd.grad(result, inputs, result.detach().tanh())

    return both


@given(st.integers(1, 3), sizes, sizes, sizes, st.booleans(), st.booleans())
def test_dense_layers_of_any_size_and_layout(seeds, rows, inputs, width, flip_x, flip_w):
    x = normal(seeds, inputs, rows).mT if flip_x else normal(seeds, rows, inputs)
    w = normal(seeds, width, inputs, seed=1).mT if flip_w else normal(seeds, inputs, width, seed=1)

    def layers(x, w, bias, head):
        return torch.bmm((torch.bmm(x, w) + bias).relu(), head)

    head = normal(seeds, width, 3) / width
    agree(with_gradients(layers), x, w / inputs**0.5, normal(seeds, 1, width), head)


def hidden_layers(x, first, second, bias):
    return (torch.bmm(torch.bmm(x, first).relu(), second) + bias).relu()


def hidden_weights(seeds, rows, inputs, width):
    first, second = normal(seeds, 5, inputs), normal(seeds, inputs, width, seed=1) / inputs
    return normal(seeds, rows, 5, seed=2), first, second, normal(seeds, 1, width, seed=3)


@given(st.integers(1, 2), sizes, sizes, sizes)
def test_layers_after_a_relu_of_any_size(seeds, rows, inputs, width):
    agree(with_gradients(hidden_layers), *hidden_weights(seeds, rows, inputs, width))


def test_a_layer_and_both_of_its_gradients_skip_the_zeros_of_a_relu():
    program = agree(with_gradients(hidden_layers), *hidden_weights(1, 300, 200, 150))
    large = [p for p in program.instructions if isinstance(p, Product) and 5 not in p.sizes]
    assert [product.method for product in large] == [Method.SKIPPING_ZEROS] * 3


def test_nan_is_not_skipped_as_a_zero():
    x, *weights = hidden_weights(1, 20, 200, 150)
    x[0, 3, 0] = NAN
    agree(lambda *inputs: [hidden_layers(*inputs)], x, *weights)


@pytest.mark.parametrize("size", [1, 700])
def test_adam_is_one_formula_with_a_rate_for_each_seed(size):
    adam, rates = Adam(name="adam"), torch.tensor([[0.1], [0.01], [1.0]])

    def steps(weights, gradient):
        state = {f"w.{key}": 0 + moment for key, moment in adam.moments(weights).items()}
        state["w"], hparams = weights + 0, {"learning_rate": rates, "adam_eps": rates / 10}
        for scale in (1, -3):
            adam.step(state, hparams, "w", gradient * scale)
        return state["w"], state["w.mean"], state["w.square"]

    program = agree(steps, normal(3, size), normal(3, size, seed=1), rtol=1e-5, atol=1e-6)
    assert formulas(program).count("adam") == 2


@given(sizes, st.booleans())
def test_bytes_are_centred_and_scaled_in_one_formula_unless_the_mean_is_their_own(size, own):
    def scaled(pixels, mean):
        images = pixels.float()
        return [images.sub_(images if own else mean).mul_(0.1)]

    program = agree(scaled, (normal(3, size) * 60 + 128).clamp(0, 255).byte(), normal(size))
    assert ("centred" in formulas(program)) != own


def test_logarithms_to_float_precision_and_at_the_extremes():
    odd = torch.tensor([0, -0.0, -1, 1, INF, -INF, NAN])
    values = torch.cat([torch.logspace(-37, 38, 999), torch.linspace(0.5, 2, 999), odd])
    agree(lambda x: [x.log()], values, rtol=3e-7, atol=0)


@given(
    st.sampled_from([1, 3, 4, 16]),
    st.sampled_from([1, 5, 16, 40]),
    st.integers(1, 5),
    st.integers(1, 4),
    st.integers(0, 7),
    st.integers(1, 3),
)
def test_convolutions_of_any_size(channels, filters, kernel, stride, extra, batch):
    stride = 1 if kernel == 1 else stride  # as in `Convolutions`

    def convolve(images, weight, bias):
        return F.conv2d(
            images.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), bias, stride
        ).relu_()

    images = normal(batch, kernel + extra, kernel + 5, channels)
    weight = normal(filters, kernel, kernel, channels, seed=1) / kernel
    inputs = (images, weight, normal(filters))
    expected = with_gradients(convolve)(*inputs)
    outputs = [torch.zeros_like(result) for result in expected]

    def call():
        for output, result in zip(outputs, with_gradients(convolve)(*inputs), strict=True):
            output.copy_(result.detach())

    program = compiled(call)
    program(2)
    assert_close(outputs, list(expected), rtol=1e-4, atol=1e-4)
    if min(channels, filters, kernel) > 1:  # otherwise PyTorch may choose another layout
        assert left_to_torch(program) == []


@pytest.mark.parametrize(
    ("name", "function"),
    [
        *ACTIVATIONS.items(),
        ("exp", torch.exp),
        ("softplus", F.softplus),
        ("clamp", lambda x: x.clamp(-20, 2)),
        ("huber", lambda x: F.smooth_l1_loss(x, torch.zeros_like(x), reduction="none")),
    ],
)
def test_curves_and_slopes_to_float_precision_and_at_the_extremes(name, function):
    scales = torch.logspace(-12, 1.9, 500)
    values = torch.cat([scales, -scales, torch.tensor([0, 88.5, 89, -100, 1e30, -1e30])])
    tolerance = {"rtol": 3e-6, "native": name != "gelu"}
    agree(
        lambda x: [function(x)], torch.cat([values, torch.tensor([NAN])]), atol=1e-30, **tolerance
    )
    agree(with_gradients(function), values[values.abs() < 88], atol=1e-6, **tolerance)


@given(sizes, sizes, st.sampled_from([0, 1, 2, (0, 1), None]), st.sampled_from([None, NAN, INF]))
def test_reductions(rows, columns, axis, odd):
    x = normal(2, rows, columns)
    if odd is not None:
        x[1, rows // 2, columns // 2] = odd

    def reductions(x):
        axes = () if axis is None else (axis,)
        norm = torch.linalg.vector_norm(x, dim=axis)
        return x.sum(*axes), x.mean(*axes), x.amax(*axes), x.amin(*axes), norm, x.argmax(-1)

    agree(reductions, x, atol=1e-3)


@given(sizes, sizes)
def test_broadcasts_strides_and_types(rows, columns):
    def mixed(x, column, row, pixels):
        chain = (x * column + row).abs().sqrt()
        shifted = torch.cat([chain[:, :1], x], 1)[:, :-1]
        chain.add_(shifted).mul_(chain.sum(0))
        masked = torch.where((x >= 0).logical_and_(row <= 0.5), x, column)
        image = torch.stack(pixels.unbind(0), -1).float() / 255
        return chain, masked.t() * 2, (x >= 0).sum(1), image, (x * 3).long().float(), 1 - x[::2]

    pixels = (normal(3, rows, columns) * 40 + 128).clamp(0, 255).byte()
    agree(mixed, normal(rows, columns), normal(rows, 1), normal(columns), pixels, atol=1e-3)


@given(sizes, sizes)
def test_layer_norm(rows, width):
    agree(with_gradients(lambda x: F.layer_norm(x, (width,), eps=0.01)), normal(2, rows, width) + 5)


def test_a_buffer_read_through_two_views_is_written_first():
    def reread(x):
        doubled = x * 2
        return [doubled + doubled.t()]

    agree(reread, normal(300, 300))


def test_a_product_keeps_a_result_that_is_needed_again_or_a_bias_not_yet_made():
    def function(x, w, bias):
        kept, early = torch.bmm(x, w), torch.bmm(x, x)
        return (kept + bias).relu(), kept, early + bias.exp(), torch.bmm(w, w).relu() + bias

    agree(function, normal(1, 16, 16), normal(1, 16, 16, seed=1), normal(1, 1, 16))


def test_a_product_goes_straight_into_a_concatenation_only_if_nothing_else_needs_it():
    def function(x, w):
        once, twice = torch.bmm(x, w), torch.bmm(w, x)
        return torch.cat([once.flatten(1), twice.flatten(1)], 1), twice * 2

    program = agree(function, normal(2, 16, 16), normal(2, 16, 16, seed=1))
    first, second = (one.c.view for one in program.instructions if isinstance(one, Product))
    assert (first.strides[0], second.strides[0]) == (512, 256)


def test_a_long_repeat_returns_to_python_now_and_then_so_that_signals_are_heard(monkeypatch):
    monkeypatch.setattr("trainables.accel.native.program.MAX_MULTIPLICATIONS_PER_CALL", 3 * 8)
    total, ones, calls = torch.zeros(1, 2, 2), torch.ones(1, 2, 2), []
    program = compiled(lambda: total.add_(torch.bmm(ones, ones)))
    program._repeat = lambda times, run=program._repeat: calls.append(times) or run(times)
    program(7)
    assert (calls, total.max()) == ([3, 3, 1], 14)


def test_indexing():
    def function(table, index):
        picked = with_gradients(lambda t: t.gather(2, index))(table)
        return *picked, table.index_select(1, index[0, 0])

    index = torch.randint(4, (2, 5, 3), generator=torch.Generator().manual_seed(0))
    agree(function, normal(2, 5, 4), index)


@pytest.mark.parametrize("bad", [-1, 4])
def test_an_index_out_of_range_raises(bad):
    table, index, out = normal(4), torch.zeros(1, dtype=torch.int64), torch.zeros(1)
    program = compiled(lambda: out.copy_(table.gather(0, index)))
    index.fill_(bad)
    with pytest.raises(IndexError):
        program()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: [x.sin() * 2, x.sort(1)[0]],
        lambda x: [(x.double() + 1e9 - 1e9).float()],
        lambda x: [(x.long() + 2**40 + 1 - 2**40).float()],
        lambda x: [F.conv2d(x[None, None], x[None, None, :3, :3], padding=1)],
        lambda x: [(x + 0).cos_(), x.pow(3), x.div(2, rounding_mode="floor"), x.bool()],
        with_gradients(lambda x: F.layer_norm(x, (9,), x[0], eps=0.1).softmax(1)),
    ],
)
def test_what_has_no_kernel_is_left_to_torch(function):
    agree(function, normal(6, 9) * 3, native=False)


def test_large_products_use_torchs_threads_where_a_trial_has_several():
    x = normal(1, 200, 200)
    try:
        for threads in (1, 2):
            torch.set_num_threads(threads)
            agree(lambda x: [torch.bmm(x, x)], x, native=threads == 1)
    finally:
        torch.set_num_threads(1)


def test_a_layer_is_one_instruction_and_so_is_a_chain_of_formulas():
    def function(x, w, bias):
        return [((torch.bmm(x, w) + bias).relu() * 2 + 1).sqrt()]

    program = agree(function, normal(2, 8, 4), normal(2, 4, 32), normal(2, 1, 32))
    assert [type(one) for one in program.instructions] == [Product, Pointwise]
    assert len(program.instructions[1].internal) == 3


def test_recording_changes_nothing_and_each_run_starts_its_temporaries_afresh():
    total = torch.zeros(2)
    program = compiled(lambda: total.add_(torch.tensor([1.0, 2.0]).mul_(2)))
    assert total.tolist() == [0, 0]
    program(3)
    assert total.tolist() == [6, 12]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.add_(x.sum().item()),
        lambda x: x.add_(torch.randn(3)),
        lambda x: x.nonzero(),
        lambda x: torch.add(x, 1, out=x),
    ],
)
def test_what_cannot_be_repeated_is_refused(function):
    x = torch.ones(3)
    with pytest.raises(NotRecordable):
        compiled(lambda: function(x))
    assert x.tolist() == [1, 1, 1]


@pytest.mark.parametrize("function", [torch.sin, torch.cos, torch.sigmoid])
def test_waves_and_gates_are_exact_far_from_zero(function):
    x = torch.cat([normal(500), 1000 * normal(501), torch.tensor([0.0, NAN])])
    agree(with_gradients(function), x, rtol=0, atol=1e-6)


def scenes(batch, channels, height, width, moving):
    """Images of one background, in which a share of the pixels has changed."""
    background, changes = normal(channels, height, width), normal(batch, channels, height, width)
    noise = torch.rand(changes.shape, generator=torch.Generator().manual_seed(0))
    return torch.where(noise < moving, changes, background)


def stack_weights(channels, layers):
    weights = []
    for filters, kernel, _ in layers:
        weight = normal(filters, kernel, kernel, channels, seed=len(weights))
        weights += [weight / kernel / channels**0.5, normal(filters) / 4]
        channels = filters
    return weights


def stack_maps(images, weights, layers):
    maps = [images]
    for weight, bias, (*_, stride) in zip(weights[::2], weights[1::2], layers, strict=True):
        maps.append(F.conv2d(maps[-1], weight.permute(0, 3, 1, 2), bias, stride).relu_())
    return maps


def kernels(program):
    return [one.kernel for one in program.instructions if isinstance(one, Unfused)]


@given(
    st.lists(
        st.tuples(st.sampled_from([2, 5, 16, 32, 70]), st.integers(2, 4), st.integers(1, 2)),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([4, 7, 33, 70]),
    st.sampled_from([0, 0.003, 1]),
    st.booleans(),
)
def test_stacks_of_any_size_on_a_still_or_moving_background(layers, batch, moving, planar):
    height = width = 2
    for _, kernel, stride in reversed(layers):
        height, width = (height - 1) * stride + kernel, width * stride + kernel
    images = scenes(batch, 3, height, width, moving)
    images = images if planar else images.contiguous(memory_format=torch.channels_last)

    def function(images, *weights):
        # Slopes that differ between images whose maps are the same.
        gains = images.new_tensor(range(batch)).view(-1, 1, 1, 1) / batch / height
        top = with_gradients(lambda *own: stack_maps(images, own, layers)[-1] * gains)
        return *top(*weights), stack_maps(images, weights, layers)[-1]

    program = agree(function, images, *stack_weights(3, layers), rtol=1e-3, atol=1e-3)
    assert kernels(program).count("convolve") == 2 * (len(layers) - 1)
    assert kernels(program).count("convolve_backward") == len(layers) - 1


def test_a_patch_that_images_share_is_computed_once():
    layers, images = [(8, 2, 2)], scenes(40, 3, 8, 8, 0)
    images[35, 1, 0, 0] = NAN
    program = agree(lambda x, *w: stack_maps(x, w, layers)[1:], images, *stack_weights(3, layers))
    (listing,) = (one for one in program.instructions if one.kernel == "list_patches")
    assert listing.outputs[-1].tensor().item() == 4 * 4 + 1


@pytest.mark.parametrize("seen", ["maps", "slopes", "slopes of images", "a second gradient"])
def test_a_stack_ends_where_anything_else_looks_inside_it(seen):
    layers = [(8, 3, 1), (8, 2, 2)]

    def function(images, *weights):
        weights = [weight.detach().requires_grad_() for weight in weights]
        images = images.detach().requires_grad_(seen == "slopes of images")
        _, inner, top = stack_maps(images, weights, layers)
        extra = {"slopes": [inner], "slopes of images": [images]}.get(seen, [])
        found = torch.autograd.grad(top, weights + extra, top.detach(), retain_graph=True)
        if seen == "a second gradient":
            found += torch.autograd.grad(top, weights, top.detach().tanh())
        return *found, inner if seen == "maps" else top

    images = scenes(5, 3, 8, 8, 0.01).contiguous(memory_format=torch.channels_last)
    agree(function, images, *stack_weights(3, layers), atol=1e-3)
