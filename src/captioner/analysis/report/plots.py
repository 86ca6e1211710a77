"""The paper's Figs. 2 to 4."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from captioner.analysis.measures.mentions import MentionOrderStatistics, object_counts
from captioner.analysis.report.tables import MAX_ORDERS, set_label
from captioner.analysis.study import Study

MAX_CATEGORIES = 20
MIN_INSTANCES = 5  # where enough categories have so many, those seen less often are left out of Fig. 3
MEASURES = {"attention": "Attention (Eq. 1)", "size": "Normalised size"}
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # Okabe and Ito's


def plots(study: Study) -> dict[str, str]:
    """Return each figure as the data URL of an SVG image."""
    return {
        "nouns": _render_svg(study, _plot_nouns, height=4.2),
        "categories": _render_svg(study, _plot_categories, height=4.8),
        "order": _render_svg(study, _plot_mention_order, height=5.6),
    }


def _render_svg(study: Study, draw: Callable[[Figure, Study], None], height: float) -> str:
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rc("text", parse_math=False)  # names are users' text
        mpl.rc("svg", fonttype="none", hashsalt="fixed")
        mpl.rc("font", size=9)
        mpl.rc("axes.spines", top=False, right=False)
        warnings.filterwarnings("ignore", "Glyph")  # the browser sets the text, in its own fonts
        figure = Figure(figsize=(11, height), layout="constrained")
        draw(figure, study)
        keys = [Line2D([], [], color=_colour(number), marker="o") for number in range(len(study.sets))]
        names = [_truncate(set_label(results), 40) for results in study.sets]
        figure.legend(keys, names, loc="outside lower center", ncols=4, frameon=False)
        figure.savefig(drawing := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"


def _plot_nouns(figure: Figure, study: Study) -> None:
    """Draw Fig. 2: synonyms, mentions by noun position, and objects named against objects present."""
    synonyms, order, counts = figure.subplots(1, 3)
    category_usages = sorted(study.sets[0].categories, key=lambda usage: -len(usage.nouns))[:MAX_CATEGORIES]
    _bars(
        synonyms, [usage.name for usage in category_usages], [len(usage.nouns) for usage in category_usages], _colour(0)
    )
    synonyms.set(xlabel="Different nouns for the category")
    for number, (results, descriptions) in enumerate(zip(study.sets, study.descriptions, strict=True)):
        shares = results.referral_by_noun_order
        order.plot(range(1, len(shares) + 1), shares, "o-", color=_colour(number), markersize=4)
        present, named = np.transpose(object_counts(descriptions))
        means = [named[present == count].mean() for count in np.unique(present)]
        counts.plot(np.unique(present), means, ".-", color=_colour(number), linewidth=1)
    cases, images = np.unique(object_counts(study.descriptions[0]), axis=0, return_counts=True)
    counts.scatter(*cases.T, s=10 + 200 * images / images.max(), color=_colour(0), alpha=0.25, linewidth=0)
    order.set(xlabel="Place among the sentence's nouns", ylabel="Share of sentences that refer to an object there")
    order.set_ylim(bottom=0)
    counts.set(xlabel="Categories in the image", ylabel="Of those, named in a sentence")
    for axes in (synonyms, order, counts):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _plot_categories(figure: Figure, study: Study) -> None:
    """Draw Fig. 3: the most attended categories."""
    seen = [category for category in study.categories if category.instances]
    common = [category for category in seen if category.instances >= MIN_INSTANCES]
    top = (common if len(common) >= MAX_CATEGORIES else seen)[:MAX_CATEGORIES]
    names = [f"{_truncate(category.name)} ({category.instances})" for category in top]
    *panels, described = figure.subplots(1, 4, sharey=True)
    for axes, (field, title) in zip(panels, (MEASURES | {"p_in_image": "Share of images"}).items(), strict=True):
        _bars(axes, names, [getattr(category, field) for category in top], "#7b8794")
        axes.set(xlabel=title)
    for number, results in enumerate(study.sets):
        shares = {usage.name: usage.p_in_description for usage in results.categories}
        thickness = 0.8 / len(study.sets)
        places = np.arange(len(top)) - 0.4 + thickness * (number + 0.5)
        described.barh(places, [shares.get(category.name, 0) for category in top], thickness, color=_colour(number))
    described.set(xlabel="Share of sentences")


def _plot_mention_order(figure: Figure, study: Study) -> None:
    """Draw Fig. 4: attention and size by order of mention."""
    names = [None, *study.sets[0].by_category_and_order]
    grid = figure.subplots(2, len(names), sharex=True, sharey="row", squeeze=False)
    for column, name in enumerate(names):
        grid[0, column].set_title("All categories" if name is None else _truncate(name))
        grid[1, column].set_xlabel("Order of mention")
        for number, results in enumerate(study.sets):
            places = results.by_order if name is None else results.by_category_and_order[name]
            shift = 0.3 * ((number + 0.5) / len(study.sets) - 0.5)  # so that the intervals don't hide each other
            for axes, measure in zip(grid[:, column], MEASURES, strict=True):
                _curve(axes, places, measure, shift, _colour(number))
    for axes, title in zip(grid[:, 0], MEASURES.values(), strict=True):
        axes.set(ylabel=title, ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _curve(axes: Axes, places: Sequence[MentionOrderStatistics], measure: str, shift: float, colour: str) -> None:
    """Draw means with their intervals. A mean of too few images for an interval is hollow, with dotted lines."""
    points = [(place.order + shift, getattr(place, measure)) for place in places if place.order <= MAX_ORDERS]
    for (x, one), (next_x, following) in pairwise(points):
        style = ":" if None in (one.low, following.low) else "-"
        axes.plot([x, next_x], [one.value, following.value], style, color=colour, linewidth=1)
    for x, one in points:
        if one.low is not None:
            axes.plot([x, x], [one.low, one.high], color=colour)
        axes.plot(x, one.value, "o", color=colour, markersize=5, markerfacecolor="white" if one.low is None else colour)


def _bars(axes: Axes, names: Sequence[str], values: Sequence[float], colour: str) -> None:
    axes.barh(range(len(names)), values, color=colour)
    axes.set_yticks(range(len(names)), [_truncate(name, 36) for name in names])
    axes.set_ylim(max(len(names), 6) - 0.4, -0.6)


def _colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def _truncate(name: str, max_length: int = 24) -> str:
    printable = "".join(character if character.isprintable() else " " for character in name)
    return printable if len(printable) <= max_length else f"{printable[: max_length - 1]}…"
