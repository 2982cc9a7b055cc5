"""The report's plots. Each takes plain results by method name, and gives the figure's files by suffix."""

import io
import itertools
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from torch import Tensor

from torchface.evaluation import FAR_GRID, Notch
from torchface.report.tables import level

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

P = ParamSpec("P")

_KNOWN = {  # label, colour (Okabe and Ito's, safe for colour-blind readers), marker, line
    "eigenfaces": ("Eigenfaces", "#0072b2", "o", "-"),
    "eigenfaces_1997": ("Eigenfaces (1997)", "#0072b2", "h", "-"),
    "eigenfaces_drop3": ("Eigenfaces without 3", "#0072b2", "o", "--"),
    "fisherfaces": ("Fisherfaces", "#d55e00", "s", "-"),
    "fisherfaces_textbook": ("Fisherfaces, textbook", "#d55e00", "s", "--"),
    "laplacianfaces": ("Laplacianfaces", "#cc79a7", "D", ":"),
    "mace": ("MACE", "#8a8f99", "X", "-"),
    "autoassociation_1997": ("Nets (1997)", "#cc79a7", "d", "-"),
    "hmm": ("Pseudo-2D HMM", "#e69f00", "v", "-"),
    "ebgm": ("EBGM", "#009e73", "^", "-"),
    "ebgm_2006": ("EBGM (2006)", "#009e73", "^", "--"),
    "elastic": ("Elastic matching", "#009e73", "P", "-"),
    "elastic_1997": ("Elastic matching (1997)", "#009e73", ">", "-"),
    "robust": ("RobustFaces", "#111111", "*", "-"),
}
_SPARE_COLOURS = ("#56b4e9", "#7b3294", "#a6761d", "#e7298a", "#66a61e", "#1b4f72", "#b2182b")
_THEME: dict[Any, Any] = {
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e4e7ec",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "text.parse_math": False,  # a dollar sign in a user's text
    "pdf.fonttype": 42,
}


def _plot(draw: Callable[Concatenate["Figure", P], None]) -> Callable[P, dict[str, bytes]]:
    """Give a drawing function a themed figure, and turn it into a PNG and a PDF."""

    @wraps(draw)
    def render(*args: P.args, **kwargs: P.kwargs) -> dict[str, bytes]:
        from matplotlib import style
        from matplotlib.figure import Figure

        with style.context(["default", _THEME]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure(figsize=(9.6, 4), dpi=180, layout="constrained")
            draw(figure, *args, **kwargs)
            files = {"png": io.BytesIO(), "pdf": io.BytesIO()}
            for suffix, file in files.items():
                figure.savefig(file, format=suffix)
                figure.set_layout_engine("none")  # the first layout serves both
        return {suffix: file.getvalue() for suffix, file in files.items()}

    return render


def _styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Line properties by name, in the order of a legend. A method looks the same in every figure."""
    names = list(names)
    spare = itertools.cycle(itertools.product("osD^", _SPARE_COLOURS))
    looks = {name: look for name, look in _KNOWN.items() if name in names}
    for name, (marker, colour) in zip((name for name in names if name not in _KNOWN), spare, strict=False):
        looks[name] = (textwrap.fill(name, 34, max_lines=3), colour, marker, "-")
    return {
        name: {"label": label, "color": colour, "marker": marker, "linestyle": line}
        | ({"markerfacecolor": "white"} if line != "-" else {})
        | ({"markersize": 8, "linewidth": 2} if marker == "*" else {})
        for name, (label, colour, marker, line) in looks.items()
    }


def _legend(figure: "Figure", axes: "Axes") -> None:
    lines = list(axes.get_lines())
    figure.legend(lines, [str(line.get_label()) for line in lines], loc="outside right center", handlelength=2.6)


def _percents(fractions: Iterable[float]) -> list[float]:
    return [100 * fraction for fraction in fractions]


@_plot
def error_curves(figure: "Figure", curves: Mapping[str, Mapping[float, Notch]], title: str) -> None:
    """Median error against eye error with its notches, and beside it the lowest part enlarged."""
    ends = sorted(max(notch.high for notch in curve.values()) for curve in curves.values())
    zoom = 1.1 * ends[min(2, len(ends) - 1)]
    panels = figure.subplots(1, 2 if 0 < zoom < 0.6 * ends[-1] else 1, squeeze=False)[0]
    for axes in panels:
        for name, style in _styles(curves).items():
            levels = _percents(curves[name])
            median, low, high = map(_percents, zip(*curves[name].values(), strict=True))
            axes.fill_between(levels, low, high, color=style["color"], alpha=0.15, linewidth=0)
            axes.plot(levels, median, **style)
        axes.set(xlabel="RMS eye error (% of the eye distance)")
    panels[0].set_ylim(bottom=-2 * ends[-1] or None)  # a curve at zero stays clear of the axis
    panels[0].set(title=title, ylabel="Median error (%)")
    for axes in panels[1:]:
        axes.set(title="The lowest curves, enlarged", ylim=(-2 * zoom, 100 * zoom))
    _legend(figure, panels[0])


@_plot
def boxes(figure: "Figure", errors: Mapping[str, Tensor], title: str) -> None:
    """Notched boxes of per-run errors, from top to bottom in the order given."""
    figure.set_size_inches(8, 1.1 + 0.4 * len(errors))
    axes, styles, names = figure.subplots(), _styles(errors), list(errors)[::-1]
    drawn = axes.boxplot(
        [100 * errors[name].numpy() for name in names],
        tick_labels=[styles[name]["label"] for name in names],
        orientation="horizontal",
        notch=True,
        widths=0.6,
        patch_artist=True,
        medianprops={"color": "#111111", "linewidth": 1.6},
        flierprops={"markersize": 2.5, "markeredgecolor": "#565f70"},
    )
    for box, name in zip(drawn["boxes"], names, strict=True):
        box.set(facecolor=(styles[name]["color"], 0.3), edgecolor=styles[name]["color"])
    axes.set(title=title, xlabel="Error of a run (%)")
    axes.grid(axis="y", visible=False)


@_plot
def cmc_and_roc(figure: "Figure", curves: Mapping[str, tuple[Sequence[float], Sequence[float]]], title: str) -> None:
    """Each method's cumulative match characteristic, and its true-accept rates at `FAR_GRID`."""
    ranks, rates = figure.subplots(1, 2)
    for name, style in _styles(curves).items():
        cmc, tars = curves[name]
        ranks.plot(range(1, len(cmc) + 1), _percents(cmc), markevery=1 + len(cmc) // 8, **style)
        rates.plot(_percents(FAR_GRID), _percents(tars), markevery=5, **style)
    ranks.set(title=f"CMC: {title}", xlabel="Rank", ylabel="Probes within the rank (%)")
    ranks.locator_params(axis="x", integer=True, steps=[1, 2, 5, 10])
    rates.set(title="ROC", xlabel="False accepts (% of impostor comparisons)", ylabel="True accepts (%)", xscale="log")
    rates.xaxis.set_major_formatter("{x:g}")
    _legend(figure, ranks)


@_plot
def light_curves(figure: "Figure", angles: Sequence[float], errors: Mapping[str, Sequence[float]], title: str) -> None:
    """Error against the angle of the light."""
    figure.set_size_inches(7.6, 3.8)
    axes = figure.subplots()
    for name, style in _styles(errors).items():
        axes.plot(angles, _percents(errors[name]), **style)
    axes.set(title=title, xlabel="Angle of the light from the camera's axis (degrees)", ylabel="Error (%)")
    axes.set(xlim=(0, None), ylim=(-2, 100))
    _legend(figure, axes)


@_plot
def registered_faces(figure: "Figure", rows: Mapping[float, tuple[Tensor, Tensor]]) -> None:
    """For each eye error, ``(K, H, W)`` uint8 faces, with crosses at the ``(2, 2)`` places of their eyes."""
    count, height, width = next(iter(rows.values()))[0].shape
    figure.set_size_inches(0.92 * count + 0.4, min(3, 0.92 * height / width) * len(rows) + 0.1)
    figure.set_layout_engine("constrained", w_pad=0.02, h_pad=0.02, wspace=0, hspace=0)
    grid = figure.subplots(len(rows), count, squeeze=False)
    for panels, (eye_error, (faces, eyes)) in zip(grid, rows.items(), strict=True):
        panels[0].set_ylabel(level(eye_error))
        for axes, face in zip(panels, faces, strict=True):
            axes.imshow(face.numpy(), cmap="gray", vmin=0, vmax=255, interpolation="bicubic")
            axes.plot(*eyes.T.tolist(), "+", color="#ffb000", markersize=5, markeredgewidth=0.9)
            axes.set(xticks=[], yticks=[], frame_on=False)
