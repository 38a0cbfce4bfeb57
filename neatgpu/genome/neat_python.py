"""neat-python's networks, exported or live, as the genome section of our own file format."""

import importlib
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from neatgpu.config.neat_python import our_activation
from neatgpu.errors import UsageError, describe
from neatgpu.genome.aggregations import added_aggregations
from neatgpu.kernels.activations import BUILT_IN, registered_activations


def section_from_export(export: Mapping[str, Any]) -> dict[str, Any]:
    """A genome's stored form, from the JSON that `neat.export.export_network_json` writes."""
    if str(export["format_version"]).partition(".")[0] != "1":
        raise UsageError(f"it has neat-python's format version {export['format_version']}, and we read version 1")
    if export["network_type"] not in ("feedforward", "recurrent"):
        raise UsageError(f"neat-python's {describe(export['network_type'])} networks are not supported")
    inputs, outputs = export["topology"]["input_keys"], export["topology"]["output_keys"]
    connections = [connection for connection in export["connections"] if connection["enabled"]]
    nodes = {node["id"]: node for node in export["nodes"] if node["id"] not in inputs}
    hidden = sorted({*nodes, *(connection["from"] for connection in connections)} - {*inputs, *outputs})
    ids = {key: -1 - i for i, key in enumerate(inputs)} | {key: i for i, key in enumerate(outputs)}
    keeps_ids = all(key >= len(outputs) for key in hidden)
    ids |= {key: key if keeps_ids else len(outputs) + i for i, key in enumerate(hidden)}
    # Their recurrent networks update all nodes at once, so only the inputs are ever current.
    delayed = export["network_type"] == "recurrent"
    return {
        "inputs": len(inputs),
        "outputs": len(outputs),
        "nodes": [{"id": ids[key], **_node_fields(nodes.get(key))} for key in (*outputs, *hidden)],
        "connections": [
            {
                "source": ids[connection["from"]],
                "target": ids[connection["to"]],
                "weight": connection["weight"],
                "recurrent": delayed and ids[connection["from"]] >= 0,
            }
            for connection in connections
        ],
    }


def _node_fields(node: Mapping[str, Any] | None) -> dict[str, Any]:
    if node is None:  # neat-python never computes it, so it stays 0
        return {"activation": "identity"}
    if node["aggregation"]["custom"] and node["aggregation"]["name"] not in added_aggregations():
        raise UsageError(f"the custom aggregation {describe(node['aggregation']['name'])} is not supported")
    name = node["activation"]["name"]
    activation, scale = (name, 1.0) if node["activation"]["custom"] else our_activation(name)
    return {
        "bias": scale * node["bias"],
        "response": scale * node["response"],
        "activation": activation,
        "aggregation": node["aggregation"]["name"],
    }


def section_from_live(genome: Any, config: Any) -> dict[str, Any]:
    """A genome's stored form, from a live genome of neat-python.

    The installed neat-python builds the network, so each version's own rules for idle nodes hold.
    """
    if not hasattr(genome, "configure_new") or not hasattr(config, "genome_config"):
        raise UsageError(f"expected a neat-python genome and its neat.Config, got {describe((genome, config))}")
    if not hasattr(config.genome_config, "activation_defs"):
        config = _with_function_tables(config.genome_config)
    networks, feed_forward = importlib.import_module("neat.nn"), config.genome_config.feed_forward
    network = (networks.FeedForwardNetwork if feed_forward else networks.RecurrentNetwork).create(genome, config)

    def named(name: str, function: Any) -> dict[str, Any]:
        return {"name": name, "custom": not function.__module__.startswith("neat.")}

    nodes, connections = [], []
    for key, activation, aggregation, bias, response, incoming in network.node_evals:
        gene = genome.nodes[key]
        functions = {
            "activation": named(gene.activation, activation),
            "aggregation": named(gene.aggregation, aggregation),
        }
        nodes.append({"id": key, "bias": bias, "response": response, **functions})
        connections += [{"from": source, "to": key, "weight": weight, "enabled": True} for source, weight in incoming]
    topology = {"input_keys": network.input_nodes, "output_keys": network.output_nodes}
    kind = "feedforward" if feed_forward else "recurrent"
    export = {
        "format_version": 1,
        "network_type": kind,
        "topology": topology,
        "nodes": nodes,
        "connections": connections,
    }
    return section_from_export(export)


def _with_function_tables(sizes: Any) -> Any:
    """What neat-python needs to build a network, from the config of our stand-in for it."""
    tables = {
        "activation_defs": importlib.import_module("neat.activations").ActivationFunctionSet(),
        "aggregation_function_defs": importlib.import_module("neat.aggregations").AggregationFunctionSet(),
    }
    tables["activation_defs"].functions |= {
        name: f for name, f in registered_activations().items() if name not in BUILT_IN
    }
    tables["aggregation_function_defs"].functions |= added_aggregations()
    shape = {name: getattr(sizes, name) for name in ("input_keys", "output_keys", "feed_forward")}
    return SimpleNamespace(genome_config=SimpleNamespace(**shape, **tables))
