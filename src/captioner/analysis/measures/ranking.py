"""Table 3: whether the machines that agree best with attention also write the best captions."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy.stats import rankdata

from captioner.analysis.measures.mentions import pearson

CAPTION_METRICS = ("CIDEr", "METEOR", "ROUGE_L", "Bleu_4")
MIN_MACHINES = 3  # two are always in the same order or its reverse


@dataclass(frozen=True)
class Ranking:
    """The machines in order of AUC, and how well that order matches each caption metric's."""

    rows: dict[str, dict[str, float | None]]  # each machine's AUC and caption metrics, the best AUC first
    spearman: dict[str, float | None]  # between AUC and each caption metric


def rank(aucs: Mapping[str, float], metrics: Mapping[str, Mapping[str, float | None]]) -> Ranking:
    """Rank the machines by AUC. `metrics` lacks those whose captions couldn't be scored."""
    names = sorted(aucs, key=lambda name: -aucs[name])
    rows = {name: {metric: metrics.get(name, {}).get(metric) for metric in CAPTION_METRICS} for name in names}
    spearman: dict[str, float | None] = dict.fromkeys(CAPTION_METRICS)
    for metric in CAPTION_METRICS:
        scored = [(aucs[name], score) for name in names if (score := rows[name][metric]) is not None]
        if len(scored) >= MIN_MACHINES:
            spearman[metric] = pearson(rankdata(scored, axis=0).tolist())
    return Ranking({name: {"AUC": aucs[name], **row} for name, row in rows.items()}, spearman)
