"""Settings that are sound alone and cannot work together."""

from typing import TYPE_CHECKING

from neatgpu.config.schema import SettingError

if TYPE_CHECKING:
    from neatgpu.config.settings import Config


def refuse_conflicts(config: "Config") -> None:
    _check_encoding(config)
    objectives = config.selection.objectives
    if len(set(objectives)) < len(objectives) or (len(objectives) == 1 and objectives != ("task",)):
        raise SettingError("selection.objectives", f"must name at least two different ones, got {list(objectives)}")
    if objectives and config.novelty.weight:
        advice = 'set it to 0, and list "novelty" among them'
        raise SettingError(
            "novelty.weight", f"blends two scores into one, but selection.objectives keeps them apart; {advice}"
        )


def _check_encoding(config: "Config") -> None:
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
