import numpy as np
import pytest

from gaze_perception import GazeError, Pipeline
from gaze_perception.social.regions import read_regions
from gaze_perception.types import Region

EXTENT = np.array([1280, 960, 1280, 960])


@pytest.mark.parametrize(
    "content",
    [
        b"regions: {no: [0.25, 0.5, 0.5, 1]}",
        b"\xef\xbb\xbfimage_size: [640, 480]\r\n\r\nregions:\r\n  no: [160, 240, 320, 480]\r\n",
        b"Image Size: [4, 2]\nREGIONS: {no: [1, 1, 2, 2]}",
        "regions: {no: [0.25, 0.5, 0.5, 1]}".encode("utf-16"),
    ],
)
def test_fractions_and_pixels_give_the_same_box_at_any_resolution(tmp_path, content):
    (tmp_path / "regions.yaml").write_bytes(content)
    regions = read_regions(str(tmp_path / "regions.yaml")).scale_to(EXTENT)
    assert regions == [Region("no", (320, 480, 640, 960))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("regions: {cup: [100, 200, 150, 260]}", "'cup'.*give image_size"),
        ("regions: {cup: [0.5, 0.5, 0.1, 0.9]}", "'cup' must be"),
        ("{image_size: [640, 480], regions: {cup: [0.6, 0.1, 0.9, 0.5]}}", "remove image_size"),
        ("{image_size: [640, 480], regions: {cup: [0, 0, 1, 1]}}", "remove image_size"),
        ("{image_size: [640, 480], regions: {cup: [0.5, 9, 0.9, 99]}}", "one pixel across"),
        ("{image_size: [640, 480], regions: {cup: [0, 0, 1e9, 9]}}", "outside image_size 640"),
        ("{image_size: [640480, 480], regions: {cup: [0, 0, 9, 9]}}", "image_size.0: .* 16384"),
        ("regions: {cup: [0, 0, 1]}", "regions.cup"),
        ("regions: {cup: [0, 0, 1, 1], cup: [0, 0, 0.5, 1]}", "line 1: duplicate key 'cup'"),
        ("cup: [0, 0, 1, 1]", "unknown key 'cup'; choose from regions, image_size"),
        ("regions: {tv: {frame: map, center: [0, 0, 1]}}", "regions.tv: .* size is missing"),
        ("regions: {tv: {box: [0, 0, 1, 1], frame: map}}", "cannot be combined with frame"),
        ("regions: {tv: {frame: a, centre: [0, 0, 1]}}", "did you mean 'center'"),
        ("regions: {tv: {frame: a, center: [0, 0, 1], size: [0, 0, 1]}}", "at least two axes"),
        ("regions: {tv: {frame: a, center: [0, 0, 1], size: [20, 300, 200]}}", "size.1: .* 100"),
        ("regoins: {}", "did you mean 'regions'"),
        ("", "regions: Field required"),
    ],
)
def test_an_invalid_file_raises_a_specific_error(tmp_path, text, message):
    (tmp_path / "regions.yaml").write_text(text)
    with pytest.raises(GazeError, match=message):
        read_regions(str(tmp_path / "regions.yaml"))


def test_the_pipeline_uses_the_regions_file(tmp_path, landscape_image):
    (tmp_path / "regions.yaml").write_text("regions: {view: [0, 0, 1, 1]}")
    pipeline = Pipeline(regions=tmp_path / "regions.yaml")
    (relation,) = pipeline.process(landscape_image, heads=[(290, 100, 350, 170)]).relations
    assert (relation.kind, relation.object) == ("looking_at_object", "view")
