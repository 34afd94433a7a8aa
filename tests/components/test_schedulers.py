"""The manifests and the TorchX job against a real kube-apiserver, and Slurm's script."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from servers import ROOT, eventually, free_port, program, running
from torchx.runner import get_runner

from relens.config import load_config
from relens.errors import RelensError
from relens.training.job import Job
from relens_components import job as launching
from relens_components.app import training_app

ACCOUNT = "system:serviceaccount:kubeflow:relens-pipeline"
VOLCANO = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: jobs.batch.volcano.sh}
spec:
  group: batch.volcano.sh
  scope: Namespaced
  names: {plural: jobs, kind: Job}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: v1
kind: Namespace
metadata:
  name: kubeflow
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """`kubectl` as the administrator, with the manifests applied, and a kubeconfig for the pipeline's account."""
    folder, (port, clients, peers) = tmp_path_factory.mktemp("kube"), (free_port() for _ in range(3))
    subprocess.run([program("openssl"), "genrsa", "-out", folder / "key"], check=True, capture_output=True)
    (folder / "tokens").write_text("admin,admin,1,system:masters\n")
    etcd = [program("etcd"), "--listen-peer-urls", f"http://127.0.0.1:{peers}", "--unsafe-no-fsync"]
    etcd += [f"--{name}-client-urls=http://127.0.0.1:{clients}" for name in ("listen", "advertise")]
    options = f"""bind-address=127.0.0.1 advertise-address=127.0.0.1 secure-port={port} endpoint-reconciler-type=none
        etcd-servers=http://127.0.0.1:{clients} authorization-mode=RBAC token-auth-file=tokens cert-dir=certificates
        service-account-key-file=key service-account-signing-key-file=key service-account-issuer=https://127.0.0.1
        service-cluster-ip-range=10.0.0.0/24 disable-admission-plugins=ServiceAccount"""

    def kubeconfig(token):
        server = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(folder / "certificates/apiserver.crt"),
        }
        config = {"clusters": [{"name": "a", "cluster": server}], "users": [{"name": "a", "user": {"token": token}}]}
        config |= {"contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}], "current-context": "a"}
        (path := folder / f"{token[:5]}.yaml").write_text(yaml.safe_dump(config))
        return str(path)

    def kubectl(*arguments, text=None, check=True):
        command = [program("kubectl"), "--kubeconfig", kubeconfig("admin"), "--cache-dir", folder, "-n", "kubeflow"]
        done = subprocess.run([*command, *arguments], input=text, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout.strip()

    api = [program("kube-apiserver"), *(f"--{one}" for one in options.split())]
    with running(etcd, folder / "etcd.log", cwd=folder), running(api, folder / "api.log", cwd=folder):
        eventually(lambda: kubectl("get", "--raw", "/readyz", check=False) == "ok", 120)
        kubectl("apply", "-f", "-", text=VOLCANO)
        kubectl("wait", "--for=condition=established", "crd/jobs.batch.volcano.sh")
        for part in "pipeline", "serving":
            manifests = subprocess.check_output([program("kustomize"), "build", ROOT / part / "deploy"], text=True)
            kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", "-", text=manifests)
        yield kubectl, kubeconfig(kubectl("create", "token", "relens-pipeline"))


def job_for(scheduler):
    cluster = f"cluster={{scheduler: {scheduler}, nodes: 2, gpus: 4, ca_config_map: ca, tolerations: [{{key: gpu}}]}}"
    return Job(result_key="result", config=load_config(settings=[cluster]), source="")


def test_the_account_can_run_a_job_and_little_else(cluster):
    allowed = [f"{verb} jobs.batch.volcano.sh" for verb in ("create", "watch", "delete")] + [
        "get pods --subresource=log"
    ]
    denied = (
        "create pods",
        "list secrets",
        "get secret/relens-s3",
        "create pods --subresource=exec",
        "create jobs.batch",
    )
    denied += "delete deployments", "create rolebindings", "create jobs.batch.volcano.sh -n default", "get nodes"
    answers = {
        ask: cluster[0]("auth", "can-i", *ask.split(), "--as", ACCOUNT, check=False) for ask in (*allowed, *denied)
    }
    assert answers == dict.fromkeys(allowed, "yes") | dict.fromkeys(denied, "no")


@pytest.mark.parametrize("ending", ["fails", "is cancelled"])
def test_the_account_creates_a_valid_job_and_deletes_it_however_it_ends(cluster, store, bucket, monkeypatch, ending):
    kubectl, cancelled, follow = cluster[0], [], launching.Runner.status
    monkeypatch.setattr("kubernetes.config.kube_config.KUBE_CONFIG_DEFAULT_LOCATION", cluster[1])
    monkeypatch.setitem(launching._POLL_SECONDS, "kubernetes", 0.1)

    def status(*given):
        if cancelled:
            raise SystemExit(cancelled.pop())  # As SIGTERM does.
        return follow(*given)

    def jobs():
        return json.loads(kubectl("get", "jobs.batch.volcano.sh", "-o", "json"))["items"]

    monkeypatch.setattr(launching.Runner, "status", status)
    with ThreadPoolExecutor(1) as pool:
        launched = pool.submit(launching.launch, store, job_for("kubernetes"))
        (job,) = eventually(lambda: (launched.done() and launched.result()) or jobs())
        if ending == "fails":
            failed = '{"status": {"state": {"phase": "Failed"}}}'
            kubectl(
                "patch",
                "jobs.batch.volcano.sh",
                job["metadata"]["name"],
                "--subresource=status",
                "--type=merge",
                "-p",
                failed,
            )
        else:
            cancelled.append(143)
    assert isinstance(launched.exception(), RelensError if ending == "fails" else SystemExit) and jobs() == []

    assert "test-secret-key" not in json.dumps(job) and len(job["spec"]["tasks"]) == 2
    for task in job["spec"]["tasks"]:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "node"}, "spec": task["template"]["spec"]}
        kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", text=json.dumps(pod))
        (container,) = pod["spec"]["containers"]
        assert (
            container["resources"]["limits"]["nvidia.com/gpu"] == "4" and pod["spec"]["tolerations"][0]["key"] == "gpu"
        )
        assert {"AWS_ENDPOINT_URL", "AWS_CA_BUNDLE"} < {one["name"] for one in container["env"]}
        assert container["envFrom"] == [{"secretRef": {"name": "relens-s3"}}]
        assert {one["mountPath"] for one in container["volumeMounts"]} == {"/dev/shm", "/etc/relens/ca"}


def test_slurm_gets_a_script_for_n_nodes_by_m_gpus(tmp_path):
    app, scheduler, options = training_app("/shared/my store", job_for("slurm"), "blob", tmp_path)
    with get_runner() as runner:
        script = runner.dryrun(app, scheduler, options).request.materialize()
    assert script.count("#SBATCH --job-name") == 2 and script.count("=4 --") >= 2 and "gpus-per-" in script
    assert "'/shared/my store' blob 1 2 4 SLURM_JOB_NODELIST_HET_GROUP_0 lease" in script
