"""A model hub on loopback, which serves folders as the real one serves repositories."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34
REQUEST = re.compile(r"/(?P<api>api/models/)?(?P<name>[^/]+/[^/]+)(?:/(?P<verb>\w+)/[^/]+/?(?P<file>.*))?")


class Hub(BaseHTTPRequestHandler):
    """Its server has `repositories` by name, the names that are `gated`, and the files that are `cut_short`."""

    def log_message(self, *arguments):
        pass

    def reply(self, status, body=b"", length=None, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body) if length is None else length, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        asked = REQUEST.fullmatch(unquote(urlsplit(self.path).path))
        if not asked or asked["name"] not in self.server.repositories:
            return self.reply(404, X_Error_Code="RepoNotFound")
        self.server.asked.append(self.path)
        files = {path.name: path.read_bytes() for path in self.server.repositories[asked["name"]].iterdir()}
        hashes = {name: hashlib.sha1(content).hexdigest() for name, content in files.items()}
        if asked["verb"] == "tree":
            tree = [{"type": "file", "path": name, "size": len(files[name]), "oid": hashes[name]} for name in files]
            return self.reply(200, json.dumps(tree).encode())
        if asked["api"]:
            about = {"id": asked["name"], "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            return self.reply(200, json.dumps(about).encode())
        if asked["name"] in self.server.gated:  # its list of files is public, and the files are not
            return self.reply(401, X_Error_Code="GatedRepo")
        if asked["file"] not in files:
            return self.reply(404, X_Error_Code="EntryNotFound", X_Repo_Commit=COMMIT)
        content = files[asked["file"]]
        headers = {"ETag": f'"{hashes[asked["file"]]}"', "X_Repo_Commit": COMMIT}
        if asked["file"] in self.server.cut_short and self.command == "GET":
            return self.reply(200, content[: len(content) // 2], **headers)
        return self.reply(200, content, **headers)

    do_HEAD = do_GET


@contextmanager
def serving(repositories):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.repositories, server.gated, server.cut_short = repositories, set(), set()
    server.asked = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
