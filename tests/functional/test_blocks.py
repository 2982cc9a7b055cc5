from itertools import product

import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from torchface.functional.blocks import BLOCK, block_origins, cut_blocks, match_blocks, place_blocks


def maps(*shape, seed=0):
    return F.normalize(torch.randn(*shape, 6, generator=torch.Generator().manual_seed(seed)), dim=-1)


def blocks_of(galleries):
    return cut_blocks(galleries).flatten(2, 3).transpose(1, 2)


def plain_similarity(probe, face, reach):
    down, across = reach
    padded, best = F.pad(probe, (0, 0, across, across, down, down)), []
    for y, x in product(block_origins(face.shape[0]), block_origins(face.shape[1])):
        block = face[y : y + BLOCK, x : x + BLOCK]
        places = product(range(y, y + 2 * down + 1), range(x, x + 2 * across + 1))
        best.append(max((padded[v : v + BLOCK, u : u + BLOCK] * block).sum(-1).mean() for v, u in places))
    return sum(best) / len(best)


@given(st.integers(4, 11), st.integers(4, 11), st.tuples(st.integers(0, 2), st.integers(0, 2)))
def test_matching_equals_a_plain_search(height, width, reach):
    probes, galleries = maps(2, 2, height, width), maps(2, 3, height, width, seed=1)
    expected = [
        [[plain_similarity(probe, face, reach) for face in gallery] for probe in some]
        for some, gallery in zip(probes, galleries, strict=True)
    ]
    torch.testing.assert_close(match_blocks(probes, blocks_of(galleries), reach), torch.tensor(expected))


def test_each_row_of_blocks_equals_its_own_strip():
    probes, galleries = maps(2, 2, 12, 9), maps(2, 3, 12, 9, seed=1)
    strips = zip(probes.split(BLOCK, 2), galleries.split(BLOCK, 2), strict=True)
    expected = torch.stack([match_blocks(probe, blocks_of(gallery), (0, 1)) for probe, gallery in strips], 3)
    found = match_blocks(probes, blocks_of(galleries), (0, 1), by_block=True)
    torch.testing.assert_close(found.unflatten(3, (3, 2)).mean(4), expected)


def test_a_shift_within_reach_is_found(device):
    face = maps(1, 1, 11, 15).to(device)
    moved, blocks = face.roll((-1, 2), (2, 3)), blocks_of(face)
    assert match_blocks(moved, blocks, (1, 2)) > 0.999
    assert match_blocks(moved, blocks, (2, 1)) < 0.5
    centres, edges = place_blocks(moved[0], blocks[:, :, 0], (1, 2))
    assert centres[0].tolist() == [[x + 2, y - 1] for y in (2.5, 6.5) for x in (2.5, 6.5, 10.5)]
    assert edges.tolist() == [[0, 1], [0, 3], [1, 2], [1, 4], [2, 5], [3, 4], [4, 5]]
