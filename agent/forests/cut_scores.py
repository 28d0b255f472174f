"""Scores of the query in a random cut forest. bank.py states the layout.

Inserting a point would separate it from a node with probability gap / (gap + sides). So its expected score over all
the ways that it could be inserted is a sum along one path, and the tree is not touched.
"""

from .compiled import Native, choose, prefetch, step
from .cut_trees import corners, descend, measure, overhang, query_row


@step
def _separation(gap: float, sides: float) -> float:
    return gap / choose(gap > 0, gap + sides, 1.0)


@step
def codisp(bank: Native, forest: int) -> float:
    """The mean CoDisp. The trees descend a level at a time, so that each one's wait for memory hides the others'."""
    nodes, rows, walks = bank.nodes[forest], bank.rows[forest], bank.walks[forest]
    inner, width, query = len(nodes), rows.shape[1], query_row(bank)
    active, total = 0, 0.0
    for tree in range(len(walks)):
        state, walk = bank.trees[forest, tree], walks[active]
        walk["link"], walk["mass"], walk["best"], walk["chance"] = state["root"], state["size"], 0.0, 1.0
        active += state["size"] > 0
    while active:
        kept = 0
        for index in range(active):
            walk = walks[index]
            link, mass, best, chance = walk["link"] + 0, walk["mass"] + 0, walk["best"], walk["chance"]
            low, high = corners(inner, link)
            gap, sides = measure(rows, low, high, query)
            parted = chance * _separation(gap, sides)
            chance -= parted
            # What is left of `chance` at a leaf is the chance of joining an equal point.
            total += parted * max(best, float(mass)) + choose(link < inner, 0.0, chance) * best
            child, child_mass = descend(nodes[choose(link < inner, link, 0)], mass, rows[query])
            low, high = corners(inner, child)
            prefetch(nodes, child)
            prefetch(rows, low * width)
            prefetch(rows, high * width)
            walk = walks[kept]
            walk["link"], walk["mass"], walk["chance"] = child, child_mass, chance
            walk["best"] = max(best, (mass - child_mass) / (child_mass + 1))
            kept += link < inner
        active = kept
    return total / len(walks)


@step
def trace(bank: Native, forest: int, tree: int, added: int, shares: Native) -> tuple[float, float, float]:
    """CoDisp, displacement and depth in one tree: of one more point if `added` is 1, of a member if it is 0.

    CoDisp is also added to `shares`, on the axis of the cut that sets it.
    """
    state, nodes, rows = bank.trees[forest, tree], bank.nodes[forest], bank.rows[forest]
    inner, query = len(nodes), query_row(bank)
    link, mass = state["root"] + 0, state["size"] + 0
    chance, best, best_axis, sibling, level = 1.0, 0.0, 0, 0, 0
    collusive = displacement = depth = 0.0
    while mass:
        low, high = corners(inner, link)
        gap, sides = measure(rows, low, high, query)
        parted = chance * _separation(gap, sides)
        chance -= parted
        collusive += parted * max(best, float(mass))
        displacement += parted * mass
        depth += parted * (level + 1)
        if best > mass:
            shares[best_axis] += parted * best
        elif gap > 0:
            for axis in range(bank.heads[forest]["dimensions"]):
                shares[axis] += parted * mass * (overhang(rows, low, high, query, axis) / gap)
        if link >= inner:
            break
        node = nodes[link]
        link, child_mass = descend(node, mass, rows[query])
        sibling, mass, level = mass - child_mass, child_mass, level + 1
        if sibling / (mass + added) > best:
            best, best_axis = sibling / (mass + added), node["axis"] + 0
    shares[best_axis] += chance * best
    return collusive + chance * best, displacement + chance * sibling, depth + chance * level


@step
def holds(bank: Native, forest: int, tree: int) -> bool:
    """Whether a tree has a point equal to the query."""
    state, nodes, rows = bank.trees[forest, tree], bank.nodes[forest], bank.rows[forest]
    if state["size"] == 0:
        return False
    link, query = state["root"] + 0, query_row(bank)
    while link < len(nodes):
        link, _ = descend(nodes[link], 0, rows[query])
    low, high = corners(len(nodes), link)
    return measure(rows, low, high, query)[0] == 0
