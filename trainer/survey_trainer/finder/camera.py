"""What light and a camera do to a scene."""

import cv2
import numpy as np
import simplejpeg
from numpy.random import Generator

from survey_trainer.finder.chance import log_uniform, pick
from survey_trainer.finder.layers import Layer
from survey_trainer.finder.pasting import clouds
from survey_trainer.training.augmenting import LUMA


def photograph(scene: Layer, softest_px: float, rng: Generator) -> Layer:
    """The scene in sun and shade, well or badly exposed, and sharp or soft."""
    if rng.random() < 0.25:
        scene = _partly_shaded(scene, rng)
    scene = _exposed(_tinted(scene, rng), rng)
    scene = cv2.GaussianBlur(scene, (0, 0), log_uniform(0.25, softest_px, rng))
    if rng.random() < 0.1:
        scene = _shaken(scene, rng)
    if rng.random() < 0.5:
        scene = _sharpened(scene, rng)
    if rng.random() < 0.4:
        noise = rng.integers(0, rng.integers(3, 16), scene.shape, np.uint8)
        scene = cv2.add(scene, noise)
    if rng.random() < 0.8:
        quality = int(rng.integers(55, 97))
        subsampling = pick(["420", "420", "444"], rng)
        jpeg = simplejpeg.encode_jpeg(scene, quality, colorsubsampling=subsampling)
        scene = simplejpeg.decode_jpeg(jpeg)
    return scene


def _partly_shaded(scene: Layer, rng: Generator) -> Layer:
    patches = clouds(len(scene), int(rng.integers(2, 9)), rng)
    sun = np.clip(0.7 + patches * log_uniform(0.5, 8, rng), 0, 1)
    skylight = rng.uniform(0.62, 0.88) * np.array([0.96, 1, 1.08, 0])
    return cv2.blendLinear(scene, cv2.multiply(scene, skylight), sun, 1 - sun)


def _tinted(scene: Layer, rng: Generator) -> Layer:
    """Changes the saturation, and makes the light warmer or cooler.

    It never turns greener, because hue is all that tells a yellow speck from a leaf.
    """
    saturation = log_uniform(0.8, 1.35, rng)
    warmth = rng.normal(0, 0.045)
    balance = np.exp(warmth * np.array([[0.6], [0], [-1.4]]))
    colours = saturation * np.eye(3) + (1 - saturation) * LUMA
    return cv2.transform(scene, balance * colours)


def _exposed(scene: Layer, rng: Generator) -> Layer:
    # A camera meters for a middle grey, and gets part of the way there.
    metering = (110 / (cv2.mean(scene)[1] + 1)) ** rng.uniform(0.2, 0.8)
    gain = np.clip(metering, 0.88, 1.5) * log_uniform(0.9, 1.2, rng)
    gamma = log_uniform(0.8, 1.4, rng)
    mistake = rng.random()
    if mistake < 0.14:  # Burnt out.
        gain *= rng.uniform(1.15, 1.5)
        gamma = rng.uniform(0.55, 0.95)
    elif mistake < 0.24:  # Too dark.
        gain = rng.uniform(0.7, 0.95)
        gamma = rng.uniform(1.2, 1.9)
    haze = rng.uniform(0, 30) if rng.random() < 0.2 else 0
    curve = haze + (255 - haze) * gain * np.linspace(0, 1, 256) ** gamma
    return cv2.LUT(scene, curve.clip(0, 255).astype(np.uint8))


def _shaken(scene: Layer, rng: Generator) -> Layer:
    path = np.zeros((7, 7), np.float32)
    x, y = rng.integers(-2, 3, 2).tolist()
    cv2.line(path, (3 - x, 3 - y), (3 + x, 3 + y), 1)
    return cv2.filter2D(scene, -1, path / path.sum())


def _sharpened(scene: Layer, rng: Generator) -> Layer:
    """An unsharp mask, as phones and drones apply."""
    amount = rng.uniform(0.3, 1.4)
    soft = cv2.GaussianBlur(scene, (0, 0), log_uniform(0.8, 3, rng))
    return cv2.addWeighted(scene, 1 + amount, soft, -amount, 0)
