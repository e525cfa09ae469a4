"""What can be checked of docker-compose.yml without a Docker engine."""

import re

import yaml

from forgetd.settings import Settings
from tests.support.servers import ROOT

TEXT = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


def test_no_secret_has_a_default():
    operators = re.findall(r"\$\{\w*(?:PASSWORD|KEY)(..)", TEXT)
    assert set(operators) == {":?"}


def test_every_setting_and_build_target_exists():
    named = {name.lower() for name in re.findall(r"FORGETD_(\w+)", TEXT + (ROOT / "Dockerfile").read_text())}
    assert named <= set(Settings.model_fields)
    stages = re.findall(r"^FROM \S+ AS (\w+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert {service["build"]["target"] for service in SERVICES.values() if "build" in service} <= set(stages)


def test_every_lasting_service_has_a_health_check_and_only_the_api_has_a_port():
    assert [name for name, service in SERVICES.items() if "healthcheck" not in service] == ["migrate"]
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
