"""The study's tables, with a column for each set of captions. The terminal and the page show the same ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from captioner.analysis.measures.intervals import Estimate
from captioner.analysis.measures.ranking import CAPTION_METRICS
from captioner.analysis.measures.sentence_maps import METRICS
from captioner.analysis.study import CaptionSetResults, Study
from captioner.evaluation.scores import Difference

MAX_ORDERS = 5
PROBABILITIES = {
    "p_fixated_given_described": "p(f|d,e): fixated, if described",
    "p_described_given_fixated": "p(d|f,e): described, if fixated",
    "p_described_given_present": "p(d|e): described, if present",
    "p_described_given_absent": "p(d|¬e): described, if absent",
    "p_absent_given_described": "p(¬e|d): absent, if described",
}
ADVANTAGES = {
    "advantage": "First object's attention less the second's",
    "at_equal_size": "… at equal size",
    "similar_sizes": "… where sizes are within a factor of 2",
    "beyond_size_and_place": "… beyond what size and place would draw",
    "without_people": "… where neither is a person",
    "without_people_at_equal_size": "… where neither is a person, at equal size",
}
SHARES = {
    "grammatical": "Grammatical",
    "has_verb": "Of those, with a verb",
    "active": "Of those, active",
    "passive": "… or passive",
}

Value = Estimate | Difference | float | None


@dataclass(frozen=True)
class Cell:
    """A formatted value, its interval and its number of cases."""

    text: str
    interval: str = ""
    count: int | None = None


@dataclass(frozen=True)
class Table:
    """A titled table of formatted cells."""

    title: str
    columns: Mapping[str, str]  # each heading, and what is said below it
    rows: Mapping[str, Sequence[Cell]]


def set_label(results: CaptionSetResults) -> str:
    """Return a caption set's name and kind, as in `test (human)`."""
    return f"{results.name} ({_kind(results)})"


def _kind(results: CaptionSetResults) -> str:
    return f"{results.kind}, stand-in" if results.stand_in else results.kind


def tables(study: Study) -> dict[str, Table]:
    """Format all of the study's tables, by name."""
    sets, columns = study.sets, {results.name: _kind(results) for results in study.sets}

    def row(value: Callable[[CaptionSetResults], Value], sign: str = "") -> list[Cell]:
        return [_cell(value(results), sign) for results in sets]

    first = {"The more attended of the two is first": row(attrgetter("named_first.more_attended_first"))}
    first |= {text: row(attrgetter(f"named_first.{name}"), "+") for name, text in ADVANTAGES.items()}
    chances = {text: [_cell(one.probabilities[name]) for one in sets] for name, text in PROBABILITIES.items()}
    forms = {"Sentences used": row(attrgetter("sentences"))}
    forms |= {
        text: [_cell(getattr(one.sentence_statistics, name, None)) for one in sets] for name, text in SHARES.items()
    }
    forms |= {
        "Nouns for each category": row(attrgetter("synonyms_per_category")),
        "Correlation of objects named and present": row(attrgetter("object_count_correlation")),
    }
    metrics = dict.fromkeys(("AUC", *CAPTION_METRICS), "")
    return {
        "first": Table("Are salient objects named first?", columns, first),
        "order": Table("Attention and size by order of mention (Eq. 1, Fig. 4)", columns, _order_rows(sets)),
        "probabilities": Table("Attention on described objects (Table 1)", columns, chances),
        "maps": Table("Maps made from sentences, against fixations (Table 2)", columns, _map_rows(sets)),
        "ranking": Table("Machines by AUC, beside caption metrics (Table 3)", metrics, _ranks(study)),
        "sentences": Table("Sentences (section 4)", columns, forms),
    }


def print_tables(study: Study) -> None:
    """Print the tables on standard output."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(f"Images: {len(study.corpus.images)}. Brackets hold 95% intervals.")
    for role, stand_in in study.corpus.stand_ins.items():
        console.print(f"Stand-in for {role}: {stand_in}.")
    for table in filter(attrgetter("rows"), tables(study).values()):
        console.print(f"\n{table.title}", style="bold")
        headings = (f"{heading}\n{remark}".strip() for heading, remark in table.columns.items())
        shown = RichTable("", *headings, box=box.SIMPLE_HEAD, show_edge=False)
        for column in shown.columns:
            column.overflow = "fold"
        for heading, cells in table.rows.items():
            shown.add_row(
                heading, *(f"{cell.text} ({cell.interval})" if cell.interval else cell.text for cell in cells)
            )
        console.print(shown)


def _order_rows(sets: Sequence[CaptionSetResults]) -> dict[str, list[Cell]]:
    orders = range(min(MAX_ORDERS, max(len(one.by_order) for one in sets)))
    return {
        f"{measure.capitalize()}, mention {order + 1}": [
            _cell(getattr(one.by_order[order], measure) if order < len(one.by_order) else None) for one in sets
        ]
        for measure in ("attention", "size")
        for order in orders
    }


def _map_rows(sets: Sequence[CaptionSetResults]) -> dict[str, list[Cell]]:
    rows = {metric: [_cell(one.maps[metric]) for one in sets] for metric in METRICS}
    if any(gaps := [one.maps_less_first_set or {} for one in sets]):
        rows |= {f"{metric} less {sets[0].name}'s": [_cell(gap.get(metric), "+") for gap in gaps] for metric in METRICS}
    return rows


def _ranks(study: Study) -> dict[str, list[Cell]]:
    labels = {results.name: set_label(results) for results in study.sets}
    rows = {labels[name]: list(map(_cell, scores.values())) for name, scores in study.ranking.rows.items()}
    if any(value is not None for value in study.ranking.spearman.values()):
        rows["Rank correlation with AUC"] = [Cell(""), *map(_cell, study.ranking.spearman.values())]
    return rows


def _cell(value: Value, sign: str = "") -> Cell:
    def text(number: float | None) -> str:
        return "–" if number is None else format(number, f"{sign}z.3f").replace("-", "−")

    match value:
        case Estimate(centre, low, high, count):
            return Cell(text(centre), "" if low is None else f"{text(low)} to {text(high)}", count)
        case Difference(gap, lower, upper):
            return Cell(text(gap), f"{text(lower)} to {text(upper)}")
        case int():
            return Cell(f"{value:,}")
        case _:
            return Cell(text(value))
