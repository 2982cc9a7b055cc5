"""A cohort: faces of people who are not enrolled, whose scores show the scale of a model's impostor scores."""

from typing import Self

import torch
from torch import Tensor

from torchface.checks import Labels, check_labels, number_people
from torchface.data import ORL
from torchface.functional.gallery import spread_over_people
from torchface.photos.registration import register_faces
from torchface.photos.template import Template
from torchface.serialization import Persistent

LEAST_PEOPLE = 10
"""Fewer people than this give too rough a scale."""

_MOST_FACES = 200


class Cohort(Persistent):
    """Faces in a template. A model file holds them.

    Attributes:
        faces: ``(N, 1, height, width)`` uint8.
        owners: ``(N,)`` each face's person, as a number.
    """

    faces: Tensor
    owners: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_fitted("faces", dtype=torch.uint8)
        self.register_fitted("owners", dtype=torch.long)

    @classmethod
    def of(cls, faces: Tensor, labels: Labels) -> Self:
        """Take at most 200 of ``(N, 1, height, width)`` faces in 0..1, spread evenly over their people."""
        owners = number_people(check_labels(labels, len(faces)))
        if (people := len(owners.unique())) < LEAST_PEOPLE:
            raise ValueError(f"a cohort needs faces of at least {LEAST_PEOPLE} people; got {people}")
        cohort, rows = cls(), spread_over_people(owners, _MOST_FACES)
        cohort.faces, cohort.owners = (faces[rows] * 255).round().byte(), owners[rows]
        return cohort

    @classmethod
    def orl(cls, template: Template) -> Self:
        """Two photos each of the 40 ORL people."""
        faces = register_faces(ORL().subset(range(0, 400, 5)), template)
        return cls.of(faces.images, faces.labels)
