"""Every public plot draws in axes that the user gives."""

import dataclasses
import functools

import pytest
from matplotlib.figure import Figure

import neatgpu as ng
from neatgpu import plots

QUIET = {"device": "cpu", "progress": False}
BRIEF = {"population": 10, "limits.generations": 2}


@functools.cache
def evolved(preset="xor"):
    return ng.evolve("xor", config=ng.preset(preset, "xor").updated(BRIEF), seed=0, **QUIET)


def with_behaviours():
    evolution = ng.Evolution(ng.Config(population=2), inputs=1, outputs=1, seed=0)
    evolution.ask()
    evolution.tell([0, 1], behaviours=[[0, 1], [2, 3]])
    return dataclasses.replace(evolved(), population=evolution.top(2))


SUBJECTS = {
    "behaviours": with_behaviours,
    "front": lambda: dataclasses.replace(evolved(), front=(ng.Tradeoff(evolved().champion, {"a": 1, "b": 2, "c": 3}),)),
    "network": lambda: evolved().champion,
    "ppo": lambda: [dataclasses.replace(evolved().history[0], kl=0.1, clip_fraction=0.2, explained_variance=0.3)],
    **dict.fromkeys(["coverage", "elites", "qd_score"], lambda: evolved("map-elites")),
    "substrate": lambda: evolved("hyperneat"),
    **dict.fromkeys(
        ["curves", "study"], functools.cache(lambda: ng.study("xor", seeds=1, config=BRIEF, workers=0, **QUIET))
    ),
}


@pytest.mark.parametrize("name", plots.__all__)
def test_a_plot_draws_only_in_the_axes_that_it_is_given(name):
    figure = Figure()
    other, own = figure.subfigures(1, 2)[0].subplots(2)
    plot, subject = getattr(plots, name), SUBJECTS.get(name, evolved)()
    assert plot(subject, ax=own) is figure
    assert (own.has_data(), other.has_data(), own.figure.legends + figure.legends) == (True, False, [])
    with pytest.raises(ng.UsageError, match="ax must be a matplotlib Axes"):
        plot(subject, ax=figure)


def test_a_list_of_axes_takes_the_first_panels():
    panels = Figure().subplots(2)
    plots.ppo(SUBJECTS["ppo"](), ax=panels)
    assert [axes.lines[0].get_ydata().tolist() for axes in panels] == [[0.1], [0.2]]
