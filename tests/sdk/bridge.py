"""Usage: bridge.py RELAY [ARGUMENT...]

Serves MCP over loopback HTTP, which is all that the conformance suite speaks, and prints
its URL. Each POST gets a relay of its own, and messages pass through it unchanged.
"""

import json
import select
import subprocess
import sys
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

MODERN = "2026-07-28"
MODERN_STATUS = {-32601: 404, -32602: 400, -32020: 400, -32021: 400, -32022: 400}


class Bridge(BaseHTTPRequestHandler):
    def begin(self, status: int, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if self.headers["MCP-Protocol-Version"] != MODERN:
            self.send_header("Mcp-Session-Id", "any")
        self.end_headers()

    def exchange(self, message: object) -> Iterator[bytes]:
        """Yields the server's lines up to its reply, or until the HTTP client leaves."""
        pipe = subprocess.PIPE
        with subprocess.Popen(sys.argv[1:], stdin=pipe, stdout=pipe, bufsize=0) as relay:
            assert relay.stdin and relay.stdout
            try:
                relay.stdin.write(json.dumps(message).encode() + b"\n")
                while (
                    self.connection not in select.select([relay.stdout, self.connection], [], [])[0]
                ):
                    yield (line := relay.stdout.readline())
                    if "id" in json.loads(line):
                        return
            finally:
                relay.kill()

    def respond(self, lines: Iterator[bytes], modern: bool) -> None:
        first = next(lines, b"{}")
        message = json.loads(first)
        if "id" in message:
            code = message.get("error", {}).get("code")
            self.begin(MODERN_STATUS.get(code, 200) if modern else 200)
            self.wfile.write(first)
        else:
            self.begin(200, "text/event-stream")
            self.wfile.write(b"data: " + first + b"\n")
            self.wfile.writelines(b"data: " + line + b"\n" for line in lines)

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        header = self.headers["MCP-Protocol-Version"]
        meta = (message.get("params") or {}).get("_meta", {})
        version = meta.get("io.modelcontextprotocol/protocolVersion")
        origin = self.headers["Origin"] or f"//{self.headers['Host']}"
        if urlsplit(origin).hostname not in ("127.0.0.1", "localhost"):
            self.begin(403)
        elif "id" not in message:
            self.begin(202)
        elif version not in (None, header):
            error = {"code": -32020, "message": "The header names another version"}
            reply = {"jsonrpc": "2.0", "id": message["id"], "error": error}
            self.respond(iter([json.dumps(reply).encode()]), modern=True)
        else:
            self.respond(self.exchange(message), modern=bool(version) or header == MODERN)

    def do_GET(self) -> None:
        self.begin(405)

    do_DELETE = do_GET

    def log_message(self, *_: object) -> None:
        pass


with ThreadingHTTPServer(("127.0.0.1", 0), Bridge) as server:
    print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
    server.serve_forever()
