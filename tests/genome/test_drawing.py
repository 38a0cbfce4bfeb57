import numpy as np
import pytest

from neatgpu.genome.drawing import network_figure

from support import grown, linear, wide

# The first connection skips a column at the height of its only node, and the last joins two of one column.
IN_LINE = linear(1, 1, [5], [(-1, 0, 1.0), (-1, 5, 1.0), (5, 0, 1.0), (0, 5, 1.0, True), (5, 5, 1.0, True)])
STEEP = linear(20, 3, [], [(-1, 2, 1.0), (-20, 0, 1.0), (0, 2, 1.0)])


@pytest.mark.parametrize("genome", [IN_LINE, STEEP, wide(12), wide(40), grown(1, 120, True)], ids=repr)
def test_no_connection_runs_through_a_node(genome, monkeypatch):
    monkeypatch.setattr("neatgpu.genome.drawing._MOST_ARROWS", 60)
    figure = network_figure(genome.nodes, genome.connections)
    axes = figure.axes[0]
    *bundles, nodes = axes.collections
    paths = bundles[0].get_paths() if bundles else [arrow._path_original for arrow in axes.patches]
    assert len(paths) == len(genome.pruned().connections)
    in_points = 72 / figure.dpi
    centres, radius = axes.transData.transform(nodes.get_offsets()) * in_points, nodes.get_sizes()[0] ** 0.5 / 2
    for path in paths:
        curves = [curve(np.linspace(0, 1, 40)) for curve, _ in path.iter_bezier()]
        distances = np.linalg.norm(axes.transData.transform(np.vstack(curves))[:, None] * in_points - centres, axis=2)
        ends = distances[[0, -1]].argmin(axis=1)
        assert distances[[0, -1], ends].max() < 1.15 * radius
        assert np.delete(distances, ends, axis=1).min(initial=np.inf) > radius
