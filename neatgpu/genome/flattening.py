"""From genes to the flat layout, in two passes: find what each genome expresses, then write it in depth order."""

from typing import NamedTuple

import numpy as np

from neatgpu.genome.genes import Genes, connections_of, for_kernels, is_extended, nodes_of
from neatgpu.genome.own_layout import dynamics_in, with_extras
from neatgpu.genome.paths import NONE, Walk, clear_walk, list_incoming, new_walk, walk_length
from neatgpu.kernels.activations import registered_activations
from neatgpu.kernels.cpu.buffers import recycled_empty
from neatgpu.kernels.cpu.jit import at, helper, slicer
from neatgpu.kernels.cpu.network import Network, memory_start, network_of
from neatgpu.kernels.cpu.threads import ParallelKernel, Plan
from neatgpu.kernels.flat import FlatPopulation
from neatgpu.kernels.layout import CONNECTIONS, MEMORY, NEURON, NEURONS, Array, Layout, weight_mask

_UNEXPRESSED = 0  # the depth of a node that reaches no output


class _Expression(NamedTuple):
    genes: Genes
    walk_length: int
    depths: Array  # beside Genes.nodes
    sizes: Array  # of each network, in the columns of Layout.offsets


class _Target(NamedTuple):
    expression: _Expression
    layout: Layout
    used_activations: Array
    origins: Array  # beside Layout.parameters, or empty: each one's index in Genes.connections or Genes.nodes


def flatten(genes: Genes) -> FlatPopulation:
    return flattening_of(genes, walk_length(genes)).run()


def flattening_of(genes: Genes, longest_walk: int) -> Plan[FlatPopulation]:
    """A plan that needs only the room of the genes, so an earlier step may still be writing them."""
    return _planned(genes, longest_walk, trace=is_extended(genes)).then(lambda target: _networks_in(target, genes))


def _networks_in(target: _Target, genes: Genes) -> FlatPopulation:
    functions = list(registered_activations().values())
    activations = {int(code): functions[code] for code in target.used_activations.nonzero()[0]}
    if (dynamics := dynamics_in(genes, target.layout)) is None:
        return FlatPopulation(target.layout, activations)
    return FlatPopulation(with_extras(target.layout, genes, target.origins, dynamics.model), activations, dynamics)


def traced_layout(genes: Genes) -> tuple[Layout, Array]:
    """The layout without extras, and for each parameter the index of its gene among the connections or the nodes."""
    target = _planned(genes, walk_length(genes), trace=True).run()
    return target.layout, target.origins


def with_parameters(genes: Genes, parameters: Array) -> Genes:
    """The genes with the weights and biases that `parameters` holds in flat order."""
    layout, origins = traced_layout(genes)
    is_weight = weight_mask(layout)
    connections, nodes = genes.connections.copy(), genes.nodes.copy()
    connections["weight"][origins[is_weight]] = parameters[is_weight]
    nodes["bias"][origins[~is_weight]] = parameters[~is_weight]
    return genes._replace(connections=connections, nodes=nodes)


def parameter_keys(genes: Genes) -> Array:
    """Which gene each flat parameter belongs to: a weight's innovation number, or for a bias -1 less its node's id."""
    layout, origins = traced_layout(genes)
    is_weight, keys = weight_mask(layout), np.empty(len(origins), np.int64)
    keys[is_weight] = genes.connections["innovation"][origins[is_weight]]
    keys[~is_weight] = -1 - genes.nodes["id"][origins[~is_weight]]
    return keys


def _planned(genes: Genes, longest_walk: int, trace: bool) -> Plan[_Target]:
    """The layout has room for every gene, so that no Python is needed between the two passes."""
    count, connections, nodes = len(genes.spans), len(genes.connections), len(genes.nodes)
    layout = Layout(
        inputs=genes.inputs,
        offsets=np.empty((count + 1, 3), np.int64),
        connection_points=recycled_empty(connections, np.int32),
        connection_neuron_i=recycled_empty(connections, np.int32),
        parameters=recycled_empty(connections + nodes, np.float32),
        neurons=recycled_empty(nodes, NEURON),
        memory_points=recycled_empty(connections, np.int32),
        output_points=np.empty((count, genes.outputs), np.int32),
    )
    expression = _Expression(for_kernels(genes), longest_walk, recycled_empty(nodes, np.int32), layout.offsets[1:])
    origins = np.empty(connections + nodes if trace else 0, np.int64)
    target = _Target(expression, layout, np.zeros(len(registered_activations()), np.bool_), origins)
    cost = 8 * (connections + nodes)
    measuring, writing = _measure_range.step(expression, count, cost), _write_range.step(target, count, cost)
    return Plan([measuring, _sum_sizes.step(layout.offsets, 1, count), writing], lambda: _trimmed(target))


def _trimmed(target: _Target) -> _Target:
    room = target.layout
    connections, neurons, memory = room.offsets[-1].tolist()
    layout = room._replace(
        connection_points=room.connection_points[:connections],
        connection_neuron_i=room.connection_neuron_i[:connections],
        parameters=room.parameters[: connections + neurons],
        neurons=room.neurons[:neurons],
        memory_points=room.memory_points[:memory].copy(),  # as a rule there are few, which need not hold all that room
    )
    return target._replace(layout=layout, origins=target.origins[: connections + neurons])


@ParallelKernel
def _sum_sizes(offsets: Array, start: int, stop: int) -> None:
    """Turn the sizes in all rows but the first into offsets. It is one item of work."""
    connections = neurons = memory = offsets[0, CONNECTIONS] = offsets[0, NEURONS] = offsets[0, MEMORY] = 0
    for end in range(1, len(offsets)):
        offsets[end, CONNECTIONS] = connections = connections + offsets[end, CONNECTIONS]
        offsets[end, NEURONS] = neurons = neurons + offsets[end, NEURONS]
        offsets[end, MEMORY] = memory = memory + offsets[end, MEMORY]


@slicer
def _depths_of(genes: Genes, genome: int, depths: Array) -> Array:
    span = genes.spans[genome]
    return depths[span.first_node : span.first_node + span.nodes]


@ParallelKernel
def _measure_range(expression: _Expression, start: int, stop: int) -> None:
    walk = new_walk(expression.walk_length)
    for genome in range(start, stop):
        _find_depths(expression.genes, genome, expression.depths, walk)
        _count_expressed(expression.genes, genome, expression, walk)


@helper
def _find_depths(genes: Genes, genome: int, all_depths: Array, walk: Walk) -> None:
    """Walk back from the outputs, then from each node that an expressed recurrent connection reads."""
    connections, depths, roots = connections_of(genes, genome), _depths_of(genes, genome, all_depths), walk.counts
    for i in range(len(depths)):
        depths[i] = _UNEXPRESSED
    _index_deepening(genes, genome, walk)
    for i in range(genes.outputs):
        roots[i] = genes.inputs + i
    done, found = 0, genes.outputs
    while done < found:
        if depths[roots[done] - genes.inputs] == _UNEXPRESSED:
            found = _walk_back(genes, connections, depths, walk, roots[done], found)
        done += 1


@helper
def _index_deepening(genes: Genes, genome: int, walk: Walk) -> None:
    """List by target the enabled connections that are recurrent or read a node, and clear the marks.

    The others go to the first input, which is never walked. Testing them on the way would defeat branch prediction.
    """
    connections = connections_of(genes, genome)
    clear_walk(genes, genome, walk)
    for i in range(len(connections)):
        connection = connections[i]
        matters = connection.enabled & (connection.recurrent | (connection.source >= genes.inputs))
        list_incoming(walk, connection.target * matters, i)


@helper
def _count_expressed(genes: Genes, genome: int, expression: _Expression, walk: Walk) -> None:
    connections, depths = connections_of(genes, genome), _depths_of(genes, genome, expression.depths)
    enabled = neurons = memory = 0
    for i in range(len(connections)):
        enabled += connections[i].enabled & (depths[at(connections[i].target - genes.inputs)] != _UNEXPRESSED)
    for i in range(len(depths)):
        neurons += depths[i] != _UNEXPRESSED
    for place in range(genes.inputs + len(depths)):
        memory += walk.marks[place]
    sizes = expression.sizes[genome]
    sizes[CONNECTIONS], sizes[NEURONS], sizes[MEMORY] = enabled, neurons, memory


@helper
def _walk_back(genes: Genes, connections: Array, depths: Array, walk: Walk, root: int, roots: int) -> int:
    """Give depths to `root` and all that feeds it, and mark what recurrent connections read. Returns the root count."""
    inputs = genes.inputs
    walk.stack[0], height, depths[root - inputs] = root, 1, 1
    while height:
        place = at(walk.stack[at(height - 1)])
        if walk.incoming[place] == NONE:
            height -= 1
            continue
        connection = connections[at(walk.incoming[place])]
        source = at(connection.source)
        if connection.recurrent:
            if not walk.marks[source] and source >= inputs + genes.outputs:
                walk.counts[roots] = source
                roots += 1
            walk.marks[source] = 1
        else:
            if depths[at(source - inputs)] == _UNEXPRESSED:
                walk.stack[height], depths[source - inputs] = source, 1
                height += 1
                continue  # come back to this connection when its source has a depth
            depths[at(place - inputs)] = max(depths[at(place - inputs)], depths[at(source - inputs)] + 1)
        walk.incoming[place] = walk.following[at(walk.incoming[place])]
    return roots


@ParallelKernel
def _write_range(target: _Target, start: int, stop: int) -> None:
    walk = new_walk(target.expression.walk_length)
    for genome in range(start, stop):
        _write_network(target.expression.genes, genome, target, walk)


@helper
def _write_network(genes: Genes, genome: int, target: _Target, walk: Walk) -> None:
    network = network_of(target.layout, genome)
    points = walk.stack  # for each place, its point in the network's row of values
    _order_by_depth(_depths_of(genes, genome, target.expression.depths), network, points, walk.counts)
    _write_neurons(genes, genome, target, network, points)
    _write_connections(genes, genome, target, network, walk)
    for i in range(genes.outputs):
        network.output_points[i] = points[genes.inputs + i]


@helper
def _order_by_depth(depths: Array, network: Network, points: Array, next_of_depth: Array) -> None:
    """Give each neuron its point, by a counting sort on depth."""
    for place in range(network.inputs):
        points[place] = place
    for depth in range(len(depths) + 2):
        next_of_depth[depth] = 0
    for i in range(len(depths)):
        next_of_depth[depths[i] + 1] += depths[i] != _UNEXPRESSED
    for depth in range(len(depths)):
        next_of_depth[depth + 1] += next_of_depth[depth]
    for i in range(len(depths)):
        points[network.inputs + i] = NONE if depths[i] == _UNEXPRESSED else network.inputs + next_of_depth[depths[i]]
        next_of_depth[depths[i]] += 1
    for i in range(len(depths)):
        if depths[i] != _UNEXPRESSED:
            network.neurons[points[network.inputs + i] - network.inputs].level_end = next_of_depth[depths[i]]


@helper
def _first_parameter(layout: Layout, genome: int) -> int:
    return int(layout.offsets[genome, CONNECTIONS] + layout.offsets[genome, NEURONS])


@helper
def _write_neurons(genes: Genes, genome: int, target: _Target, network: Network, points: Array) -> None:
    nodes = nodes_of(genes, genome)
    for i in range(len(nodes)):
        if points[genes.inputs + i] == NONE:
            continue
        node, n = nodes[i], points[genes.inputs + i] - genes.inputs
        neuron = network.neurons[n]
        neuron.response, neuron.activation, neuron.aggregation = node.response, node.activation, node.aggregation
        network.biases[n] = node.bias
        if not target.used_activations[node.activation]:  # threads would fight over a line that they all wrote
            target.used_activations[node.activation] = True
        if len(target.origins):
            first_bias = _first_parameter(target.layout, genome) + len(network.weights)
            target.origins[first_bias + n] = genes.spans[genome].first_node + i


@helper
def _write_connections(genes: Genes, genome: int, target: _Target, network: Network, walk: Walk) -> None:
    connections, points, memory_of, next_of = connections_of(genes, genome), walk.stack, walk.marks, walk.counts
    first_connection, slots = target.layout.offsets[genome, CONNECTIONS], 0
    fed = target.layout.connection_neuron_i[first_connection:]
    _reserve_runs(connections, network, walk)
    for place in range(genes.inputs + len(nodes_of(genes, genome)) if len(network.memory_points) else 0):
        memory_of[place] = NONE
    for i in walk.following[: len(network.points)]:
        connection = connections[at(i)]
        n, point = at(points[at(connection.target)] - genes.inputs), points[at(connection.source)]
        if connection.recurrent:
            if memory_of[connection.source] == NONE:
                memory_of[connection.source], network.memory_points[slots] = memory_start(network) + slots, point
                slots += 1
            point = memory_of[connection.source]
        c = at(next_of[n])
        next_of[n] += 1
        network.points[c], network.weights[c], fed[c] = point, connection.weight, n
        if len(target.origins):
            target.origins[_first_parameter(target.layout, genome) + c] = genes.spans[genome].first_connection + i


@helper
def _reserve_runs(connections: Array, network: Network, walk: Walk) -> None:
    """List the expressed connections in `walk.following`, and leave in `walk.counts` where each neuron's run starts."""
    points, fan_in, found = walk.stack, walk.incoming, 0
    for point in range(memory_start(network)):
        fan_in[point] = 0
    for i in range(len(connections)):
        point = points[at(connections[i].target)]
        expressed = connections[i].enabled & (point != NONE)
        walk.following[at(found)] = i
        found += expressed
        fan_in[at(max(point, 0))] += expressed
    start = 0
    for n in range(len(network.neurons)):
        walk.counts[n] = start
        start += fan_in[at(network.inputs + n)]
        network.neurons[n].connections_end = start
