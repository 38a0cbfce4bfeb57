"""The migration of an archive from version 1 to version 2."""

import numpy as np

from neatgpu.storage.migrations import Section


def store_the_search_apart(archive: Section) -> None:
    """Part a run's own state from its search's, and give the fields the names that the docs use."""
    objects = _Objects()
    if "population" in archive:
        _rename_genes(archive["population"]["genes"])
    if "evolution" in archive:
        archive["evolution"] = _neat_state(archive["evolution"], objects)
    if "run" in archive:
        tuning = archive.pop("tuning", None)
        search = archive["search"] = _ppo_state(tuning, objects) if tuning else archive.pop("evolution")
        archive["run"] = _run(archive["run"], search, tuning)
    archive["objects"] = objects.sections


class _Objects:
    """The table of objects, which a state refers to by place."""

    def __init__(self) -> None:
        self.sections: list[Section] = []

    def add(self, kind: str, section: Section | None) -> Section | None:
        if section is None:
            return None
        self.sections.append({kind: section})
        return {"$object": len(self.sections) - 1}

    def config(self, settings: Section, search: str) -> Section | None:
        return self.add("config", settings | {"format_version": 1, "search": search})

    def population(self, section: Section | None) -> Section | None:
        if section is not None:
            _rename_genes(section["genes"])
        return self.add("population", section)

    def genes(self, section: Section | None) -> Section | None:
        unscored = dict.fromkeys(("ids", "parents", "fitness", "species", "behaviours", "objectives"))
        return self.population(section and {"genes": section, **unscored})


def _rename_genes(genes: Section) -> None:
    genes["connections"], genes["connection_counts"] = genes.pop("links"), genes.pop("link_counts")
    genes["nodes"].setdefault("time_constant", np.ones(len(genes["nodes"]["id"])))


def _neat_state(old: Section, objects: _Objects) -> Section:
    table, ranking, (inputs, outputs) = old["table"], old["ranking"], old["sizes"]
    return {
        "config": objects.config(old["config"], "neat"),
        "inputs": inputs,
        "outputs": outputs,
        **{name: old[name] for name in ("hooks", "seed", "generation", "next_id", "non_finite")},
        "species": {
            **{name: table[name] for name in ("ids", "best_fitness", "threshold", "next_id")},
            "last_improved": table["improved"],
            "representatives": objects.genes(table["representatives"]),
        },
        "founders": objects.genes(old["founders"]),
        "injected": objects.genes(old["injected"]),
        "asked": objects.population(old["asked"]),
        "asked_species": old["rows"],
        "told": objects.population(old["told"]),
        "ranking": ranking
        and {"species": ranking["rows"], "stagnation": ranking["idle"], "scores": ranking.get("scores")},
        "archives": {"$pairs": [[name, objects.population(own)] for name, own in old.get("archives", {}).items()]},
        "best": objects.add("genome", old["best"]),
    }


def _ppo_state(old: Section, objects: _Objects) -> Section:
    learners = old["learners"]
    return {
        "config": objects.config(old["config"], "finetune"),
        "actors": objects.population(old["told"]),
        "training": learners
        and {
            **{name: learners[name] for name in ("rollouts", "moments", "updates", "return_sums", "log_spreads")},
            "critics": objects.population(learners["critics"]),
        },
    }


def _run(old: Section, search: Section, tuning: Section | None) -> Section:
    sizes = tuning["told"]["genes"] if tuning else search
    champion = old["champion"]
    return {
        **{name: old[name] for name in ("task_name", "recipe", "device", "normalization", "history")},
        "config": search["config"],
        "inputs": sizes["inputs"],
        "outputs": sizes["outputs"],
        "encoding": old.get("encoding"),
        "population": search["actors" if tuning else "told"] if old["history"] else None,
        "normalizations": None,
        "validation": {
            "champion": champion and _champion(champion),
            "screened": old["screened"],
            "steps": old["validation_steps"],
            "began_on_target": bool(tuning and tuning["began_on_target"]),
        },
        "ancestry": {"births": old["births"], "newest_id": old["newest_id"]},
    }


def _champion(old: Section) -> Section:
    return {
        **{name: old[name] for name in ("policy", "score", "screening_score")},
        "lower_bound": old["score"] - old["doubt"],
        "passed": old["verdict"],
        "constant": old["steady"],
        "merit": old.get("merit"),
    }
