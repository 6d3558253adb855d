"""Stands in for a RAGFlow with one dataset and one chunk: `backend.py PORT`."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CHUNK = {"id": "c1", "content": "Paris is the capital.", "dataset_id": "d1", "document_id": "f1", "similarity": 0.9}


class Backend(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer({"docs": [], "total": 0} if "/documents" in self.path else [{"id": "d1", "name": "atlas"}])

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer({"chunks": [CHUNK], "total": 1})

    def answer(self, data: object) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"code": 0, "data": data}).encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Backend).serve_forever()
