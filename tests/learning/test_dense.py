from types import SimpleNamespace

import numpy as np
import pytest

import neatgpu as ng
from neatgpu.kernels import slopes
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.devices import is_gpu_array, to_device, to_host
from neatgpu.kernels.on_arrays import activated, slope
from neatgpu.learning import SGD, Adam, Dense, Dropout, MinMax, Nesterov, Stack
from neatgpu.learning.dropout import kept_units
from neatgpu.learning.layers import stages_of
from neatgpu.learning.optimizers import clipped, moment_count, updated
from neatgpu.storage.archive import opened_archive, write_archive

from support import ROOT, XOR_X, XOR_Y, run_generations, xor_fitness

# Dropout on the inputs, after a dense layer and after a min-max layer, each of which takes another route.
MIXED = [
    *(Dropout(0.25), Dense(7, "tanh"), Dropout(0.5), Dense(6, "elu")),
    *(MinMax(), Dropout(0.4), Dense(5, "sigmoid"), Dense(3)),
]
X, TARGET = np.random.default_rng(0).normal(size=(9, 4)), np.random.default_rng(1).uniform(size=(9, 3))
CLASSES = np.arange(9) % 3
OPTIMIZERS = [
    SGD(0.1, weight_decay=0.1),
    Nesterov(0.1, weight_decay=0.1, gradient_clip=0.05),
    Adam(0.01, weight_decay=0.1),
]
each_optimizer = pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=lambda each: type(each).__name__)
each_dtype = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def mixed(device="cpu", dtype=np.float64, seed=3):
    return Stack(4, MIXED, seed=seed, dtype=dtype, device=device)


def parameters_of(stack):
    return to_host(stack.parameters).copy()


def trained(stack, optimizer, steps):
    for _ in range(steps):
        stack.train_step(X, TARGET, optimizer)
    return stack


def passing_on(width, layers, device):
    """A stack whose square dense layers start as the identity matrix."""
    stack = Stack(width, layers, seed=0, dtype=np.float64, device=device)
    for weights, biases in zip(stack.weights, stack.biases, strict=True):
        weights[...], biases[...] = to_device(np.eye(width), device), 0
    return stack


def by_torch(parameters, factors):
    """MIXED in PyTorch, with what each of its dropouts multiplies by: the parameters' tensor and the outputs."""
    torch = pytest.importorskip("torch")
    leaf = torch.tensor(parameters, requires_grad=True)
    w1, b1, w2, b2, w3, b3, w4, b4 = leaf.split([28, 7, 42, 6, 30, 5, 15, 3])
    f1, f2, f3 = (torch.tensor(np.asarray(each, np.float64)) for each in factors)
    y = torch.tanh((torch.tensor(X) * f1) @ w1.view(7, 4).T + b1)
    y = torch.nn.functional.elu((y * f2) @ w2.view(6, 7).T + b2)
    y = (y - y.amin(1, True)) / (y.amax(1, True) - y.amin(1, True))
    return leaf, torch.sigmoid((y * f3) @ w3.view(5, 6).T + b3) @ w4.view(3, 5).T + b4


def masks_of(step, seed=3):
    stages = stages_of(4, MIXED)
    return [np.isin(np.arange(stages[i].inputs), units) for i, units in kept_units(stages, seed, step).items()]


def touched_by(masks):
    first, second, third = masks
    six, five = np.ones(6, bool), np.ones(5, bool)
    parts = [np.outer(second, first), second, np.outer(six, second), six, np.outer(five, third), np.ones(23, bool)]
    return np.concatenate([part.ravel() for part in parts])


@each_dtype
def test_activations_and_slopes_are_those_of_genomes(device, dtype):
    z = np.array([-70, -13, -2.5, -1, -0.3, 0, 1e-9, 0.4, 1, 1.7, 13, 70, np.nan], dtype)
    close = {"rtol": 2e-5, "atol": 2e-6} if dtype == np.float32 else {"rtol": 1e-12, "atol": 1e-14}
    for name, formula in BUILT_IN.items():
        with np.errstate(all="ignore"):
            y = activated(name, to_device(z, device))
            derivative = to_host(slope(name, to_device(z, device), y)) * np.ones_like(z)
        assert (y.dtype, derivative.dtype) == (dtype, dtype), name
        expected = [getattr(slopes, formula.__name__)(each, formula(each)) for each in z.tolist()]
        np.testing.assert_allclose(to_host(y), list(map(formula, z.tolist())), **close, err_msg=name)
        np.testing.assert_allclose(derivative, expected, **close, err_msg=name)


@pytest.mark.parametrize(
    ("cost", "target"),
    [
        ("mse", TARGET),
        ("sigmoid_cross_entropy", TARGET),
        ("softmax_cross_entropy", CLASSES),
        ("log_likelihood", np.c_[CLASSES, X[:, 0]]),
        ("ppo_clip", np.c_[CLASSES, X[:, 0], np.log(TARGET[:, 0])]),
    ],
)
def test_the_gradient_matches_finite_differences(device, cost, target):
    stack, probe = mixed(device), mixed()
    expected = []
    for i, value in enumerate(parameters_of(probe)):
        losses = []
        for shift in (1e-6, -1e-6, 0):
            probe.parameters[i] = value + shift
            losses += [probe.loss_and_gradient(X, target, cost)[0]] if shift else []
        expected.append((losses[0] - losses[1]) / 2e-6)
    np.testing.assert_allclose(stack.loss_and_gradient(X, target, cost)[1], expected, atol=1e-8)


@each_dtype
def test_outputs_loss_and_gradient_match_pytorch(device, dtype):
    stack, tolerance = mixed(device, dtype), 1e-5 if dtype == np.float32 else 1e-13
    leaf, y = by_torch(parameters_of(stack).astype(np.float64), [3 / 4, 4 / 7, 4 / 6])
    expected = -y.log_softmax(1)[range(9), CLASSES.tolist()].mean()
    expected.backward()
    loss, gradient = stack.loss_and_gradient(X, CLASSES, "softmax_cross_entropy")
    assert (stack.forward(X).dtype, gradient.dtype, type(loss)) == (dtype, dtype, float)
    assert loss == pytest.approx(expected.item(), abs=tolerance)
    np.testing.assert_allclose(stack.forward(X), y.detach().numpy(), atol=tolerance)
    np.testing.assert_allclose(gradient, leaf.grad.numpy(), atol=tolerance)


@each_optimizer
def test_shrunk_steps_equal_masked_ones_and_leave_the_rest_alone(device, optimizer):
    stack = mixed(device)
    moments, counts = np.zeros((moment_count(type(optimizer)), 136)), np.zeros(136)
    for step in range(5):
        before, touched = parameters_of(stack), touched_by(masks_of(step))
        leaf, y = by_torch(before, masks_of(step))
        loss = (y - y.new_tensor(TARGET)).square().mean()
        loss.backward()
        gradient = clipped(optimizer, leaf.grad.numpy(), leaf.grad.norm().item())
        counts += touched
        old = tuple(moments[:, touched])
        expected, new = updated(optimizer, before[touched], gradient[touched], old, counts[touched])
        for moment, values in zip(moments, new, strict=True):
            moment[touched] = values

        assert stack.train_step(X, TARGET, optimizer) == pytest.approx(loss.item(), abs=1e-13)
        np.testing.assert_allclose(parameters_of(stack)[touched], expected, atol=1e-11)
        assert parameters_of(stack)[~touched].tobytes() == before[~touched].tobytes()
    assert len(set(counts)) > 3


def test_without_dropout_adam_steps_as_in_pytorch(device):
    torch = pytest.importorskip("torch")
    from torch.optim.adam import adam

    stack = Stack(4, [Dense(5, "tanh"), Dropout(0), Dense(3)], seed=0, dtype=np.float64, device=device)
    expected = torch.tensor(parameters_of(stack))
    state = [[torch.zeros_like(expected)], [torch.zeros_like(expected)], [], [torch.tensor(0.0)]]
    settings = {"beta1": 0.9, "beta2": 0.999, "lr": 0.01, "weight_decay": 0.0, "eps": 1e-8}
    for _ in range(4):
        gradient = torch.tensor(stack.loss_and_gradient(X, TARGET)[1])
        adam([expected], [gradient], *state, **settings, amsgrad=False, maximize=False, foreach=False)
        stack.train_step(X, TARGET, Adam(0.01))
    np.testing.assert_allclose(parameters_of(stack), expected.numpy(), atol=1e-12)


@pytest.mark.parametrize(
    ("units", "rate", "kept"), [(10, 0.5, 5), (5, 0.5, 3), (10, 0.34, 7), (10, 0.36, 6), (3, 0.99, 1), (4, 0.1, 4)]
)
def test_the_kept_count_is_rounded_and_scales_after_the_activation(device, units, rate, kept):
    stack = passing_on(units, [Dense(units, "sigmoid"), Dropout(rate), Dense(units)], device)
    x = np.linspace(-2, 2, units)[None]
    np.testing.assert_allclose(stack.forward(x), kept / units / (1 + np.exp(-x)))
    stack.train_step(x, np.ones((1, units)), SGD(0.1))
    assert np.count_nonzero(to_host(stack.biases[0])) == kept


def test_masks_follow_from_the_seed_and_the_step(device):
    first, again, other = mixed(device), mixed(device), mixed(device, seed=4)
    assert not np.array_equal(parameters_of(first), parameters_of(other))
    other.parameters[...] = first.parameters
    losses = [[stack.train_step(X, TARGET, SGD(0)) for _ in range(6)] for stack in (first, again, other)]
    assert losses[0] == losses[1] != losses[2]
    assert len(set(losses[0])) == 6


def test_layers_start_within_their_bound():
    stack = Stack(100, [Dense(25), Dense(40, init_scale=3), Dense(2, init_scale=0)], seed=0)
    assert [each.shape for each in stack.weights] == [(25, 100), (40, 25), (2, 40)]
    assert [np.abs(each).max() for each in stack.weights] == pytest.approx([0.1, 0.6, 0], rel=0.01)


def test_min_max_is_safe_on_constants_and_shares_a_tie(device):
    stack = passing_on(3, [Dense(3), MinMax()], device)
    np.testing.assert_array_equal(stack.forward([[5, 5, 5], [0, 0, 0], [1, 5, 2]]), [[0] * 3, [0] * 3, [0, 1, 0.25]])
    loss, gradient = stack.loss_and_gradient([[5, 5, 5]], [[1, 0, 1]])
    assert (loss, np.abs(gradient).max()) == (pytest.approx(2 / 3), 0)
    assert stack.loss_and_gradient([[0, 0, 2]], [[-3, 0, 1]])[1][-3:] == pytest.approx([0.5, -0.5, 0])


@each_optimizer
@pytest.mark.parametrize("layers", [MIXED, [Dense(3)]], ids=["dropout", "whole"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_step_that_is_not_finite_changes_nothing(device, optimizer, layers):
    stack = trained(Stack(4, layers, seed=0, device=device), optimizer, 2)
    stack.save("before.npz")
    for bad in (np.nan, np.inf, 1e30):
        assert not np.isfinite(stack.train_step(X, np.full_like(TARGET, bad), optimizer))
    stack.save("after.npz")
    assert (stack.steps, stack.skipped_steps) == (5, 3)
    before, after = section_of("before.npz"), section_of("after.npz")
    np.testing.assert_equal((after["parameters"], after["descent"]), (before["parameters"], before["descent"]))


def test_a_step_that_would_overflow_is_skipped(device):
    stack = Stack(4, [Dense(3)], seed=0, device=device)
    before = parameters_of(stack)
    stack.train_step(1e3 * X, TARGET, SGD(1e38))
    assert (stack.skipped_steps, parameters_of(stack).tobytes()) == (1, before.tobytes())


def test_moments_outlast_a_new_rate_but_not_a_new_kind_of_optimizer(device):
    stack = trained(Stack(4, [Dense(3)], seed=0, dtype=np.float64, device=device), Adam(0.1), 3)
    start, first = parameters_of(stack), stack.loss_and_gradient(X, TARGET)[1]
    trained(stack, Nesterov(0.1, momentum=0.5), 1)
    np.testing.assert_allclose(parameters_of(stack), start - 0.15 * first)
    start, second = parameters_of(stack), stack.loss_and_gradient(X, TARGET)[1]
    trained(stack, Nesterov(0.2, momentum=0.5), 1)
    np.testing.assert_allclose(parameters_of(stack), start - 0.2 * (1.5 * second + 0.25 * first))


@each_dtype
def test_a_sigmoid_network_learns_xor_and_seeds_evolution(device, dtype):
    stack = Stack(2, [Dense(4, "sigmoid"), Dense(1, "sigmoid")], seed=0, dtype=dtype, device=device)
    for _ in range(600):
        stack.train_step(XOR_X, XOR_Y, Nesterov(2.0))
    np.testing.assert_allclose(stack.forward(XOR_X)[:, 0], XOR_Y, atol=0.1)

    genome, trained_fitness = stack.to_genome(), -np.abs(stack.forward(XOR_X)[:, 0] - XOR_Y).sum()
    evolution = ng.Evolution(ng.Config(population=50), inputs=2, outputs=1, seed=0, genomes=[genome])
    first = run_generations(evolution, 5)[0]
    assert xor_fitness(first)[list(first).index(genome)] == pytest.approx(trained_fitness, abs=1e-5)
    assert evolution.best_fitness > 0.9 * trained_fitness


@pytest.mark.parametrize("layers", [MIXED, [MinMax(), Dense(3, "tanh"), MinMax()]], ids=["mixed", "min-max"])
def test_the_genome_computes_the_same(device, layers):
    stack, x = trained(Stack(4, layers, seed=1, device=device), Adam(0.05), 5), np.r_[X, np.full((1, 4), 0.7)]
    y = ng.Population([stack.to_genome()]).flatten().forward(x)[0]
    np.testing.assert_allclose(y, stack.forward(x), atol=1e-5)


def section_of(path):
    with opened_archive(path, "stack") as sections:
        return sections["stack"]


@each_optimizer
@each_dtype
def test_a_loaded_or_copied_stack_trains_on_exactly(device, optimizer, dtype):
    stack = trained(mixed(device, dtype), optimizer, 3)
    stack.save("stack.npz")
    others = Stack.load("stack.npz", device=device), stack.to(device)
    trained(stack, optimizer, 3)
    for other in others:
        assert (other.layers, other.steps, other.device) == (tuple(MIXED), 3, device)
        assert parameters_of(trained(other, optimizer, 3)).tobytes() == parameters_of(stack).tobytes()


def test_an_untrained_stack_with_numpy_numbers_saves():
    stack = Stack(np.int64(4), [Dropout(np.float32(0.5)), Dense(np.int32(3))], seed=np.int64(1))
    stack.save("stack.npz")
    np.testing.assert_array_equal(Stack.load("stack.npz").forward(X), stack.forward(X))
    stack.biases[0][0] = np.nan
    with pytest.raises(ng.UsageError, match="not all finite"):
        stack.save("stack.npz")


def test_a_version_1_stack_opens_and_trains_on(device):
    stack, x = Stack.load(ROOT / "tests/fixtures/stack-v1.npz", device=device), [[0.5, -1.0]]
    assert (stack.layers, stack.steps) == ((Dense(4, "tanh"), MinMax(), Dropout(0.5), Dense(1, init_scale=2)), 5)
    assert stack.forward(x)[0, 0] == pytest.approx(0.595987, abs=1e-5)
    stack.train_step(XOR_X, XOR_Y, Adam(0.05))
    assert stack.forward(x)[0, 0] == pytest.approx(0.658436, abs=1e-5)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda stack: stack.pop("seed"), "the field 'seed' is missing"),
        (lambda stack: stack.update(steps=-1), "steps must be at least 0"),
        (lambda stack: stack.update(dtype="float32"), "parameters does not fit"),
        (lambda stack: stack["parameters"].fill(np.nan), "parameters are not all finite"),
        (lambda stack: stack["layers"][1].update(units=10**9), "parameters does not fit"),
        (lambda stack: stack["layers"][1].update(type="Conv"), "unknown layer 'Conv'"),
        (lambda stack: stack["layers"][1].update(size=3), "'size'"),
        (lambda stack: stack["descent"].update(optimizer="Lion"), "unknown optimizer 'Lion'"),
        (lambda stack: stack["descent"].update(counts=np.ones(1)), "counts does not fit"),
        (lambda stack: stack["descent"]["counts"].fill(-1), "not those of Adam"),
        (lambda stack: stack["descent"]["moments"].pop(), "not those of Adam"),
    ],
)
def test_a_damaged_section_is_refused(damage, message):
    trained(mixed(), Adam(), 1).save("stack.npz")
    section = section_of("stack.npz")
    damage(section)
    write_archive("stack.npz", {"stack": section})
    with pytest.raises(ng.UsageError, match=rf"cannot load stack\.npz: .*{message}"):
        Stack.load("stack.npz")


def test_files_that_hold_no_readable_stack_are_named(tmp_path):
    mixed().save("cut.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "cut.npz").read_bytes()[:-40])
    write_archive("newer.npz", {"version": 99, "stack": {}})
    write_archive("other.npz", {"population": {}})
    for name, message in {"cut": "cut short", "newer": "version 99", "other": "no stack", "absent": "No such"}.items():
        with pytest.raises(ng.UsageError, match=rf"{name}\.npz.*{message}"):
            Stack.load(f"{name}.npz")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Dense(0), "units must be at least 1"),
        (lambda: Dense(2, "rellu"), "got 'rellu'; the nearest is 'relu'"),
        (lambda: Dense(2, "softmax"), "softmax_cross_entropy"),
        (lambda: Dense(2, init_scale=-1), "init_scale must not be negative"),
        (lambda: Dropout(1), "below 1"),
        (lambda: Dropout(np.nan), "rate must be a finite number"),
        (lambda: Stack(0, [Dense(1)], seed=0), "inputs must be at least 1"),
        (lambda: Stack(2, Dense(1), seed=0), "layers must be a list"),
        (lambda: Stack(2, [Dense(1), MinMax], seed=0), r"layers\[1\] must be"),
        (lambda: Stack(2, [], seed=0), "at least one Dense"),
        (lambda: Stack(2, [Dense(2), Dropout(0.5)], seed=0), r"layers\[1\] is a Dropout"),
        (lambda: Stack(2, [Dense(1)], seed=None), "seed must be a whole number"),
        (lambda: mixed(dtype=np.float16), "dtype must be float32 or float64"),
        (lambda: mixed(dtype=None), "dtype must be float32 or float64"),
        (lambda: mixed().to("tpu"), "got 'tpu'"),
        (lambda: mixed().forward(X[0]), r"x must have shape \(batch, 4\)"),
        (lambda: mixed().forward(X[:0]), "at least one row"),
        (lambda: mixed().forward([[1, 2], [3]]), "x must be a rectangular array"),
        (lambda: mixed().loss_and_gradient(X, TARGET[:5]), r"target must have shape \(9, 3\)"),
        (lambda: mixed().loss_and_gradient(X, CLASSES + 1, "softmax_cross_entropy"), "from 0 to 2, got 3"),
        (lambda: mixed().train_step(X, TARGET, SGD(0.1), "mes"), "unknown cost 'mes'"),
        (lambda: mixed().train_step(X, TARGET, Adam), "optimizer must be"),
        (lambda: mixed().train_step(X, TARGET, type("Own", (Adam,), {})()), "optimizer must be"),
        (lambda: Stack(10**7, [Dense(10**7)], seed=0), "parameters needs about"),
        (lambda: Stack(1, [Dense(10**6)], seed=0).forward(np.ones((10**6, 1))), "1,000,000 rows needs about"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ng.UsageError, match=message):
        call()


def test_a_genome_too_large_for_memory_is_refused(monkeypatch):
    stack = Stack(1000, [Dense(1000)], seed=0)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**28))
    with pytest.raises(ng.UsageError, match="a genome of 1,001,000 genes"):
        stack.to_genome()


@pytest.mark.gpu
def test_cupy_arrays_stay_on_the_gpu():
    on_cpu, x, target = mixed(), to_device(X, "cuda"), to_device(TARGET, "cuda")
    on_gpu = on_cpu.to("cuda")
    for stack in (on_cpu, on_gpu):
        assert all(map(is_gpu_array, [stack.forward(x), *stack.loss_and_gradient(x, target)]))
    with pytest.raises(ng.UsageError, match="the stack is on the CPU"):
        on_cpu.train_step(x, target, Adam())
    assert is_gpu_array(on_gpu.train_step(x, target, Adam()))
    on_cpu.train_step(X, TARGET, Adam())
    np.testing.assert_allclose(on_gpu.to("cpu").parameters, on_cpu.parameters, atol=1e-9)


@pytest.mark.gpu
def test_a_batch_too_large_for_the_gpu_is_refused():
    with pytest.raises(ng.UsageError, match="needs more memory than is free"):
        Stack(1, [Dense(10**6)], seed=0, device="cuda").forward(np.ones((10**6, 1)))
