"""Finds the engine's bones in any humanoid rig. Names differ by tool, so it goes by shape."""

import re
from dataclasses import dataclass

import numpy as np

from engine.body import skeleton as bones
from engine.errors import GlosscastError
from training.synthetic.gltf import Model

NO_NODE = -1
HIP_DROP = 1.6  # shoulder widths


@dataclass
class Rig:
    joints: np.ndarray  # (BONES, 3)
    tips: np.ndarray  # (2, 5, 3)
    weights: np.ndarray  # (vertices, BONES)
    faces_away: bool  # toward -z, as VRM models do


class _Tree:
    def __init__(self, model: Model) -> None:
        self.parents, self.places = model.node_parents, model.node_positions
        self.points = np.concatenate([part.points[:, :3] for part in model.parts])
        self.weights = np.zeros((len(self.points), len(self.places)), np.float32)
        start = 0
        for part in model.parts:
            rows = np.arange(start, start := start + len(part.points))[:, None]
            np.add.at(self.weights, (rows, part.nodes), part.weights)
        self.load = self.weights.sum(axis=0)
        self.children: list[list[int]] = [[] for _ in self.places]
        for child, parent in self.parents.items():
            self.children[parent].append(child)

    def path(self, node: int) -> list[int]:
        """From the root."""
        return [*self.path(self.parents[node]), node] if node in self.parents else [node]

    def below(self, node: int) -> list[int]:
        return [each for child in self.children[node] for each in (child, *self.below(child))]

    def digits(self, node: int) -> list[list[int]]:
        """The last three joints that move skin, in each limb that ends below the node."""
        ends = [end for end in self.below(node) if self.load[end]]
        ends = [end for end in ends if not self.load[self.below(end)].any()]
        chains = [self.path(end)[len(self.path(node)) :] for end in ends]
        # A node at the tip may hold a little skin too.
        chains = [
            c[:-1] if len(c) > 3 and self.load[c[-1]] < 0.1 * self.load[c[-2]] else c
            for c in chains
        ]
        digits = [chain[-3:] for chain in chains if len(chain) >= 3]
        return [own for own in digits if sum(own[0] in chain for chain in chains) == 1]


def find_rig(model: Model) -> Rig:
    tree = _Tree(model)
    hands = _hands(tree)
    paths = [tree.path(hand) for hand in hands]
    shared = sum(a == b for a, b in zip(*paths, strict=False))
    trunk, arms = paths[0][:shared], [path[shared:] for path in paths]
    if not trunk or min(map(len, arms)) < 3:
        raise GlosscastError("its arms need a shoulder and an elbow each, on one chest")
    in_arms = {node for arm in arms for node in (arm[0], *tree.below(arm[0]))}
    above = [node for node in tree.below(trunk[-1]) if node not in in_arms]
    if not tree.load[above].any():
        raise GlosscastError("it has no head bone")
    head = max(above, key=lambda node: tree.load[node])
    eyes = [n for n in above if re.search(r"eye(?!\W?(lid|brow|lash))", model.node_names[n], re.I)]
    eyes = [eye for eye in eyes if tree.load[eye]]

    digits = [_in_order(tree, hand) for hand in hands]
    forward = sum(tree.places[d[0][2], 2] - tree.places[d[4][0], 2] for d in digits)
    forward += sum(tree.places[eye, 2] - tree.places[head, 2] for eye in eyes)
    facing = 1 if forward > 0 else -1
    sides = np.argsort(facing * tree.places[hands, 0])
    shoulders = tree.places[[_arm(tree, arm)[bones.UPPER_ARM] for arm in arms]]
    nodes = [*_spine(tree, trunk, shoulders), tree.path(head)[shared], head]
    nodes += (
        sorted(eyes, key=lambda n: facing * tree.places[n, 0]) if len(eyes) == 2 else [NO_NODE] * 2
    )
    for side in sides:
        nodes += _arm(tree, arms[side]) + [node for digit in digits[side] for node in digit]
    joints = tree.places[nodes]
    tips = np.array([[_tip(tree, digit) for digit in digits[side]] for side in sides])

    def bone_of(node: int) -> int:
        """A node that the skeleton lacks passes its weight to its parent."""
        known = [step for step in tree.path(node) if step in nodes]
        # Twist bones share a node with the bone before them, and so can a rig's only neck.
        return (
            (bones.SKULL if known[-1] == head else nodes.index(known[-1])) if known else bones.HIPS
        )

    one_hot = np.eye(bones.BONES, dtype=np.float32)[[bone_of(n) for n in range(len(tree.places))]]
    weights = tree.weights @ one_hot
    _fill_in(joints, nodes, tree.points[weights[:, bones.SKULL] > 0.5], facing)
    _spread_twist(weights, tree.points, joints)
    return Rig(joints, tips, weights, facing < 0)


def _hands(tree: _Tree) -> list[int]:
    five = [node for node in range(len(tree.places)) if len(tree.digits(node)) == 5]
    lowest = [node for node in five if not set(tree.below(node)) & set(five)]
    if len(lowest) < 2:
        raise GlosscastError("it needs two hands, each with three bones in all five fingers")
    # Feet can have five toes.
    return sorted(lowest, key=lambda node: -tree.places[node, 1])[:2]


def _in_order(tree: _Tree, hand: int) -> list[list[int]]:
    """From the thumb, which starts nearest the wrist, to the little finger."""

    def apart(a: int, b: int) -> float:
        return float(np.linalg.norm(tree.places[a] - tree.places[b]))

    thumb, *fingers = sorted(tree.digits(hand), key=lambda digit: apart(digit[0], hand))
    index = min(fingers, key=lambda finger: apart(finger[0], thumb[2]))
    return [thumb, *sorted(fingers, key=lambda finger: apart(finger[0], index[0]))]


def _spine(tree: _Tree, trunk: list[int], shoulders: np.ndarray) -> list[int]:
    """The trunk may begin with nodes on the floor, which only place the figure."""
    height = shoulders[:, 1].mean() - HIP_DROP * np.linalg.norm(shoulders[0] - shoulders[1])
    chain = trunk[np.argmin(np.abs(tree.places[trunk, 1] - height)) :]
    return [chain[round(step)] for step in np.linspace(0, len(chain) - 1, 4)]


def _arm(tree: _Tree, path: list[int]) -> list[int]:
    clavicle, shoulder = path[:2] if len(path) > 3 else (NO_NODE, path[0])
    middle = (tree.places[shoulder] + tree.places[path[-1]]) / 2
    elbow = min(path, key=lambda node: float(np.linalg.norm(tree.places[node] - middle)))
    return [clavicle, shoulder, shoulder, elbow, elbow, elbow, path[-1]]


def _tip(tree: _Tree, digit: list[int]) -> np.ndarray:
    last = tree.places[digit[2]]
    if tree.children[digit[2]]:
        return tree.places[tree.children[digit[2]][0]]
    skin = tree.points[tree.weights[:, digit[2]] >= 0.5 * tree.weights[:, digit[2]].max()] - last
    direction = skin.mean(axis=0) / np.linalg.norm(skin.mean(axis=0))
    return last + direction * (skin @ direction).max()


def _fill_in(joints: np.ndarray, nodes: list[int], head: np.ndarray, facing: int) -> None:
    """Places the eyes and collarbones of a rig that has none, at an adult's proportions."""
    chest, width = bones.shoulder_line(joints)
    for side in range(2):
        clavicle, shoulder = (bones.arm_bone(side, b) for b in (bones.CLAVICLE, bones.UPPER_ARM))
        if nodes[clavicle] == NO_NODE:
            joints[clavicle] = chest + 0.2 * (joints[shoulder] - chest)
        if nodes[bones.EYES + side] == NO_NODE:
            height = 0.45 * head[:, 1].min() + 0.55 * head[:, 1].max()
            depth = (facing * head[:, 2]).max() - 0.11 * width
            across = (2 * side - 1) * facing * width / bones.FACE_SCALE[0] / 2
            joints[bones.EYES + side] = chest[0] + across, height, facing * depth


def _spread_twist(weights: np.ndarray, positions: np.ndarray, joints: np.ndarray) -> None:
    for side in range(2):
        for first, end in ((bones.UPPER_ARM, bones.FOREARM), (bones.FOREARM, bones.HAND)):
            first, end = bones.arm_bone(side, first), bones.arm_bone(side, end)
            axis = joints[end] - joints[first]
            along = np.clip((positions - joints[first]) @ axis / (axis @ axis) / 0.9, 0, 1)
            steps = np.arange(end - first)
            shares = np.maximum(0, 1 - np.abs(along[:, None] * steps[-1] - steps))
            weights[:, first:end] = weights[:, first, None] * shares
