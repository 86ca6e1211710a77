"""Render synthetic shots: a moving camera on a photograph or a clip, with subjects that move and pass in front.

Shots come in pairs that show one scene in two framings, so that an edit can cut between similar views.
Shapes: N shots, T frames. Positions are in half-frames: the view spans −1 to 1.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ingest.shots.features import HEIGHT, WIDTH
from ingest.shots.training.random_tensors import (
    bernoulli,
    coordinates,
    log_uniform,
    random_bump,
    reflect_index,
    smooth_noise,
    uniform,
    upsample,
)
from ingest.shots.training.textures import TextureSet

FRAMES = 96
_SIZE = (2 * HEIGHT, 2 * WIDTH)  # each final pixel averages four, sampled at four moments: that is the motion blur


def render_shots(texture_set: TextureSet, count: int, batch_size: int) -> Tensor:
    """Return count × FRAMES × 3 × HEIGHT × WIDTH, uint8. Shots 2n and 2n + 1 share a scene."""
    shots = torch.empty(count, FRAMES, 3, HEIGHT, WIDTH, dtype=torch.uint8)
    for part in shots.split(batch_size):
        part.copy_(_render_batch(texture_set, len(part)).round().clamp(0, 255))
    return shots


def _render_batch(texture_set: TextureSet, n: int) -> Tensor:
    pace = log_uniform(0.25, 3.0, n, 1, 1)  # from a still life at 60 frames a second to a brawl at 12
    shutter = uniform(0, 1, n, 1, 1, 1)
    x, y = _camera(n, pace, shutter)
    scenery, is_clip = _sources(texture_set, n, clip_share=0.33, sharing=2)
    zoom, centre = _framings(n)
    ripple = _warp_field(n, log_uniform(0.003, 0.06, n) * bernoulli(0.35, n))
    picture = _sample(texture_set, scenery, (x + ripple[0]) * zoom + centre[0], (y + ripple[1]) * zoom + centre[1])

    def overlay(chosen: Tensor, pixels: Tensor, opacity: Tensor) -> None:
        picture[chosen] = picture[chosen].lerp(pixels, opacity[:, :, None])

    # A long pan must reach new scenery, not a mirror image of the old.
    reach = x.abs().maximum(y.abs())
    if (far := reach.amax((1, 2, 3)) > 2).any():
        beyond = _sample(
            texture_set, _sources(texture_set, int(far.sum()), 0)[0], x[far] * zoom[far], y[far] * zoom[far]
        )
        overlay(far, beyond, ((reach[far] + 0.2 * (3 * (x[far] + y[far])).sin() - 2.2) * 4).clamp(0, 1))
    crowded = bernoulli(0.7, n) & (~is_clip | bernoulli(0.35, n))
    for share in (0.9, 0.6, 0.35):
        if (chosen := crowded & bernoulli(share, n)).any():
            overlay(chosen, *_subject(texture_set, (x[chosen], y[chosen]), pace[chosen], shutter[chosen]))
    if (crossed := bernoulli(0.18, n)).any():
        overlay(crossed, *_occluder(texture_set, shutter[crossed]))
    rows = picture[..., ::2, :] + picture[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def _sources(texture_set: TextureSet, n: int, clip_share: float, sharing: int = 1) -> tuple[Tensor, Tensor]:
    """Return N T texture numbers, and which shots play a clip. Clips run at up to six times their speed."""
    scenes = n // sharing
    is_clip = bernoulli(clip_share, scenes).repeat_interleave(sharing)
    photograph = torch.randint(texture_set.photographs, (scenes, 1)).repeat_interleave(sharing, 0)
    clip = torch.randint(len(texture_set.clips), (scenes,)).repeat_interleave(sharing)
    first, length = texture_set.clips[clip].T[..., None]
    played = reflect_index(torch.rand(n, 1) * length + torch.arange(FRAMES) * log_uniform(1, 7, n, 1).floor(), length)
    return torch.where(is_clip[:, None], first + played, photograph), is_clip


def _framings(n: int) -> tuple[Tensor, Tensor]:
    """Return each shot's zoom and centre. One of each pair is wide, and the other at least a third closer."""
    wide = uniform(0.6, 1.0, n // 2)
    zoom = torch.stack([wide, wide * uniform(0.4, 0.75, n // 2)], 1).view(n, 1, 1, 1)
    return zoom, uniform(-1, 1, 2, n, 1, 1, 1) * (1 - zoom)


def _camera(n: int, pace: Tensor, shutter: Tensor) -> tuple[Tensor, Tensor]:
    """Return where each pixel looks, N T H W, under drift, pans, whip pans, zooms, roll, shake and jolts."""
    axes = torch.tensor([1.0, 0.7, 0.45, 0.15])  # x, y, zoom, roll
    steady = torch.randn(n, 1, 4) * bernoulli(0.45, n, 1, 4) + smooth_noise(n, FRAMES, 15, 120, 4) * bernoulli(
        0.4, n, 1, 4
    )
    speed = steady * log_uniform(0.002, 0.08, n, 1, 1) * pace
    whip = torch.randn(n, 1, 4) * log_uniform(0.05, 0.45, n, 1, 1) * bernoulli(0.2, n, 1, 1)
    path = (speed + whip * random_bump(n, FRAMES, 4, 24)[..., None]).cumsum(1)
    path = path - path[:, FRAMES // 2, None]
    path += smooth_noise(n, FRAMES, 4, 25, 4) * log_uniform(0.003, 0.08, n, 1, 1) * bernoulli(0.4, n, 1, 1)
    jolt = log_uniform(0.02, 0.25, n, 1, 1) * bernoulli(0.2, n, 1, 1) * random_bump(n, FRAMES, 3, 80)[..., None]
    path = (path + torch.randn(n, FRAMES, 4) * jolt) * axes * bernoulli(0.78, n, 1, 1)
    pan_x, pan_y, zoom, roll = path.unbind(-1)
    x, y = coordinates(*_SIZE)
    scale = (0.9 * zoom.tanh()).exp()
    cos, sin = (roll.cos() * scale)[..., None, None], (roll.sin() * scale)[..., None, None]
    return x * cos - y * sin + _motion_blurred(pan_x, shutter), x * sin + y * cos + _motion_blurred(pan_y, shutter)


def _subject(
    texture_set: TextureSet, view: tuple[Tensor, Tensor], pace: Tensor, shutter: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the pixels and opacity of a ragged, bending figure that the camera follows or leaves behind."""
    n = len(pace)
    moves = smooth_noise(n, FRAMES, 10, 90, 4) * log_uniform(0.02, 0.35, n, 1, 1) * pace.sqrt()
    lunge = (random_bump(n, FRAMES, 3, 14)[..., None] * bernoulli(0.4, n, 1, 1)).cumsum(1)
    moves += lunge / lunge[:, -1:].clamp(min=1) * torch.randn(n, 1, 4) * 0.6
    left, top = moves[..., 0] + uniform(-0.8, 0.8, n, 1), moves[..., 1] / 2 + uniform(-0.4, 0.7, n, 1)
    scale, turn = moves[..., 2, None, None].exp(), moves[..., 3, None, None]
    followed = bernoulli(0.55, n, 1, 1, 1).float()
    bend = _warp_field(n, log_uniform(0.01, 0.25, n))
    x, y = (moving.lerp(fixed, followed) for fixed, moving in zip(coordinates(*_SIZE), view, strict=True))
    x, y = (x + bend[0] - _motion_blurred(left, shutter)) * scale, (y + bend[1] - _motion_blurred(top, shutter)) * scale
    x, y = x - y * turn, y + x * turn
    radius = log_uniform(0.15, 1.0, n, 1, 1, 1)
    outline = (x * x + y * y * uniform(0.1, 0.8, n, 1, 1, 1)).sqrt() / radius
    outline = outline + 0.2 * (x * (3 / radius) + uniform(0, 6, n, 1, 1, 1)).sin() * (y * (2 / radius)).cos()
    opacity = ((1 - outline) * log_uniform(4, 30, n, 1, 1, 1)).clamp(0, 1)
    zoom = uniform(0.25, 0.9, n, 1, 1, 1)
    pixels = _sample(texture_set, _sources(texture_set, n, 0.15)[0], x * zoom + turn, y * zoom)
    return pixels * uniform(0.4, 1.1, n, 1, 1, 1, 1), opacity


def _occluder(texture_set: TextureSet, shutter: Tensor) -> tuple[Tensor, Tensor]:
    """Return the pixels and opacity of something that crosses close to the lens, and may briefly hide all."""
    n = len(shutter)
    breadth = uniform(0.3, 2.2, n, 1, 1, 1)
    speed = log_uniform(0.12, 0.9, n, 1) * breadth[:, :, 0, 0].clamp(min=1)
    travelled = _motion_blurred((torch.arange(FRAMES) - uniform(20, FRAMES - 20, n, 1)) * speed, shutter)
    heading = math.pi * torch.randint(2, (n, 1, 1, 1)) + torch.randn(n, 1, 1, 1) * 0.5
    x, y = coordinates(*_SIZE)
    along, across = x * heading.cos() + y * heading.sin() - travelled, y * heading.cos() - x * heading.sin()
    edge = along.abs() + uniform(0, 0.4, n, 1, 1, 1) * (across * uniform(1, 4, n, 1, 1, 1) + along).sin()
    opacity = ((breadth - edge) * log_uniform(2, 20, n, 1, 1, 1)).clamp(0, 1)
    zoom = log_uniform(0.08, 0.5, n, 1, 1, 1)
    pixels = _sample(texture_set, _sources(texture_set, n, 0)[0], along * zoom, (across * zoom).expand_as(along))
    return pixels * uniform(0.15, 1, n, 1, 1, 1, 1), opacity


def _motion_blurred(curve: Tensor, shutter: Tensor) -> Tensor:
    """Sample a curve, N T, at the moment when each pixel is exposed: N T H W."""
    moment = torch.tensor([[-3.0, 1.0], [3.0, -1.0]]).repeat(HEIGHT, WIDTH) / 8
    return torch.gradient(curve, dim=1)[0][..., None, None] * shutter * moment + curve[..., None, None]


def _warp_field(n: int, strength: Tensor) -> Tensor:
    """Return a smooth displacement, 2 N T H W, that changes with time like limbs, water or leaves."""
    coarse = smooth_noise(n, FRAMES, 5, 50, 2 * 5 * 7).view(n, FRAMES, 2, 5, 7) * strength.view(n, 1, 1, 1, 1)
    return upsample(coarse, *_SIZE).movedim(2, 0)


def _sample(texture_set: TextureSet, textures: Tensor, x: Tensor, y: Tensor) -> Tensor:
    grid = torch.stack([x, y], -1).flatten(0, 1)
    if (textures == textures[:, :1]).all():  # photographs: each is fetched once, not once a frame
        pixels = texture_set.textures[textures[:, :1]].float().expand(-1, FRAMES, -1, -1, -1).flatten(0, 1)
    else:
        pixels = texture_set.textures[textures.flatten()].float()
    sampled = functional.grid_sample(pixels, grid, padding_mode="reflection", align_corners=False)
    return torch.unflatten(sampled, 0, textures.shape)
