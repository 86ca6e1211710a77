"""Effects that change a picture without being a transition. Pictures are B T 3 H W in 0–1."""

from collections.abc import Callable

import torch
from torch import Tensor

from ingest.shots.features import HEIGHT, WIDTH
from ingest.shots.training.random_tensors import (
    bernoulli,
    coordinates,
    log_uniform,
    random_bump,
    random_sign,
    smooth_noise,
    uniform,
    upsample,
)

Effect = Callable[[Tensor], Tensor]


def add_scene_effects(pictures: Tensor, filmed: Tensor) -> Tensor:
    """Add changes of light, explosions, flashes and defocus. `filmed` (B T) is 0 on titles and mattes."""
    disturbed = _apply_randomly(pictures.clone(), {_relight: 0.5, _explode: 0.3, _flash: 0.45, _defocus: 0.3})
    return pictures.lerp_(disturbed.clamp_(0, 1), filmed[..., None, None, None])


def add_post_effects(pictures: Tensor) -> Tensor:
    """Add what follows the edit: grading, film and tape wear, graphics, black bars and coding noise."""
    worn = _apply_randomly(pictures, {_tone: 0.6, _flicker: 0.2, _noise: 0.6, _dirt: 0.1})
    return (
        _apply_randomly(worn, {_panels: 0.3, _subtitles: 0.25, _bars: 0.35}).clamp_(0, 1).mul_(255).round_().div_(255)
    )


def text_mask(count: int, lowest: float, highest: float, anywhere: bool = False) -> Tensor:
    """Return count × H × W in 0–1: lines of text seen from afar, in a block of the given half-height."""
    x, y = coordinates(HEIGHT, WIDTH)
    y = y[:, :1] - uniform(-0.85, 0.85, count, 1, 1) * (1 if anywhere else 0.3)
    block = y.abs() < log_uniform(lowest, highest, count, 1, 1)
    line = y / uniform(0.12, 0.4, count, 1, 1) + 20.3
    reach = uniform(0.2, 0.9, count, 40, 1).gather(1, line.long())
    strokes = torch.rand(count, HEIGHT, WIDTH) * 0.6 + upsample(torch.rand(count, 8, 24), HEIGHT, WIDTH) * 0.6
    return (strokes * (block & (line % 1 < 0.65) & (x.abs() < reach))).clamp(0, 1)


def _apply_randomly(pictures: Tensor, shares: dict[Effect, float]) -> Tensor:
    """Apply each effect to its share of the edits."""
    for effect, share in shares.items():
        if (chosen := bernoulli(share, len(pictures))).any():
            pictures[chosen] = effect(pictures[chosen])
    return pictures


def _relight(pictures: Tensor) -> Tensor:
    """Add exposure that drifts, lamps that switch, and light that plays over the scene."""
    count, frames = pictures.shape[:2]
    each = (count, 1, 1, 1, 1)
    ramp = (torch.arange(frames) - uniform(0, frames, count, 1)) / log_uniform(0.5, 40, count, 1)
    switch = (ramp.clamp(0, 1) - 0.5)[..., None, None, None] * random_sign(*each) * bernoulli(0.7, *each)
    switch = switch * (uniform(0.2, 1.1, *each) + torch.randn(count, 1, 3, 1, 1) * 0.15)
    play = smooth_noise(count, frames, 3, 60, 12).view(count, frames, 1, 3, 4) * _random_strength(
        count, 0.45, 0.03, 0.4
    )
    drift = smooth_noise(count, frames, 15, 100)[..., None, None] * _random_strength(count, 0.5, 0.03, 0.25)
    return pictures * upsample((switch * uniform(0.3, 1.5, count, 1, 1, 3, 4) + play + drift).exp(), HEIGHT, WIDTH)


def _flash(pictures: Tensor) -> Tensor:
    """Add flash guns, lightning and strobes. A rolling shutter catches some in part of the frame."""
    count, frames = pictures.shape[:2]
    each, time = (count, 1, 1, 1, 1), torch.arange(frames)
    strobe = (time % torch.randint(2, 9, (count, 1)) == 0) & bernoulli(0.4, count, 1)
    volley = (
        (strobe | bernoulli(0.2, count, frames))
        & (random_bump(count, frames, 10, 100) > 0.4)
        & bernoulli(0.45, count, 1)
    )
    fired = (volley | bernoulli(0.015, count, frames)) * log_uniform(0.2, 2.5, count, frames)
    age = time[None, :] - time[:, None]
    cooling = (age - (torch.randint(7, (count, 1, 1)) - 4).clamp(min=0)).clamp(0, 12)
    afterglow = uniform(-0.6, 0.75, count, 1, 1).clamp(min=0.01) ** cooling * ((age >= 0) & (age < 12))
    power = (fired[:, None] @ afterglow)[:, 0, :, None, None, None]
    x, y = coordinates(HEIGHT, WIDTH)
    centre = uniform(-0.8, 0.8, 2, *each) + torch.randn(2, count, frames, 1, 1, 1) * 0.15
    reach = (-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / log_uniform(0.15, 40, *each)).exp()
    band = y * random_sign(count, frames, 1, 1, 1) < uniform(-0.6, 2, count, frames, 1, 1, 1) + 9 * bernoulli(
        0.8, *each
    )
    light = power * reach * band * uniform(0.7, 1, count, 1, 3, 1, 1)
    return pictures + light * (pictures * uniform(0, 3, *each) + uniform(0.05, 0.7, *each))


def _explode(pictures: Tensor) -> Tensor:
    """Add a cloud of fire, smoke or spray that swells over the scene and thins away."""
    count, frames = pictures.shape[:2]
    each = (count, 1, 1, 1, 1)
    age = (torch.arange(frames) - uniform(0, frames, count, 1)).clamp(min=0)[..., None, None, None]
    radius = (1 - (-age / log_uniform(1, 14, *each)).exp()) * uniform(0.6, 2.4, *each)
    churn = upsample(smooth_noise(count, frames, 4, 25, 7 * 10).view(count, frames, 1, 7, 10), HEIGHT, WIDTH)
    x, y = coordinates(HEIGHT, WIDTH)
    distance = torch.hypot(x - uniform(-0.8, 0.8, *each), y - uniform(-0.8, 0.8, *each))
    density = ((radius * (1 + 0.2 * churn) - distance) * 2.5).clamp(0, 1)
    density = density * (-((age / log_uniform(5, 45, *each)) ** 2).clamp(max=20)).exp()
    colour = torch.where(bernoulli(0.5, *each), torch.tensor([1.3, 0.85, 0.45])[:, None, None], uniform(0.15, 1, *each))
    return pictures.lerp(colour * (1 + 0.22 * churn), density * uniform(0.5, 1, *each))


def _defocus(pictures: Tensor) -> Tensor:
    count, frames = pictures.shape[:2]
    rows, columns = ((-((torch.arange(n) - torch.arange(n)[:, None]) ** 2) / 3).clamp(min=-30) for n in (HEIGHT, WIDTH))
    amount = random_bump(count, frames, 6, 90) + torch.rand(count, 1) * bernoulli(0.4, count, 1)
    return pictures.lerp(rows.softmax(1) @ (pictures @ columns.softmax(0)), amount.clamp(max=1)[..., None, None, None])


def _tone(pictures: Tensor) -> Tensor:
    count = len(pictures)
    each = (count, 1, 1, 1, 1)
    pictures = pictures.mean(2, keepdim=True).lerp(pictures, uniform(0.3, 1.4, *each) * bernoulli(0.75, *each))
    pictures = pictures.lerp_(pictures * pictures, uniform(-0.7, 0.7, *each))
    gain = torch.where(bernoulli(0.3, *each), log_uniform(0.25, 1, *each), 1)
    tint = (torch.randn(count, 1, 3, 1, 1) * _random_strength(count, 0.6, 0.03, 0.25)).exp()
    return pictures.mul_(gain * tint).add_(_random_strength(count, 0.4, 0.01, 0.12))


def _flicker(pictures: Tensor) -> Tensor:
    count, frames = pictures.shape[:2]
    flicker = torch.randn(count, frames, 1, 1, 1) + torch.randn(count, frames, 1, 2, 3) * 0.4
    return pictures * upsample((flicker * _random_strength(count, 1, 0.01, 0.18)).exp(), HEIGHT, WIDTH)


def _noise(pictures: Tensor) -> Tensor:
    """Add grain, and the pattern of errors that a codec renews at each of its keyframes."""
    count, frames = pictures.shape[:2]
    grain = torch.randn(count, frames, 1, HEIGHT, WIDTH) * _random_strength(count, 0.8, 0.0005, 0.012)
    group = (torch.arange(frames) + torch.randint(50, (count, 1))) // torch.randint(10, 60, (count, 1))
    coding = torch.randn(count, 4, 3, HEIGHT, WIDTH) * _random_strength(count, 0.8, 0.001, 0.012)
    return pictures.add_(grain).add_(coding[torch.arange(count)[:, None], group % 4])


def _dirt(pictures: Tensor) -> Tensor:
    count, frames = pictures.shape[:2]
    blotches = upsample(torch.rand(count, frames, 1, 8, 6), HEIGHT, WIDTH) > 0.75
    return torch.where(blotches & bernoulli(0.05, count, frames, 1, 1, 1), torch.rand(count, frames, 1, 1, 1), pictures)


def _panels(pictures: Tensor) -> Tensor:
    """Add a logo that stays, and a lower third or an inset that pops or fades in and out."""
    count, frames = pictures.shape[:2]
    each = (count, 1, 1, 1, 1)
    x, y = coordinates(HEIGHT, WIDTH)
    logo = ((x - random_sign(*each) * 0.75).abs() < uniform(0.04, 0.2, *each)) & (
        (y + 0.8).abs() < uniform(0, 0.12, *each)
    )
    lower_third = ((y - uniform(0.55, 0.85, *each)).abs() < uniform(0.08, 0.22, *each)) & (x < uniform(0, 1.3, *each))
    inset = ((x - random_sign(*each) * 0.55).abs() < uniform(0.2, 0.4, *each)) & (
        (y + 0.2).abs() < uniform(0.2, 0.5, *each)
    )
    panel = torch.where(bernoulli(0.7, *each), lower_third, inset) * uniform(0.6, 1.3, *each).clamp(max=1)
    artwork = torch.rand(count, 1, 3, 1, 1) * 0.7 + torch.rand(count, 1, 1, HEIGHT, WIDTH) * 0.3
    return pictures.lerp_(artwork, (panel * _overlay_opacity(count, frames)).maximum(logo * bernoulli(0.6, *each)))


def _subtitles(pictures: Tensor) -> Tensor:
    count, frames = pictures.shape[:2]
    text = text_mask(count, 0.05, 0.3, anywhere=True)[:, None, None]
    return pictures.lerp_(uniform(0.7, 1, count, 1, 3, 1, 1), text * _overlay_opacity(count, frames))


def _overlay_opacity(count: int, frames: int) -> Tensor:
    period = log_uniform(60, 400, count, 1)
    phase = (torch.arange(frames) + torch.rand(count, 1) * period) % period
    opacity = ((period / 4 - (phase - period / 2).abs()) / log_uniform(0.2, 15, count, 1)).clamp(0, 1)
    return opacity[..., None, None, None]


def _bars(pictures: Tensor) -> Tensor:
    count = len(pictures)
    x, y = coordinates(HEIGHT, WIDTH)
    pillarbox = bernoulli(0.35, count, 1, 1)
    wide = torch.where(pillarbox, uniform(0.3, 0.95, count, 1, 1), 2)
    tall = torch.where(~pillarbox | bernoulli(0.15, count, 1, 1), uniform(0.55, 0.95, count, 1, 1), 2)
    inside = ((wide - x.abs()) * WIDTH / 2).clamp(0, 1) * ((tall - y.abs()) * HEIGHT / 2).clamp(0, 1)
    return pictures.mul_(inside[:, None, None])


def _random_strength(count: int, share: float, low: float, high: float) -> Tensor:
    """Return B 1 1 1 1: between `low` and `high` for `share` of the edits, and 0 for the rest."""
    return log_uniform(low, high, count, 1, 1, 1, 1) * bernoulli(share, count, 1, 1, 1, 1)
