import json
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from survey.errors import SurveyError
from survey_trainer.datasets.model import BadLabels, boxes_per_species
from survey_trainer.datasets.reader import read_datasets

BOXES = [("daisy", (20, 10, 60, 50)), ("rose", (100, 40, 180, 100))]
SHARED = Path(__file__).parents[3] / "shared/data"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def photo(path, size=(200, 100), orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", size).save(path, "JPEG", exif=exif)


def voc(boxes=BOXES, size=(200, 100), filename="a.jpg"):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>{n}</name><bndbox>{edges.format(*box)}</bndbox></object>"
        for n, box in boxes
    )
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>{filename}</filename>{stated}{objects}</annotation>"


COCO = json.dumps(
    {
        "images": [{"id": 7, "file_name": "a.jpg", "width": 200, "height": 100}],
        "categories": [
            {"id": 0, "name": "unused parent"},
            {"id": 3, "name": "rose"},
            {"id": 9, "name": "daisy"},
        ],
        "annotations": [
            {"image_id": 7, "category_id": 9, "bbox": [20, 10, 40, 40]},
            {
                "image_id": 7,
                "category_id": 3,
                "bbox": [],
                "segmentation": [[100, 40, 180, 70, 150, 100]],
            },
        ],
    }
)
CVAT = """<annotations><image id="0" name="a.jpg" width="200" height="100">
<box label="daisy" xtl="20.00" ytl="10" xbr="60" ybr="50"/>
<polygon label="rose" points="100,40;180,70;150,100"/>
</image></annotations>"""
YOLO = "0 0.2 0.3 0.2 0.4\n\n1 0.5 0.4 0.9 0.7 0.75 1"
FORMS = {
    "voc": {"a.xml": voc()},
    "voc in folders": {"Annotations/a.xml": voc()},
    "voc with a stale filename": {"a.xml": voc(filename="IMG_1.jpg")},
    "voc with zero size": {"a.xml": voc(size=(0, 0))},
    "voc with a wrong size": {"a.xml": voc(size=(640, 480))},
    "voc with swapped sides": {"a.xml": voc(size=(100, 200))},
    "voc drawn on a larger copy": {
        "a.xml": voc([(n, np.array(b) * 2) for n, b in BOXES], (400, 200))
    },
    "voc reversed, fractional, outside": {
        "a.xml": voc([("daisy", ("60,0", 50.0, 20, 10)), ("rose", (100, 40, 180, 101))])
    },
    "voc with empty boxes": {
        "a.xml": voc([*BOXES, ("rose", (5, 5, 5, 5)), ("rose", (300, 0, 320, 9))])
    },
    "voc from windows": {"A.XML": "\ufeff" + voc().replace("><", ">\r\n<")},
    "voc in utf-16": {"a.xml": voc().encode("utf-16")},
    "voc that declares another encoding": {
        "a.xml": f'<?xml version="1.0" encoding="utf-8"?>{voc()}'.encode("utf-16")
    },
    "voc with capitals and a namespace": {
        "a.xml": voc()
        .title()
        .replace("<Annotation>", '<Annotation xmlns="x">')
        .replace("Daisy", "daisy")
        .replace("Rose", "rose")
    },
    "coco with a windows path": {
        "c.json": COCO.replace("a.jpg", r"C:\\Foto's\\IMAGES\\A.jpg").encode("utf-16")
    },
    "yolo in utf-16": {
        "a.txt": YOLO.encode("utf-16"),
        "DATA.YAML": "Names: [daisy, rose]".encode("utf-16"),
    },
    "coco": {"annotations/instances.json": COCO},
    "cvat": {"annotations.xml": CVAT},
    "yolo": {
        "labels/a.txt": YOLO,
        "data.yaml": "train: ../train/images\nnames: [daisy, rose]",
    },
    "yolo with numbered names": {
        "labels/a.txt": YOLO,
        "data.yaml": "names:\n  1: rose\n  0: daisy",
    },
    "yolo from a dutch windows": {
        "a.txt": YOLO.replace(".", ",").replace("\n", "\r\n"),
        "classes.txt": "\ufeffdaisy\r\nrose\r\n",
    },
    "yolo names from powershell": {
        "a.txt": YOLO,
        "classes.txt": "daisy\r\nrose\r\n\r\n".encode("utf-16"),
    },
    "voc beside a coco split": {"a.xml": voc(), "train.json": COCO},
    "voc with a run inside": {
        "a.xml": voc(),
        "run/run.id": "",
        "run/valid.json": COCO.replace("rose", "old"),
    },
    "all at once": {
        "a.xml": voc(),
        "c.json": COCO,
        "annotations.xml": CVAT,
        "a.txt": YOLO,
        "obj.names": "daisy\nrose",
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_boxes(tmp_path, form):
    photo(tmp_path / "images/a.JPG")
    for name, text in FORMS[form].items():
        write(tmp_path / name, text)
    (found,) = read_datasets([tmp_path]).photos
    assert (found.path, found.size, found.names) == (
        tmp_path / "images/a.JPG",
        (200, 100),
        ("daisy", "rose"),
    )
    assert found.boxes == pytest.approx(np.array([box for _, box in BOXES]), abs=1e-3)


def upright_box(box, orientation):
    mask = Image.new("L", (200, 100))
    mask.paste(255, box)
    mask.getexif()[0x0112] = orientation
    return ImageOps.exif_transpose(mask).getbbox()


@pytest.mark.parametrize("before", [True, False])
def test_boxes_drawn_before_or_after_exif_rotation_land_on_the_flower(tmp_path, before):
    for orientation in range(1, 9):
        photo(tmp_path / f"{orientation}.jpg", orientation=orientation)
        box = BOXES[0][1] if before else upright_box(BOXES[0][1], orientation)
        size = (200, 100) if before or orientation < 5 else (100, 200)
        write(tmp_path / f"{orientation}.xml", voc([("daisy", box)], size))
    for found in read_datasets([tmp_path]).photos:
        assert tuple(found.boxes[0]) == upright_box(BOXES[0][1], int(found.path.stem))


def test_an_empty_label_file_is_a_negative_and_a_missing_one_is_not(tmp_path):
    for name in "abcd":
        photo(tmp_path / f"{name}.jpg")
    for name, text in {
        "a.xml": voc([]),
        "b.txt": "",
        "c.xml": "",
        "classes.txt": "daisy",
    }.items():
        write(tmp_path / name, text)
    dataset = read_datasets([tmp_path])
    assert sorted((p.path.stem, p.names) for p in dataset.photos) == [
        ("a", ()),
        ("b", ()),
        ("c", ()),
    ]
    assert [(finding.kind, finding.path.name) for finding in dataset.findings] == [
        ("no label file", "d.jpg")
    ]


def test_labels_that_differ_in_case_spaces_or_asterisk_are_one_species(tmp_path):
    names = [
        "Buttercup * (aggregate)",
        "Buttercup * (aggregate)",
        "Buttercup (aggregate)*",
        " buttercup(Aggregate)",
    ]
    photo(tmp_path / "a.jpg")
    write(tmp_path / "a.xml", voc([(name, BOXES[0][1]) for name in names]))
    assert boxes_per_species(read_datasets([tmp_path]).photos) == {
        "Buttercup (aggregate)": 4
    }


@pytest.mark.parametrize(
    ("photos", "labels"), [("images/{}", "labels/{}"), ("{}/images", "{}/labels")]
)
def test_given_splits_are_read_though_file_names_repeat(tmp_path, photos, labels):
    write(tmp_path / "data.yaml", "names: [daisy, rose, tulip]")
    for label, split in enumerate(["train", "val", "test"]):
        photo(tmp_path / photos.format(split) / "a.jpg", (200 + label, 100))
        write(tmp_path / labels.format(split) / "a.txt", f"{label} .5 .5 .1 .1")
    found = {
        (p.split, p.size.width, *p.names) for p in read_datasets([tmp_path]).photos
    }
    assert found == {
        ("train", 200, "daisy"),
        ("valid", 201, "rose"),
        ("test", 202, "tulip"),
    }


def test_split_folders_named_one_by_one_keep_their_splits(tmp_path):
    for split in ("train", "test"):
        photo(tmp_path / split / "a.jpg")
        write(tmp_path / split / "a.xml", voc())
    assert [
        p.split for p in read_datasets([tmp_path / "train", tmp_path / "test"]).photos
    ] == ["train", "test"]
    assert [p.split for p in read_datasets([tmp_path / "test"]).photos] == [None]


def test_labels_whose_photo_is_gone_do_not_land_on_its_namesake_in_another_split(
    tmp_path,
):
    photo(tmp_path / "train/a.jpg")
    write(tmp_path / "train/a.xml", voc())
    write(tmp_path / "test/a.xml", voc(BOXES[:1]))
    with pytest.raises(BadLabels, match=r"test/a\.xml: no photo named a"):
        read_datasets([tmp_path])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "form", ["voc", "coco", "cvat", "yolo", "yolo from a dutch windows"]
)
def test_class_names_keep_their_accents(tmp_path, form, encoding):
    photo(tmp_path / "a.jpg")
    for name, text in FORMS[form].items():
        text = (
            text.lstrip("\ufeff")
            .replace("daisy", "pâquerette")
            .replace("rose", "Hippocrépis")
        )
        write(tmp_path / name, text.encode(encoding))
    assert read_datasets([tmp_path]).photos[0].names == ("pâquerette", "Hippocrépis")


def test_litter_beside_the_class_names_a_level_up_is_passed_over(tmp_path):
    photo(tmp_path / "test/images/a.jpg")
    write(tmp_path / "test/labels/a.txt", YOLO)
    write(tmp_path / "data.yaml", "test: test/images\nnames: [daisy, rose]")
    for name in ("._data.yaml", "test/labels/._a.txt", "test/images/Thumbs.db"):
        write(tmp_path / name, b"\0\5\x16\7\0\2\0\0Mac OS X\x81")
    assert [(p.names, p.split) for p in read_datasets([tmp_path / "test"]).photos] == [
        (("daisy", "rose"), None)
    ]


@pytest.mark.parametrize(
    ("places", "splits"),
    [
        (
            "train: set/images/mei\nval: set/images/juni\ntest: set/images/juli",
            ["train", "valid", "test"],
        ),
        (
            "path: set\ntrain: [images/mei, images/juli]\nval: images/juni\ntest:",
            ["train", "valid", "train"],
        ),
        (
            "path: D:\\Werk\\Set\ntrain: Images\\Mei\nval: Images\\Juni",
            ["train", "valid", None],
        ),
        (
            "train: ../set/images\nval: ../set/images/juli\ntest: ../gone",
            ["train", "train", "valid"],
        ),
        ("train: learn.txt\nval: check.txt", ["train", "valid", "train"]),
        ("train: set/images\nval: set/images", [None, None, None]),
    ],
    ids=[
        "folders",
        "path and lists",
        "windows",
        "nested",
        "list files",
        "one folder twice",
    ],
)
def test_the_paths_in_data_yaml_give_the_splits(tmp_path, places, splits):
    months = ["mei", "juni", "juli"]
    for month in months:
        photo(tmp_path / f"set/images/{month}/a.jpg")
        write(tmp_path / f"set/labels/{month}/a.txt", YOLO)
    write(
        tmp_path / "learn.txt",
        "./set/images/mei/a.jpg\r\nD:\\set\\images\\juli\\A.JPG\r\n",
    )
    write(tmp_path / "check.txt", "set/images/juni/a.jpg")
    write(tmp_path / "data.yaml", f"{places}\nnames: [daisy, rose]")
    assert {
        p.path.parent.name: p.split for p in read_datasets([tmp_path]).photos
    } == dict(zip(months, splits, strict=True))


def test_a_split_path_that_leads_nowhere_is_named_when_photos_are_left_without_a_split(
    tmp_path,
):
    photo(tmp_path / "juni/a.jpg")
    write(tmp_path / "juni/a.txt", YOLO)
    write(tmp_path / "data.yaml", "val: jnui\nnames: [daisy, rose]")
    assert [finding.detail for finding in read_datasets([tmp_path]).findings] == [
        "val: ./jnui is not here"
    ]


@pytest.mark.parametrize(
    "spelling",
    ["2026-06-01", "2026/6/1", "2026:06:01 09:30:00", "2026-06-01T09:30+02:00"],
)
def test_a_day_with_the_year_first_is_read(tmp_path, spelling):
    photo(tmp_path / "a.jpg")
    write(
        tmp_path / "a.xml",
        voc().replace("<size>", f"<date_taken>{spelling}</date_taken><size>"),
    )
    assert read_datasets([tmp_path]).photos[0].known.day == date(2026, 6, 1)


ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)
)
REFUSED = {
    "day first": (
        "a.xml",
        voc().replace("<size>", "<date_taken>01-06-2026</date_taken><size>"),
        "year, month and day",
    ),
    "deep xml": ("a.xml", "<a>" * 200, "nested too deeply"),
    "deep json": ("a.json", "[" * 100_000, "nested too deeply"),
    "deep yaml": ("data.yaml", "- " * 2000, "nested too deeply"),
    "nested aliases": ("data.yaml", f"{ALIASES}names: [*a60]", "must be a list"),
    "nested aliases as paths": (
        "data.yaml",
        f"{ALIASES}names: [daisy]\ntrain: *a60",
        "must each be a path",
    ),
    "repeated aliases": (
        "data.yaml",
        f"a: &a {'x' * 10_000}\nnames: [{'*a, ' * 101}]",
        "aliases unfold",
    ),
    "long names": ("classes.txt", "a\n" * 500_001, "limit of 1 MB"),
    "long label": (
        "a.xml",
        voc([("a" * 201, (1, 2, 3, 4))]),
        "limit of 200 characters",
    ),
    "crowded voc": (
        "a.xml",
        f"<annotation>{'<object/>' * 20_001}</annotation>",
        "20,000 boxes",
    ),
    "crowded yolo": ("a.txt", "0 .5 .5 .1 .1\n" * 20_001, "20,000 boxes"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_label_file_that_is_ambiguous_or_past_a_limit_is_refused_by_name(
    tmp_path, case
):
    name, text, cause = REFUSED[case]
    photo(tmp_path / "a.jpg")
    for file, content in {
        "a.txt": YOLO,
        "obj.names": "daisy\nrose",
        name: text,
    }.items():
        write(tmp_path / file, content)
    with pytest.raises(BadLabels, match=f"{name}.*{cause}"):
        read_datasets([tmp_path])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"classes.txt": "daisy\n\nrose"}, "blank line"),
        ({"data.yaml": "names: daisy, rose"}, "must be a list"),
        ({"data.yaml": "names: [daisy, rose]\nkpt_shape: [2, 3]"}, "keypoints"),
        (
            {"data.yaml": "names: [daisy, rose]", "classes.txt": "rose\ndaisy"},
            "name the classes differently",
        ),
    ],
)
def test_class_names_that_could_be_read_two_ways_are_refused(tmp_path, files, message):
    photo(tmp_path / "a.jpg")
    for name, text in {"a.txt": YOLO, **files}.items():
        write(tmp_path / name, text)
    with pytest.raises(BadLabels, match=f"(?s)^1 problem.*{message}"):
        read_datasets([tmp_path])


def test_vocs_image_sets_give_the_splits(tmp_path):
    for name, split in {"a": "train", "b.1": "val"}.items():
        photo(tmp_path / f"JPEGImages/{name}.jpg")
        write(tmp_path / f"Annotations/{name}.xml", voc())
        write(tmp_path / f"ImageSets/Main/{split}.txt", f"{name}\n")
    assert [found.split for found in read_datasets([tmp_path]).photos] == [
        "train",
        "valid",
    ]


def test_all_bad_files_are_named_in_one_run_with_their_line_or_object(tmp_path):
    for name in "abcdf":
        photo(tmp_path / f"{name}.jpg")
    files = {
        "a.xml": voc([*BOXES, ("rose", (1, 2, "NaN", 4))]),
        "b.xml": "<annotation>\n<object>",
        "classes.txt": "daisy",
        "c.txt": "0 .5 .5 .1 .1\n4 .5 .5 .1 .1\n0 50 50 10 10",
        "d.json": COCO.replace('"category_id": 3', '"category_id": 4'),
        "e.xml": voc(filename="gone.jpg"),
        "f.xml": voc(),
        "f.txt": "",
        "g.jpg": "text",
        "g.xml": voc(),
        "h.xml": '<!DOCTYPE a [<!ENTITY x "y">]><annotation>&x;</annotation>',
    }
    for name, text in files.items():
        write(tmp_path / name, text)
    with pytest.raises(BadLabels) as error:
        read_datasets([tmp_path])
    expected = [
        "a.xml object 3: 'NaN'",
        "b.xml: no element found: line 2",
        "c.txt line 2: class 4",
        "c.txt line 3: coordinates",
        "d.json annotation 2",
        "e.xml: no photo",
        "label f.jpg differently",
        "g.jpg: not a JPEG",
        "h.xml: Entities",
    ]
    assert [text for text in expected if text not in str(error.value)] == []


PATCHES = [
    "",
    "-",
    "1e999",
    "[]",
    "{}",
    "null",
    '"',
    "<",
    "\0",
    "9" * 30,
    "é",
    " ",
    "*a",
    "\\ud800",
]


@settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    st.sampled_from(["a.xml", "c.json", "annotations.xml", "a.txt", "data.yaml"]),
    st.data(),
)
def test_a_mangled_label_file_gives_boxes_inside_the_photo_or_a_clear_error(
    tmp_path, name, data
):
    files = FORMS["all at once"] | {
        "data.yaml": "path: .\ntrain: [a, a.txt]\nnames: {0: daisy, 1: rose}"
    }
    files["a.xml"] = voc().replace(
        "<size>", "<date_taken>2026-06-01</date_taken><habitat>marsh</habitat><size>"
    )
    start = data.draw(st.integers(0, len(files[name])))
    patch = data.draw(st.sampled_from(PATCHES))
    end = start + data.draw(st.integers(0, 12))
    files[name] = files[name][:start] + patch + files[name][end:]
    photo(tmp_path / name / "a.jpg")
    # YOLO's two files need each other.
    yolo_files = ["a.txt", "data.yaml"]
    needed = yolo_files if name in yolo_files else [name]
    for file in needed:
        write(tmp_path / name / file, files[file])
    try:
        photos = read_datasets([tmp_path / name]).photos
    except SurveyError as error:
        assert name in str(error)
    else:
        assert all(
            (p.boxes >= 0).all() and (p.boxes <= p.size.xyxy).all() for p in photos
        )


@pytest.mark.skipif(
    not SHARED.exists(), reason="the public datasets are not beside the checkout"
)
def test_the_four_public_forms_of_one_set_agree():
    root = SHARED / "formats/one-set-four-ways"
    forms = [
        read_datasets([form], need_photos=False).photos
        for form in root.iterdir()
        if form.is_dir()
    ]
    assert [len(photos) for photos in forms] == [100] * 4
    # Reading all four as one dataset raises if any two disagree.
    assert len(read_datasets([root], need_photos=False).photos) == 100
