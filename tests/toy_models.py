"""Attributes, a model and aggregations that use everything that a user can."""

import math

import neatgpu as ng

from support import restless

NAMES = ["gain", "delay", "sign", "leak", "mood"]
TABLE = (0.2, -0.4, 0.6, 0.1)


def transmit(weight, pre, connection, node):
    connection.trace = 0.5 * connection.trace + pre * TABLE[connection.delay]
    if connection.sign in ("minus", "off"):
        node.hidden += 0.1 * weight
        return 0.0 if connection.sign == "off" else -weight * pre
    return weight * pre + 0.1 * connection.trace


def neuron(z, node):
    node.level += node.leak * (z - node.level)
    node.hidden *= 0.5
    return node.level if node.mood != "calm" else 0.5 * node.level + node.hidden


def update(weight, pre, post, connection, node):
    return 0.9 * weight + 0.1 * connection.gain * math.tanh(pre * post + node.level + connection.trace)


def register():
    ng.register_attribute("gain", "connection", mean=0.5, low=-1, high=1, distance=2.0)
    ng.register_attribute("delay", "connection", integer=True, mean=1, power=1, low=0, high=3)
    ng.register_attribute("sign", "connection", options=["plus", "minus", "off"], rate=0.2, distance=3.0)
    ng.register_attribute("leak", "node", mean=0.5, std=0.2, power=0.1, low=0.1, high=1, distance=5.0)
    ng.register_attribute("mood", "node", options=["calm", "eager"])
    state = {"node_state": ["level", "hidden"], "connection_state": ["trace"]}
    ng.register_model("toy", attributes=NAMES, **state, transmit=transmit, neuron=neuron, update=update)
    ng.register_model("leaky", attributes=["leak", "mood"], node_state=["level", "hidden"], neuron=neuron)
    ng.register_aggregation(
        "rms", lambda total, term: total + term**2, finish=lambda total, n: math.sqrt(total / (n + 1))
    )
    ng.register_aggregation("least", lambda total, term: min(total, term), start=0.5)


def restless_with(model, **others):
    aggregations = ["sum", "rms", "least"] + ["median", "mean"] * (model in ("leaky", None))
    changes = {"genome.model": model, "mutation.aggregations": aggregations, "mutation.activations": ["tanh", "sin"]}
    return restless(recurrent=True, **others).updated(changes)


def grown_population(model, size=12):
    config = restless_with(model, population=size)
    population = ng.Evolution(config, inputs=3, outputs=2, seed=1).ask()
    for seed in range(25):
        population = population.mutate(config, seed=seed)
    return population + ng.Population([ng.Genome(3, 2, model=model)])
