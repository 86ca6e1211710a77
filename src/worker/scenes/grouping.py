"""A scene ends at a cut that no likeness between shots reaches across."""

import numpy as np

from worker.scenes.likeness import Traits, likeness

REACH = 4  # shots
COST_OF_A_SHOT_BETWEEN = 1.0


def scene_starts(traits: Traits) -> list[int]:
    """The first shot of each scene."""
    bonds = np.full(len(traits), -np.inf)
    for step in range(1, min(REACH + 1, len(traits))):
        earlier = np.arange(len(traits) - step)
        links = likeness(traits, earlier, earlier + step) - COST_OF_A_SHOT_BETWEEN * (step - 1)
        for crossed in range(1, step + 1):
            bonds[earlier + crossed] = np.maximum(bonds[earlier + crossed], links)
    return np.flatnonzero(bonds < 0).tolist()
