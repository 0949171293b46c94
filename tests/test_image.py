"""What can be checked of the container image without building it."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_image_installs_the_azure_extra_from_pins_that_it_is_given_and_keeps_its_home_in_a_volume():
    recipe = (ROOT / "deploy" / "Dockerfile").read_text()
    [pins] = re.findall(r'--constraint (\S+) "\.\[azure\]"', recipe)
    assert f"!{pins}" in (ROOT / "deploy" / "Dockerfile.dockerignore").read_text().split()
    for requirement in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][
        "azure"
    ]:
        assert f"\n{re.split('[<>=]', requirement)[0]}==" in (ROOT / pins).read_text()
    assert re.findall(r"^VOLUME (\S+)", recipe, re.MULTILINE) == re.findall(r"TWMONITOR_HOME=(\S+)", recipe)
