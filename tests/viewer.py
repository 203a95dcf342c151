"""A running `berth view`, and the requests that a page would make of it."""

import contextlib
import http.client
import json
from urllib.parse import urlsplit

from rig import PATIENCE


class Viewer:
    def __init__(self, berth, *args, **options):
        self.process = berth.start(berth.program, "view", *args, **options)
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.process.stderr.read()
        self.port, self.root = urlsplit(self.address).port, urlsplit(self.address).path
        self.token = self.root.strip("/")

    @contextlib.contextmanager
    def request(self, path, method="GET", **headers):
        """A path without a leading slash is below the token."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        with contextlib.closing(connection):
            target = path if path.startswith("/") else self.root + path
            connection.request(method, target, headers=headers)
            with connection.getresponse() as response:
                yield response

    def get(self, path, method="GET", **headers):
        """Return the status and the body."""
        with self.request(path, method, **headers) as response:
            return response.status, response.read().decode()

    def json(self, path):
        status, body = self.get(path)
        assert status == 200, body
        return json.loads(body)

    def events(self, path):
        with self.request(path) as response:
            yield from (json.loads(line[len("data: ") :]) for line in response if line.strip())
