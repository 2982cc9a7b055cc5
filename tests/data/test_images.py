import io
import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

from torchface.data import find_images, read_image


@pytest.fixture
def face(orl):
    return Image.fromarray(orl[0][0, 0].numpy())


def deep(face):
    return Image.fromarray(np.array(face).astype(np.uint16) * 257)


def see_through_palette(face):
    image = face.convert("P")
    image.info["transparency"] = bytes([0, 128, *[255] * 254])
    return image


FORMS = {
    "grey.png": ("PNG", lambda face: face),
    "rgb.png": ("PNG", lambda face: face.convert("RGB")),
    "alpha.png": ("PNG", lambda face: face.convert("RGBA")),
    "grey-alpha.png": ("PNG", lambda face: face.convert("LA")),
    "palette.png": ("PNG", see_through_palette),
    "16.png": ("PNG", deep),
    "grey.pgm": ("PPM", lambda face: face),
    "16.pgm": ("PPM", deep),
    "rgb.bmp": ("BMP", lambda face: face.convert("RGB")),
    "palette.gif": ("GIF", lambda face: face),
    "16.tif": ("TIFF", deep),
    "float.tif": ("TIFF", lambda face: Image.fromarray(np.array(face, dtype=np.float32) / 255)),
    "cmyk.tiff": ("TIFF", lambda face: face.convert("CMYK")),
    "rgb.webp": ("WEBP", lambda face: face.convert("RGB")),
    "rgb.jpg": ("JPEG", lambda face: face.convert("RGB")),
    "cmyk.jpeg": ("JPEG", lambda face: face.convert("CMYK")),
    "UPPER.JPG": ("JPEG", lambda face: face),
    "really-a-png.jpg": ("PNG", lambda face: face),
    "really-a-png.txt": ("PNG", lambda face: face),
    "no-extension": ("GIF", lambda face: face),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FORMS)
def test_every_format_gives_the_same_face(name, face, orl, tmp_path):
    kind, convert = FORMS[name]
    convert(face).save(tmp_path / name, kind, **{"JPEG": {"quality": 100}, "WEBP": {"lossless": True}}.get(kind, {}))
    assert find_images(tmp_path) == ([tmp_path / name], 0)
    torch.testing.assert_close(read_image(tmp_path / name), orl[0][0], atol=2 if kind == "JPEG" else 0, rtol=0)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    list(
        enumerate(
            ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_90", "TRANSVERSE", "ROTATE_270"],
            2,
        )
    ),
)
def test_an_exif_rotation_is_undone(kind, orientation, stored, face, orl, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    face.transpose(Image.Transpose[stored]).save(
        tmp_path / "phone", kind, exif=exif, lossless=True, **{"JPEG": {"quality": 100}}.get(kind, {})
    )
    torch.testing.assert_close(read_image(tmp_path / "phone"), orl[0][0], atol=2, rtol=0)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP"])
@pytest.mark.parametrize("share", [0, 0.002, 0.5])
def test_a_truncated_image_is_an_error_that_names_it(kind, share, face, tmp_path):
    face.save(whole := io.BytesIO(), kind)
    (tmp_path / "cut.jpg").write_bytes(whole.getvalue()[: int(share * whole.tell())])
    [path], _ = find_images(tmp_path)
    with pytest.raises(ValueError, match=r"cannot read .*cut\.jpg"):
        read_image(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 12_000, 60_000])
def test_an_oversized_image_is_refused_from_its_header(side, face, tmp_path):
    face.save(whole := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + whole.getvalue()[24:29]
    (tmp_path / "huge").write_bytes(
        whole.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole.getvalue()[33:]
    )
    with pytest.raises(ValueError, match=r"huge.*80,000,000 pixels"):
        read_image(*find_images(tmp_path)[0])


def test_images_come_in_natural_order_and_a_link_in_a_circle_ends(face, tmp_path):
    for name in ("10.png", "2.png", "B.png", "a.png"):
        face.save(tmp_path / name)
    (tmp_path / "again").symlink_to(tmp_path)
    assert [path.name for path in find_images(tmp_path)[0]] == ["2.png", "10.png", "a.png", "B.png"]
