"""A max-heap of nodes whose keys can change, for kernels."""

from typing import NamedTuple, Self

import numpy as np

from m3._core.checks import Array
from m3._core.compile import inlined


class Heap(NamedTuple):
    """`nodes` and `keys` by position, from 1; `places` by node, 0 if absent. ``nodes[0]`` is the length."""

    nodes: Array
    keys: Array
    places: Array

    @classmethod
    def empty(cls, n_nodes: int) -> Self:
        return cls(np.zeros(n_nodes + 1, np.int32), np.empty(n_nodes + 1), np.zeros(n_nodes, np.int32))


@inlined
def _sift(heap: Heap, place: int, node: int, key: float) -> None:
    while True:
        other = 2 * place + (2 * place < heap.nodes[0] and heap.keys[2 * place + 1] > heap.keys[2 * place])
        if place > 1 and heap.keys[place // 2] < key:
            other = place // 2
        elif other > heap.nodes[0] or heap.keys[other] <= key:
            break
        heap.nodes[place], heap.keys[place] = heap.nodes[other], heap.keys[other]
        heap.places[heap.nodes[place]] = place
        heap.keys[other], place = key, other
    heap.nodes[place], heap.keys[place], heap.places[node] = node, key, place


@inlined
def set_key(heap: Heap, node: int, key: float) -> None:
    if not heap.places[node]:
        heap.nodes[0] += 1
        heap.places[node] = heap.nodes[0]
    _sift(heap, heap.places[node], node, key)


@inlined
def pop(heap: Heap) -> int:
    top, last = heap.nodes[1], heap.nodes[0]
    heap.nodes[0] -= 1
    _sift(heap, 1, heap.nodes[last], heap.keys[last])
    heap.places[top] = 0
    return top


@inlined
def clear(heap: Heap) -> None:
    for place in range(1, heap.nodes[0] + 1):
        heap.places[heap.nodes[place]] = 0
    heap.nodes[0] = 0
