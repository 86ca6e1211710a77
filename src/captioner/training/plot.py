"""Plots the loss and the validation score of a run."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from captioner.training.state import TrainingProgress


def plot_progress(progress: TrainingProgress, metric: str, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    loss, score = figure.subplots(1, 2)
    window = max(1, len(progress.losses) // 50)
    smoothed = np.convolve(progress.losses, np.ones(window) / window, mode="valid")
    loss.plot(progress.losses, color="C0", alpha=0.25, linewidth=0.6)
    loss.plot(np.arange(len(smoothed)) + (window - 1) / 2, smoothed, color="C0")
    loss.set(xlabel="step", ylabel="training loss")
    score.plot(range(1, len(progress.scores) + 1), progress.scores, color="C1", marker="o")
    score.set(xlabel="epoch", ylabel=f"validation {metric}")
    score.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.savefig(path, dpi=110)
