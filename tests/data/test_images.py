import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from torchface.data import find_images, read_image
from torchface.data.images import reduction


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


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "HEIF"])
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


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
@pytest.mark.parametrize(("orientation", "stored"), [(1, 0), (3, 180), (6, 90), (8, 270)])
def test_a_phones_formats_are_read_upright_under_any_name(kind, orientation, stored, face, orl, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    face.convert("RGB").rotate(stored, expand=True).save(tmp_path / "phone", kind, exif=exif.tobytes(), quality=100)
    [path], _ = find_images(tmp_path)
    torch.testing.assert_close(read_image(path), orl[0][0], atol=4, rtol=0)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "grey.pgm", "colour.png", "colour.tif", "alpha.png"])
def test_data_with_fewer_bits_than_its_file_keeps_its_brightness(name, bits, face, orl, tmp_path):
    pixels = (np.array(face) * ((2**bits - 1) / 255)).round().astype(np.uint16)
    channels = {"grey": 1, "colour": 3, "alpha": 4}[name.split(".")[0]]
    cv2.imwrite(tmp_path / name, np.dstack([pixels] * channels))
    assert torch.equal(read_image(tmp_path / name), orl[0][0])


def test_deep_colour_is_weighed_and_turned_as_8_bits_are(tmp_path):
    colours = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(colours).save(tmp_path / "8.png", exif=exif)
    data = cv2.imencode(".png", colours[..., ::-1].astype(np.uint16) * 257)[1].tobytes()
    (tmp_path / "16.png").write_bytes(data[:33] + chunk(b"eXIf", exif.tobytes()[6:]) + data[33:])
    assert torch.equal(read_image(tmp_path / "16.png"), read_image(tmp_path / "8.png"))


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.parametrize(("dtype", "white"), [(np.int32, 255), (np.int32, 2**20 - 1), (np.float32, 255)])
def test_a_32_bit_tiff_is_read_on_its_own_scale(dtype, white, face, orl, tmp_path):
    Image.fromarray((np.array(face) * (white / 255)).round().astype(dtype)).save(tmp_path / "wide.tif")
    assert torch.equal(read_image(tmp_path / "wide.tif"), orl[0][0])


@pytest.mark.parametrize("pixel", [np.int32(-5), np.float32(1.5), np.float32("nan"), np.float32("inf")])
def test_pixels_on_no_known_scale_are_refused(pixel, tmp_path):
    Image.fromarray(np.full((4, 4), pixel)).save(tmp_path / "odd.tif")
    with pytest.raises(ValueError, match=r"odd\.tif: its pixels run from"):
        read_image(tmp_path / "odd.tif")


@pytest.mark.parametrize(("name", "tags"), [("a.nef", {254: 1}), ("a.dng", {50706: b"\1\4\0\0"})])
def test_a_raw_file_is_named_and_its_preview_is_not_taken(name, tags, face, tmp_path):
    face.save(tmp_path / name, "TIFF", tiffinfo=tags)
    with pytest.raises(ValueError, match=f"{name}: raw files.* unsupported"):
        read_image(*find_images(tmp_path)[0])


@pytest.mark.filterwarnings("error")
def test_a_108_megapixel_jpeg_is_decoded_at_half_size(tmp_path):
    Image.new("L", (12_000, 9_000), 90).save(tmp_path / "huge", "JPEG")
    image = read_image(*find_images(tmp_path)[0])
    assert (image.shape, reduction(image), int(image[0, -1, -1])) == ((1, 4500, 6000), 2, 90)
