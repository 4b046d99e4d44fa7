"""The manifests, built by kustomize, judged by a real API server, and mounted into the image."""

import base64
import contextlib
import copy
import json
import os
import re
import secrets
import shutil
import subprocess

import pytest
import yaml

from containers import IMAGE_USER, ROOT, call, output_of, volume
from defaults import default, longest_stop
from harness import eventually, refusing_origin

each_example = pytest.mark.parametrize("example", ["direct", "runs", "replicas"])


def manifests(example):
    return output_of("kustomize", "build", ROOT / "docker/kubernetes" / example)


def by_kind(text):
    return {document["kind"]: document for document in yaml.safe_load_all(text)}


def parts(example):
    """The workload's spec, its pod's spec, Postern's container, and the ConfigMap's files."""
    kinds = by_kind(manifests(example))
    workload = (kinds.get("Deployment") or kinds["StatefulSet"])["spec"]
    pod = workload["template"]["spec"]
    [sidecar] = pod["initContainers"]
    return workload, pod, sidecar, kinds["ConfigMap"]["data"]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory, authority):
    """Runs kubectl against an API server whose default namespace warns of all but the restricted pod standard."""
    folder = tmp_path_factory.mktemp("cluster")
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},ship,ship,system:masters\n")
    certificate, key = authority.server

    def run(*arguments, text=None):
        return subprocess.run(["kubectl", "--kubeconfig=/dev/null", "--server=https://127.0.0.1:6443",
                               f"--certificate-authority={authority.path}", f"--token={token}",
                               f"--cache-dir={folder}/cache", "--warnings-as-errors", *arguments],
                              input=text, capture_output=True, text=True)

    with contextlib.ExitStack() as stack:
        for command in (
            ["etcd", f"--data-dir={folder}/etcd"],
            ["kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--endpoint-reconciler-type=none",
             "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--service-cluster-ip-range=10.0.0.0/24",
             f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}",
             f"--token-auth-file={folder}/tokens.csv", "--service-account-issuer=https://localhost",
             f"--service-account-key-file={certificate}", f"--service-account-signing-key-file={key}"],
        ):
            server = stack.enter_context(subprocess.Popen(command))
            stack.callback(server.kill)
        label = ["label", "--overwrite", "namespace", "default", "pod-security.kubernetes.io/warn=restricted"]
        eventually(lambda: run("get", "--raw=/readyz").returncode == 0 and run(*label).returncode == 0, timeout=100)
        yield run


def dry_run(kubectl, text):
    return kubectl("create", "--dry-run=server", "--validate=strict", "--filename=-", text=text)


@each_example
def test_api_server_accepts_it_as_restricted(kubectl, example):
    result = dry_run(kubectl, manifests(example))
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("right, wrong, complaint", [
    ("allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", "PodSecurity"),
    ("restartPolicy: Always", "tty: false", "may not be set for init containers"),
    ("readOnlyRootFilesystem", "readOnlyRoot", "unknown field"),
])
def test_api_server_would_refuse_a_wrong_one(kubectl, right, wrong, complaint):
    result = dry_run(kubectl, manifests("direct").replace(right, wrong))
    assert result.returncode != 0
    assert complaint in result.stderr


def workload_of(kind, pod):
    template = {"metadata": {"labels": {"app": "own"}}, "spec": pod}
    job = {"template": template | {"spec": pod | {"restartPolicy": "Never"}}}
    specs = {"Job": job, "CronJob": {"schedule": "0 * * * *", "jobTemplate": {"spec": job}}}
    return {"apiVersion": "batch/v1" if kind in specs else "apps/v1", "kind": kind,
            "metadata": {"name": "own", "labels": {"postern": "sidecar"}},
            "spec": specs.get(kind, {"selector": {"matchLabels": {"app": "own"}}, "template": template})}


def pod_of(workload):
    return workload["spec"].get("jobTemplate", workload)["spec"]["template"]["spec"]


@pytest.fixture
def own_pod():
    """An app's pod that has something of its own wherever the component could trample it."""
    [app] = parts("direct")[1]["containers"]
    return {"terminationGracePeriodSeconds": 300, "securityContext": {"fsGroup": 2000}, "containers": [app],
            "initContainers": [app | {"name": "migrate"}], "volumes": [{"name": "cache", "emptyDir": {}}]}


@pytest.fixture(params=[("kustomize", "build"), ("kubectl", "kustomize")], ids=lambda command: command[0])
def with_component(request, tmp_path):
    """Builds resources with the component, and gives them back by kind."""
    def build(*resources):
        shutil.copytree(ROOT / "docker/kubernetes/sidecar", tmp_path / "sidecar")
        (tmp_path / "own.yaml").write_text("\n---\n".join(map(json.dumps, resources)))
        (tmp_path / "kustomization.yaml").write_text("resources: [own.yaml]\ncomponents: [sidecar]\n")
        return by_kind(output_of(*request.param, tmp_path))
    return build


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob"])
@pytest.mark.parametrize("says_little", [False, True])
def test_component_adds_postern_and_changes_nothing_else(kubectl, with_component, own_pod, kind, says_little):
    before = workload_of(kind, {"containers": own_pod["containers"]} if says_little else own_pod)
    after = with_component(before)[kind]
    result = dry_run(kubectl, json.dumps(after))
    assert result.returncode == 0, result.stderr

    rest = copy.deepcopy(after)
    pod = pod_of(rest)
    # First, so that the app's own init containers can call through it.
    assert pod["initContainers"].pop(0) == parts("direct")[2] | {"image": "postern"}
    added = parts("direct")[1]["volumes"]
    assert all(each in pod["volumes"] for each in added)
    pod["volumes"] = [each for each in pod["volumes"] if each not in added]
    if says_little:
        assert pod.pop("initContainers") == pod.pop("volumes") == []
    assert rest == before


def test_component_leaves_other_resources_alone(with_component, own_pod):
    labelled = {"name": "own", "labels": {"postern": "sidecar"}}
    resources = [
        {"apiVersion": "v1", "kind": "Service", "metadata": labelled, "spec": {"ports": [{"port": 80}]}},
        workload_of("Job", own_pod) | {"apiVersion": "example.com/v1"},
        workload_of("Deployment", own_pod) | {"metadata": {"name": "unlabelled"}},
    ]
    assert with_component(*resources) == {resource["kind"]: resource for resource in resources}


def mount_as_the_kubelet_would(image, example, folder, store_url):
    """All is root's. An emptyDir is open to all, and a claim only to the pod's fsGroup."""
    _, pod, sidecar, files = parts(example)
    values = {"store-url": store_url, "store-key": base64.b64encode(os.urandom(32)).decode()}
    secret = {name: values.get(name, "secret") + "\n"
              for name in re.findall(r'"file": ".*/(.*)"', files["postern.json"])}
    group = pod.get("securityContext", {}).get("fsGroup")
    sources = {each["name"]: each for each in pod["volumes"]}
    for mount in sidecar["volumeMounts"]:
        source = sources[mount["name"]]
        contents = files if "configMap" in source else secret if "secret" in source else {}
        path = image.mounts[mount["mountPath"]] = volume(folder / mount["name"], owner=0, files=contents)
        for file in path.iterdir():
            file.chmod(source.get("secret", {}).get("defaultMode", 0o644))
        if "emptyDir" in source:
            path.chmod(0o777)
        elif "persistentVolumeClaim" in source and group:
            os.chown(path, 0, group)
            path.chmod(0o2775)
    image.environment = {variable["name"]: variable["value"] for variable in sidecar["env"]}
    assert image.environment["TMPDIR"] in image.mounts
    assert image.settings["User"] == "{runAsUser}:{runAsGroup}".format(**sidecar["securityContext"])


def assert_passes_its_probes(image, example):
    sidecar = parts(example)[2]
    for probe in "startupProbe", "readinessProbe", "livenessProbe":
        target = sidecar[probe]["httpGet"]
        # The kubelet calls the pod's own address, not localhost.
        assert call("GET", target["path"], headers={"Host": "10.1.2.3"}, port=target["port"]).status == 200
    assert image.log.events("listening", role="admin", address=f"0.0.0.0:{target['port']}")


@each_example
def test_image_starts_with_its_mounts_and_passes_its_probes(shared_store, image, tmp_path, example):
    mount_as_the_kubelet_would(image, example, tmp_path, shared_store)
    image.start()
    assert set(image.postern.uids()) == {IMAGE_USER}
    assert_passes_its_probes(image, example)
    assert image.run("postern", "check").returncode == 0
    if example != "direct":
        eventually(lambda: image.run("postern", "runs", "list").returncode == 0)


def test_a_pod_starts_while_its_database_is_away(image, tmp_path):
    with refusing_origin() as origin:
        mount_as_the_kubelet_would(image, "replicas", tmp_path, f"postgresql://{origin.address}/postern")
        image.start()
        assert_passes_its_probes(image, "replicas")
        assert call("GET", "/_runs").fault == "store_unavailable"


def test_a_second_pod_of_runs_does_not_get_a_store_of_its_own(image, tmp_path):
    workload = parts("runs")[0]
    assert workload["replicas"] == 1 and "volumeClaimTemplates" not in workload
    mount_as_the_kubelet_would(image, "runs", tmp_path, store_url="")
    image.start()
    second = image.run(*image.own_command(), "--listen", "127.0.0.1:0", "--admin", "none")
    assert second.returncode == 1 and "in use by another process" in second.stderr, second.stderr


def bytes_in(quantity):
    return int(quantity[:-2]) << {"Mi": 20, "Gi": 30}[quantity[-2:]]


def test_runs_keeps_its_store_on_a_claim_with_room_for_a_copy():
    _, pod, sidecar, files = parts("runs")
    settings, claim = json.loads(files["postern.json"]), by_kind(manifests("runs"))["PersistentVolumeClaim"]
    [mount] = [each["name"] for each in sidecar["volumeMounts"] if each["mountPath"] == settings["store"]]
    assert {"name": mount, "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}} in pod["volumes"]
    assert bytes_in(claim["spec"]["resources"]["requests"]["storage"]) >= 2 * 1.25 * settings["runs"]["maxBytes"]


@pytest.mark.parametrize("example", ["runs", "replicas"])
def test_a_store_is_sealed(example):
    assert json.loads(parts(example)[3]["postern.json"])["storeKey"] == {"file": "/run/secrets/postern/store-key"}


@each_example
def test_pod_leaves_room_for_posterns_defaults(example):
    _, pod, sidecar, _ = parts(example)
    usual_for_an_app = 30
    assert pod["terminationGracePeriodSeconds"] > usual_for_an_app + longest_stop()
    [spool] = [each["emptyDir"] for each in pod["volumes"] if "emptyDir" in each]
    assert bytes_in(spool["sizeLimit"]) > default("limits", "spoolBytes")


@each_example
def test_image_is_of_this_version(image, example):
    assert parts(example)[2]["image"].rpartition(":")[2] == image.run("postern", "--version").stdout.split()[1]
