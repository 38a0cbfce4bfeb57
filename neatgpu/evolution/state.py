"""Everything that an evolution carries from one call to the next, and its stored form."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neatgpu.config.settings import Config, checked_config, population_size, run_seed
from neatgpu.errors import UsageError, real_number, whole_number
from neatgpu.evolution.selection import Ranking, less_costs, ranking_of
from neatgpu.evolution.speciation import SpeciesTable, no_species
from neatgpu.genome.extension import require_same_genes
from neatgpu.genome.genes import SPAN, Genes
from neatgpu.genome.genome import Genome, checked_sizes
from neatgpu.genome.population import (
    Metadata,
    Population,
    columns_of,
    population_from,
)
from neatgpu.genome.scores import comparable
from neatgpu.kernels.layout import Array
from neatgpu.snapshots import ObjectTable, PlainState
from neatgpu.storage.archive import column, write_archive
from neatgpu.storage.files import StrPath
from neatgpu.storage.migrations import Section

_COUNTERS = ("seed", "generation", "next_id", "non_finite")


@dataclass
class EvolutionState:
    """All that an `Evolution` knows. Fields are replaced and never edited, so a shallow copy is a snapshot."""

    config: Config
    seed: int
    sizes: tuple[int, int]  # inputs and outputs
    hooks: dict[str, str]  # the names of the user's operators
    table: SpeciesTable
    founders: Genes | None = None
    injected: Genes | None = None
    generation: int = 0
    next_id: int = 0
    non_finite: int = 0
    asked: Population | None = None
    rows: Array | None = None  # the asked genomes' rows in the table, once they are speciated
    told: Population | None = None
    ranking: Ranking | None = None
    best: Genome | None = None
    rescored: bool = False  # the ranking goes by other scores than the fitness
    archives: dict[str, Population] = field(default_factory=dict)


class State(EvolutionState):
    """What the first release's pickles hold. The fields of its genes' spans have other names."""

    def __setstate__(self, fields: dict[str, Any]) -> None:
        def renamed(genes: Genes | None) -> Genes | None:
            return genes and genes._replace(spans=genes.spans.view(SPAN))

        vars(self).update(fields)
        self.founders, self.injected = renamed(self.founders), renamed(self.injected)
        self.table = self.table._replace(representatives=renamed(self.table.representatives))


def plain_state(state: EvolutionState) -> PlainState:
    """The state as plain data, which shares its arrays."""
    table, ranking = state.table, state.ranking
    return {
        "config": state.config,
        "inputs": state.sizes[0],
        "outputs": state.sizes[1],
        "hooks": state.hooks,
        **{name: getattr(state, name) for name in _COUNTERS},
        "species": {
            "ids": table.ids,
            "best_fitness": table.best_fitness,
            "last_improved": table.last_improved,
            "representatives": _unscored(table.representatives),
            "threshold": table.threshold,
            "next_id": table.next_id,
            "recent_fitness": table.recent_fitness,
        },
        "founders": _unscored(state.founders),
        "injected": _unscored(state.injected),
        "asked": state.asked,
        "asked_species": state.rows,
        "told": state.told,
        "ranking": ranking
        and {
            "species": ranking.rows,
            "stagnation": ranking.stagnation,
            "scores": ranking.fitness if state.rescored else None,
        },
        "archives": state.archives,
        "best": state.best,
    }


def _unscored(genes: Genes | None) -> Population | None:
    return None if genes is None else population_from(genes, Metadata())


def _genes_in(population: Population | None) -> Genes | None:
    return None if population is None else columns_of(population)[0]


def state_from_plain(plain: PlainState) -> EvolutionState:
    """The inverse of `plain_state`. Kernels trust the result, so everything is checked."""
    sizes, archives = checked_sizes(plain["inputs"], plain["outputs"]), dict(plain["archives"])
    genomes = [plain[name] for name in ("founders", "injected", "asked", "told", "best")]
    for each in (*genomes, plain["species"]["representatives"], *archives.values()):
        if each is not None and (each.inputs, each.outputs) != sizes:
            raise UsageError("it is damaged: its genomes differ in their inputs or outputs")
    state = EvolutionState(
        config=checked_config(plain["config"]),
        sizes=sizes,
        hooks=dict(plain["hooks"]),
        table=_species_table(plain["species"]),
        founders=_genes_in(plain["founders"]),
        injected=_genes_in(plain["injected"]),
        asked=plain["asked"],
        told=plain["told"],
        best=plain["best"],
        archives=archives,
        **{name: whole_number(name, plain[name]) for name in _COUNTERS},  # type: ignore[arg-type]
    )
    if state.asked is not None and (rows := plain["asked_species"]) is not None:
        state.rows = column("asked_species", rows, np.int64, (len(state.asked),), range(len(state.table.ids)))
    if state.told is not None:
        state.ranking = _ranking(plain["ranking"], state.told, state.config)
        state.rescored = plain["ranking"]["scores"] is not None
    return state


def _ranking(plain: PlainState, told: Population, config: Config) -> Ranking:
    stagnation = column("stagnation", plain["stagnation"], np.int64, (-1,))
    rows = column("species", plain["species"], np.int64, (len(told),), range(len(stagnation)))
    scores = less_costs(comparable(told.fitness, refuse_hopeless=True), told, config.selection)
    if plain["scores"] is not None:
        scores = comparable(column("scores", plain["scores"], np.float64, scores.shape), refuse_hopeless=True)
    return ranking_of(scores, rows, stagnation)


def _species_table(plain: PlainState) -> SpeciesTable:
    shape, recent = (len(plain["representatives"] or ()),), plain.get("recent_fitness")
    return SpeciesTable(
        ids=column("ids", plain["ids"], np.int64, shape),
        best_fitness=column("best_fitness", plain["best_fitness"], np.float64, shape),
        last_improved=column("last_improved", plain["last_improved"], np.int64, shape),
        representatives=_genes_in(plain["representatives"]),
        threshold=real_number("threshold", plain["threshold"]),
        next_id=whole_number("next_id", plain["next_id"]),
        recent_fitness=None if recent is None else column("recent_fitness", recent, np.float64, (*shape, -1)),
    )


def write_evolution(path: StrPath, state: EvolutionState, others: Section | None = None) -> None:
    """Save an evolution in an archive, beside any other sections."""
    table = ObjectTable()
    write_archive(path, {"evolution": table.stored(plain_state(state)), **(others or {}), "objects": table.sections})


def evolution_in(sections: Section) -> tuple[EvolutionState, Array | None]:
    """The evolution in an opened archive, which may be a run's checkpoint, and any fitness that it must be told."""
    table = ObjectTable(sections["objects"])
    search = table.loaded(sections["run"]["config"]).search if "run" in sections else "neat"
    if search in ("es", "sparse"):
        return _going_on_from(table.loaded(sections["run"]))
    if search != "neat":
        raise UsageError(f'it holds no evolution, as its run had search = "{search}"; ng.resume goes on with that')
    return state_from_plain(table.loaded(sections["search" if "run" in sections else "evolution"])), None


def _going_on_from(run: PlainState) -> tuple[EvolutionState, Array]:
    """Classic NEAT at a run's last generation. Programs open a checkpoint so, whichever search the task gets."""
    config, last = run["config"].updated({"search": "neat"}), run["population"]
    state = EvolutionState(config, run_seed(config), (last.inputs, last.outputs), {}, no_species(config.speciation))
    state.asked, state.generation, state.next_id = last, len(run["history"]) - 1, int(last.ids.max()) + 1
    return state, last.fitness


def reconfigured(state: EvolutionState, config: Config) -> EvolutionState:
    """The state under new settings. A threshold or a seed that the new settings change replaces the one in use."""
    table, old = state.table, state.config
    require_same_genes(old, config)
    if config.speciation.threshold != old.speciation.threshold:
        table = table._replace(threshold=config.speciation.threshold)
    if state.injected is not None and len(state.injected.spans) > population_size(config):
        raise UsageError(f"{len(state.injected.spans)} injected genomes are waiting, more than the new population")
    if _ranked_by(config) != _ranked_by(old):  # the species' records, and the archives, were on other terms
        table = table._replace(best_fitness=np.full(len(table.ids), -np.inf), recent_fitness=None)
        state = dataclasses.replace(state, archives=state.archives if "ranking" in state.hooks else {})
    seed = state.seed if config.seed in (None, old.seed) else whole_number("seed", config.seed)
    return dataclasses.replace(state, config=config, table=table, seed=seed)


def _ranked_by(config: Config) -> tuple[object, ...]:
    return config.selection.objectives, bool(config.novelty.weight), config.selection.stagnation_window
