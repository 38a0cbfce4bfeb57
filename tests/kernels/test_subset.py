"""The plain Python that both devices compile: it means the same everywhere, and what is refused is named."""

import builtins
import dataclasses
import enum
import math

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.kernels.activations import BUILT_IN
from neatgpu.kernels.cuda.vocabulary import FUNCTIONS
from neatgpu.tasks.marshalling import physics_of
from neatgpu.tasks.registry import own_task, registered_tasks

from nvrtc import compile_for_hopper

WALLS = np.array([[0.0, 1.0, 2.0], [3.0, 5.0, 8.0]])
GAINS = (2, -1, 0.5)
FEATURES = 22


def blend(a, b, share=0.25):
    if share > 1:
        return 0, True
    return a * share + b * (1 - share), a < b


def total(values):
    result = 0
    for value in values:
        result += value
    return result


def everything(state, out):
    """Each construct that docs/environments.md promises."""
    x, y, sin1 = state
    out[0] = abs(x) + min(x, y, 0) + max(1, y)
    out[1] = -1 < x < 1 and not y > 2
    out[2] = total(state) + total(GAINS) + total(WALLS[1])
    out[3] = WALLS[int(x > 0), int(abs(y)) % 3] + WALLS[1][-1] + state[-1] + GAINS[int(x > 0) - 2]
    out[4], out[5] = blend(x, y)
    out[6] = blend(y, x, share=0.5)[0] + (x > 0) + (y > 0) - (sin1 > 0)
    out[7] = x % 0.75 + (x // 0.75) + 7 // 2 + 7 / 2 + (-7) % 3
    out[8] = x**2 + y**3 + abs(x) ** 0.5 + math.pow(2, x)
    out[9] = math.atan2(x, y) + np.sin(x) + math.hypot(x, y) + math.floor(y) + np.sign(x) + round(y)
    x, y = y, x
    out[10] = x - y
    out[11] = 0.5 if y > 0 else len(state)
    count = 0
    while True:
        count += 1
        if count % 2 == 0:
            continue
        if count > 3 + sin1:
            break
    out[12] = count
    out[13] = 0
    for i in range(WALLS.shape[0] - 1, -1, -1):
        a, b, c = WALLS[i]
        out[13] = out[13] * 2 + a + b * c
    row = WALLS[0]
    out[14] = row[2] * math.pi
    pair = (x, y + 1)
    out[15] = pair[1] - pair[0]
    double: float = 2 * x
    out[16] = float(double > 1 or math.isnan(x))
    out[17] = min(math.inf, x) + np.clip(y, -1, 0.5)
    out[18] = int(x) + math.ceil(x) + math.copysign(1.0, y)
    if x > 1:
        level = 1
    elif x > -1:
        level = 2.5
    else:
        level = -3
    out[19] = level
    out[20] = math.exp(x) + math.log(abs(y)) + math.sqrt(abs(x)) + math.tanh(y) + np.maximum(x, y)
    out[21] = -(x - -1) + (+y)


def observe(state, out):
    out[0] = state[0]


def rest(state, action):
    return 0, True


SHOWCASE = ng.CompiledEnvironment(
    name="showcase",
    observation_space=spaces.Box(-9, 9, (1,)),
    action_space=spaces.Discrete(2),
    max_steps=1,
    reset=lambda rng: rng.uniform(-3, 3, 3),
    observe=observe,
    step=rest,
    behaviour=everything,
    behaviour_size=FEATURES,
)


def test_compiled_code_computes_what_python_does(device):
    for start in np.random.default_rng(0).uniform(-3, 3, (12, 3)):
        environment = dataclasses.replace(SHOWCASE, reset=lambda rng, start=start: start)
        expected = np.empty(FEATURES)
        everything(start, expected)
        found = ng.evaluate(environment, ng.Genome(1, 2), episodes=1, device=device).behaviours[0]
        assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


@pytest.fixture
def every_function(tmp_path):
    """An environment whose behaviour calls each library function that the GPU's vocabulary admits."""
    modules = [("math.", math), ("np.", np), ("", builtins)]
    names = {prefix + name: value for prefix, module in modules for name, value in vars(module).items()}
    known = {name: FUNCTIONS[value] for name, value in names.items() if any(value is each for each in FUNCTIONS)}
    known = {name: ufunc for name, ufunc in known.items() if name.removeprefix("np.") in (name, ufunc.__name__)}
    arguments = {1: "state[0]", 2: "state[1], state[0]"}
    calls = [f"{name}({'state[1]' if 'cosh' in name else arguments[ufunc.nin]})" for name, ufunc in known.items()]
    body = "".join(f"    out[{i}] = {call}\n" for i, call in enumerate(calls))
    (tmp_path / "calls.py").write_text(f"import math\nimport numpy as np\ndef behaviour(state, out):\n{body}")
    scope = {}
    exec(compile((tmp_path / "calls.py").read_text(), tmp_path / "calls.py", "exec"), scope)
    return dataclasses.replace(
        SHOWCASE, reset=lambda rng: [0.7, 1.6], behaviour=scope["behaviour"], behaviour_size=len(calls)
    )


def test_every_library_function_computes_what_python_does(every_function, device):
    expected = np.empty(every_function.behaviour_size)
    every_function.behaviour([0.7, 1.6], expected)
    assert len(expected) > 60
    assert_allclose(ng.evaluate(every_function, ng.Genome(1, 2), device=device).behaviours[0], expected, rtol=1e-5)


def test_nvrtc_compiles_every_library_function(every_function):
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import rollout_source

    assert compile_for_hopper(rollout_source(((0, BUILT_IN["sigmoid"]),), physics_of(every_function)))


def makes_a_list(state, out):
    out[0] = [state[0], 1.0][1]


def slices(state, out):
    out[:] = state[:1]


def prints(state, out):
    out[0] = 1.0
    print(end="")


def draws_noise(state, out):
    out[0] = np.random.normal()


def adds_arrays(state, out):
    out[0] = (state + 1.0)[0]


def reads_too_far(state, out):
    out[0] = state[3]


def reads_too_far_rarely(state, out):
    out[0] = state[3] if state[0] > 100 else 0.0


def writes_a_table(state, out):
    out[0] = WALLS[0, 0] = 0.0


def recurses(state, out):
    out[0] = 1.0
    if state[0] > 100:
        recurses(state, out)


@pytest.mark.parametrize(
    ("function", "line", "reason"),
    [
        (makes_a_list, 1, "not a supported expression"),
        (slices, 1, "index an array by numbers"),
        (prints, 2, "call of `print` is not supported"),
        (draws_noise, 1, "call of `np.random.normal` is not supported"),
        (adds_arrays, 1, "`state` is not one number"),
        (reads_too_far, 1, "IndexError"),
        (reads_too_far_rarely, 1, "index 3 is outside the 3 elements"),
        (writes_a_table, 1, "tables are constant"),
        (recurses, 3, "cannot call itself"),
    ],
)
def test_the_offending_line_is_named_without_a_gpu(function, line, reason):
    number = function.__code__.co_firstlineno + line
    with pytest.raises(ng.UsageError, match=f"test_subset.py, line {number}: .*{reason}"):
        ng.check_environment(dataclasses.replace(SHOWCASE, observe=function))


def test_an_edited_table_is_compiled_again(device):
    for value in (1.0, 2.0):
        table = np.array([value])
        environment = dataclasses.replace(SHOWCASE, step=(lambda t: lambda state, action: (t[0], True))(table))
        assert ng.evaluate(environment, ng.Genome(1, 2), device=device).fitness[0] == value


class Move(enum.IntEnum):
    GOAL = 0


def paid_by_globals(state, action):
    return SALARY + Move.GOAL.value, True


SALARY = 1.0


def test_a_changed_global_or_enum_is_compiled_again(device, monkeypatch):
    def score():
        environment = dataclasses.replace(SHOWCASE, step=paid_by_globals)
        return ng.evaluate(environment, ng.Genome(1, 2), device=device).fitness[0]

    assert score() == 1
    monkeypatch.setitem(globals(), "SALARY", 2.0)
    assert score() == 2
    monkeypatch.setitem(globals(), "Move", enum.IntEnum("Move", {"GOAL": 5}))
    assert score() == 7


def walks_off_the_end(state, action):
    state[0] += 1
    state[1 + int(state[0] / 100)] = 0.0
    return 0.0, False


def test_an_index_that_leaves_its_array_late_is_an_error(device):
    environment = dataclasses.replace(SHOWCASE, step=walks_off_the_end, max_steps=900, reset=lambda rng: [0, 1, 2])
    with pytest.raises(ng.UsageError, match="index outside an array"):
        ng.evaluate(environment, ng.Genome(1, 2), device=device)
    safe = dataclasses.replace(environment, max_steps=150, behaviour=None, behaviour_size=0)
    assert ng.evaluate(safe, ng.Genome(1, 2), device=device).steps == 1500


@pytest.mark.parametrize(
    ("function", "message"), [(slices, "line .*index an array"), (draws_noise, "np.random.normal")]
)
def test_a_run_on_the_cpu_names_the_line_too(function, message):
    with pytest.raises(ng.UsageError, match=message):
        ng.evaluate(dataclasses.replace(SHOWCASE, observe=function), ng.Genome(1, 2), device="cpu")


COMPILED = [task for task in map(own_task, registered_tasks()) if isinstance(task, ng.CompiledEnvironment)]
NOISY = dataclasses.replace(
    SHOWCASE,
    name="noisy",
    action_space=spaces.Box(-1, 1, (2,)),
    noise_size=2,
    step=lambda state, action, noise: (action[1] * noise[1], False),
    score=lambda state, total, steps: total / steps,
)


@pytest.mark.parametrize("environment", [*COMPILED, NOISY], ids=lambda environment: environment.name)
def test_nvrtc_compiles_the_rollout_kernels(environment):
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import rollout_source

    ng.check_environment(environment)
    if environment.name in (NOISY.name, "CartPole-v1"):
        assert compile_for_hopper(rollout_source(((0, BUILT_IN["sigmoid"]),), physics_of(environment), exploring=True))
    assert compile_for_hopper(rollout_source(((0, BUILT_IN["sigmoid"]),), physics_of(environment)))


def test_nvrtc_compiles_the_decoder_of_whole_tables():
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import actions_source

    assert compile_for_hopper(actions_source())


def test_nvrtc_compiles_the_forward_kernels_with_every_activation():
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import forward_source

    assert compile_for_hopper(forward_source(tuple(enumerate([*BUILT_IN.values(), lambda z: max(z, 0.1 * z)]))))
