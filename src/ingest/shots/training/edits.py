"""Takes are cut together into edits whose every transition is known.

Shapes: B edits, T frames, K shots. Transition k leads from shot k to shot k + 1. A fade is two dissolves with a
matte (a shot of one flat colour) between them.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ingest.shots.measures import HEIGHT, WIDTH
from ingest.shots.training import nuisances
from ingest.shots.training.chance import bounce, chance, coordinates, log_uniform, sign, uniform

FRAMES = 192
SHOTS = 12
SHORTEST_GRADUAL = 3  # frames; fewer mixed frames are a cut that a rate conversion has smeared


@dataclass(frozen=True)
class _Plan:
    matte: Tensor  # B K
    title: Tensor  # B K
    start: Tensor  # B K: each transition's first frame
    length: Tensor  # B K: its mixed frames
    jump: Tensor  # B K: a cut to another moment of the same take


def compose(takes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`count` edits end to end, each opening on a cut: frames B·T H W 3 in 0–1, labels B·T 3 (cut, gradual, matte)."""
    shown = _cadence(count)
    plan = _plan(count, last_frame=shown[:, -1:])
    time = torch.arange(FRAMES).repeat(count, 1)
    shot = torch.searchsorted(plan.start + plan.length, time, right=True)
    start, length = plan.start.gather(1, shot), plan.length.gather(1, shot)
    skew = uniform(-0.3, 0.3, count, SHOTS).gather(1, shot)
    progress = torch.where((time >= start) & (length > 0), (time - start + 1 + skew) / (length + 1), 0)

    shots, edit, mixed = _Shots(takes, plan), torch.arange(count)[:, None].expand_as(time), progress > 0
    pictures = shots.pictures(edit.flatten(), shot.flatten(), time.flatten()).unflatten(0, time.shape)
    incoming = shots.pictures(edit[mixed], shot[mixed] + 1, time[mixed])
    pictures[mixed] = _mix(pictures[mixed], incoming, progress[mixed], plan, (edit[mixed], shot[mixed]))

    labels = _labels(plan, pictures[edit, shown], shot[edit, shown], progress[edit, shown])
    filmed = _share(~(plan.matte | plan.title), shot, progress)
    pictures = nuisances.broadcast(nuisances.disturb(pictures, filmed)[edit, shown])
    return pictures.flatten(0, 1).permute(0, 2, 3, 1), labels.flatten(0, 1)


def _plan(count: int, last_frame: Tensor) -> _Plan:
    shape = (count, SHOTS)
    matte = torch.rand(shape) < uniform(-0.1, 0.35, count, 1)
    matte[:, 0] = False
    matte &= ~matte.roll(1, 1)
    title = (torch.rand(shape) < uniform(-0.25, 0.2, count, 1) + 0.25 * matte.roll(1, 1)) & ~matte
    fades = matte | matte.roll(-1, 1)
    gradual = torch.where(fades, chance(0.78, *shape), torch.rand(shape) < uniform(-0.05, 0.7, count, 1))
    long = torch.where(chance(0.1, *shape), uniform(45, 120, *shape), log_uniform(SHORTEST_GRADUAL, 48, *shape))
    smeared = (chance(0.12, count, 1) & chance(0.6, *shape)) * uniform(1, 2.3, *shape)
    length = torch.where(gradual, torch.where(fades, long.clamp(max=60), long), smeared).long()

    held = log_uniform(12, 70, count, 1) * log_uniform(0.25, 2.5, *shape)
    held = torch.where(gradual | gradual.roll(1, 1), held.clamp(min=8), held)
    held = torch.where(matte, log_uniform(1, 40, *shape) + 3 * ~(gradual & gradual.roll(1, 1)), held).long()
    end = (held + length).cumsum(1)
    end = torch.where((end < last_frame - 3) & (torch.arange(SHOTS) < SHOTS - 2), end, 10 * FRAMES)  # none is cut off
    jump = chance(0.1, *shape) & (torch.arange(SHOTS) % 2 == 0) & (length == 0) & ~(fades | title | title.roll(-1, 1))
    return _Plan(matte, title, end - length, length, jump)


class _Shots:
    """What each shot shows: a graded take, a matte or a title card."""

    def __init__(self, takes: Tensor, plan: _Plan) -> None:
        shape = count, _ = plan.matte.shape
        take = torch.randint(len(takes), shape)
        take[:, 1::2] = torch.where(chance(0.3, count, SHOTS // 2), take[:, ::2] ^ 1, take[:, 1::2])  # a closer view
        take[:, 2::4] = torch.where(chance(0.2, count, 1), take[:, ::4], take[:, 2::4])  # a dialogue cuts back
        self._takes, self._take = takes, torch.where(plan.jump.roll(1, 1), take.roll(1, 1), take)
        self._speed = sign(*shape) * (1 + chance(0.15, *shape)) * chance(0.95, *shape)
        self._offset = torch.randint(2 * takes.shape[1], shape)
        gain, lift = _grade(takes[self._take, takes.shape[1] // 2] / 255)
        is_card = (plan.matte | plan.title)[..., None, None, None]
        self._gain, self._lift = gain / 255 * ~is_card, torch.where(is_card, _cards(plan.title), lift)

    def pictures(self, edit: Tensor, shot: Tensor, time: Tensor) -> Tensor:
        moment = bounce(self._offset[edit, shot] + self._speed[edit, shot] * time, self._takes.shape[1])
        pixels = self._takes[self._take[edit, shot], moment].float()
        return pixels.mul_(self._gain[edit, shot]).add_(self._lift[edit, shot]).clamp_(0, 1)


def _cards(lettered: Tensor) -> Tensor:
    """B K 3 H W: mostly black, sometimes white or a colour."""
    shape = count, _ = lettered.shape
    card = torch.where(chance(0.8, *shape, 1, 1, 1), 0, torch.rand(*shape, 3, 1, 1))
    card = torch.where(chance(0.2, *shape, 1, 1, 1), 1, card)
    card = torch.where(chance(0.6, count, 1, 1, 1, 1), card[:, :1], card)
    ink = torch.where(card.mean(2, keepdim=True) > 0.5, 0, uniform(0.5, 1, *shape, 3, 1, 1))
    lettering = nuisances.lettering(count * SHOTS, 0.08, 0.6).view(*shape, 1, HEIGHT, WIDTH)
    return card.lerp(ink, lettering * lettered[..., None, None, None])


def _grade(stills: Tensor) -> tuple[Tensor, Tensor]:
    """Gain and lift, B K 3 1 1. Often a whole edit is matched to one look, as a night scene or a pitch is."""
    count = len(stills)
    mean, spread = stills.mean((3, 4), keepdim=True), stills.std((3, 4), keepdim=True).mean(2, keepdim=True) + 0.02
    matched = uniform(0.5, 1, count, 1, 1, 1, 1) * chance(0.4, count, 1, 1, 1, 1)
    gain = 1 + matched * ((spread[:, :1] / spread).clamp(0.4, 2) - 1)
    lift = mean.lerp(mean[:, :1], matched) - mean * gain
    scenes = (count, SHOTS // 2, 1, 1, 1)
    dark = torch.where(chance(0.15, *scenes), log_uniform(0.2, 0.8, *scenes), 1).repeat_interleave(2, 1)
    crush = uniform(0, 0.9, count, 1, 1, 1, 1) * chance(0.18, count, 1, 1, 1, 1) * (mean * gain + lift).mean(2, True)
    return gain * dark, (lift - crush) * dark


def _mix(one: Tensor, two: Tensor, progress: Tensor, plan: _Plan, transition: tuple[Tensor, Tensor]) -> Tensor:
    """Frames N 3 H W of dissolves (eased, in linear light or by brightness), wipes of many shapes, and pushes."""
    shape = plan.matte.shape

    def each(values: Tensor) -> Tensor:
        return values[transition][:, None, None, None]

    fades, gradual = plan.matte | plan.matte.roll(-1, 1), plan.length >= SHORTEST_GRADUAL
    wipe = gradual & (plan.length < 55) & (torch.rand(shape) < torch.where(fades, 0.04, 0.28))
    push = wipe & ~fades & chance(0.15, *shape) & (plan.length < 25)
    by_brightness = gradual & ~wipe & fades & chance(0.35, *shape)
    share = progress[:, None, None, None]
    share = share.lerp(share * share * (3 - 2 * share), each(torch.rand(shape) * chance(0.4, *shape)))
    share = share ** each(torch.where(gradual & chance(0.3, *shape), log_uniform(0.65, 1.5, *shape), 1))

    moved = (torch.arange(WIDTH) + (share * WIDTH * each(push)).long()) % WIDTH
    one, two = (picture.gather(-1, moved.expand_as(picture)) for picture in (one, two))
    from_right = torch.linspace(1, 0, WIDTH).expand(HEIGHT, WIDTH)
    order = torch.where(push[..., None, None], from_right, _wipe_orders(*shape))[transition][:, None]
    difference = (one - two).abs().mean(1, keepdim=True)
    order = torch.where(each(by_brightness), torch.where(each(plan.matte), 1 - difference, difference), order)
    hardness = each(wipe * log_uniform(2, 50, *shape) + push * 100 + by_brightness * uniform(0.1, 0.8, *shape))
    weight = (share * (1 + hardness) - hardness * order).clamp(0, 1)
    return torch.where(each(chance(0.2, *shape)), (one**2).lerp(two**2, weight).sqrt(), one.lerp(two, weight))


def _wipe_orders(*shape: int) -> Tensor:
    """… H W in 0–1: when each pixel changes over. Straight edges, barn doors, irises, boxes, clocks and blinds."""
    x, y = coordinates(HEIGHT, WIDTH)
    angle = torch.randint(4, (*shape, 1, 1)) * math.pi / 2 + uniform(0, 1.5, *shape, 1, 1) * chance(0.3, *shape, 1, 1)
    order = edge = x * angle.cos() + y * angle.sin()
    forms = [edge.abs(), torch.hypot(x, y * 0.7), x.abs().maximum(y.abs()), torch.atan2(x, y), (edge * 2) % 1]
    for form in forms:
        order = torch.where(chance(0.13, *shape, 1, 1), form, order)
    order = order * sign(*shape, 1, 1)
    order = order - order.amin((-1, -2), keepdim=True)
    return order / order.amax((-1, -2), keepdim=True)


def _cadence(count: int) -> Tensor:
    """B T: the frame shown at each moment. Rate conversion repeats frames, and a video's two ends are held."""
    rate = torch.tensor([0.8, 0.833, 0.5, 0.5, 0.4, 0.333, 0.25, 0.96])[torch.randint(8, (count, 1))]
    steps = torch.where(chance(0.2, count, 1), rate, 1).expand(count, FRAMES)
    begins, ends = torch.randint(FRAMES // 3, (2, count, 1)) * chance(0.1, 2, count, 1)
    time = torch.arange(FRAMES)
    return torch.cumsum(steps * ((time > begins) & (time < FRAMES - ends)), 1).long()


def _share(chosen: Tensor, shot: Tensor, progress: Tensor) -> Tensor:
    """B T: how much of each frame comes from the chosen shots."""
    return chosen.gather(1, shot) * (1 - progress) + chosen.gather(1, shot + 1) * progress


def _labels(plan: _Plan, pictures: Tensor, shot: Tensor, progress: Tensor) -> Tensor:
    soft = plan.length >= SHORTEST_GRADUAL
    dominant = shot + (progress >= 0.5)
    before = torch.cat([dominant[:, :1], dominant[:, :-1]], 1)
    cut = (dominant != before) & ~soft.gather(1, before)
    change = (pictures - pictures.roll(1, 1)).abs_().mean((2, 3, 4))
    around = torch.stack([change.roll(offset, 1) for offset in (-3, -2, -1, 1, 2, 3)]).amax(0)
    cut &= torch.where(plan.jump.gather(1, before), change > 2 * around + 0.025, change > 0.002)  # if it can be seen
    cut[:, 0] = True
    gradual = (progress > 0) & soft.gather(1, shot)
    return torch.stack([cut, gradual, _share(plan.matte, shot, progress) > 0.75], -1).float()
