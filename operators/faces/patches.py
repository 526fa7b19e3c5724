"""Upright square patches of a picture, as the face models take them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Points = NDArray[np.complex128]
"""Pixels as x + iy, so that one multiplication turns and scales them."""


@dataclass(frozen=True, slots=True)
class Region:
    """A square of a picture."""

    centre: complex
    across: complex  # From its left edge to its right.

    def cut(self, image: Image.Image, size: int) -> Image.Image:
        step, corner = self.across / size, self.centre - self.across * (0.5 + 0.5j)
        if (shrink := int(abs(step))) > 1:  # Sampling alone would alias a large face.
            reach = abs(self.across) * 0.75
            left, top = int(self.centre.real - reach), int(self.centre.imag - reach)
            image = image.crop((left, top, left + int(2 * reach), top + int(2 * reach))).reduce(shrink)
            step, corner = step / shrink, (corner - complex(left, top)) / shrink
        matrix = step.real, -step.imag, corner.real, step.imag, step.real, corner.imag
        return image.transform((size, size), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)

    def placed(self, points: Points) -> Points:
        """Points of the square, from 0 to 1, in the picture."""
        return self.centre + (points - (0.5 + 0.5j)) * self.across

    @classmethod
    def fitting(cls, template: Points, points: Points) -> "Region":
        """The square in which `points` lie nearest to `template`."""
        own = template - template.mean()
        across = np.vdot(own, points - points.mean()) / np.vdot(own, own)
        return cls(complex(points.mean() + (0.5 + 0.5j - template.mean()) * across), complex(across))
