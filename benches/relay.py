"""Counts the requests that reach the S3 test server, by standing in front of it on loopback."""

import http.client
import os
import subprocess
import sys
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit


class Relay(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, endpoint: str) -> None:
        self.target = urlsplit(endpoint)
        if (self.target.scheme, self.target.hostname) != ("http", "127.0.0.1"):
            sys.exit(f"{endpoint} is not the test server")
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[tuple[str, int, int]] = []  # the kind, the bytes fetched and the bytes sent
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def upload(self, file: Path, url: str) -> None:
        """Puts a file in the test server's bucket, uncounted."""
        signing = ("--aws-sigv4", f"aws:amz:{os.environ['AWS_REGION']}:s3", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD")
        user = f"user = {os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}"
        place = f"{self.target.geturl()}/{url.removeprefix('s3://')}"
        subprocess.run(["curl", "-sSf", "--noproxy", "*", "-K", "-", *signing, "-T", file, place], input=user, text=True, check=True)

    def take_tally(self) -> str:
        requests, self.requests = self.requests, []
        kinds = ", ".join(f"{count} {kind}" for kind, count in Counter(kind for kind, _, _ in requests).most_common())
        fetched, sent = sum(request[1] for request in requests), sum(request[2] for request in requests)
        return f"{len(requests):6} requests {fetched / 1e6:8.1f} MB fetched {sent / 1e6:8.1f} MB sent  ({kinds})"


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Relay

    def forward(self) -> None:
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        connection = http.client.HTTPConnection(self.server.target.netloc)
        # The signature covers the Host header, which therefore goes on as it came.
        connection.request(self.command, self.path, sent or None, dict(self.headers))
        response = connection.getresponse()
        fetched = response.read()
        connection.close()
        self.server.requests.append(("LIST" if "list-type=" in self.path else self.command, len(fetched), len(sent)))
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if response.getheader("Content-Length") is None:
            self.send_header("Content-Length", str(len(fetched)))
        self.end_headers()
        self.wfile.write(fetched)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward
