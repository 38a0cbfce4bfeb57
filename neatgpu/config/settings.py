"""Every setting and its default. docs/settings.md says what each one means."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, Self

from neatgpu.config.es import ESSettings
from neatgpu.config.map_elites import MAP_ELITES, MapElitesSettings
from neatgpu.config.neat_python import NeatFile, is_neat_python
from neatgpu.config.origin import from_preset, is_from_preset
from neatgpu.config.ppo import PPOSettings
from neatgpu.config.schema import Section, SettingError, Tables, bounded, probability, tables
from neatgpu.config.self_play import SelfPlaySettings
from neatgpu.config.sparse import SparseSettings
from neatgpu.config.variants import CTRNNSettings, HyperNEATSettings, NoveltySettings
from neatgpu.errors import UsageError, describe
from neatgpu.storage.files import MAX_CONFIG_BYTES, StrPath, read_text, write_text
from neatgpu.storage.formats import CONFIG
from neatgpu.storage.toml import parsed_toml, toml_text

FINE_TUNING = "finetune"  # what `finetune` records as its search
BUILT_IN_SEARCHES = ("neat", "es", "sparse", MAP_ELITES, FINE_TUNING)
CUSTOM_SEARCH = "custom:"  # a run puts this before the name of a search that the user passed
_USUAL_POPULATION, _USUAL_EPISODES = 150, 3
_LARGEST_VALUE = 1e30  # leaves room in float32


@dataclass(frozen=True, kw_only=True)
class GenomeSettings(Section):
    """What the first genomes look like, and what new nodes compute."""

    recurrent: bool = False
    start: Literal["full", "partial", "unconnected", "one_input", "one_input_to_all"] = "full"
    density: float = probability(0.5)
    hidden: int = bounded(0, 0)
    direct: bool = False
    self_loops: bool = False
    activation: str = "tanh"
    output_activation: str = "tanh"
    aggregation: str = "sum"
    model: str | None = None
    attributes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ValueSettings(Section):
    """How one kind of number in a gene starts and mutates."""

    distribution: Literal["normal", "uniform"] = "normal"
    mean: float = bounded(0.0, -_LARGEST_VALUE, _LARGEST_VALUE)
    std: float = bounded(1.0, 0, _LARGEST_VALUE)
    rate: float = probability(0.4)
    power: float = bounded(0.5, 0, _LARGEST_VALUE)
    replace: float = probability(0.05)
    low: float = bounded(-30.0, -_LARGEST_VALUE, _LARGEST_VALUE)
    high: float = bounded(30.0, -_LARGEST_VALUE, _LARGEST_VALUE)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low > self.high:
            raise SettingError("low", f"must not exceed high ({self.high}), got {self.low}")


@dataclass(frozen=True, kw_only=True)
class MutationSettings(Section):
    """Chances of change per child, and of a new function per hidden node."""

    values: float = probability(1.0)
    add_node: float = probability(0.15)
    delete_node: float = probability(0.02)
    add_connection: float = probability(0.6)
    delete_connection: float = probability(0.05)
    toggle: float = probability(0.02)
    toggle_each: bool = False
    recurrent_share: float = probability(0.3)
    activation: float = probability(0.05)
    activations: tuple[str, ...] = ()
    aggregation: float = probability(0.05)
    aggregations: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class CrossoverSettings(Section):
    rate: float = probability(0.75)
    average: float = probability(0.4)
    keep_disabled: float = probability(0.75)
    revive: float = probability(0.0)
    interspecies: float = probability(0.001)


@dataclass(frozen=True, kw_only=True)
class SpeciationSettings(Section):
    """The threshold or the species count to aim for, and the coefficients of the distance."""

    threshold: float = bounded(3.0, 0)
    target: int | None = bounded(10, 1)
    excess: float = bounded(1.0, 0)
    disjoint: float = bounded(1.0, 0)
    node: float = bounded(0.0, 0)
    weight: float = bounded(0.4, 0)
    by_size: bool = False


@dataclass(frozen=True, kw_only=True)
class SelectionSettings(Section):
    sharing: Literal["relative", "absolute"] = "relative"
    survival: float = probability(0.2)
    elitism: int = bounded(1, 0)
    elite_species_size: int = bounded(5, 1)
    stagnation: int | None = bounded(15, 1)
    stagnation_window: int = bounded(1, 1, 1000)
    protected_species: int = bounded(2, 1)
    connection_cost: float = bounded(0.0, 0, _LARGEST_VALUE)
    objectives: tuple[Literal["fitness", "connections", "novelty", "task"], ...] = ()


@dataclass(frozen=True, kw_only=True)
class LearningSettings(Section):
    """Gradient descent on the task's examples, for every genome before it is scored."""

    steps: int = bounded(0, 0, 10**7)
    inheritance: Literal["lamarckian", "baldwinian"] = "lamarckian"
    optimizer: Literal["adam", "nesterov", "sgd"] = "adam"
    rate: float = bounded(0.03, 0, _LARGEST_VALUE)
    momentum: float = bounded(0.9, 0, 0.9999)
    weight_decay: float = bounded(0.0, 0, _LARGEST_VALUE)
    gradient_clip: float | None = bounded(None, 1e-30, _LARGEST_VALUE)
    batch: int | None = bounded(128, 1)


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Section):
    """How genomes are scored on the task."""

    episodes: int | None = bounded(_USUAL_EPISODES, 1, 10**6)
    max_steps: int | None = bounded(None, 1, 2**31 - 1)
    normalize: bool = False
    compiled: bool = True
    batched: bool = False
    batch_size: int = bounded(16_384, 1, 10**7)
    remake: bool = False
    gaits: bool = False
    worker_timeout: float | None = bounded(120.0, 0.1)


@dataclass(frozen=True, kw_only=True)
class ValidationSettings(Section):
    """How the champion is chosen and scored."""

    every: int = bounded(1, 1)
    candidates: int = bounded(3, 1)
    screening_episodes: int = bounded(10, 1, 10**6)
    episodes: int = bounded(100, 1, 10**6)
    margin: float = bounded(3.0, 0)
    runners_up: bool = False
    test_episodes: int = bounded(100, 1, 10**6)


@dataclass(frozen=True, kw_only=True)
class LimitSettings(Section):
    """When a run ends."""

    generations: int | None = bounded(None, 1)
    steps: int | None = bounded(None, 1)
    seconds: float | None = bounded(None, 0)
    stop_at: float | Literal["task"] | None = "task"


@dataclass(frozen=True, kw_only=True)
class RecordSettings(Section):
    """What a run keeps."""

    checkpoint_seconds: float = bounded(30.0, 0)
    ancestry: bool = False


@dataclass(frozen=True, kw_only=True)
class Config(Section):
    """All settings of a run: `Config(population=300, genome={"recurrent": True})`."""

    search: str = "neat"
    population: int | None = bounded(_USUAL_POPULATION, 2)  # None leaves it to the search
    seed: int | None = bounded(None, 0)
    topology_checks: Literal["champions", "all"] = "champions"
    encoding: Literal["direct", "hyperneat", "ctrnn"] = "direct"
    genome: GenomeSettings = GenomeSettings()
    weight: ValueSettings = ValueSettings(power=1.0)
    bias: ValueSettings = ValueSettings()
    response: ValueSettings = ValueSettings(mean=1.0, std=0.0, rate=0.0, power=0.1)
    time_constant: ValueSettings = ValueSettings(mean=1.0, std=0.5, low=0.05, high=100.0)
    attributes: Tables = tables(ValueSettings)  # noqa: RUF009
    mutation: MutationSettings = MutationSettings()
    crossover: CrossoverSettings = CrossoverSettings()
    speciation: SpeciationSettings = SpeciationSettings()
    selection: SelectionSettings = SelectionSettings()
    es: ESSettings = ESSettings()
    sparse: SparseSettings = SparseSettings()
    map_elites: MapElitesSettings = MapElitesSettings()
    novelty: NoveltySettings = NoveltySettings()
    hyperneat: HyperNEATSettings = HyperNEATSettings()
    ctrnn: CTRNNSettings = CTRNNSettings()
    learning: LearningSettings = LearningSettings()
    ppo: PPOSettings = PPOSettings()
    self_play: SelfPlaySettings = SelfPlaySettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    validation: ValidationSettings = ValidationSettings()
    limits: LimitSettings = LimitSettings()
    record: RecordSettings = RecordSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.search not in BUILT_IN_SEARCHES and not self.search.startswith(CUSTOM_SEARCH):
            names = " or ".join(f'"{name}"' for name in BUILT_IN_SEARCHES if name != FINE_TUNING)
            raise SettingError("search", f"must be {names}, got {describe(self.search)}; pass your own as search=")
        _refuse_conflicts(self)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes` applied. Keys are nested (`{"genome": {"hidden": 2}}`) or dotted."""
        changed = super().updated(changes)
        return from_preset(changed) if is_from_preset(self) else changed

    @classmethod
    def load(cls, path: StrPath, *, base: Self | None = None) -> Self:
        """Read a TOML file, or a neat-python one. What it leaves out comes from `base`, or from the defaults."""
        text = read_text(path, MAX_CONFIG_BYTES)
        if is_neat_python(text):
            return cls.from_neat_python(path, base=base)
        values = parsed_toml(text, path)
        try:
            return (base or cls()).updated(_migrated(values))
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None

    @classmethod
    def from_neat_python(cls, path: StrPath, *, base: Self | None = None) -> Self:
        """Read neat-python's INI file, with one warning that lists what is ignored or means something else here."""
        return NeatFile(read_text(path, MAX_CONFIG_BYTES), path).translated(base or cls())

    def save(self, path: StrPath) -> None:
        """Write every setting as TOML."""
        write_text(path, toml_text(config_section(self)))


def _refuse_conflicts(config: Config) -> None:
    """Raise for settings that are valid alone and cannot work together."""
    _check_encoding(config)
    _check_es(config)
    _check_sparse(config)
    _check_map_elites(config)
    _check_own_genes(config)
    objectives = config.selection.objectives
    if len(set(objectives)) < len(objectives) or (len(objectives) == 1 and objectives != ("task",)):
        raise SettingError("selection.objectives", f"must name at least two different ones, got {list(objectives)}")
    if objectives and config.novelty.weight:
        advice = 'set it to 0, and list "novelty" among them'
        raise SettingError(
            "novelty.weight", f"blends two scores into one, but selection.objectives keeps them apart; {advice}"
        )


def _check_es(config: Config) -> None:
    of_classic_neat = {
        "ppo.every": config.ppo.every,
        "learning.steps": config.learning.steps,
        "novelty.weight": config.novelty.weight,
        "selection.objectives": config.selection.objectives,
    }
    for key in (key for key, on in of_classic_neat.items() if on and config.search in ("es", MAP_ELITES)):
        name = config.search
        raise SettingError(
            key, f'belongs to classic NEAT, so search = "{name}" needs it off, as the preset {name} has it'
        )


def _check_map_elites(config: Config) -> None:
    if config.search == MAP_ELITES and config.evaluation.normalize:
        reason = "statistics that move would change every elite; ng.evolve takes a fixed one as normalization="
        raise SettingError("evaluation.normalize", f'must be false with search = "{MAP_ELITES}": {reason}')


def _check_sparse(config: Config) -> None:
    if config.search != "sparse":
        return
    if not config.learning.steps or config.learning.inheritance != "lamarckian":
        raise SettingError("learning", 'must have steps and be "lamarckian" with search = "sparse", as in that preset')
    of_classic_neat = {
        "ppo.every": config.ppo.every,
        "novelty.weight": config.novelty.weight,
        "selection.objectives": config.selection.objectives,
    }
    for key in (key for key, on in of_classic_neat.items() if on):
        raise SettingError(key, 'belongs to classic NEAT, so search = "sparse" needs it off')


def _check_own_genes(config: Config) -> None:
    key, model = "genome.model" if config.genome.model else "genome.attributes", config.genome.model
    if (model or config.genome.attributes) and config.search in ("es", "sparse"):
        raise SettingError(key, f'needs search = "neat": {config.search} changes only structure, weights and biases')
    if model and config.encoding != "direct":
        raise SettingError(key, f'needs encoding = "direct": {config.encoding} builds neurons of its own')
    if model and (config.ppo.every or config.learning.steps):
        raise SettingError(key, "needs ppo.every and learning.steps off: gradients cannot pass through a model")


def _check_encoding(config: Config) -> None:
    name = f'encoding = "{config.encoding}"'
    if config.encoding != "direct":
        for key, on, off in (("ppo.every", config.ppo.every, "none"), ("learning.steps", config.learning.steps, 0)):
            if on:
                raise SettingError(key, f"must be {off} with {name}: learned weights have no genes to go back into")
    if config.encoding == "hyperneat" and config.genome.recurrent:
        advice = "hyperneat.links makes the substrate recurrent"
        raise SettingError("genome.recurrent", f"must be false with {name}: a CPPN is asked once, and {advice}")
    if config.encoding == "ctrnn":
        if config.time_constant.low <= 0:
            raise SettingError("time_constant.low", f"must be above 0, got {config.time_constant.low}")
        if {config.genome.aggregation, *config.mutation.aggregations} != {"sum"}:
            key = "genome.aggregation" if config.genome.aggregation != "sum" else "mutation.aggregations"
            raise SettingError(key, f'must be "sum" with {name}: its neurons integrate a sum')


def config_section(config: Config) -> dict[str, Any]:
    """Every setting as plain data, with the version of the format."""
    return {"format_version": CONFIG.version, **dataclasses.asdict(config)}


def config_from_section(section: Mapping[str, Any]) -> Config:
    """The inverse of `config_section`, for any version."""
    return Config().updated(_migrated(section))


def _migrated(section: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a stored config. One without a version was typed by someone, and is taken as it is."""
    values = dict(section)
    CONFIG.migrate(values, values.pop("format_version", CONFIG.version))
    return values


def population_size(config: Config) -> int:
    """How many genomes a generation of classic NEAT has."""
    return config.population or _USUAL_POPULATION


def episode_count(config: Config) -> int:
    """How many episodes a network plays in a generation, unless the search has settled on another number."""
    return config.evaluation.episodes or _USUAL_EPISODES


def run_seed(config: Config) -> int:
    """The seed of a run's config, which always has one."""
    assert config.seed is not None
    return config.seed


def checked_config(config: object) -> Config:
    if not isinstance(config, Config):
        raise UsageError(f"config must be an ng.Config, got {describe(config)}")
    return config


ConfigLike = Config | Mapping[str, Any] | StrPath | None


def changed_config(base: Config, config: ConfigLike) -> Config:
    """Apply what a user gave as `config` to `base`. A `Config` replaces `base`; a mapping or a file changes it."""
    if isinstance(config, Config):
        return config
    if isinstance(config, str | PathLike):
        return Config.load(config, base=base)
    if config is not None and not isinstance(config, Mapping):
        raise UsageError(f"config must be an ng.Config, a dict of changes or a file's path, got {describe(config)}")
    return base.updated(config or {})


def settings_named_in(config: ConfigLike) -> Mapping[str, Any]:
    """The outermost keys of what a user gave as `config`, with their values, which are not checked yet."""
    if isinstance(config, str | PathLike):
        # A pipe can be read only once, so it counts as asking for the usual search, like a neat-python file.
        text = read_text(config, MAX_CONFIG_BYTES) if os.path.isfile(config) else None
        return {"search": Config.search} if text is None or is_neat_python(text) else parsed_toml(text, config)
    return vars(config) if isinstance(config, Config) else config if isinstance(config, Mapping) else {}
