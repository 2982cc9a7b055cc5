"""Measure how often strangers and true photos are accepted at far=0.01, as reported in docs/acceptance.md.

    python scripts/measure_acceptance.py DATA LFW
    python scripts/measure_acceptance.py DATA LFW --traits

DATA holds yale/, bioid/, and LFW's lists of people in lfw/. LFW holds LFW's original images, a folder per person.
"""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import torchface
from torchface.benchmark.acceptance import Method, grid, shared_camera, shared_trait
from torchface.benchmark.galleries import Person, load_people
from torchface.benchmark.traits import DESIGN_TRAITS, UNSEEN_TRAITS
from torchface.process import tune_allocator

METHODS: dict[str, tuple[Method, int]] = {
    "robust": (torchface.RobustFaces, 20),
    "eigenfaces": (torchface.Eigenfaces, 60),
    "fisherfaces": (torchface.Fisherfaces, 60),
    "laplacianfaces": (torchface.Laplacianfaces, 60),
    "lbph": (torchface.LBPH, 20),
    "mace": (torchface.MACE, 20),
    "autoassociation": (torchface.AutoassociationNet, 20),
    "embedding": (partial(torchface.Embedding, "resnet18", "untrained"), 6),
    "hmm": (torchface.Pseudo2DHMM, 6),
    "elastic": (torchface.ElasticMatching, 6),
    "ebgm": (torchface.EBGM, 6),
}
"""Each method with its default settings, and its draws per cell. The slow ones get fewer."""

TRAIT_DRAWS = 4

Sets = Mapping[str, Sequence[Person]]


def print_row(cells: Iterable[object]) -> None:
    """Print a row of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*titles: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(titles)
    print_row(["---"] * len(titles))


def print_grid(methods: Sequence[str], sets: Sets, draws: int | None) -> None:
    """Print a row for each cell as it is finished, and then a row for each method."""
    print_header("method", "data", "gallery", "draws", "strangers", "named", "accepted", "printed - real", "shut")
    summaries = []
    for name in methods:
        method, cells = METHODS[name][0], []
        for data, people in sets.items():
            for shape, cell in grid(method, people, draws or METHODS[name][1]):
                gap = "unknown" if cell.optimism is None else f"{100 * cell.optimism:+.1f}"
                shares = f"{cell.strangers:.2%}", f"{cell.named:.1%}", f"{cell.accepted:.1%}"
                print_row([name, data, shape, cell.draws, *shares, gap, cell.shut])
                cells.append(cell)
        strangers, gaps = [cell.strangers for cell in cells], [cell.optimism or 0 for cell in cells]
        accepted, shut = fmean(cell.accepted for cell in cells), sum(cell.shut for cell in cells)
        shares = f"{fmean(strangers):.2%}", f"{max(strangers):.2%}", f"{accepted:.1%}"
        summaries.append([name, *shares, f"{100 * max(gaps):+.1f}", shut])
    print_header(
        "method", "strangers, mean", "strangers, worst cell", "accepted, mean", "printed - real, worst", "shut"
    )
    for summary in summaries:
        print_row(summary)


def print_traits(sets: Sets, draws: int) -> None:
    """Print the share of strangers with a trait whom `robust` accepts, if one enrolled person has it."""
    method = METHODS["robust"][0]
    print_header("trait", *(f"{data}, {photos} of 6" for photos in (3, 6) for data in sets))
    for name, trait in (DESIGN_TRAITS | UNSEEN_TRAITS).items():
        shares = [shared_trait(method, people, trait, photos, draws) for photos in (3, 6) for people in sets.values()]
        print_row([name + " (unseen)" * (name in UNSEEN_TRAITS), *(f"{share:.1%}" for share in shares)])
    print_header("gallery", "one person, and the strangers", "accepted")
    for data, people in sets.items():
        for other in (other for other in sets if other != data):
            print_row([data, other, f"{shared_camera(method, people, sets[other], draws):.1%}"])


def main() -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("lfw", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--draws", type=int, help="per cell; by default 6 to 60, by the method's speed")
    parser.add_argument("--held-out", action="store_true", help="use the people on whom no setting was chosen")
    parser.add_argument("--traits", action="store_true", help="measure shared traits instead of the grid")
    arguments = parser.parse_args()
    tune_allocator()
    sets = load_people(arguments.data, arguments.lfw, arguments.held_out)
    if arguments.traits:
        print_traits(sets, arguments.draws or TRAIT_DRAWS)
    else:
        print_grid(arguments.methods, sets, arguments.draws)


if __name__ == "__main__":
    main()
