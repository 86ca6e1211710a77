"""Takes are cut together into edits whose every transition is known.

Shapes: B edits, T frames, K shots. Transition k leads from shot k to shot k + 1. A fade is two dissolves with a
matte (a shot of one flat colour) between them.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ingest.shots.network import HEIGHT, WIDTH
from ingest.shots.training import nuisances
from ingest.shots.training.chance import bounce, chance, coordinates, log_uniform, sign, uniform

SHOTS = 20
SHORTEST_GRADUAL = 3  # frames; fewer mixed frames are a cut that a rate conversion has smeared


@dataclass(frozen=True)
class _Plan:
    matte: Tensor  # B K
    title: Tensor  # B K
    start: Tensor  # B K: each transition's first frame
    length: Tensor  # B K: its mixed frames
    jump: Tensor  # B K: a cut to another moment of the same take


def compose(takes: Tensor, count: int, frames: int) -> tuple[Tensor, Tensor]:
    """Frames B T H W 3 in 0–1, and labels B T 3 (cut, gradual, matte)."""
    plan = _plan(count)
    time = torch.arange(frames).repeat(count, 1)
    shot = torch.searchsorted(plan.start + plan.length, time, right=True).clamp(max=SHOTS - 2)
    start, length = plan.start.gather(1, shot), plan.length.gather(1, shot)
    skew = uniform(-0.3, 0.3, count, SHOTS).gather(1, shot)
    progress = torch.where((time >= start) & (length > 0), (time - start + 1 + skew) / (length + 1), 0).clamp(0, 1)
    pictures = _shots(takes, plan, torch.stack([shot, shot + 1], 1))
    pictures = _mix(pictures[:, 0], pictures[:, 1], progress, plan, shot)

    shown = _cadence(count, frames)
    labels = _labels(plan, _pick(pictures, shown), shot.gather(1, shown), progress.gather(1, shown))
    pictures = _pick(nuisances.disturb(pictures, calm=_near_matte(plan, shot, progress)), shown)
    return nuisances.broadcast(pictures).permute(0, 1, 3, 4, 2).contiguous(), labels


def _plan(count: int) -> _Plan:
    shape = (count, SHOTS)
    matte = torch.rand(shape) < uniform(-0.1, 0.3, count, 1)
    matte &= ~matte.roll(1, 1)
    title = (torch.rand(shape) < uniform(-0.25, 0.2, count, 1) + 0.25 * matte.roll(1, 1)) & ~matte
    fades = matte | matte.roll(-1, 1)
    gradual = torch.where(fades, chance(0.78, *shape), torch.rand(shape) < uniform(-0.1, 0.5, count, 1))
    long = torch.where(chance(0.08, *shape), uniform(45, 110, *shape), log_uniform(SHORTEST_GRADUAL, 45, *shape))
    smeared = (chance(0.12, count, 1) & chance(0.6, *shape)) * uniform(1, 2.3, *shape)
    length = torch.where(gradual, torch.where(fades, long.clamp(max=60), long), smeared).long()

    held = log_uniform(12, 130, count, 1) * log_uniform(0.25, 2.5, *shape)
    held = torch.where(gradual | gradual.roll(1, 1), held.clamp(min=8), held)
    both_gradual = gradual & gradual.roll(1, 1)
    held = torch.where(matte, log_uniform(1, 40, *shape) + 3 * ~both_gradual, held).long()
    held[:, 0] += torch.randint(60, (count,))
    held[:, -2] += 10_000  # the last shot outlasts any edit
    jump = chance(0.12, *shape) & (torch.arange(SHOTS) % 2 == 0) & (length == 0) & ~(fades | title | title.roll(-1, 1))
    return _Plan(matte, title, (held + length).cumsum(1) - length, length, jump)


def _shots(takes: Tensor, plan: _Plan, shot: Tensor) -> Tensor:
    """The pictures of shots B 2 T, as B 2 T 3 H W."""
    count, frames = len(shot), shot.shape[-1]
    shape = (count, SHOTS)

    def each(values: Tensor) -> Tensor:
        return values[torch.arange(count)[:, None, None], shot]

    take = torch.randint(len(takes), shape)
    reverse_angle = chance(0.3, count, SHOTS // 2)
    take[:, 1::2] = torch.where(reverse_angle, take[:, ::2] ^ 1, take[:, 1::2])
    take[:, 2::4] = torch.where(chance(0.2, count, 1), take[:, ::4], take[:, 2::4])  # a dialogue returns to a set-up
    take = torch.where(plan.jump.roll(1, 1), take.roll(1, 1), take)
    speed = sign(*shape) * (1 + chance(0.12, *shape)) * chance(0.95, *shape)
    moment = bounce(each(torch.randint(2 * takes.shape[1], shape)) + each(speed) * torch.arange(frames), takes.shape[1])
    gain, lift = _grade(takes[take, takes.shape[1] // 2] / 255)
    pictures = torch.addcmul(each(lift), takes[each(take), moment].float(), each(gain / 255))

    card = torch.where(chance(0.7, *shape, 1, 1, 1), 0, torch.rand(*shape, 3, 1, 1))
    card = torch.where(chance(0.15, *shape, 1, 1, 1), 1, card)
    card = torch.where(chance(0.6, count, 1, 1, 1, 1), card[:, :1], card).expand(-1, -1, -1, HEIGHT, WIDTH)
    ink = torch.where(card.mean(2, keepdim=True) > 0.5, 0, uniform(0.5, 1, *shape, 3, 1, 1))
    lettering = nuisances.lettering(count * SHOTS, 0.08, 0.6).view(*shape, 1, HEIGHT, WIDTH)
    card = card.lerp(ink, lettering * plan.title[..., None, None, None])
    return torch.where(each(plan.matte | plan.title)[..., None, None, None], each(card), pictures.clamp(0, 1))


def _grade(stills: Tensor) -> tuple[Tensor, Tensor]:
    """Gain and lift, B K 3 1 1. Often a whole edit is matched to one look, as a night scene or a pitch is."""
    count = len(stills)
    mean, spread = stills.mean((3, 4), keepdim=True), stills.std((3, 4), keepdim=True).mean(2, keepdim=True) + 0.02
    matched = uniform(0.5, 1, count, 1, 1, 1, 1) * chance(0.4, count, 1, 1, 1, 1)
    gain = 1 + matched * ((spread[:, :1] / spread).clamp(0.4, 2) - 1)
    lift = mean.lerp(mean[:, :1], matched) - mean * gain
    scenes = (count, SHOTS // 2, 1, 1, 1)
    dark = torch.where(chance(0.15, *scenes), log_uniform(0.2, 0.8, *scenes), 1).repeat_interleave(2, 1)
    crush = uniform(0, 0.9, count, 1, 1, 1, 1) * chance(0.25, count, 1, 1, 1, 1) * (mean * gain + lift).mean(2, True)
    return gain * dark, (lift - crush) * dark


def _mix(one: Tensor, two: Tensor, progress: Tensor, plan: _Plan, shot: Tensor) -> Tensor:
    """Dissolves (eased, in linear light or by brightness), wipes of many shapes, and pushes."""
    shape = (len(one), SHOTS)

    def each(values: Tensor) -> Tensor:
        return _pick(values, shot)[..., None, None, None]

    fades, gradual = plan.matte | plan.matte.roll(-1, 1), plan.length >= SHORTEST_GRADUAL
    wipe = gradual & (plan.length < 45) & (torch.rand(shape) < torch.where(fades, 0.04, 0.25))
    push = wipe & ~fades & chance(0.15, *shape) & (plan.length < 25)
    by_brightness = gradual & ~wipe & fades & chance(0.35, *shape)
    share = progress[..., None, None, None]
    share = share.lerp(share * share * (3 - 2 * share), each(torch.rand(shape) * chance(0.4, *shape)))
    share = share ** each(torch.where(gradual & chance(0.3, *shape), log_uniform(0.65, 1.5, *shape), 1))

    moved = (torch.arange(WIDTH) + (share * WIDTH * each(push)).long()) % WIDTH
    one, two = (picture.gather(-1, moved.expand_as(picture)) for picture in (one, two))
    from_right = torch.linspace(1, 0, WIDTH).expand(HEIGHT, WIDTH)
    order = _pick(torch.where(push[..., None, None], from_right, _wipe_orders(*shape)), shot)[:, :, None]
    difference = (one - two).abs().mean(2, keepdim=True)
    order = torch.where(each(by_brightness), torch.where(each(plan.matte), 1 - difference, difference), order)
    hardness = each(wipe * log_uniform(2, 50, *shape) + push * 100 + by_brightness * uniform(0.1, 0.8, *shape))
    weight = (share * (1 + hardness) - hardness * order).clamp(0, 1)
    gamma = each(torch.where(chance(0.2, *shape), 2.2, 1))
    return (one**gamma).lerp(two**gamma, weight) ** (1 / gamma)


def _wipe_orders(*shape: int) -> Tensor:
    """… H W in 0–1: when each pixel changes over. Straight edges, barn doors, irises, boxes, clocks and blinds."""
    x, y = coordinates(HEIGHT, WIDTH)
    angle = torch.randint(4, (*shape, 1, 1)) * math.pi / 2 + uniform(0, 1.5, *shape, 1, 1) * chance(0.3, *shape, 1, 1)
    edge = x * angle.cos() + y * angle.sin()
    box = x.abs().maximum(y.abs())
    forms = [edge, edge, edge, edge.abs(), torch.hypot(x, y * 0.7), box, torch.atan2(x, y), (edge * 2) % 1]
    form = torch.randint(len(forms), (1, *shape, 1, 1)).expand(1, *edge.shape)
    order = torch.stack(torch.broadcast_tensors(*forms)).gather(0, form)[0] * sign(*shape, 1, 1)  # type: ignore[no-untyped-call]
    order = order - order.amin((-1, -2), keepdim=True)
    return order / order.amax((-1, -2), keepdim=True)


def _cadence(count: int, frames: int) -> Tensor:
    """B T: the frame shown at each moment. Rate conversion repeats frames, and a video's two ends are held."""
    rate = torch.tensor([0.8, 0.833, 0.5, 0.5, 0.4, 0.333, 0.25, 0.96])[torch.randint(8, (count, 1))]
    steps = torch.where(chance(0.2, count, 1), rate, 1).expand(count, frames)
    time = torch.arange(frames)
    begins = torch.randint(frames // 2, (count, 1)) * chance(0.15, count, 1)
    ends = frames - torch.randint(frames // 2, (count, 1)) * chance(0.15, count, 1)
    return (steps * ((time > begins) & (time < ends))).cumsum(1).long()


def _near_matte(plan: _Plan, shot: Tensor, progress: Tensor) -> Tensor:
    flat = plan.matte | plan.title
    return flat.gather(1, shot) * (1 - progress) + flat.gather(1, shot + 1) * progress


def _labels(plan: _Plan, pictures: Tensor, shot: Tensor, progress: Tensor) -> Tensor:
    soft = plan.length >= SHORTEST_GRADUAL
    dominant = shot + (progress >= 0.5)
    before = torch.cat([dominant[:, :1], dominant[:, :-1]], 1)
    cut = (dominant != before) & ~soft.gather(1, before)
    change = (pictures - pictures.roll(1, 1)).abs().mean((2, 3, 4))
    around = torch.stack([change.roll(offset, 1) for offset in (-3, -2, -1, 1, 2, 3)]).amax(0)
    cut &= torch.where(plan.jump.gather(1, before), change > 2 * around + 0.025, change > 0.002)  # if it can be seen
    gradual = (progress > 0) & soft.gather(1, shot)
    matte = plan.matte.gather(1, shot) * (1 - progress) + plan.matte.gather(1, shot + 1) * progress > 0.75
    return torch.stack([cut, gradual, matte], -1).float()


def _pick(values: Tensor, index: Tensor) -> Tensor:
    return values[torch.arange(len(values))[:, None], index]
