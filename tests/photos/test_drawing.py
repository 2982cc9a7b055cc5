from itertools import combinations

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

from torchface.photos import Match, Reason
from torchface.photos.drawing import annotate, draw_rejected, lay_out


def crowd(side, name):
    """Twenty faces in boxes that touch each other and the frame."""
    corners = [(side * column, side * row) for row in range(4) for column in range(5)]
    return [Match((x, y, x + side, y + side), name, 0.5, index % 3 > 0) for index, (x, y) in enumerate(corners)]


@pytest.mark.parametrize("side", [24, 90, 800])
@pytest.mark.parametrize("name", ["ann", "Maximiliane von Hohenberg", "long " * 50])
def test_labels_are_legible_apart_and_inside_the_frame(side, name):
    scale, text_size, labels = lay_out((5 * side, 4 * side), crowd(side, name))
    assert text_size >= 12
    assert labels[0][0] == "unknown 1"
    assert labels[1][0] == name or len(name) > 100
    places = [place for _, place in labels]
    assert all(min(a, b) >= 0 and c <= 5 * side * scale + 1 and d <= 4 * side * scale + 1 for a, b, c, d in places)
    for first, second in combinations(places, 2):
        assert any(min(first[axis + 2], second[axis + 2]) <= max(first[axis], second[axis]) for axis in (0, 1))


@pytest.mark.parametrize("size", [(4000, 1), (1, 4000), (1, 1), (70_000, 2)])
def test_a_photo_of_any_shape_can_be_annotated(size, tmp_path):
    Image.new("L", size).save(tmp_path / "strip.png")
    copy = annotate(tmp_path / "strip.png", [Match((0, 0, *size), "ann", 0.5, False)])
    assert 1 <= min(copy.size) <= max(copy.size) <= 4000


def test_a_sheet_shows_each_rejected_face_with_the_nearest_person(monkeypatch):
    written = []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda _, corner, text, *style: written.append(text))
    faces = torch.tensor([51, 102]).div(255).view(2, 1, 1, 1).expand(2, 1, 80, 64)
    matches = [Match((0, 0, 9, 9), "ann", 0.9, True), Match((9, 0, 18, 9), "bob", 0.25, False, Reason.BLURRED)]
    assert set(np.array(draw_rejected(matches, faces)).flat) == {102, 255}
    assert written == ["unknown 2", "nearest: bob", "score: 0.25", "too blurred"]
    assert draw_rejected(matches[:1], faces[:1]) is None
