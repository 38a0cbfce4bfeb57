"""Choosing a run's search, by its setting or as the user gave it."""

import inspect
from collections.abc import Callable

from neatgpu.config.map_elites import MAP_ELITES
from neatgpu.config.settings import CUSTOM_SEARCH, FINE_TUNING, Config
from neatgpu.errors import UsageError, describe
from neatgpu.search.contract import Search
from neatgpu.search.custom import CustomSearch
from neatgpu.search.es import ES
from neatgpu.search.extended import ExtendedSearch, SearchArguments
from neatgpu.search.fine_tuning import FineTuning
from neatgpu.search.hybrid import Hybrid
from neatgpu.search.map_elites import MapElites
from neatgpu.search.neat import NEAT
from neatgpu.search.sparse import Sparse

# By the names that the `search` setting takes.
BUILT_IN: dict[str, Callable[[Config, SearchArguments], ExtendedSearch]] = {
    "neat": lambda config, arguments: NEAT(arguments) if config.ppo.every is None else Hybrid(arguments),
    "es": lambda config, arguments: ES(arguments),
    "sparse": lambda config, arguments: Sparse(arguments),
    MAP_ELITES: lambda config, arguments: MapElites(arguments),
    FINE_TUNING: lambda config, arguments: FineTuning(arguments),
}


def with_search_named(config: Config, own: Search | None) -> Config:
    """The config with its `search` setting naming the user's own search, if there is one."""
    if own is None:
        return config
    if not isinstance(own, Search):
        is_class = inspect.isclass(own) and issubclass(own, Search)
        advice = f"pass an instance, {own.__name__}()" if is_class else "built-in ones are named in the config"
        raise UsageError(f"search must be an ng.Search, got {describe(own)}; {advice}")
    if not isinstance(own.name, str) or not own.name.strip() or not own.name.isprintable():
        raise UsageError(f"a search's name must be one line of text, got {describe(own.name)}")
    return config.updated({"search": CUSTOM_SEARCH + own.name})


def search_for(config: Config, own: Search | None, arguments: SearchArguments) -> ExtendedSearch:
    """The search that the config names, which is not started yet."""
    if own is not None:
        given = {"genomes": arguments.genomes, **arguments.hooks._asdict()}
        for name in (name for name, value in given.items() if value is not None):
            raise UsageError(f"{name}= is for the built-in searches, so it cannot go with search=")
        return CustomSearch(own)
    if config.search not in BUILT_IN:
        name = config.search.removeprefix(CUSTOM_SEARCH)
        raise UsageError(f'the settings name the search {name!r}; pass that as search=, or set search = "neat"')
    return BUILT_IN[config.search](config, arguments)
