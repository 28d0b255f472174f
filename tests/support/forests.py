"""What the forest tests compare with: the definitions, worked out by brute force."""

from collections import Counter
from functools import cache
from itertools import pairwise, product

import numpy as np


def bernoullis(sample, x):
    """Theorem 5's probabilities for x among the sample and itself."""
    values = sorted({*sample, x})
    return np.array([(b - a) / (x - a if b <= x else b - x) for a, b in pairwise(values)])


def all_trees(points, by_length):
    """The probability of every tree on the points, as each point's (depth, displacement, CoDisp).

    An axis is chosen in proportion to its length, or else uniformly among those that vary.
    """
    points = np.asarray(points, float)

    @cache
    def trees(members):
        sides = np.ptp(points[list(members)], axis=0)
        if not sides.any():
            return {tuple((member, 0, 0, 0.0) for member in members): 1.0}
        weights = sides if by_length else sides > 0
        found = Counter()
        for axis in np.flatnonzero(sides):
            for low, high in pairwise(np.unique(points[list(members), axis])):
                chance = weights[axis] / weights.sum() * (high - low) / sides[axis]
                left = tuple(member for member in members if points[member, axis] <= low)
                right = tuple(member for member in members if member not in left)
                for (a, p), (b, q) in product(trees(left).items(), trees(right).items()):
                    found[tuple(sorted(lowered(a, len(b)) + lowered(b, len(a))))] += chance * p * q
        return found

    def lowered(side, others):
        return [(m, depth + 1, sibling or others, max(best, others / len(side))) for m, depth, sibling, best in side]

    return {tuple(leaf[1:] for leaf in tree): p for tree, p in trees(tuple(range(len(points)))).items()}


def expected(points, by_length):
    """Each point's mean depth, displacement and CoDisp, as rows."""
    return sum(p * np.array(tree) for tree, p in all_trees(points, by_length).items())


def misfit(depths, points, by_length):
    """How many standard deviations the chi-square of the trees' shapes lies above its mean."""
    chances = Counter()
    for tree, p in all_trees(points, by_length).items():
        chances[tuple(depth for depth, _, _ in tree)] += p
    seen, trees = Counter(map(tuple, depths.T.tolist())), depths.shape[1]
    assert set(seen) <= set(chances)
    chi_square = sum((seen[shape] - p * trees) ** 2 / (p * trees) for shape, p in chances.items())
    return (chi_square - len(chances) + 1) / np.sqrt(2 * len(chances) - 2)


def assert_theorem_5(depths, sample):
    """Rows are the sample's points and columns independent trees. Allows 4.5 standard errors."""
    trees = depths.shape[1]
    for row, x in zip(depths, sample, strict=True):
        p = bernoullis(sample, x)
        variance, cumulant = np.sum(p * (1 - p)), np.sum(p * (1 - p) * (1 - 6 * p * (1 - p)))
        assert abs(row.mean() - p.sum()) < 4.5 * np.sqrt(variance / trees)
        assert abs(row.var(ddof=1) - variance) < 4.5 * np.sqrt((cumulant + 2 * variance**2) / trees)


def assert_invariants(bank, forest=0):
    """Everything that bank.py says of its layout."""
    nodes, rows, inner = bank.nodes[forest], bank.rows[forest], bank.nodes.shape[1]
    points, holders = rows[2 * inner : -1], Counter()

    def check(link, members, used):
        assert len(members)
        if link >= inner:
            assert link - inner in members
            assert (points[members] == points[link - inner]).all()
            return
        used.append(link)
        node = nodes[link]
        assert (rows[2 * link] == points[members].min(axis=0)).all()
        assert (rows[2 * link + 1] == points[members].max(axis=0)).all()
        left = points[members, node["axis"]] <= node["cut"]
        assert node["left_mass"] == left.sum()
        check(int(node["left"]), members[left], used)
        check(int(node["right"]), members[~left], used)

    capacity = bank.ranks.shape[2]
    for tree, state in enumerate(bank.trees[forest]):
        size, used = int(state["size"]), []
        members, ranks = bank.members[forest, tree, :size].astype(int), bank.ranks[forest, tree, :size]
        assert len(set(members)) == size <= capacity
        assert all(ranks[(slot - 1) // 2] >= ranks[slot] for slot in range(1, size))
        holders.update(members.tolist())
        if size:
            check(int(state["root"]), members, used)
        free = chain(state["free"], nodes["left"], capacity - len(used))
        assert sorted(used + free) == list(range(tree * capacity, (tree + 1) * capacity))
    assert all(bank.holders[forest, point] == count for point, count in holders.items())
    free = chain(bank.heads[forest]["free"], bank.holders[forest], inner + 1 - len(holders))
    assert sorted([*holders, *free]) == list(range(inner + 1))


def chain(first, following, length):
    links = [int(first)]
    while len(links) < length:
        links.append(int(following[links[-1]]))
    return links
