"""The study of Zhang, Yan and Lades (1997): its Tables 4 and 5, and its claims."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from torchface.data.collection import UNION
from torchface.report.comparison import light
from torchface.report.page import Block
from torchface.report.study import Claim, Study, check_lead, claims_table
from torchface.report.tables import Table, percent, table_of

EIGENFACES, ELASTIC, NETS = "eigenfaces_1997", "elastic_1997", "autoassociation_1997"

_MILD_LIGHT, _SIDE_LIGHT = 25.5, 52


def zhang_blocks(studies: Sequence[Study]) -> list[Block]:
    """The tables and figures of studies that each have one eye error: one for each data set, and their union."""
    unions = [study for study in studies if study.first.metrics["data"] == UNION]
    singles = [study for study in studies if study.first.metrics["data"] != UNION]
    note = "The paper has 80 to 97% for eigenfaces, 80 to 100% for elastic matching and 20 to 72% for the nets."
    tables = [_accuracies("Table 4: % correct on each data set", singles, note)]
    note = (
        "Everyone is in one gallery, brought to one scale by the eyes, which also crops the sets that Table 4 takes "
        "whole. The paper has 66% for eigenfaces and 93% for elastic matching."
    )
    tables.append(_accuracies("Table 5: % correct on their union", unions, note))
    note = "Sign tests over probes, which count near-identical frames as independent. Undecided: p is 0.05 or more."
    tables.append(claims_table(list(_claims(singles, unions)), note))
    lights = [block for study in singles for block in light(study, study.levels[0])]
    return [*(table for table in tables if table.rows), *lights]


def _accuracies(title: str, studies: Sequence[Study], note: str) -> Table:
    rows = []
    for study in studies:
        metrics, probes = study.first.metrics, _probes(study)
        rows.append({"data": study.title, "people": str(metrics["people"]), "probes": str(probes.shape[1])})
        groups = study.first.outcome.groups
        rows += [{"data": f"… {group}", "probes": str(int(among[probes[0]].sum()))} for group, among in groups.items()]
        for row, group in zip(rows[-1 - len(groups) :], [None, *groups], strict=True):
            errors = study.errors(study.levels[0], group=group)
            row |= {name: percent(1 - float(errors[name].mean()), 1) for name in sorted(errors, key=_column)}
    return table_of(title, rows, note)


def _column(name: str) -> tuple[int, str]:
    """The paper's methods in its order, and then any others."""
    order = (EIGENFACES, ELASTIC, NETS, name)
    return order.index(name), name


def _probes(study: Study) -> Tensor:
    return next(iter(study.aligned(study.levels)[study.levels[0]].values())).probes


def _mistakes(study: Study) -> dict[str, Tensor]:
    """For each method, 1 for each probe of the first split that it misnamed."""
    evaluations = study.aligned(study.levels)[study.levels[0]]
    return {name: (evaluation.ranks[0] > 1).double() for name, evaluation in evaluations.items()}


def _claims(singles: Sequence[Study], unions: Sequence[Study]) -> Iterator[Claim]:
    def beats(text: str, wrong: dict[str, Tensor], name: str, rival: str) -> Iterator[Claim]:
        if name in wrong and rival in wrong and len(wrong[name]):
            yield check_lead(text, {key: wrong[key] for key in (name, rival)}, name)

    mistakes = {study.title: _mistakes(study) for study in [*singles, *unions]}
    for title, wrong in mistakes.items():
        yield from beats(f"Eigenfaces bound the nets: {title}", wrong, EIGENFACES, NETS)
    for title, wrong in mistakes.items():
        yield from beats(f"Elastic matching does at least as well as eigenfaces: {title}", wrong, ELASTIC, EIGENFACES)
    for study in singles:
        if (angles := study.first.outcome.light_angles) is not None:
            probed = angles[_probes(study)[0]]
            side = (probed >= _MILD_LIGHT) & (probed < _SIDE_LIGHT)
            text = f"Elastic matching stands side light better: {study.title}, {_MILD_LIGHT}-{_SIDE_LIGHT}°"
            wrong = {name: all_lights[side] for name, all_lights in mistakes[study.title].items()}
            yield from beats(text, wrong, ELASTIC, EIGENFACES)
    apart = [mistakes[study.title] for study in singles]
    for together in (mistakes[union.title] for union in unions):
        finished = all(wrong.keys() >= {EIGENFACES, ELASTIC} for wrong in [together, *apart])
        if finished and sum(len(wrong[ELASTIC]) for wrong in apart) == len(together[ELASTIC]):
            yield _combining(together, apart)


def _combining(together: dict[str, Tensor], apart: list[dict[str, Tensor]]) -> Claim:
    errors = {
        name: (float(torch.cat([wrong[name] for wrong in apart]).mean()), float(together[name].mean()))
        for name in (EIGENFACES, ELASTIC)
    }
    rises = {name: after - before for name, (before, after) in errors.items()}
    evidence = ", ".join(f"{name} {percent(before)} to {percent(after)}" for name, (before, after) in errors.items())
    verdict = "holds" if rises[EIGENFACES] > max(rises[ELASTIC], 0) else "fails"
    text = "Combining the sets costs eigenfaces more than elastic matching"
    return Claim(text, verdict, f"error apart and together: {evidence} (no test)")
