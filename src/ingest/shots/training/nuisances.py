"""What changes a picture without being a transition. Pictures are B T 3 H W in 0–1."""

import torch
from torch import Tensor
from torch.nn import functional

from ingest.shots.network import HEIGHT, WIDTH
from ingest.shots.training.chance import burst, chance, coordinates, enlarge, log_uniform, sign, uniform, wander


def disturb(pictures: Tensor, calm: Tensor) -> Tensor:
    """What happens in front of the camera. `calm` (B T) is 1 on titles and mattes, which no camera filmed."""
    disturbed = _defocus(_flash(_explode(_relight(pictures))))
    return disturbed.clamp(0, 1).lerp(pictures, calm[..., None, None, None])


def broadcast(pictures: Tensor) -> Tensor:
    """What happens after the edit: grading, the wear of film and tape, graphics, black bars and coding."""
    pictures = _bars(_graphics(_wear(_tone(pictures))))
    flipped = torch.where(chance(0.5, len(pictures), 1, 1, 1, 1), pictures.flip(-1), pictures)
    return (flipped.clamp(0, 1) * 255).round() / 255


def lettering(count: int, lowest: float, highest: float, anywhere: bool = False) -> Tensor:
    """count × H × W in 0–1: lines of text as they look from afar, in a block of the given half-height."""
    x, y = coordinates(HEIGHT, WIDTH)
    y = y - uniform(-0.85, 0.85, count, 1, 1) * (1 if anywhere else 0.3)
    block = y.abs() < log_uniform(lowest, highest, count, 1, 1)
    line = (y / uniform(0.12, 0.4, count, 1, 1) + 0.3 + 20).clamp(min=0)
    reach = uniform(0.2, 0.9, count, 40).gather(1, line.long().flatten(1) % 40).view_as(line)
    strokes = torch.rand(count, HEIGHT, WIDTH) * 0.6 + enlarge(torch.rand(count, 8, 24), HEIGHT, WIDTH) * 0.6
    return (strokes * block * (line % 1 < 0.65) * (x.abs() < reach)).clamp(0, 1)


def _relight(pictures: Tensor) -> Tensor:
    """Exposure that drifts, lamps that switch, and light that plays over the scene."""
    count, frames = pictures.shape[:2]
    ramp = (torch.arange(frames) - uniform(0, frames, count, 1)) / log_uniform(0.5, 40, count, 1)
    switch = (ramp.clamp(0, 1) - 0.5)[..., None, None, None] * sign(count, 1, 1, 1, 1) * chance(0.35, count, 1, 1, 1, 1)
    switch = switch * (uniform(0.2, 1.1, count, 1, 1, 1, 1) + torch.randn(count, 1, 3, 1, 1) * 0.15)
    play = wander(count, frames, 3, 60, 12).view(count, frames, 1, 3, 4) * _strength(count, 0.25, 0.03, 0.4)
    drift = wander(count, frames, 15, 100)[..., None, None] * _strength(count, 0.3, 0.03, 0.25)
    return pictures * enlarge((switch * uniform(0.3, 1.5, count, 1, 1, 3, 4) + play + drift).exp(), HEIGHT, WIDTH)


def _flash(pictures: Tensor) -> Tensor:
    """Flash guns, lightning, muzzle flashes and strobes; a rolling shutter catches some in part of the frame."""
    count, frames = pictures.shape[:2]
    time = torch.arange(frames)
    strobe = (time % torch.randint(2, 9, (count, 1)) == 0) & chance(0.3, count, 1)
    volley = (strobe | chance(0.2, count, frames)) & (burst(count, frames, 10, 100) > 0.4) & chance(0.3, count, 1)
    fired = (volley | (chance(0.012, count, frames) & chance(0.45, count, 1))) * log_uniform(0.2, 2, count, frames)
    age = time[None, :] - time[:, None]
    afterglow = uniform(-0.5, 0.75, count, 1, 1).clamp(min=1e-3) ** (age - torch.randint(3, (count, 1, 1)) // 2).clamp(
        min=0
    )
    power = (fired[:, None] @ (afterglow * (age >= 0)))[:, 0, :, None, None, None]
    x, y = coordinates(HEIGHT, WIDTH)
    centre = uniform(-0.8, 0.8, 2, count, 1, 1, 1, 1) + torch.randn(2, count, frames, 1, 1, 1) * 0.15
    reach = (-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / log_uniform(0.15, 20, count, 1, 1, 1, 1)).exp()
    band = (y * sign(count, frames, 1, 1, 1) < uniform(-0.6, 2, count, frames, 1, 1, 1)) | chance(
        0.8, count, 1, 1, 1, 1
    )
    light = power * reach * band * uniform(0.6, 1, count, 1, 3, 1, 1)
    return pictures + light * (pictures * uniform(0, 3, count, 1, 1, 1, 1) + uniform(0.05, 0.6, count, 1, 1, 1, 1))


def _explode(pictures: Tensor) -> Tensor:
    """A churning cloud of fire, smoke or spray swells over the scene and thins away."""
    count, frames = pictures.shape[:2]
    age = (torch.arange(frames) - uniform(0, frames, count, 1)).clamp(min=0)[..., None, None, None]
    radius = (1 - (-age / log_uniform(1, 14, count, 1, 1, 1, 1)).exp()) * uniform(0.6, 2.4, count, 1, 1, 1, 1)
    churn = enlarge(wander(count, frames, 4, 25, 7 * 10).view(count, frames, 1, 7, 10), HEIGHT, WIDTH)
    x, y = coordinates(HEIGHT, WIDTH)
    distance = torch.hypot(x - uniform(-0.8, 0.8, count, 1, 1, 1, 1), y - uniform(-0.8, 0.8, count, 1, 1, 1, 1))
    density = ((radius * (1 + 0.2 * churn) - distance) * 2.5).clamp(0, 1) * chance(0.3, count, 1, 1, 1, 1)
    density = density * (-((age / log_uniform(5, 45, count, 1, 1, 1, 1)) ** 2)).exp()
    fire = torch.tensor([1.3, 0.85, 0.45])[:, None, None]
    colour = torch.where(chance(0.5, count, 1, 1, 1, 1), fire, uniform(0.15, 1, count, 1, 1, 1, 1))
    return pictures.lerp(colour * (1 + 0.22 * churn), density * uniform(0.5, 1, count, 1, 1, 1, 1))


def _defocus(pictures: Tensor) -> Tensor:
    count, frames = pictures.shape[:2]
    blurred = functional.avg_pool2d(pictures.flatten(0, 1), 3, 1, 1, count_include_pad=False).view_as(pictures)
    amount = burst(count, frames, 6, 90) * chance(0.3, count, 1) + torch.rand(count, 1) * chance(0.25, count, 1)
    return pictures.lerp(blurred, amount.clamp(max=1)[..., None, None, None])


def _tone(pictures: Tensor) -> Tensor:
    count = len(pictures)
    saturation = uniform(0.3, 1.4, count, 1, 1, 1, 1) * chance(0.85, count, 1, 1, 1, 1)
    pictures = pictures.mean(2, keepdim=True).lerp(pictures, saturation).clamp(0, 1)
    pictures = pictures ** log_uniform(0.7, 1.6, count, 1, 1, 1, 1)
    gain = torch.where(chance(0.3, count, 1, 1, 1, 1), log_uniform(0.2, 1, count, 1, 1, 1, 1), 1)
    tint = (torch.randn(count, 1, 3, 1, 1) * _strength(count, 0.5, 0.03, 0.25)).exp()
    return pictures * (gain * tint) + _strength(count, 0.3, 0.01, 0.12)


def _wear(pictures: Tensor) -> Tensor:
    """Flicker, grain, dust, dropouts, and the noise pattern that a codec renews at each of its keyframes."""
    count, frames = pictures.shape[:2]
    flicker = torch.randn(count, frames, 1, 1, 1) + torch.randn(count, frames, 1, 2, 3) * 0.4
    pictures = pictures * enlarge((flicker * _strength(count, 0.2, 0.01, 0.15)).exp(), HEIGHT, WIDTH)
    grain = torch.randn(count, frames, 1, HEIGHT, WIDTH) * _strength(count, 0.6, 0.0005, 0.012)
    group = (torch.arange(frames) + torch.randint(50, (count, 1))) // torch.randint(10, 60, (count, 1))
    coding = torch.randn(count, 8, 3, HEIGHT, WIDTH) * _strength(count, 0.6, 0.001, 0.012)
    pictures = pictures + grain + coding[torch.arange(count)[:, None], group % 8]
    damaged = chance(0.04, count, frames, 1, 1, 1) & chance(0.12, count, 1, 1, 1, 1)
    blotches = (enlarge(torch.rand(count, frames, 1, 8, 6), HEIGHT, WIDTH) > 0.75) & damaged
    return torch.where(blotches, torch.rand(count, frames, 1, 1, 1), pictures)


def _graphics(pictures: Tensor) -> Tensor:
    """A logo that stays, and subtitles, captions and panels that pop or fade in and out."""
    count, frames = pictures.shape[:2]
    x, y = coordinates(HEIGHT, WIDTH)
    one = (count, 1, 1, 1, 1)
    logo = ((x - sign(*one) * 0.75).abs() < uniform(0.04, 0.2, *one)) & ((y + 0.8).abs() < uniform(0.04, 0.12, *one))
    lower_third = ((y - uniform(0.55, 0.85, *one)).abs() < uniform(0.08, 0.22, *one)) & (x < uniform(0, 1.3, *one))
    inset = ((x - sign(*one) * 0.55).abs() < uniform(0.2, 0.4, *one)) & ((y + 0.2).abs() < uniform(0.2, 0.5, *one))
    panel = torch.where(chance(0.7, *one), lower_third, inset) * uniform(0.6, 1.3, *one).clamp(max=1)
    text = lettering(count, 0.05, 0.3, anywhere=True)[:, None, None]
    artwork = torch.rand(count, 1, 3, 1, 1) * 0.7 + torch.rand(count, 1, 1, HEIGHT, WIDTH) * 0.3
    pictures = pictures.lerp(artwork, panel * _shown(count, frames, 0.25) + logo * chance(0.2, *one) * (panel == 0))
    return pictures.lerp(uniform(0.7, 1, count, 1, 3, 1, 1), text * _shown(count, frames, 0.3))


def _shown(count: int, frames: int, share: float) -> Tensor:
    period = log_uniform(40, 400, count, 1)
    phase = (torch.arange(frames) + torch.rand(count, 1) * period) % period
    opacity = ((period / 4 - (phase - period / 2).abs()) / log_uniform(0.2, 15, count, 1)).clamp(0, 1)
    return (opacity * chance(share, count, 1))[..., None, None, None]


def _bars(pictures: Tensor) -> Tensor:
    count = len(pictures)
    x, y = coordinates(HEIGHT, WIDTH)
    wide = torch.where(chance(0.15, count, 1, 1), uniform(0.3, 0.95, count, 1, 1), 2)
    tall = torch.where(chance(0.25, count, 1, 1), uniform(0.5, 0.95, count, 1, 1), 2)
    inside = ((wide - x.abs()) * WIDTH / 2).clamp(0, 1) * ((tall - y.abs()) * HEIGHT / 2).clamp(0, 1)
    return pictures * inside[:, None, None]


def _strength(count: int, share: float, low: float, high: float) -> Tensor:
    """B 1 1 1 1: between `low` and `high` for `share` of the edits, and 0 for the rest."""
    return log_uniform(low, high, count, 1, 1, 1, 1) * chance(share, count, 1, 1, 1, 1)
