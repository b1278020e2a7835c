"""Every YAML reader rejects an input that would exhaust time, memory or the stack."""

import json
import subprocess
import sys

import pytest

from gaze_perception import GazeError
from gaze_perception.models.registry import read_card
from gaze_perception.social.regions import read_regions

# The caps turn a missing limit into a failure instead of a hung or swapping machine.
READER_SCRIPT = """
import json, resource, sys
from pathlib import Path
import psutil
from gaze_perception import GazeError
from gaze_perception.learning.recipes import read_recipe
from gaze_perception.config.ros_parameters import read_params_file
from gaze_perception.perception.audio.localization import read_microphones
from gaze_perception.analysis.checking import read_expectations
from gaze_perception.models.registry import read_card
from gaze_perception.social.regions import read_regions

process = psutil.Process()
resource.setrlimit(resource.RLIMIT_AS, (process.memory_info().vms + 2**28,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(process.cpu_times()[:2])) + 60,) * 2)
readers = [(reader, str) for reader in (read_recipe, read_microphones, read_regions)]
readers += [(reader, Path) for reader in (read_params_file, read_expectations, read_card)]
messages = {path: [] for path in sys.argv[1:]}
for path in messages:
    for reader, path_type in readers:
        try:
            reader(path_type(path))
        except GazeError as error:
            messages[path].append(str(error))
print(json.dumps(list(messages.values())))
"""


def build_alias_chain(first, template, length=12):
    """Each line is `template` with @ replaced by an alias of the previous line."""
    lines = (f"a{n + 1}: &a{n + 1} {template.replace('@', f'*a{n} ')}" for n in range(length))
    return "\n".join([f"a0: &a0 {first}", *lines])


ALIAS_LIMIT = "aliases expand beyond the limit of 100,000 characters"
DEPTH_LIMIT = "nesting exceeds the limit of 32 levels"
CASES = [
    (build_alias_chain("[x]", f"[{'@,' * 9}]"), ALIAS_LIMIT),
    (build_alias_chain("{x: 1}", "{" + "".join(f"k{n}: @," for n in range(9)) + "}"), ALIAS_LIMIT),
    (build_alias_chain("{x: 1}", f"{{<<: [{'@,' * 9}]}}"), ALIAS_LIMIT),
    (f"a: &a {'x' * 10_000}\nb: [{'*a ,' * 10_000}]", ALIAS_LIMIT),
    (build_alias_chain("[x]", "[@]", length=2000), DEPTH_LIMIT),
    ("regions:\n" + "- " * 5000, DEPTH_LIMIT),
    ("regions: " + "[" * 200 + "]" * 200, DEPTH_LIMIT),
    ("a: &a\n  b: *a", "line 2: alias *a contains itself"),
    ("a: &a [x]\n? *a\n: 1", "a key must be a scalar"),
    ("a: 1\nb: 2\na: 3", "line 3: duplicate key 'a', first set at line 1"),
    ("#" * (4 * 2**20 + 1), "exceeds the limit of 4 MiB"),
]


def test_every_reader_rejects_bombs_in_one_line(tmp_path):
    paths = [tmp_path / f"{index}.yaml" for index in range(len(CASES))]
    for path, (text, _) in zip(paths, CASES, strict=True):
        path.write_text(text)
    output = subprocess.check_output([sys.executable, "-c", READER_SCRIPT, *paths])
    for messages, (_, cause) in zip(json.loads(output), CASES, strict=True):
        assert [cause in text and "\n" not in text for text in messages] == [True] * 6, messages


def test_an_ordinary_alias_is_expanded(tmp_path):
    (tmp_path / "regions.yaml").write_text(
        "regions: {screen: &box [0, 0, 0.5, 1], tv: *box}\n---\n"
    )
    assert read_regions(str(tmp_path / "regions.yaml")).regions["tv"].box == (0, 0, 0.5, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name: 2024-13-45", "not valid YAML: month must be"),
        ("name: !!bool maybe", "not valid YAML"),
        ("name: a\n\tb: c", "line 2: not valid YAML.*replace tabs"),
        ("name:\xa0a\nb: c", "no-break spaces"),
        ("name: T\udcfcr", "save it as UTF-8"),
        ("name: a\n---\nname: b", "line 3: expected one YAML document"),
    ],
)
def test_invalid_yaml_raises_a_user_error(tmp_path, text, cause):
    (tmp_path / "card.yaml").write_text(text, "utf-8", "surrogateescape")
    with pytest.raises(GazeError, match=cause):
        read_card(tmp_path / "card.yaml")
