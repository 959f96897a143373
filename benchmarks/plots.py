"""Line charts for the docs."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from benchmarks.common import FIGURES

STYLES = [("#0072B2", "o"), ("#D55E00", "s"), ("#009E73", "^"), ("#CC79A7", "D")]


def save_lines(name, panels, n_rows=1):
    """`panels` holds (title, x label, y label, x values, {line's name: y values})."""
    figure = Figure(figsize=(max(4 * len(panels) // n_rows, 6), 3.2 * n_rows), layout="constrained")
    for axes, (title, x_label, y_label, x, lines) in zip(
        figure.subplots(n_rows, len(panels) // n_rows, squeeze=False).flat, panels, strict=True
    ):
        for (label, y), (colour, marker) in zip(lines.items(), STYLES, strict=False):
            axes.plot(x, y, label=label, color=colour, marker=marker, markersize=4)
        axes.set(title=title, xlabel=x_label, ylabel=y_label)
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False)
    FIGURES.mkdir(exist_ok=True)
    figure.savefig(FIGURES / f"{name}.png", dpi=100)
