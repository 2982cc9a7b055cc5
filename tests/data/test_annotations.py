import unicodedata

import pytest

from torchface.data import eyes_of, read_eyes

HEADER = "image,left_x,left_y,right_x,right_y\n"
CLEAN = HEADER + "zoë/1.jpg,27.5,51,61.25,50\nbob/2.jpg,30,40,70,42\n"
EYES = [[[27.5, 51], [61.25, 50]], [[30, 40], [70, 42]]]


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "eyes.csv").write_bytes(text.encode(encoding))
        return tmp_path / "eyes.csv"

    return write


FORMS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
    "quoted decimal commas": CLEAN.replace("27.5", '"27,5"'),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "other case": CLEAN.upper(),
    "spaced header": CLEAN.replace("_", " ").replace(",", ", "),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "title row": "Eyes; marked in May, by hand\n" + CLEAN,
    "backslashes": CLEAN.replace("/", "\\"),
    "leading dot": CLEAN.replace("bob", "./bob"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no header": CLEAN.removeprefix(HEADER),
    "other columns": "note,right_x,right_y,left_x,left_y,image\nok,61.25,50,27.5,51,zoë/1.jpg\n,70,42,30,40,bob/2.jpg",
    "eyes in the other order": CLEAN.replace("30,40,70,42", "70,42,30,40"),
    "a row twice": CLEAN + "bob/2.jpg,30,40,70,42\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_spreadsheets_file_reads_as_the_clean_one(form, write):
    assert eyes_of(["zoë/1.jpg", "bob/2.jpg"], write(FORMS[form])).tolist() == EYES


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("cy/3.jpg,30,40,30,40", r"line 4 \(cy/3.jpg\): the eyes coincide"),
        ("cy/3.jpg,0.3,0.4,0.7,0.4", "in pixels"),
        ("cy/3.jpg,30,40,nan,40", r"cy/3.jpg\): 'nan' is not a number"),
        ("cy/3.jpg,30,40,,40", "'' is not a number"),
        ("cy/3.jpg,30,40", "expected 5 values, got 3"),
        ("cy/3.jpg,30,5,40,70,5,40", "expected 5 values, got 7"),
        ('cy/3.jpg,"1,234",40,1500,40', "thousands"),
        ("bob/2.jpg,31,40,70,42", "an earlier row"),
    ],
)
def test_a_bad_row_is_named(row, message, write):
    with pytest.raises(ValueError, match=message):
        read_eyes(write(CLEAN + row))


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [
        (CLEAN, "utf-16", "UTF-8"),
        (CLEAN, "cp1252", "UTF-8"),
        ("a,b\n1,2", "utf-8", "header"),
        (HEADER, "utf-8", "no rows"),
    ],
)
def test_a_bad_file_gets_its_cause(text, encoding, message, write):
    with pytest.raises(ValueError, match=message):
        read_eyes(write(text, encoding))


@pytest.mark.parametrize("missing", ["cy/3.jpg", "BOB/2.jpg"])
def test_an_image_with_no_row_of_its_own_is_named(missing, write):
    with pytest.raises(ValueError, match=f"no row for {missing}"):
        eyes_of(["bob/2.jpg", missing], write(CLEAN))
