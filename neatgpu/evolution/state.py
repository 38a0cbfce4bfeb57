"""Everything that an evolution carries from one call to the next, and its stored form."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neatgpu.config.settings import Config
from neatgpu.errors import UsageError, real_number, whole_number
from neatgpu.evolution.selection import Ranking, less_costs, ranking_of
from neatgpu.evolution.speciation import SpeciesTable
from neatgpu.genome.genes import Genes
from neatgpu.genome.genome import Genome, checked_sizes, individual_from_section, individual_section
from neatgpu.genome.population import Population, population_from_section, population_section
from neatgpu.genome.scores import comparable
from neatgpu.genome.stored_genes import genes_from_section, genes_section
from neatgpu.kernels.layout import Array
from neatgpu.storage.archive import column

_COUNTERS = ("seed", "generation", "next_id", "non_finite")


@dataclass
class State:
    """Fields are replaced and never edited, so a shallow copy taken between generations is a snapshot."""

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


def state_section(state: State) -> dict[str, Any]:
    def optional(write: Any, value: object) -> Any:
        return None if value is None else write(value)

    table = state.table
    return {
        "config": dataclasses.asdict(state.config),
        "sizes": state.sizes,
        "hooks": state.hooks,
        **{name: getattr(state, name) for name in _COUNTERS},
        "table": {
            "ids": table.ids,
            "best_fitness": table.best_fitness,
            "improved": table.improved,
            "representatives": optional(genes_section, table.representatives),
            "threshold": table.threshold,
            "next_id": table.next_id,
        },
        "rows": state.rows,
        "founders": optional(genes_section, state.founders),
        "injected": optional(genes_section, state.injected),
        "asked": optional(population_section, state.asked),
        "told": optional(population_section, state.told),
        "ranking": state.ranking and _ranking_section(state.ranking, state.rescored),
        "archives": {name: population_section(archive) for name, archive in state.archives.items()},
        "best": optional(individual_section, state.best),
    }


def _ranking_section(ranking: Ranking, rescored: bool) -> dict[str, Any]:
    return {"rows": ranking.rows, "idle": ranking.idle, "scores": ranking.fitness if rescored else None}


def state_from_section(section: dict[str, Any]) -> State:
    sizes = checked_sizes(*section["sizes"])

    def sized(read: Any, part: dict[str, Any] | None) -> Any:
        loaded = None if part is None else read(part)
        if loaded is not None and (loaded.inputs, loaded.outputs) != sizes:
            raise UsageError("it is damaged: its genomes differ in their inputs or outputs")
        return loaded

    state = State(
        config=Config().updated(section["config"]),
        sizes=sizes,
        hooks=dict(section["hooks"]),
        table=_table(section["table"], sized(genes_from_section, section["table"]["representatives"])),
        **{name: whole_number(name, section[name]) for name in _COUNTERS},  # type: ignore[arg-type]
    )
    state.founders, state.injected = (sized(genes_from_section, section[name]) for name in ("founders", "injected"))
    state.asked, state.told = (sized(population_from_section, section[name]) for name in ("asked", "told"))
    state.archives = {name: sized(population_from_section, own) for name, own in section.get("archives", {}).items()}
    if state.asked is not None and section["rows"] is not None:
        state.rows = column("rows", section["rows"], np.int64, (len(state.asked),), range(len(state.table.ids)))
    if state.told is not None:
        idle = column("idle", section["ranking"]["idle"], np.int64, (-1,))
        rows = column("rows", section["ranking"]["rows"], np.int64, (len(state.told),), range(len(idle)))
        scores = less_costs(comparable(state.told.fitness, refuse_hopeless=True), state.told, state.config.selection)
        if (stored := section["ranking"].get("scores")) is not None:
            scores = comparable(column("scores", stored, np.float64, scores.shape), refuse_hopeless=True)
        state.ranking, state.rescored = ranking_of(scores, rows, idle), stored is not None
        state.best = sized(individual_from_section, section["best"])
    return state


def _table(section: dict[str, Any], representatives: Genes | None) -> SpeciesTable:
    shape = (0 if representatives is None else len(representatives.spans),)
    return SpeciesTable(
        ids=column("ids", section["ids"], np.int64, shape),
        best_fitness=column("best_fitness", section["best_fitness"], np.float64, shape),
        improved=column("improved", section["improved"], np.int64, shape),
        representatives=representatives,
        threshold=real_number("threshold", section["threshold"]),
        next_id=whole_number("next_id", section["next_id"]),
    )


def reconfigured(state: State, config: Config) -> State:
    """A threshold or a seed that the new settings change replaces the one in use."""
    table, old = state.table, state.config
    if config.speciation.threshold != old.speciation.threshold:
        table = table._replace(threshold=config.speciation.threshold)
    if state.injected is not None and len(state.injected.spans) > config.population:
        raise UsageError(f"{len(state.injected.spans)} injected genomes are waiting, more than the new population")
    if _ranked_by(config) != _ranked_by(old):  # the species' records, and the archives, were on other terms
        table = table._replace(best_fitness=np.full(len(table.ids), -np.inf))
        state = dataclasses.replace(state, archives=state.archives if "ranking" in state.hooks else {})
    seed = state.seed if config.seed in (None, old.seed) else whole_number("seed", config.seed)
    return dataclasses.replace(state, config=config, table=table, seed=seed)


def _ranked_by(config: Config) -> tuple[object, ...]:
    return config.selection.objectives, bool(config.novelty.weight)
