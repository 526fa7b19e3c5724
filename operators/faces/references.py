"""The face in a participant's reference image."""

from PIL import Image

from mmsi.faces.tracks import Floats
from operators.faces.dlib_resnet import DlibResNet, aligned
from operators.faces.mediapipe_models import MediaPipe
from operators.faces.tracking import settled_mesh

_LARGEST = 1024
_MARGIN = 0.25  # The detector was trained on faces that fill little of the picture.


def embedding_in(photo: Image.Image, models: MediaPipe, recogniser: DlibResNet) -> Floats | None:
    """Of several faces, the one that is large and near the middle. None if it shows none."""
    photo.thumbnail((_LARGEST, _LARGEST))
    margin = round(_MARGIN * min(photo.size))
    image = photo.crop((-margin, -margin, photo.width + margin, photo.height + margin))
    faces = models.detect(image)
    for found in sorted(faces, key=lambda face: abs(face.centre.real - image.width / 2) / 2 - face.size):
        if mesh := settled_mesh(models, image, found):
            return recogniser([aligned(image, mesh.alignment_points)])[0]
    return None
