"""A Kubeflow Pipelines API on loopback. No real one is packaged, so replies come from `kfp-server-api`'s models."""

import contextlib
import json
import threading
import uuid
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import kfp_server_api as api

PAGE = 2
_MODELS = {
    "pipelines": (api.V2beta1Pipeline, "pipeline_id"),
    "pipeline_versions": (api.V2beta1PipelineVersion, "pipeline_version_id"),
    "experiments": (api.V2beta1Experiment, "experiment_id"),
    "runs": (api.V2beta1Run, "run_id"),
    "recurring_runs": (api.V2beta1RecurringRun, "recurring_run_id"),
}


class FakeKfp:
    def __init__(self, token=None, multi_user=False):
        self.token, self.multi_user = token, multi_user
        self.things = {kind: {} for kind in _MODELS}
        self.yaml, self.requests, self.failures = {}, [], []
        self.on_run = lambda run: None

    def add(self, kind, **fields):
        model, key = _MODELS[kind]
        thing = api.ApiClient().sanitize_for_serialization(model(**fields, **{key: uuid.uuid4().hex}))
        self.things[kind][thing[key]] = thing
        return thing

    def answer(self, method, path, query, headers, body):
        self.requests.append((method, path, query, body))
        if self.token and headers.get("authorization") != f"Bearer {self.token}":
            return 401, {"message": "who are you"}
        if self.failures and self.failures[0][0] in f"{method} {path}":
            return self.failures.pop(0)[1], {"message": "the database is away"}
        match method, *path.replace(":", "/").replace("recurringruns", "recurring_runs").split("/"):
            case "GET", "healthz":
                return 200, {"multi_user": self.multi_user}
            case "POST", "pipelines", "upload" | "upload_version" as how:
                form = message_from_bytes(f"Content-Type: {headers['content-type']}\r\n\r\n".encode() + body)
                pipeline = self.add("pipelines", display_name=query["name"]) if how == "upload" else None
                owner = pipeline["pipeline_id"] if pipeline else query["pipelineid"]
                version = self.add("pipeline_versions", display_name=query["name"], pipeline_id=owner)
                self.yaml[version["pipeline_version_id"]] = form.get_payload(0).get_payload(decode=True).decode()
                return 200, pipeline or version
            case "GET", "pipelines", _, "versions":
                return 200, self._page("pipeline_versions", query)
            case "GET", kind:
                return 200, self._page(kind, query)
            case "POST", kind:
                thing = self.add(kind, **json.loads(body))
                thing["status"] = f"{thing.get('mode')}D"
                if kind == "runs":
                    thing["state"] = "RUNNING"
                    self.on_run(thing)
                return 200, thing
            case "GET", kind, key:
                return 200, self.things[kind][key]
            case "DELETE", kind, key:
                del self.things[kind][key]
            case "POST", kind, key, verb:
                self.things[kind][key] |= (
                    {"state": "CANCELED"} if verb == "terminate" else {"status": f"{verb.upper()}D"}
                )
        return 200, {}

    def _page(self, kind, query):
        names = [one["stringValue"] for one in json.loads(query.get("filter") or "{}").get("predicates", [])]
        found = [one for one in self.things[kind].values() if all(one["display_name"] == name for name in names)]
        start, field = int(query.get("page_token") or 0), "recurringRuns" if kind == "recurring_runs" else kind
        page = {field: found[start : start + PAGE]} if found else {}
        return page | ({"next_page_token": str(start + PAGE)} if start + PAGE < len(found) else {})

    @contextlib.contextmanager
    def listening(self):
        fake = self

        class Handler(BaseHTTPRequestHandler):
            def reply(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
                path = url.path.removeprefix("/apis/v2beta1/")
                status, value = fake.answer(self.command, path, dict(parse_qsl(url.query)), self.headers, body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(value).encode())

            do_GET = do_POST = do_DELETE = reply

            def log_message(self, *parts):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.05]).start()
            self.url = f"http://127.0.0.1:{server.server_port}"
            try:
                yield self
            finally:
                server.shutdown()
