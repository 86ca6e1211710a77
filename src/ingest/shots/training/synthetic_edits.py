"""Cut synthetic shots together into edits whose every transition is known.

Shapes: B edits, T frames, K shots. Transition k leads from shot k to shot k + 1. A fade is two dissolves with a
matte (a shot of one flat colour) between them.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ingest.shots.features import HEIGHT, WIDTH
from ingest.shots.training import augmentations
from ingest.shots.training.random_tensors import (
    bernoulli,
    coordinates,
    log_uniform,
    random_sign,
    reflect_index,
    uniform,
)

FRAMES = 192
SHOTS = 12
MIN_GRADUAL_FRAMES = 3  # frames; fewer mixed frames are a cut that a rate conversion has smeared


@dataclass(frozen=True)
class _EditPlan:
    """Which shots are mattes or title cards, and when each transition happens."""

    matte: Tensor  # B K
    title: Tensor  # B K
    start: Tensor  # B K: each transition's first frame
    length: Tensor  # B K: its mixed frames
    jump: Tensor  # B K: a cut to another moment of the same footage


def compose_edits(footage: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return `count` edits end to end: frames B·T H W 3 in 0–1, and labels B·T 3 (cut, gradual, matte)."""
    shown = _frame_repeats(count)
    plan = _plan(count, last_frame=shown[:, -1:])
    time = torch.arange(FRAMES).repeat(count, 1)
    shot = torch.searchsorted(plan.start + plan.length, time, right=True)
    start, length = plan.start.gather(1, shot), plan.length.gather(1, shot)
    skew = uniform(-0.3, 0.3, count, SHOTS).gather(1, shot)
    progress = torch.where((time >= start) & (length > 0), (time - start + 1 + skew) / (length + 1), 0)

    shots, edit, mixed = _ShotSources(footage, plan), torch.arange(count)[:, None].expand_as(time), progress > 0
    pictures = shots.pictures(edit.flatten(), shot.flatten(), time.flatten()).unflatten(0, time.shape)
    incoming = shots.pictures(edit[mixed], shot[mixed] + 1, time[mixed])
    pictures[mixed] = _mix(pictures[mixed], incoming, progress[mixed], plan, (edit[mixed], shot[mixed]))

    labels = _labels(plan, pictures[edit, shown], shot[edit, shown], progress[edit, shown])
    filmed = _frame_share(~(plan.matte | plan.title), shot, progress)
    pictures = augmentations.add_post_effects(augmentations.add_scene_effects(pictures, filmed)[edit, shown])
    return pictures.flatten(0, 1).permute(0, 2, 3, 1), labels.flatten(0, 1)


def _plan(count: int, last_frame: Tensor) -> _EditPlan:
    """Draw the shots and transitions of `count` edits at random."""
    shape = (count, SHOTS)
    matte = torch.rand(shape) < uniform(-0.1, 0.35, count, 1)
    matte[:, 0] = False
    matte &= ~matte.roll(1, 1)
    title = (torch.rand(shape) < uniform(-0.25, 0.2, count, 1) + 0.25 * matte.roll(1, 1)) & ~matte
    fades = matte | matte.roll(-1, 1)
    gradual = torch.where(fades, bernoulli(0.78, *shape), torch.rand(shape) < uniform(-0.05, 0.7, count, 1))
    long = torch.where(bernoulli(0.1, *shape), uniform(45, 120, *shape), log_uniform(MIN_GRADUAL_FRAMES, 48, *shape))
    smeared = (bernoulli(0.12, count, 1) & bernoulli(0.6, *shape)) * uniform(1, 2.3, *shape)
    length = torch.where(gradual, torch.where(fades, long.clamp(max=60), long), smeared).long()

    held = log_uniform(12, 70, count, 1) * log_uniform(0.25, 2.5, *shape)
    held = torch.where(gradual | gradual.roll(1, 1), held.clamp(min=8), held)
    held = torch.where(matte, log_uniform(1, 40, *shape) + 3 * ~(gradual & gradual.roll(1, 1)), held).long()
    end = (held + length).cumsum(1)
    end = torch.where((end < last_frame - 3) & (torch.arange(SHOTS) < SHOTS - 2), end, 10 * FRAMES)  # none is cut off
    jump = (
        bernoulli(0.1, *shape) & (torch.arange(SHOTS) % 2 == 0) & (length == 0) & ~(fades | title | title.roll(-1, 1))
    )
    return _EditPlan(matte, title, end - length, length, jump)


class _ShotSources:
    """What each shot shows: colour-graded footage, a matte or a title card."""

    def __init__(self, footage: Tensor, plan: _EditPlan) -> None:
        shape = count, _ = plan.matte.shape
        source = torch.randint(len(footage), shape)
        source[:, 1::2] = torch.where(
            bernoulli(0.3, count, SHOTS // 2), source[:, ::2] ^ 1, source[:, 1::2]
        )  # a closer view
        source[:, 2::4] = torch.where(bernoulli(0.2, count, 1), source[:, ::4], source[:, 2::4])  # a dialogue cuts back
        self._footage, self._source = footage, torch.where(plan.jump.roll(1, 1), source.roll(1, 1), source)
        self._speed = random_sign(*shape) * (1 + bernoulli(0.15, *shape)) * bernoulli(0.95, *shape)
        self._offset = torch.randint(2 * footage.shape[1], shape)
        gain, lift = _grade(footage[self._source, footage.shape[1] // 2] / 255)
        is_card = (plan.matte | plan.title)[..., None, None, None]
        self._gain, self._lift = gain / 255 * ~is_card, torch.where(is_card, _cards(plan.title), lift)

    def pictures(self, edit: Tensor, shot: Tensor, time: Tensor) -> Tensor:
        moment = reflect_index(self._offset[edit, shot] + self._speed[edit, shot] * time, self._footage.shape[1])
        pixels = self._footage[self._source[edit, shot], moment].float()
        return pixels.mul_(self._gain[edit, shot]).add_(self._lift[edit, shot]).clamp_(0, 1)


def _cards(lettered: Tensor) -> Tensor:
    """Return mattes and title cards, B K 3 H W: mostly black, sometimes white or a colour."""
    shape = count, _ = lettered.shape
    card = torch.where(bernoulli(0.8, *shape, 1, 1, 1), 0, torch.rand(*shape, 3, 1, 1))
    card = torch.where(bernoulli(0.2, *shape, 1, 1, 1), 1, card)
    card = torch.where(bernoulli(0.6, count, 1, 1, 1, 1), card[:, :1], card)
    ink = torch.where(card.mean(2, keepdim=True) > 0.5, 0, uniform(0.5, 1, *shape, 3, 1, 1))
    text_mask = augmentations.text_mask(count * SHOTS, 0.08, 0.6).view(*shape, 1, HEIGHT, WIDTH)
    return card.lerp(ink, text_mask * lettered[..., None, None, None])


def _grade(stills: Tensor) -> tuple[Tensor, Tensor]:
    """Return a colour grade's gain and lift, B K 3 1 1. Often a whole edit shares one look, as a night scene does."""
    count = len(stills)
    mean, spread = stills.mean((3, 4), keepdim=True), stills.std((3, 4), keepdim=True).mean(2, keepdim=True) + 0.02
    matched = uniform(0.5, 1, count, 1, 1, 1, 1) * bernoulli(0.4, count, 1, 1, 1, 1)
    gain = 1 + matched * ((spread[:, :1] / spread).clamp(0.4, 2) - 1)
    lift = mean.lerp(mean[:, :1], matched) - mean * gain
    scenes = (count, SHOTS // 2, 1, 1, 1)
    dark = torch.where(bernoulli(0.15, *scenes), log_uniform(0.2, 0.8, *scenes), 1).repeat_interleave(2, 1)
    crush = uniform(0, 0.9, count, 1, 1, 1, 1) * bernoulli(0.18, count, 1, 1, 1, 1) * (mean * gain + lift).mean(2, True)
    return gain * dark, (lift - crush) * dark


def _mix(one: Tensor, two: Tensor, progress: Tensor, plan: _EditPlan, transition: tuple[Tensor, Tensor]) -> Tensor:
    """Render transition frames, N 3 H W: dissolves (eased, in linear light or by brightness), wipes and pushes."""
    shape = plan.matte.shape

    def each(values: Tensor) -> Tensor:
        return values[transition][:, None, None, None]

    fades, gradual = plan.matte | plan.matte.roll(-1, 1), plan.length >= MIN_GRADUAL_FRAMES
    wipe = gradual & (plan.length < 55) & (torch.rand(shape) < torch.where(fades, 0.04, 0.28))
    push = wipe & ~fades & bernoulli(0.15, *shape) & (plan.length < 25)
    by_brightness = gradual & ~wipe & fades & bernoulli(0.35, *shape)
    share = progress[:, None, None, None]
    share = share.lerp(share * share * (3 - 2 * share), each(torch.rand(shape) * bernoulli(0.4, *shape)))
    share = share ** each(torch.where(gradual & bernoulli(0.3, *shape), log_uniform(0.65, 1.5, *shape), 1))

    moved = (torch.arange(WIDTH) + (share * WIDTH * each(push)).long()) % WIDTH
    one, two = (picture.gather(-1, moved.expand_as(picture)) for picture in (one, two))
    from_right = torch.linspace(1, 0, WIDTH).expand(HEIGHT, WIDTH)
    order = torch.where(push[..., None, None], from_right, _wipe_orders(*shape))[transition][:, None]
    difference = (one - two).abs().mean(1, keepdim=True)
    order = torch.where(each(by_brightness), torch.where(each(plan.matte), 1 - difference, difference), order)
    hardness = each(wipe * log_uniform(2, 50, *shape) + push * 100 + by_brightness * uniform(0.1, 0.8, *shape))
    weight = (share * (1 + hardness) - hardness * order).clamp(0, 1)
    return torch.where(each(bernoulli(0.2, *shape)), (one**2).lerp(two**2, weight).sqrt(), one.lerp(two, weight))


def _wipe_orders(*shape: int) -> Tensor:
    """Return when each pixel changes over, … H W in 0–1, for edges, barn doors, irises, boxes, clocks and blinds."""
    x, y = coordinates(HEIGHT, WIDTH)
    angle = torch.randint(4, (*shape, 1, 1)) * math.pi / 2 + uniform(0, 1.5, *shape, 1, 1) * bernoulli(
        0.3, *shape, 1, 1
    )
    order = edge = x * angle.cos() + y * angle.sin()
    forms = [edge.abs(), torch.hypot(x, y * 0.7), x.abs().maximum(y.abs()), torch.atan2(x, y), (edge * 2) % 1]
    for form in forms:
        order = torch.where(bernoulli(0.13, *shape, 1, 1), form, order)
    order = order * random_sign(*shape, 1, 1)
    order = order - order.amin((-1, -2), keepdim=True)
    return order / order.amax((-1, -2), keepdim=True)


def _frame_repeats(count: int) -> Tensor:
    """Return the frame shown at each moment, B T. Rate conversion repeats frames, and the ends may be held."""
    rate = torch.tensor([0.8, 0.833, 0.5, 0.5, 0.4, 0.333, 0.25, 0.96])[torch.randint(8, (count, 1))]
    steps = torch.where(bernoulli(0.2, count, 1), rate, 1).expand(count, FRAMES)
    begins, ends = torch.randint(FRAMES // 3, (2, count, 1)) * bernoulli(0.1, 2, count, 1)
    time = torch.arange(FRAMES)
    return torch.cumsum(steps * ((time > begins) & (time < FRAMES - ends)), 1).long()


def _frame_share(chosen: Tensor, shot: Tensor, progress: Tensor) -> Tensor:
    """Return how much of each frame, B T, comes from the chosen shots."""
    return chosen.gather(1, shot) * (1 - progress) + chosen.gather(1, shot + 1) * progress


def _labels(plan: _EditPlan, pictures: Tensor, shot: Tensor, progress: Tensor) -> Tensor:
    """Return each frame's cut, gradual and matte labels, B T 3."""
    soft = plan.length >= MIN_GRADUAL_FRAMES
    dominant = shot + (progress >= 0.5)
    before = torch.cat([dominant[:, :1], dominant[:, :-1]], 1)
    cut = (dominant != before) & ~soft.gather(1, before)
    change = (pictures - pictures.roll(1, 1)).abs_().mean((2, 3, 4))
    around = torch.stack([change.roll(offset, 1) for offset in (-3, -2, -1, 1, 2, 3)]).amax(0)
    cut &= torch.where(plan.jump.gather(1, before), change > 2 * around + 0.025, change > 0.002)  # if it can be seen
    cut[:, 0] = True
    gradual = (progress > 0) & soft.gather(1, shot)
    return torch.stack([cut, gradual, _frame_share(plan.matte, shot, progress) > 0.75], -1).float()
