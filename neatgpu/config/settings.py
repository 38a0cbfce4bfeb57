"""`Config`, which gathers the sections of settings, and how it is checked, read and written.

Pickles of the first release look for every section's class in this module.
"""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, Self

from neatgpu.config.es import ESSettings
from neatgpu.config.genetics import (
    CrossoverSettings,
    GenomeSettings,
    MutationSettings,
    SelectionSettings,
    SpeciationSettings,
    ValueSettings,
)
from neatgpu.config.learning import LearningSettings
from neatgpu.config.map_elites import MAP_ELITES, MapElitesSettings
from neatgpu.config.neat_python import NeatFile, is_neat_python
from neatgpu.config.origin import from_preset, is_from_preset
from neatgpu.config.ppo import PPOSettings
from neatgpu.config.run import USUAL_EPISODES, EvaluationSettings, LimitSettings, RecordSettings, ValidationSettings
from neatgpu.config.schema import Section, SettingError, Tables, bounded, tables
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
_USUAL_POPULATION = 150


@dataclass(frozen=True, kw_only=True)
class Config(Section):
    """All settings of a run, frozen and checked: `Config(population=300, genome={"recurrent": True})`.

    Each keyword is a setting or a section of settings, and a section may be a dict of changes to its defaults. A wrong
    key is refused with the nearest valid one. The reference of settings gives the default and the meaning of each.
    """

    search: str = "neat"
    """The algorithm: `"neat"` is classic NEAT, `"es"` has species that learn their weights by evolution strategies,
    `"sparse"` looks for the smallest good model of a dataset, and `"map-elites"` keeps the fittest genome for each kind
    of behaviour. A run with your own `Search` records `"custom:NAME"`. A fine-tuning records `"finetune"`, which
    `ng.evolve` reads as `"neat"`.
    """
    population: int | None = bounded(_USUAL_POPULATION, 2)
    """The number of genomes in each generation. With `"none"` the search chooses: `es` and `map-elites` take 256, or
    16,384 on a GPU, where `map-elites` does so only for a noisy task. Classic NEAT takes 150. A population that does
    not fit in memory is refused.
    """
    seed: int | None = bounded(None, 0)
    """The seed of all of a run's random numbers. With `"none"` a fresh one is drawn and recorded."""
    topology_checks: Literal["champions", "all"] = "champions"
    """Which genomes networkx checks for cycles, dangling ends and duplicates. `"all"` is slow."""
    encoding: Literal["direct", "hyperneat", "ctrnn"] = "direct"
    """Which network a genome stands for. With `"direct"` it is the network itself, with `"hyperneat"` it paints the
    weights of a substrate, and with `"ctrnn"` its neurons run in continuous time.
    """
    genome: GenomeSettings = GenomeSettings()
    weight: ValueSettings = ValueSettings(power=1.0)
    """How the weights of connections start and mutate."""
    bias: ValueSettings = ValueSettings()
    """How the biases of nodes start and mutate."""
    response: ValueSettings = ValueSettings(mean=1.0, std=0.0, rate=0.0, power=0.1)
    """How responses start and mutate. A response multiplies a node's aggregated input, and by default stays 1."""
    time_constant: ValueSettings = ValueSettings(mean=1.0, std=0.5, low=0.05, high=100.0)
    """How the time constants of nodes start and mutate. They evolve only with `encoding = "ctrnn"`."""
    attributes: Tables = tables(ValueSettings)  # noqa: RUF009
    """Changes to how the attributes of `ng.register_attribute` start and mutate, as in `attributes.NAME.rate`. What is
    left out stays as it was registered. An attribute with options takes only `rate`, and one that the genomes do not
    have is refused.
    """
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
        """Read the TOML file at `path`, or a neat-python one. What it leaves out comes from `base`, or the defaults."""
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
        """Read neat-python's INI file at `path`, and lay its settings over `base` or the defaults.

        One warning lists the keys that are ignored or mean something else here.
        """
        return NeatFile(read_text(path, MAX_CONFIG_BYTES), path).translated(base or cls())

    def save(self, path: StrPath) -> None:
        """Write every setting to `path` as TOML."""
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
    return config.evaluation.episodes or USUAL_EPISODES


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
