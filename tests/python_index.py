"""A Python index on a loopback registry."""

import hashlib
import json
import runpy
from pathlib import Path

BACKEND = Path(__file__).parent / "fixtures/packages/python/backend.py"
write_wheel = runpy.run_path(str(BACKEND))["write_wheel"]
SERVER = "import words\ndef main(): print(words.VERSION)"


class PythonIndex:
    """It starts with conform-fixture 1.2.3, uploaded between two releases of what it needs."""

    def __init__(self, bench, registry, prefix="", links_start_with=""):
        self._folder = bench.folder
        self._registry = registry
        self._prefix = prefix
        self._links_start_with = links_start_with
        self.address = f"{registry.address}{prefix}/simple"
        self.publish("words", {"1.0": "2024-01-01", "2.0": "2024-03-01"}, "VERSION = '{}'")
        self.publish("conform-fixture", {"1.2.3": "2024-02-01"}, SERVER, ["words"])

    def publish(self, name, dates, code, requires=()):
        files = []
        for version, date in dates.items():
            wheel = write_wheel(self._folder, name, version, code.format(version), requires)
            place = f"{self._prefix}/{wheel.name}"
            content = self._registry.files[place] = wheel.read_bytes()
            hashes = {"sha256": hashlib.sha256(content).hexdigest()}
            file = {"filename": wheel.name, "url": self._links_start_with + place, "hashes": hashes}
            files.append({**file, "upload-time": f"{date}T00:00:00Z"})
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files})
        kind = "application/vnd.pypi.simple.v1+json"
        self._registry.files[f"{self._prefix}/simple/{name}/"] = page.encode(), kind
