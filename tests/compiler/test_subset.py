"""The plain Python that both devices compile: it means the same everywhere, and what is refused is named."""

import builtins
import contextlib
import dataclasses
import enum
import math

import numpy as np
import pytest
from gymnasium import spaces
from numpy.testing import assert_allclose

import neatgpu as ng
from neatgpu.compiler.library import FUNCTIONS
from neatgpu.kernels.activations import BUILT_IN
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
    """Each construct that the docs promise."""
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


def _on_numbers(name):
    """The text of a call on one or two numbers, or None if the function takes other things."""
    for arguments in ("state[1]" if "cosh" in name else "state[0]", "state[1], state[0]"):
        with contextlib.suppress(TypeError, ValueError, AttributeError):
            value = eval(f"{name}({arguments})", {"math": math, "np": np, "state": [0.7, 1.6]})
            if isinstance(value, int | float | np.number | np.bool_) and ("hypot" not in name or "," in arguments):
                return f"{name}({arguments})"
    return None


@pytest.fixture
def every_function(tmp_path):
    """An environment whose behaviour calls each library function that takes numbers and gives one."""
    modules = [("math.", math), ("np.", np), ("", builtins)]
    names = {prefix + name: value for prefix, module in modules for name, value in vars(module).items()}
    known = [name for name, value in names.items() if any(value is each for each in FUNCTIONS)]
    calls = [call for name in known if (call := _on_numbers(name))]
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
    assert len(expected) > 80
    ng.check_environment(every_function)
    assert_allclose(ng.evaluate(every_function, ng.Genome(1, 2), device=device).behaviours[0], expected, rtol=1e-5)


def test_nvrtc_compiles_every_library_function(every_function):
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import rollout_source

    assert compile_for_hopper(rollout_source(((0, BUILT_IN["sigmoid"]),), physics_of(every_function, "cuda")))


def makes_a_dict(state, out):
    out[0] = {"a": state[0]}["a"]


def sorts(state, out):
    out[0] = np.sort(state)[0]


def grows_a_list(state, out):
    kept = [0.0]
    for value in state:
        if value > 0:
            kept.append(value)
    out[0] = kept[-1]


def sizes_an_array_late(state, out):
    out[0] = np.zeros(1 + int(abs(state[0])))[0]


def slices_unevenly(state, out):
    out[0] = state[: int(abs(state[0]))].sum()


def prints(state, out):
    out[0] = 1.0
    print(end="")


def draws_noise(state, out):
    out[0] = np.random.normal()


def reads_too_far(state, out):
    out[0] = state[3]


def reads_too_far_rarely(state, out):
    out[0] = state[3] if state[0] > 100 else 0.0


def writes_a_table(state, out):
    out[0] = WALLS[0, 0] = 0.0


def compares_identity(state, out):
    out[0] = bool(state[0] > 0) is True


def truncates(state, out):
    out[0], counts = 0.0, np.array([0, 0])
    if state[0] > 100:
        counts += 0.75


def rounds_to_digits(state, out):
    out[0] = round(state[0], 1)


def recurses(state, out):
    out[0] = 1.0
    if state[0] > 100:
        recurses(state, out)


@pytest.mark.parametrize(
    ("function", "line", "reason"),
    [
        (makes_a_dict, 1, "use a named tuple"),
        (sorts, 1, "call of `np.sort` is not supported; write it as a plain function"),
        (grows_a_list, 4, "fill an array that is large enough"),
        (sizes_an_array_late, 1, "size must be a constant"),
        (slices_unevenly, 1, "a slice must have a constant length"),
        (prints, 2, "call of `print` is not supported; to debug"),
        (draws_noise, 1, "call of `np.random.normal` is not supported.*set noise_size"),
        (reads_too_far, 1, "IndexError"),
        (reads_too_far_rarely, 1, "index 3 is outside the 3 elements"),
        (writes_a_table, 1, "tables are constant"),
        (compares_identity, 1, "`is` cannot compare"),
        (truncates, 3, "holds whole numbers"),
        (rounds_to_digits, 1, "round takes no digits"),
        (recurses, 3, "cannot call itself"),
    ],
)
def test_the_offending_line_is_named_without_a_gpu(function, line, reason):
    number = function.__code__.co_firstlineno + line
    with pytest.raises(ng.UsageError, match=f"test_subset.py, line {number}: .*{reason}"):
        ng.check_environment(dataclasses.replace(SHOWCASE, observe=function))


def test_corners_mean_what_they_do_in_python(device):
    def describe(state, out):
        first = second = [state[0]]
        second += [2.0]
        out[:] = sum(first), ((state > -9) + (state > -8)).sum(), np.clip(state[0], 30.0, 10.0)

    still = {"reset": lambda rng: [0.5, 1.0, 2.0], "step": lambda state, action: (0.0, True)}
    environment = dataclasses.replace(SHOWCASE, behaviour=describe, behaviour_size=3, **still)
    ng.check_environment(environment)
    found, expected = ng.evaluate(environment, ng.Genome(1, 2), device=device).behaviours[0], np.empty(3)
    describe(np.array([0.5, 1.0, 2.0]), expected)
    assert_allclose(found, expected)


def test_a_forgotten_else_earns_nothing(device):
    def step(state, action):
        state[0] += 1
        if state[0] < 150:
            reward = 5.0
        return reward, False

    environment = ng.CompiledEnvironment(**vars(SHOWCASE) | {"step": step, "max_steps": 200, "score": None})
    assert np.isnan(ng.evaluate(environment, ng.Genome(1, 2), device=device).fitness[0])


def test_an_edited_table_is_compiled_again(device):
    for value in (1.0, 2.0):
        table = np.array([value])
        environment = dataclasses.replace(SHOWCASE, step=(lambda t: lambda state, action: (t[0], True))(table))
        assert ng.evaluate(environment, ng.Genome(1, 2), device=device).fitness[0] == value


LONG = np.zeros(5000)


def looked_up(i, table=LONG):
    return table[i]


def compiled_lookup(state, action):
    return looked_up(2500), True


def lookup_for_numba(state, action):
    return looked_up(2500) * math.gamma(1.0 + 0 * state[0]), True


@pytest.mark.parametrize("step", [compiled_lookup, lookup_for_numba])
def test_an_edit_inside_a_default_argument_is_compiled_again(step):
    for LONG[2500] in (1.0, 2.0):
        environment = dataclasses.replace(SHOWCASE, step=step)
        assert ng.evaluate(environment, ng.Genome(1, 2), device="cpu").fitness[0] == LONG[2500]


def test_what_only_numba_takes_still_runs_on_the_cpu():
    def describe(state, out):
        out[0] = math.erf(state[0])

    environment = dataclasses.replace(
        SHOWCASE,
        reset=lambda rng: [0.5],
        observe=describe,
        step=lambda state, action, noise: (math.gamma(4.0 + action + 0 * noise[0]), False),
        score=lambda state, total, steps: total + math.gamma(steps),
        behaviour=describe,
        behaviour_size=1,
        noise_size=1,
        max_steps=3,
    )
    found = ng.evaluate(environment, ng.Genome(1, 2, connections=[]), device="cpu")
    assert_allclose([found.fitness[0], found.behaviours[0, 0]], [3 * 6 + 2, math.erf(0.5)])
    with pytest.raises(ng.UsageError, match=r"call of `math\.erf` is not supported"):
        ng.check_environment(environment)


@dataclasses.dataclass(frozen=True)
class Spring:
    stiffness: float
    rests: tuple

    def force(self, x):
        return sum(self.stiffness * (rest - x) for rest in self.rests)


SPRING = Spring(2.0, (1.0, 3.0))


def hashes(state, out):
    bits = int(state[0] * 4)
    for _ in range(5):
        bits = (bits * 1103515245 + 12345) & 0x7FFFFFFF
    out[0], out[1], out[2] = bits >> 16, bits & 0xFFFF, SPRING.force(state[0])


def test_whole_numbers_are_exact_and_dataclasses_are_constants(device):
    environment, expected = (
        dataclasses.replace(SHOWCASE, reset=lambda rng: [2.25], behaviour=hashes, behaviour_size=3),
        np.empty(3),
    )
    hashes([2.25], expected)
    ng.check_environment(environment)
    assert ng.evaluate(environment, ng.Genome(1, 2), device=device).behaviours[0].tolist() == expected.tolist()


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


@pytest.mark.parametrize(("function", "message"), [(sorts, "line .*np.sort"), (draws_noise, "np.random.normal")])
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
        assert compile_for_hopper(
            rollout_source(((0, BUILT_IN["sigmoid"]),), physics_of(environment, "cuda"), exploring=True)
        )
    assert compile_for_hopper(rollout_source(((0, BUILT_IN["sigmoid"]),), physics_of(environment, "cuda")))


def test_nvrtc_compiles_the_decoder_of_whole_tables():
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import actions_source

    assert compile_for_hopper(actions_source())


def test_nvrtc_compiles_the_forward_kernels_with_every_activation():
    pytest.importorskip("cupy")
    from neatgpu.kernels.cuda.program import forward_source

    assert compile_for_hopper(forward_source(tuple(enumerate([*BUILT_IN.values(), lambda z: max(z, 0.1 * z)]))))
