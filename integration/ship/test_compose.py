"""The compose example, as docker-compose itself reads it. With no engine at hand, the test starts the services."""

import json
import pathlib
import subprocess
import sys

import psutil
import pytest

from containers import ROOT, output_of, volume
from defaults import longest_stop
from harness import eventually


def services_of(example):
    file = ROOT / "docker" / example / "compose.yaml"
    return json.loads(output_of("docker-compose", "--file", file, "config", "--format", "json"))["services"]


@pytest.fixture(scope="module")
def services():
    return services_of("compose")


def start_python(service, cleanup):
    """Runs a Python service's command on this machine, with the folder that it mounts."""
    [source] = [pathlib.Path(mount["source"]) for mount in service["volumes"]]
    process = cleanup.enter_context(subprocess.Popen(
        [sys.executable, "-B", "-S", *service["command"][1:]], cwd=source.parent, env=service.get("environment", {}),
        stdout=subprocess.PIPE, text=True))
    cleanup.callback(process.kill)
    return process


def test_builds_the_dockerfile_and_keeps_the_store_on_a_named_volume(services):
    assert services["postern"]["build"] == {"context": str(ROOT), "dockerfile": "Dockerfile"}
    store = json.loads((ROOT / "docker/compose/config/postern.json").read_text())["store"]
    assert {mount["target"]: mount["type"] for mount in services["postern"]["volumes"]}[store] == "volume"


each_pair = pytest.mark.parametrize("example, suffix", [("compose", ""), ("compose-replicas", "-1"),
                                                        ("compose-replicas", "-2")])


@each_pair
def test_the_shared_network_belongs_to_a_container_that_has_no_reason_to_stop(example, suffix):
    """Those who join a container's network keep the dead one if that container restarts."""
    services = services_of(example)
    app, postern, owner = (services.get(name + suffix) for name in ("app", "postern", "network"))
    assert app["network_mode"] == postern.get("network_mode") == f"service:network{suffix}"
    assert owner["command"] == ["sleep", "infinity"] and "depends_on" not in owner
    # The engine refuses ports on a container that joins another's network.
    assert [port["target"] for port in owner["ports"]] == [7071] and "ports" not in app | postern
    for member in app, postern:
        assert member["depends_on"][f"network{suffix}"]["restart"] and member["restart"] == "unless-stopped"
    assert app["depends_on"][f"postern{suffix}"]["condition"] == "service_healthy"


@each_pair
def test_postern_sees_a_replaced_configuration_and_is_given_time_to_stop(example, suffix):
    postern = services_of(example)[f"postern{suffix}"]
    assert [pathlib.Path(mount["source"]).is_dir() for mount in postern["volumes"] if mount["type"] == "bind"] == [True]
    assert int(postern["stop_grace_period"].removesuffix("s")) > longest_stop()


def check_app_and_postern(api, postern, app, image, cleanup, tmp_path):
    eventually(psutil.Process(start_python(api, cleanup).pid).connections)

    image.environment |= postern["environment"]
    for mount in postern["volumes"]:
        named = mount["type"] == "volume"
        image.mounts[mount["target"]] = volume(tmp_path / mount["source"]) if named else pathlib.Path(mount["source"])
    image.mounts["/tmp"] = volume(tmp_path / "tmpfs")
    # Otherwise buildah mounts a file of its own there too, and either may end up on top.
    image.options.append("--no-hosts")
    image.mounts["/etc/hosts"] = tmp_path / "hosts"
    image.mounts["/etc/hosts"].write_text("127.0.0.1 localhost api database\n")
    image.start()
    assert image.is_healthy()

    output = start_python(app, cleanup).stdout
    assert output.readline() == "read Ada in 2 asks\n"
    assert output.readline() == "event done after 2 asks\n"


def test_the_app_reads_a_contact_and_delivers_an_event(services, image, cleanup, tmp_path):
    check_app_and_postern(services["api"], services["postern"], services["app"], image, cleanup, tmp_path)


@pytest.mark.parametrize("number", [1, 2])
def test_each_replica_keeps_its_runs_in_the_database(cluster, image, cleanup, tmp_path, number):
    """The harness's server stands in for the database's image, with the role and database that it would make."""
    services = services_of("compose-replicas")
    postern, app = services[f"postern-{number}"], services[f"app-{number}"]
    assert postern["build"]["context"] == str(ROOT)
    assert [mount["type"] for mount in services["database"]["volumes"]] == ["volume"]
    made = services["database"]["environment"]
    cluster.sql("DROP DATABASE IF EXISTS {POSTGRES_DB}; DROP ROLE IF EXISTS {POSTGRES_USER};"
                "CREATE ROLE {POSTGRES_USER} LOGIN PASSWORD '{POSTGRES_PASSWORD}';"
                "CREATE DATABASE {POSTGRES_DB} OWNER {POSTGRES_USER}".format(**made))
    image.environment["PGPORT"] = cluster.port
    check_app_and_postern(services["api"], postern, app, image, cleanup, tmp_path)
    assert cluster.sql("SELECT DISTINCT connection FROM postern.runs", f"/{made['POSTGRES_DB']}") == ["hooks"]
