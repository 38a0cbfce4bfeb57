"""What is timed, which systems take part, and the targets."""

from typing import NamedTuple


class System(NamedTuple):
    label: str
    function: str | None  # in this package; None if the first system's measures this one too
    arguments: tuple
    needs: tuple[str, ...] = ()  # modules
    target: float | None = None  # the least that its time may be, as a multiple of the first system's


class Work(NamedTuple):
    title: str
    device: str
    systems: list[System]
    threads: int | None = None
    rounds: int = 1  # in which the systems take turns; each one's best counts
    seconds: float | None = None  # the most that the first system may take
    sizes: dict[str, float] | None = None  # of each system's work, where one system is timed on several
    growth: float = 1.5  # the most that its time and memory may grow, as a multiple of the growth in size


_GYMNAX = ("tensorneat", "gymnax")


def _against_tensorneat(
    task: str, population: int, default: float, tight: float | None = None, set_up: str = ""
) -> list[System]:
    systems = [
        System("neatgpu", f"generations.{task}{set_up}", (population,)),
        System("TensorNEAT", f"tensorneat_loop.{task}", (population,), _GYMNAX, default),
        System("TensorNEAT, tight", f"tensorneat_loop.{task}", (population, True), _GYMNAX, tight),
    ]
    return systems if tight else systems[:2]


def _xor(population: int, stock: float | None, steered: float, rounds: int = 1) -> Work:
    systems = [
        System("neatgpu", "generations.xor", (population,)),
        System("neat-python", "neat_python_loop.xor", (population, False), ("neat",), stock),
        System("neat-python, 20 species", "neat_python_loop.xor", (population, True), ("neat",), steered),
    ]
    return Work(f"XOR generation, population {population:,}", "cpu", systems, threads=1, rounds=rounds)


def _rollouts(episodes: int, target: float | None) -> Work:
    peer = System("scalar Numba loop", "rollouts.scalar_loop", (episodes,), target=target)
    systems = [System("neatgpu", "rollouts.ours", (episodes,)), peer]
    return Work(f"CartPole rollouts, 200 genomes, {episodes} episodes", "cpu", systems, threads=1)


def _workers(name: str, population: int, module: str) -> Work:
    ours = System("neatgpu", "workers.in_turns", (name, population), (module,))
    bare = System("bare environments", None, (), (module,), 0.85)
    return Work(f"{name} in workers, {population} genomes, 3 episodes", "cpu", [ours, bare])


def _scaling(title: str, unit: str, function: str, arguments: dict[int, tuple]) -> Work:
    systems = [System(f"{size:,} {unit}", function, own) for size, own in arguments.items()]
    sizes = {system.label: size / min(arguments) for system, size in zip(systems, arguments, strict=True)}
    return Work(title, "cuda", systems, sizes=sizes)


WORKS = {
    "cartpole": Work(
        "CartPole generation, population 10,000", "cuda", _against_tensorneat("cartpole", 10_000, 250), seconds=0.005
    ),
    "cartpole-default": Work(
        "CartPole generation with default settings, population 10,000",
        "cuda",
        [System("neatgpu", "generations.cartpole_default", (10_000,))],
        seconds=0.005,
    ),
    "cartpole-tuned": Work(
        "Tuned CartPole generation, population 10,000",
        "cuda",
        _against_tensorneat("cartpole", 10_000, 200, 25, "_tuned"),
        seconds=0.006,
    ),
    "cartpole-small": Work(
        "Tuned CartPole generation, population 1,000",
        "cuda",
        _against_tensorneat("cartpole", 1000, 100, None, "_tuned"),
    ),
    "acrobot": Work("Acrobot generation, population 10,000", "cuda", _against_tensorneat("acrobot", 10_000, 180, 30)),
    "parity": Work(
        "3-input XOR generation, population 10,000",
        "cuda",
        [
            System("neatgpu", "generations.parity", (10_000,)),
            System("TensorNEAT", "tensorneat_loop.parity", (10_000,), ("tensorneat",), 5),
        ],
    ),
    "hyperneat": Work(
        "HyperNEAT generation on 3-input XOR, population 10,000",
        "cuda",
        [
            System("neatgpu", "generations.hyperneat", (10_000,)),
            System("TensorNEAT", "tensorneat_loop.hyperneat", (10_000,), ("tensorneat",), 1),
        ],
    ),
    "forward": Work(
        "Forward pass, 10,000 genomes on 1,024 rows",
        "cuda",
        [
            System("neatgpu", "forward_pass.ours", (10_000, 50)),
            System("a thread per connection", "forward_pass.per_connection", (10_000, 50), target=10),
        ],
    ),
    "million": _scaling(
        "Tuned CartPole generation by population",
        "genomes",
        "generations.cartpole_tuned",
        {n: (n,) for n in (10**5, 10**6)},
    ),
    "sizes": _scaling(
        "Pendulum generation by genome size, population 10,000",
        "connections",
        "generations.pendulum",
        {n: (10_000, n) for n in (20, 200, 2000)},
    ),
    "rollout-sizes": _scaling(
        "Pendulum rollouts by genome size, 10,000 genomes, 5 episodes",
        "connections",
        "rollouts.on_the_gpu",
        {n: (10_000, n) for n in (200, 2000)},
    )._replace(growth=1.2),
    "command-gpu": Work(
        "Whole command to a solved CartPole, GPU",
        "cuda",
        [
            System("neatgpu", "commands.warm", ("cuda",)),
            System("TensorNEAT", "commands.tensorneat", (), _GYMNAX, 8),
            System("TensorNEAT, with JAX's cache", "commands.tensorneat", (), _GYMNAX),  # which the first has filled
        ],
        seconds=2.5,
    ),
    "xor": _xor(10_000, 150, 100),
    "xor-small": _xor(150, None, 25, rounds=7),
    "rollouts": _rollouts(16, 3),
    "rollouts-few": _rollouts(3, None),
    "lander": _workers("LunarLander-v3", 150, "Box2D"),
    "cheetah": _workers("HalfCheetah-v5", 32, "mujoco"),
    "command": Work(
        "Whole command to a solved CartPole, CPU", "cpu", [System("neatgpu", "commands.warm", ("cpu",))], seconds=4
    ),
    "first-command": Work(
        "The same with empty caches", "cpu", [System("neatgpu", "commands.cold", ("cpu",))], seconds=12
    ),
}
