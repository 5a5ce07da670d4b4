"""Lowers a graph to a plan: flat tables of steps over one buffer, for any executor to walk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from neurotab.engine.lowering.backward import Backward, nodes_with_deltas
from neurotab.engine.lowering.forward import Forward
from neurotab.engine.lowering.slots import Block, Slot, place
from neurotab.engine.steps import Op
from neurotab.engine.weights import WeightLayout
from neurotab.errors import NeurotabError
from neurotab.network.graph import Graph
from neurotab.network.losses import LINKS, Loss, Term
from neurotab.network.nodes import Array, Dense
from neurotab.network.updates import Rule

# A node's name, and what to read there. The node "" has one probe: each row's loss.
Probe: TypeAlias = tuple[str, Literal["net", "output", "delta", "loss"]]
ROW_LOSS: Probe = ("", "loss")
MOST_PLANS = 32  # that are kept


@dataclass(frozen=True)
class Plan:
    """`steps` run on each strip of rows, and `tasks` once on all the strips of a batch.

    The data's columns are the graph's inputs, then each term's targets, then the row's weight.
    """

    steps: Array
    tasks: Array
    slots: int
    kept_slots: int  # the first ones, which tasks read: the rest are free once a strip is done
    layout: WeightLayout
    columns: int  # of the first data matrix
    side_columns: int  # of the second
    sparse: bool
    widths: tuple[int, ...]  # of the probes, which lie side by side in the result
    work: int  # multiply-adds in one row's forward products
    copies: int  # 32-bit words in the bfloat16 copies of weights


_plans: dict[str, Plan] = {}


def make_plan(
    graph: Graph,
    probes: Sequence[Probe] = (),
    terms: Sequence[Term] = (),
    *,
    rule: Rule | None = None,
    dropout: bool = False,
    columns: int | None = None,
    sparse: bool = False,
    mixed: bool = False,
) -> Plan:
    """Plan the `probes` and, given a `rule`, the gradient of `terms` and an update by it.

    The first data matrix has `columns` columns, by default all the inputs. If it is `sparse`, it
    is the first input. If `mixed`, the larger layers multiply in bfloat16.
    """
    if columns is None:
        columns = sum(graph.widths[name] for name in graph.inputs)
    if sparse and graph.widths[graph.inputs[0]] != columns:
        raise NeurotabError("Sparse rows must be exactly the graph's first input.")
    for name in [term.node for term in terms] + [name for name, part in probes if part != "loss"]:
        if name not in graph.nodes:
            raise NeurotabError(f"The graph has no node {name!r}.")
    wanted = {name for name, part in probes if part == "delta"}
    if rule is not None:
        wanted |= {name for name, node in graph.nodes.items() if node.learned and node.pace}
    needed = nodes_with_deltas(graph, wanted)
    kept_nets = {name for name, part in probes if part == "net"}
    kept_nets |= {term.node for term in terms if term.loss in LINKS}

    probed = {name for name, _ in probes} | {term.node for term in terms}
    forward = Forward(graph, columns, sparse, probed, mixed)
    for name in graph.nodes:
        forward.lower(name, dropout, name in kept_nets, name in needed)
    found = {"net": forward.nets, "output": forward.outputs}
    tasks = []
    if terms:
        backward = Backward(forward, needed, rule)
        row_losses = _lower_terms(terms, forward, backward)
        for name in reversed(graph.nodes):
            if name in needed:
                backward.lower(name)
        found |= {"delta": backward.deltas, "loss": {"": row_losses}}
        if rule is not None:
            tasks = [{"op": Op.TOTAL, "source": row_losses}, *backward.tasks]

    widths: list[int] = []
    for name, part in probes:
        width = graph.widths.get(name, 1)
        # A node that no loss depends on has a delta of zero.
        source = found[part].get(name) or forward.result(Op.FILL, width)
        forward.step(Op.EMIT, source=source, width=width, offset=sum(widths))
        widths.append(width)
    work = sum(node.weight.size for node in graph.nodes.values() if isinstance(node, Dense))
    side_columns = forward.columns_read - columns
    tables = place(forward.steps, tasks)
    sizes = tuple(widths), work, forward.copied_words
    return Plan(*tables, forward.layout, columns, side_columns, sparse, *sizes)


def shared_plan(graph: Graph, *given: Any, **options: Any) -> Plan:
    """`make_plan`, once for networks that differ only in their weights, as a bag's members do."""
    shapes = [
        (name, type(node), [getattr(value, "shape", 0) or value for value in vars(node).values()])
        for name, node in graph.nodes.items()
    ]
    key = repr((shapes, given, options))
    if (plan := _plans.get(key)) is None:
        if len(_plans) >= MOST_PLANS:
            _plans.clear()
        plan = _plans[key] = make_plan(graph, *given, **options)
    return plan


def _lower_terms(terms: Sequence[Term], forward: Forward, backward: Backward) -> Slot:
    """Start the backward pass at each term's node. Returns the slot of the rows' losses."""
    widths = [forward.graph.widths[term.node] for term in terms]
    given = [1 if term.indexed else width for term, width in zip(terms, widths, strict=True)]
    targets = forward.gather(sum(given) + 1)
    row_weights = targets + sum(given)
    row_losses = forward.result(Op.FILL, 1)
    for term, width, count in zip(terms, widths, given, strict=True):
        if term.loss not in Loss.__members__:
            choices = ", ".join(Loss.__members__)
            raise NeurotabError(f"The loss {term.loss!r} is not one of {choices}.")
        target = forward.result(Op.ONE_HOT, width, source=targets) if term.indexed else targets
        targets += count
        delta = Slot(Block(width))
        fields = {"other": target, "target": delta, "inputs": row_weights, "offset": row_losses}
        settings = {"width": width, "code": Loss[term.loss], "value": term.parameter}
        if term.loss not in LINKS:
            forward.step(Op.LOSS, source=forward.outputs[term.node], **fields, **settings)
            backward.seed(term.node, delta)
            continue
        activation = forward.graph.nodes[term.node].activation
        if activation not in LINKS[term.loss]:
            raise NeurotabError(
                f"The {term.loss} loss needs {' or '.join(LINKS[term.loss])} units, "
                f"but node {term.node!r} has {activation} units."
            )
        if term.node in backward.deltas:
            raise NeurotabError(f"Node {term.node!r} has two likelihood losses.")
        op = Op.SOFTMAX_LOSS if activation == "softmax" else Op.LOSS
        forward.step(op, source=forward.nets[term.node], **fields, **settings)
        backward.deltas[term.node] = delta
    return row_losses
